"""Shrinking a shader while a test still finds it interesting.

It is delta debugging: each edit is tried on all its targets, then on halves, and so on. A candidate is printed, read
back and validated first, and the test sees it only if it is new, smaller, and breaks no rule that the input kept.
"""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from irval.errors import InputError
from irval.ir import Const, Instr, Shader, modernize
from irval.ir.cfg import renumber
from irval.ir.clone import clone
from irval.print.printer import to_text
from irval.read import require_whole
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.testing.reducer.edits import COARSE, FINE, Edit, ifs_and_loops, instructions, sweep
from irval.validate import validate

_PATH = "<reduced>"
_COMMENT = re.compile(r"\s*(//.*|/\*.*?\*/)")
_LONGEST_RUN = 7
"""The most adjacent lines to remove at every position: those of an if with two empty branches."""
_EARLY_PARTS = (4, 32)
"""Into how many chunks, at most, each of the first rounds splits an edit's targets."""


class NotInteresting(InputError):
    """The test of a reduction rejects the input itself, so there is nothing to reduce."""


class Candidate(NamedTuple):
    """A shader that may be given to the test."""

    text: str
    shader: Shader
    """As read from `text`."""
    size: tuple[int, ...]
    """A measure that every step must lower, so that the search ends."""

    @property
    def instructions(self) -> int:
        return len(instructions(self.shader))


class _OutOfTests(Exception):
    pass


def reduce(shader: Shader, interesting: Callable[[Shader], bool], *, max_tests: int | None = None) -> Shader:
    """A smaller shader for which `interesting` still holds. It is valid if `shader` is, which does not change.

    `interesting` gets a copy of its own. Raises `NotInteresting` if it is false of the input.
    """
    reduction = Reduction(lambda candidate: interesting(clone(candidate.shader)), max_tests)
    if not reduction.start(shader):
        raise NotInteresting("the shader is not interesting to begin with, so there is nothing to reduce")
    reduction.run()
    return reduction.best.shader


