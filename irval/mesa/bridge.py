"""Running a Mesa build's own passes and validator on shaders."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Self

from irval.errors import InputError, require_type
from irval.files import PathLike
from irval.ir.compare import structure
from irval.ir.nodes import Shader
from irval.mesa import header
from irval.mesa.adapting import adapted, bare_continues
from irval.mesa.build import Build
from irval.mesa.calls import Call, number
from irval.mesa.calls import split_passes as split_passes
from irval.mesa.child import Child
from irval.mesa.encode import Encoder
from irval.mesa.errors import BadCall, MesaFailure, Refused, suggestion
from irval.mesa.facts import Facts
from irval.mesa.request import OPTIONS, SHADER, Request
from irval.mesa.shim import Shim
from irval.mesa.spellings import own_name
from irval.mesa.unprinted.reading import Reading
from irval.read import parse, require_whole
from irval.text import shown_path

DEFAULT_TIMEOUT = 20.0

# Every option is otherwise zero, which asks for no lowering. This one at zero would turn unrolling off.
_DEFAULT_OPTIONS = ("max_unroll_iterations=32",)
_OPTIONS_STRUCT = "nir_shader_compiler_options"
_PROGRESS = (False, True, None)
_VARIABLE_PLACE = re.compile(r"^decl_var .* (\S+) (\([^(),]*, \d+, \d+\))", re.MULTILINE)
_GUESSED_TEXT = re.compile(r"^\s*decl_var .*\n|#\d+", re.MULTILINE)


class Result:
    """What passes made of a shader."""

    def __init__(self, texts: Sequence[str], progress: Sequence[bool | None], output: str) -> None:
        self.texts = texts
        """Mesa's print of the shader before each pass, and then after the last."""
        self.text = texts[-1]
        self.progress = tuple(progress)
        """What each pass returned; None for one that returns nothing."""
        self.output = output
        """What the passes printed."""
        self._shaders: dict[str, Shader] = {}

    @property
    def shader(self) -> Shader:
        return self.parsed(self.text)

    @property
    def changed(self) -> tuple[bool, ...]:
        """Whether each pass changed the code or the variables."""
        return tuple(self.differ(*pair) for pair in pairwise(self.texts))

    def parsed(self, text: str) -> Shader:
        if text not in self._shaders:
            self._shaders[text] = parse(text, "<Mesa>")
        return self._shaders[text]

    def differ(self, before: str, after: str) -> bool:
        """An analysis may renumber values, mark divergence and fill in the header, whose key comes first."""
        return before != after and structure(self.parsed(before))[1:] != structure(self.parsed(after))[1:]


