"""An OpenCL variable that is declared in a loop's body does not keep what an earlier iteration stored in it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from irval.backend_gen.binary.dwarf.model import Scope, Variable, covers
from irval.debug.symbols.program import Program

_LOOP_HEAD = re.compile(r"\s*(?:(?:do|while|for)\b|\w+\s*:)")


class _Loop(NamedTuple):
    """The addresses of a loop's first and last instructions."""

    start: int
    end: int

    def holds(self, address: int) -> bool:
        return self.start <= address <= self.end

    def overlaps(self, scope: Scope) -> bool:
        return any(start <= self.end and self.start < end for start, end in scope.ranges)


def loop_variables(program: Program) -> Iterator[tuple[int, Variable]]:
    """Each variable that a loop declares, with the address of the jump back that ends its life."""
    for loop in _find_loops(program):
        for function in filter(loop.overlaps, program.callables):
            if function.kind == "inlined" and all(loop.start < start <= loop.end for start, _ in function.ranges):
                yield from ((loop.end, variable) for scope in function.walk() for variable in scope.variables)
                continue
            calls = [extent for scope in function.walk() if _is_call_in(function, scope) for extent in scope.ranges]
            rows = (row for at, row in program.statements.items() if loop.holds(at) and not covers(tuple(calls), at))
            first_line = min((row.line for row in rows if covers(function.ranges, row.address)), default=None)
            for block in filter(loop.overlaps, _blocks(function)):
                for variable in block.variables:
                    if _is_in_body(program, loop, first_line, variable, block):
                        yield loop.end, variable


def _find_loops(program: Program) -> list[_Loop]:
    """One for each backward jump."""
    return [_Loop(start, end) for end, start in program.jumps.items() if start < end]


def _is_call_in(function: Scope, scope: Scope) -> bool:
    return scope is not function and scope.kind == "inlined"


def _blocks(function: Scope) -> list[Scope]:
    """The function's own blocks, without those of the calls that are inlined in it."""
    scopes = [function]
    for scope in scopes:
        scopes += (child for child in scope.children if child.kind == "block")
    return scopes[1:]


def _is_in_body(program: Program, loop: _Loop, first_line: int | None, variable: Variable, block: Scope) -> bool:
    if first_line is None:  # The loop is all on one line. Only its counter's scope begins before it.
        return not covers(block.ranges, loop.start - 1)
    if variable.line >= first_line:
        return True
    # A declaration with no code may head the body. Its scope then starts in the loop, and leaves out the test.
    if any(at < loop.start and covers(block.ranges, at) for at in program.statements):
        return False
    rows = [row for row in program.rows if row.line and loop.holds(row.address)]
    if not all(covers(block.ranges, row.address) for row in rows):
        return True
    # An endless loop has no test, and a zebin from ocloc has no row for its first line. So only the text can tell.
    source = program.source(rows[0].file)
    between = (source.lines.get(line, "") for line in range(variable.line + 1, first_line)) if source else ()
    return not any(map(_LOOP_HEAD.match, between))