class Reduction:
    """One search. Once `start` has succeeded, `best` is interesting at every moment, however `run` ends."""

    best: Candidate

    def __init__(self, test: Callable[[Candidate], bool], max_tests: int | None = None) -> None:
        self.test, self.max_tests = test, max_tests
        self.tests = 0
        self.activity = "testing the input"
        self._seen: set[bytes] = set()
        self._rules: set[str] = set()
        self._by_lines = False

    def start(self, shader: Shader) -> bool:
        """Whether the shader is interesting, either as irval prints it or as it was written.

        If only the written text is, the search can do no more than remove lines from it.
        """
        self._rules = {error.rule for error in validate(shader).errors}
        if self._start_from(_printed(shader), by_lines=False):
            return True
        if shader.source is None:
            return False
        return self._start_from("".join(f"{line}\n" for line in shader.source.lines), by_lines=True)

    def _start_from(self, text: str, *, by_lines: bool) -> bool:
        self._by_lines = by_lines
        candidate = self._admit(text)
        return candidate is not None and self._accepts(candidate)

    def run(self) -> bool:
        """Search until nothing helps. False if it stopped at `max_tests` instead."""
        try:
            if self._by_lines:
                self._remove_lines()
            else:
                self._edit()
        except _OutOfTests:
            return False
        return True

    def _edit(self) -> None:
        # Every edit gets a turn with large chunks before any goes down to single targets, which is the costly part.
        for parts in _EARLY_PARTS:
            self._round(COARSE, parts)
        before = None
        while before is not self.best:
            before = self.best
            self._round(COARSE)
            self._round(FINE)
        self.activity = "renumbering"
        self._try(renumbered_text(self.best.shader), must_shrink=False)

    def _round(self, edits: Sequence[Edit], parts: float = math.inf) -> None:
        for edit in edits:
            self.activity = edit.name
            self._bisect(partial(self._count_targets, edit), partial(self._edited, edit), parts)

    def _count_targets(self, edit: Edit) -> int:
        return len(edit.targets(self.best.shader))

    def _bisect(self, count: Callable[[], int], without: Callable[[slice], str], parts: float = math.inf) -> None:
        """Try the text `without` ever smaller chunks of `count()` targets, down to one target or `parts` chunks.

        Chunks are taken from the end, so that those yet to be tried keep their places.
        """
        chunk = count()
        while chunk:
            end = count()
            while end > 0:
                start = max(end - chunk, 0)
                end = min(start, count()) if self._try(without(slice(start, end))) else start
            if chunk == 1 or count() >= parts * chunk:
                break
            chunk = math.ceil(min(chunk, count()) / 2)

    def _edited(self, edit: Edit, chunk: slice) -> str:
        """The text of the best shader after an edit of some targets. Empty if the edit cannot be made."""
        shader = clone(self.best.shader)
        used = [instr for instr in instructions(shader) if instr.dest is not None and instr.dest.uses]
        # Rewriting assumes a valid shader. The input may be invalid, and so may the state halfway through an edit.
        # An edit that fails costs only a chance to shrink: every result has been read back, validated and tested.
        with suppress(ValueError, LookupError, AssertionError, AttributeError, InputError):
            edit.apply(edit.targets(shader)[chunk], shader)
            if edit.sweeps:
                sweep(used)
            return to_text(shader)
        return ""

    def _remove_lines(self) -> None:
        def lines() -> list[str]:
            return self.best.text.splitlines(keepends=True)

        def without(chunk: slice) -> str:
            rest = lines()
            del rest[chunk]
            return "".join(rest)

        self.activity = "removing lines"
        self._try(_COMMENT.sub("", self.best.text))
        before = None
        while before is not self.best:
            before = self.best
            self._bisect(lambda: len(lines()), without)
            for length in range(2, _LONGEST_RUN + 1):
                for start in reversed(range(len(lines()) - length + 1)):
                    self._try(without(slice(start, start + length)))

    def _try(self, text: str, must_shrink: bool = True) -> bool:
        candidate = self._admit(text, self.best.size if must_shrink else None)
        if candidate is None:
            return False
        if self.max_tests is not None and self.tests >= self.max_tests:
            raise _OutOfTests
        return self._accepts(candidate)

    def _accepts(self, candidate: Candidate) -> bool:
        """Run the test, and keep the candidate if it is interesting."""
        self.tests += 1
        interesting = self.test(candidate)
        if interesting:
            self.best = candidate
        return interesting

    def _admit(self, text: str, below: tuple[int, ...] | None = None) -> Candidate | None:
        """A candidate, if the text is new, is one shader, has a size under `below`, and breaks no further rule."""
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
        if digest in self._seen:
            return None
        self._seen.add(digest)
        sources = list(islice(scan_text(text, _PATH), 2))
        if len(sources) != 1 or sources[0].excerpt:
            return None
        shader = parse_source(sources[0])
        size = (len(text),) if self._by_lines else _size(shader)
        if below is not None and size >= below:
            return None
        if not self._rules.issuperset(error.rule for error in validate(shader, edited=False).errors):
            return None
        return Candidate(text, shader, size)


def renumbered_text(shader: Shader) -> str:
    """The text of a shader with its values and blocks numbered in order. The shader does not change."""
    copy = clone(shader)
    for function in copy.impls:
        renumber(function)
    return to_text(copy)


def _printed(shader: Shader) -> str:
    """The shader in current syntax. Empty if printing would lose part of the text."""
    with suppress(InputError):
        copy = clone(require_whole(shader))
        modernize(copy)
        return to_text(copy)
    return ""


def _size(shader: Shader) -> tuple[int, ...]:
    """First how many parts a shader has, then how complex its instructions are, then the size of its work group."""
    instrs = instructions(shader)
    constructs = len(ifs_and_loops(shader))
    declarations = len(shader.variables) + sum(2 + len(function.variables) for function in shader.functions)
    weights = sum(1 if isinstance(instr, Const) else 2 for instr in instrs)
    return (
        weights + 2 * constructs + declarations + len(shader.info),
        sum(map(_complexity, instrs)),
        math.prod(shader.workgroup_size or ()),
    )


def _complexity(instr: Instr) -> int:
    # A constant of 0 is simpler than one of 1, and that is simpler than any other.
    constants = sum(min(bits, 2) for bits in instr.values) if isinstance(instr, Const) else 0
    return constants + len(instr.srcs) + (instr.dest.num_components if instr.dest else 0)