class Mesa:
    """A build of Mesa, which runs in one child process until this is closed.

    `options` are compiler options, as in `lower_fsat` and `max_unroll_iterations=8`. `state` has statements of what
    the text does not show. `callbacks` are C files with functions that the arguments of passes may name. `timeout` is
    the seconds of processor time that one shader may take. Raises `BuildError` if the build cannot be used.
    """

    def __init__(
        self,
        build: PathLike,
        *,
        options: Sequence[str] = (),
        state: Sequence[str] = (),
        callbacks: Sequence[PathLike] = (),
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self.options, self.state, self.timeout = tuple(options), tuple(state), timeout
        self.facts = Facts.parse(state)
        self.callbacks = tuple(Path(path).resolve() for path in callbacks)
        for path in self.callbacks:
            if not path.is_file():
                raise InputError(f"{shown_path(path)}: there is no such file of callbacks")
        self.build = Build(build)
        self.shim = Shim(self.build, self.callbacks)
        self.version, self.release = self.build.version, self.build.release
        each_option = [option for listed in options for option in split_passes(listed)]
        self.option_fields = dict(map(self._option, (*_DEFAULT_OPTIONS, *each_option)))
        """The fields of `nir_shader_compiler_options` that are set."""
        self._keys: dict[Call, str] = {}
        self._child: Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the child. Another is started if one is needed."""
        child, self._child = self._child, None
        if child is not None:
            child.close()

    def arguments(self) -> list[str]:
        """The words of a command line that give this Mesa again."""
        lists = {"-O": self.options, "--state": self.state, "--callbacks": self.callbacks}
        words = [word for flag, values in lists.items() for value in values for word in (flag, str(value))]
        return ["--mesa", str(self.build.folder), *words]

    def check_passes(self, passes: Sequence[str]) -> None:
        """Make the passes ready to run. Raises `BadCall` for an unknown name, or a missing or wrong argument."""
        self._prepare([Call.parse(text) for text in passes])

    def validate(self, shader: Shader) -> MesaFailure | None:
        """Why Mesa's validator rejects a shader, if it does. Raises `Refused` if the shader cannot be given to it."""
        if jump := next(iter(bare_continues(shader, self.version).values()), None):
            message = f"Mesa {self.release} cannot hold a `continue` in a loop that has no continue construct"
            raise _placed(Refused(message, jump.line), shader)
        try:
            self.run(shader)
        except MesaFailure as failure:
            return failure
        return None

    def run(self, shader: Shader, passes: Sequence[str] = (), *, honest: bool = True) -> Result:
        """Run passes on a copy of the shader, validating before and after each. Raises `Refused` or `MesaFailure`.

        With `honest`, a pass that changes the shader but returns false is a failure.
        """
        require_type("shader", shader, Shader, "a Shader")
        if isinstance(passes, str):  # It would be taken letter by letter.
            raise TypeError(f"`passes` must be a list of passes, such as [{passes!r}]")
        calls = [Call.parse(text) for text in passes]
        self._prepare(calls)
        try:
            given, lowers_continues = adapted(require_whole(shader), self.version)
            attempt = partial(self._attempt, calls=calls, lowers_continues=lowers_continues)
            reading = Reading(given, self.facts, self.version)
            outcome = attempt(reading)
            if lowers_continues and isinstance(outcome, MesaFailure) and outcome.pass_name is None:
                self._refuse_if_lowering_failed(reading, outcome)
            if calls:
                reading.refuse_observed_guesses(lambda other: _gist(attempt(other), given) != _gist(outcome, given))
        except Refused as refusal:
            raise _placed(refusal, shader) from None
        if isinstance(outcome, MesaFailure):
            raise outcome
        if honest:
            _require_honest(outcome, shader, calls)
        return outcome

    def has_own_constant_data(self, before: Shader, after: Shader) -> bool:
        """Whether passes had stated constant data to read, or made some. No text has it, so a comparison lacks it."""
        old, new = (shader.info.number("constants") or 0 for shader in (before, after))
        return new > old or (old > 0 and self.facts.constants is not None)

    def _option(self, text: str) -> tuple[str, int]:
        name, is_given, value = (part.strip() for part in text.partition("="))
        declared = self.shim.declared
        field = declared.find(_OPTIONS_STRUCT, name)
        if field is None:
            advice = suggestion(name, declared.named(_OPTIONS_STRUCT).members)
            raise BadCall(f"Mesa {self.release} has no compiler option `{name}`{advice}")
        if field.type.kind not in ("bool", "integer", "enum"):
            raise BadCall(f"the compiler option `{name}` is no boolean, number or enum, and cannot be given")
        if not is_given and field.type.kind != "bool":
            raise BadCall(f"the compiler option `{name}` needs a value, as in `{name}=1`")
        return name, number(value if is_given else "true", name, field.type, field.bits, declared)

    def _prepare(self, calls: Sequence[Call]) -> Child:
        """A child that can make these calls, and those that it could before."""
        new = {call: self.shim.key(call) for call in calls if call not in self._keys}
        if self._child is None or not self.shim.plain_passes.issuperset(new.values()):
            program = self.shim.program([*self._keys, *new])
            self.close()
            self._child = Child(program, any(flag.startswith("-fsanitize=") for flag in self.shim.flags))
        self._keys |= new
        return self._child

    def _refuse_if_lowering_failed(self, reading: Reading, failure: MesaFailure) -> None:
        """A shader that Mesa accepts until it has lowered the `continue`s is not to blame, and nor is any pass."""
        if not isinstance(self._attempt(reading, (), lowers_continues=False), MesaFailure):
            raise Refused(
                f"the shader is valid, but nir_lower_continue_constructs, which Mesa {self.release} needs before other "
                f"passes, breaks it: {failure.message}"
            )

    def _attempt(self, reading: Reading, calls: Sequence[Call], lowers_continues: bool) -> Result | MesaFailure:
        encoder, options = Encoder(self.shim, reading), Request(self.shim.declared)
        if lowers_continues:
            encoder.request.command("lower_continues")
        options.command("select", OPTIONS)
        options.set(_OPTIONS_STRUCT, dict(self.option_fields))
        options.command("select", SHADER)
        head = f"{max(round(self.timeout * 1000), 1)} {encoder.stage}"
        tail = ["end", *(self._keys[call] for call in calls)]
        child = self._prepare(calls)
        try:
            outcome = child.ask(" ".join([head, *options.commands, *encoder.request.commands, *tail]))
        except BaseException:
            self.close()
            raise
        if outcome.report.step != "done":
            from irval.mesa.failures import diagnose  # Most runs have no need of it.

            return diagnose(outcome, reading.shader, encoder.instrs, [call.name for call in calls], child.program)
        shim, report = self.shim, outcome.report
        texts = [header.completed(text, reading, shim.declared, shim.header_keys) for text in report.texts]
        return Result(texts, [_PROGRESS[answer] for answer in report.answers], outcome.output)


def _placed(refusal: Refused, shader: Shader) -> Refused:
    source = shader.source
    return Refused(refusal.message, refusal.line or source.line, shown_path(source.path)) if source else refusal


def _gist(outcome: Result | MesaFailure, given: Shader) -> object:
    """What must not depend on a guess. New variables may: a pass can split a struct into its guessed members."""
    if isinstance(outcome, MesaFailure):
        return outcome.kind, outcome.pass_name, outcome.message
    own = {own_name(variable.name) for variable in given.variables}
    places = [place for name, place in _VARIABLE_PLACE.findall(outcome.text) if own_name(name) in own]
    return outcome.progress, _GUESSED_TEXT.sub("", outcome.text), places


def _require_honest(result: Result, shader: Shader, calls: Sequence[Call]) -> None:
    for call, progress, (before, after) in zip(calls, result.progress, pairwise(result.texts), strict=True):
        if progress is False and result.differ(before, after):
            from irval.mesa.failures import hidden_progress

            raise hidden_progress(call.name, shader, result.parsed(before), result.parsed(after))
