"""Naming a pass of Mesa in a test, before the build is known."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from unittest import SkipTest

from attrs import frozen

from irval.errors import InputError, require_type
from irval.files import PathLike
from irval.mesa.bridge import Mesa, split_passes
from irval.testing.failures import NO_BUILD
from irval.testing.steps import Step

ANY_COMPLETION = "guess"
"""The statement for generated shaders: whatever is chosen for what their text does not show gives a fair test."""


@frozen
class MesaPass:
    calls: tuple[str, ...]
    options: tuple[str, ...]
    state: tuple[str, ...]
    callbacks: tuple[PathLike, ...]


def mesa_pass(
    call: str,
    *,
    options: Sequence[str] | str = (),
    state: Sequence[str] | str = (),
    callbacks: Sequence[PathLike] | PathLike = (),
) -> MesaPass:
    """A pass of Mesa for `check_pass`, written as for `irval opt --mesa`: `nir_opt_if(0)`, or `a,b` for several.

    `options` are compiler options, such as `lower_fsat`, and `state` has the facts that a shader's text lacks.
    `callbacks` are C files with functions that the arguments may name.
    """
    require_type("call", call, str, "the name of a pass in Mesa, with any arguments")
    files = (callbacks,) if isinstance(callbacks, str | os.PathLike) else tuple(callbacks)
    return MesaPass(tuple(split_passes(call)), _words("options", options), _words("state", state), files)


def _words(name: str, given: Sequence[str] | str) -> tuple[str, ...]:
    """Of a dict only the keys would count, so `{"lower_fsat": False}` would turn that option on."""
    require_type(name, given, Sequence, "a string or a list of strings, written as on the command line")
    return (given,) if isinstance(given, str) else tuple(given)


class Children:
    """The processes of one build: one for each set of options and facts, which serves every test."""

    def __init__(self) -> None:
        self._open: dict[tuple[object, ...], Mesa] = {}

    def steps(self, wanted: MesaPass, build: Path | None, is_generated: bool) -> list[Step]:
        __tracebackhide__ = True
        if build is None:
            raise SkipTest(NO_BUILD)
        state = (*wanted.state, ANY_COMPLETION) if is_generated else wanted.state
        key = wanted.options, state, wanted.callbacks
        try:
            if key not in self._open:
                self._open[key] = Mesa(build, options=wanted.options, state=state, callbacks=wanted.callbacks)
            self._open[key].check_passes(wanted.calls)
        except InputError as misuse:  # The message says all, and pytest would bury it under irval's own frames.
            raise misuse.with_traceback(None) from None
        return [(call, self._open[key]) for call in wanted.calls]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
