"""An OpenCL variable that is declared in a loop's body does not keep what an earlier iteration stored in it."""

from collections.abc import Mapping
from typing import NamedTuple

from irval.backend_gen.binary.dwarf.model import Scope, Variable, covers
from irval.backend_gen.isa import Op
from irval.debug.symbols.program import Program


class _Loop(NamedTuple):
    """The addresses of a loop's first and last instructions."""

    start: int
    end: int

    def holds(self, address: int) -> bool:
        return self.start <= address <= self.end


def _find_loops(program: Program) -> list[_Loop]:
    """One for each backward jump, from the smallest to the largest."""
    loops = set()
    for each in program.decoded():
        if each.instruction.op is Op.CALL:
            continue
        for jump in each.instruction.jip, each.instruction.uip:
            if isinstance(jump, int) and jump < 0:
                loops.add(_Loop(each.offset + jump, each.offset))
    return sorted(loops, key=lambda loop: loop.end - loop.start)


class Loops:
    def __init__(self, program: Program) -> None:
        self._loops = _find_loops(program)
        self._program = program
        self._declarations: dict[tuple[int, _Loop], bool] = {}

    def is_fresh(self, variable: Variable, scope: Scope, now: int, times: Mapping[int, int], store: int) -> bool:
        """Whether no iteration has ended since the instruction at `store` set the variable, for a lane at `now`.

        `times` says when the lane last made each store. The stores made since show which path it took.
        """
        around = [loop for loop in self._loops if loop.holds(now)]
        if not around:
            return True
        since = [at for at, time in times.items() if time > times.get(store, time)]
        moves = [(store, now), *((store, at) for at in since), *((at, now) for at in since)]
        for source, target in moves:
            # To get to an address that is no later, a lane goes round the smallest loop that holds both.
            loop = next((loop for loop in self._loops if loop.start <= target <= source <= loop.end), None)
            if loop and loop in around and self._declares(loop, variable, scope):
                return False
        return True

    def _declares(self, loop: _Loop, variable: Variable, scope: Scope) -> bool:
        key = id(variable), loop
        if key not in self._declarations:
            self._declarations[key] = self._is_in_body(*loop, variable, scope)
        return self._declarations[key]

    def _is_in_body(self, start: int, end: int, variable: Variable, scope: Scope) -> bool:
        statements = self._program.statements
        lines = [row.line for at, row in statements.items() if start <= at <= end]
        if not lines:  # The loop is all on one line. Only its counter's scope begins before it.
            return not covers(scope.ranges, start - 1)
        if variable.line >= min(lines):
            return True
        # A declaration with no code may head the body. Its scope then starts in the loop, and leaves out the test.
        rows = (row for row in self._program.rows if row.line and start <= row.address <= end)
        starts_earlier = any(at < start and covers(scope.ranges, at) for at in statements)
        return not starts_earlier and not all(covers(scope.ranges, row.address) for row in rows)
