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
from irval.ir import Block, Const, Instr, Shader, modernize, renumber
from irval.ir.clone import clone
from irval.print import to_text
from irval.read import parse_source, require_whole, scan_text
from irval.testing.reducer.edits import COARSE, FINE, Edit, instructions, sweep
from irval.validate import validate

_PATH = "<reduced>"
_COMMENT = re.compile(r"\s*(//.*|/\*.*?\*/)")
_LONGEST_RUN = 7
"""Lines in an if with two empty branches."""


class NotInteresting(InputError):
    """The test rejects the input itself."""


class Candidate(NamedTuple):
    text: str
    shader: Shader
    """As read from `text`."""
    size: tuple[int, ...]
    """Every step lowers it, so the search ends."""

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
        """Whether the shader is interesting: as printed, or else as written, which allows only removing lines."""
        self._rules = {error.rule for error in validate(shader).errors}
        texts = [(False, _printed(shader))]
        if shader.source is not None:
            texts.append((True, "".join(f"{line}\n" for line in shader.source.lines)))
        for self._by_lines, text in texts:
            candidate = self._admit(text)
            if candidate is not None:
                self.tests += 1
                if self.test(candidate):
                    self.best = candidate
                    return True
        return False

    def run(self) -> bool:
        """False if it stopped at `max_tests`."""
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
        for parts in (4, 32):
            self._round(COARSE, parts)
        while self._round(COARSE) | self._round(FINE):
            pass
        self.activity = "renumbering"
        tidy = clone(self.best.shader)
        for function in tidy.impls:
            renumber(function)
        self._try(to_text(tidy), must_shrink=False)

    def _round(self, edits: Sequence[Edit], parts: float = math.inf) -> bool:
        before = self.best
        for edit in edits:
            self.activity = edit.name
            self._bisect(partial(self._count_targets, edit), partial(self._edited, edit), parts)
        return self.best is not before

    def _count_targets(self, edit: Edit) -> int:
        return len(edit.targets(self.best.shader))

    def _bisect(self, count: Callable[[], int], without: Callable[[slice], str], parts: float = math.inf) -> None:
        """Chunks go from the end, so that those yet to be tried keep their places."""
        chunk = count()
        while chunk:
            end = count()
            while end > 0:
                start = max(end - chunk, 0)
                end = min(start, count()) if self._try(without(slice(start, end))) else start
            if chunk == 1 or count() >= parts * chunk:
                break
            chunk = -(-min(chunk, count()) // 2)

    def _edited(self, edit: Edit, chunk: slice) -> str:
        """Empty if the edit cannot be made."""
        shader = clone(self.best.shader)
        used = [instr for instr in instructions(shader) if instr.dest is not None and instr.dest.uses]
        # Rewriting assumes a valid shader, which the input may not be, nor what half of an edit leaves.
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
        self.tests += 1
        if interesting := self.test(candidate):
            self.best = candidate
        return interesting

    def _admit(self, text: str, below: tuple[int, ...] | None = None) -> Candidate | None:
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
        if digest in self._seen:
            return None
        self._seen.add(digest)
        sources = list(islice(scan_text(text, _PATH), 2))
        if len(sources) != 1:
            return None
        shader = parse_source(sources[0])
        size = (len(text),) if self._by_lines else _size(shader)
        if below is not None and size >= below:
            return None
        if not self._rules.issuperset(error.rule for error in validate(shader, edited=False).errors):
            return None
        return Candidate(text, shader, size)


def _printed(shader: Shader) -> str:
    """Empty if printing would lose part of the text."""
    with suppress(InputError):
        copy = clone(require_whole(shader))
        modernize(copy)
        return to_text(copy)
    return ""


def _size(shader: Shader) -> tuple[int, ...]:
    instrs = instructions(shader)
    constructs = sum(not isinstance(node, Block) for function in shader.impls for node in function.nodes())
    declarations = len(shader.variables) + sum(2 + len(function.variables) for function in shader.functions)
    computed = sum(not isinstance(instr, Const) for instr in instrs)
    return (
        len(instrs) + computed + 2 * constructs + declarations + len(shader.info),
        sum(map(_intricacy, instrs)),
        math.prod(shader.workgroup_size or ()),
    )


def _intricacy(instr: Instr) -> int:
    constants = sum(min(bits, 2) for bits in instr.values) if isinstance(instr, Const) else 0
    return constants + len(instr.srcs) + (instr.dest.num_components if instr.dest else 0)
