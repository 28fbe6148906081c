"""What the names in one dump stand for. `at` is always a position in the dump's own lines."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from irval.ir import Call, Function, Instr, Source, Variable
from irval.lsp.mentions import Mention, mentions_in
from irval.read.debug_names import without_debug_names
from irval.read.log import line_patterns
from irval.triage.verdict import read_shader


class Occurrence(NamedTuple):
    at: int
    mention: Mention


class Dump:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.shader = read_shader(source)
        self._lines = without_debug_names(source.lines, "\n".join(source.lines))
        assert self.shader.source is not None
        self.problems = self.shader.source.problems
        self._foreign = {problem.span.line for problem in self.problems if problem.kind == "foreign-line"}
        self._impls = sorted(self.shader.impls, key=lambda function: function.impl_line)

    @cached_property
    def _instructions(self) -> dict[int, Instr]:
        return {instr.line: instr for function in self._impls for instr in function.instructions()}

    @cached_property
    def _variables(self) -> dict[int, Variable]:
        local = [variable for function in self._impls for variable in function.variables]
        return {variable.line: variable for variable in [*self.shader.variables, *local]}

    def instruction(self, at: int) -> Instr | None:
        return self._instructions.get(self.source.numbers[at])

    def function(self, at: int) -> Function | None:
        """The last `impl` that starts at or above a line."""
        count = bisect_right(self._impls, self.source.numbers[at], key=lambda function: function.impl_line)
        return self._impls[count - 1] if count else None

    def mentions(self, at: int) -> tuple[Mention, ...]:
        line, number = self._lines[at], self.source.numbers[at]
        if number in self._foreign or (self.function(at) is None and not line_patterns.DECLARATION.match(line)):
            return ()
        found = mentions_in(line)
        if found and found[0].kind == "variable" and (variable := self._variables.get(number)):
            # The grammar sees only words there. A name may be several of them, or none.
            start = line.rfind(variable.name, 0, found[0].end)
            named = [Mention("variable", variable.name, start, defines=True)] if variable.name and start >= 0 else []
            return (*named, *found[1:])
        return found

    def named(self, mention: Mention) -> Iterator[Occurrence]:
        """Each mention of a name anywhere in the dump, whatever it stands for there."""
        stem = mention.key.lstrip("%bgr")  # Every spelling has this, and only the lines that do need parsing.
        for at, line in enumerate(self._lines):
            if stem in line:
                for other in self.mentions(at):
                    if (other.kind, other.key) == (mention.kind, mention.key):
                        yield Occurrence(at, other)

    def occurrences(self, of: Occurrence) -> list[Occurrence]:
        """The mentions that stand for the same thing."""
        owner = self.owner(of)
        return [other for other in self.named(of.mention) if self.owner(other) is owner]

    def definition(self, of: Occurrence) -> Occurrence | None:
        """For a function, that is its `impl`. Of a name that is defined twice, the reader takes the latest."""
        found = [other for other in self.occurrences(of) if other.mention.defines]
        candidates = found if of.mention.kind == "function" else [other for other in found if other.at <= of.at]
        return candidates[-1] if candidates else next(iter(found), None)

    def owner(self, occurrence: Occurrence) -> Function | None:
        """What tells apart things of one name: the function that one is local to, or the overload that it is."""
        at, mention = occurrence
        function = self.function(at)
        if mention.kind == "function":
            return self._overload(at, mention.name)
        if mention.kind == "variable":
            is_local = function is not None and any(each.name == mention.name for each in function.variables)
            return function if is_local else None
        is_global_register = mention.kind == "register" and mention.name.startswith("g")
        return None if is_global_register or mention.kind in ("opcode", "intrinsic") else function

    def _overload(self, at: int, name: str) -> Function | None:
        instr, number = self.instruction(at), self.source.numbers[at]
        overloads = [function for function in self.shader.functions if function.name == name]
        if isinstance(instr, Call) and instr.callee in overloads:
            return instr.callee
        here = [function for function in overloads if number in (function.line, function.impl_line)]
        return next(iter(here or overloads), None)
