"""An OpenCL variable that is declared in a loop's body does not keep what an earlier iteration stored in it."""

from collections.abc import Mapping

from irval.backend_gen.binary.dwarf import Scope, Variable, covers
from irval.backend_gen.isa import Op
from irval.debug.symbols.program import Program


class Loops:
    """The loops of a kernel, each as its first and last instruction, from the smallest to the largest."""

    def __init__(self, program: Program) -> None:
        branches = (each for each in program.decoded(0, len(program.kernel.code)) if each.instruction.op is not Op.CALL)
        jumps = ((each.offset, each.instruction.jip, each.instruction.uip) for each in branches)
        loops = {(at + jump, at) for at, *both in jumps for jump in both if isinstance(jump, int) and jump < 0}
        self._loops = sorted(loops, key=lambda loop: loop[1] - loop[0])
        self._program = program
        self._declarations: dict[tuple[int, tuple[int, int]], bool] = {}

    def is_fresh(self, variable: Variable, scope: Scope, now: int, times: Mapping[int, int], store: int) -> bool:
        """Whether no iteration has ended since the instruction at `store` set the variable, for a lane at `now`.

        `times` says when the lane last made each store. Those made since tell the way that it came by.
        """
        around = [loop for loop in self._loops if loop[0] <= now <= loop[1]]
        if not around:
            return True
        since = [at for at, time in times.items() if time > times.get(store, time)]
        moves = [(store, now), *((store, at) for at in since), *((at, now) for at in since)]
        for source, target in moves:
            # To get to an address that is no later, a lane goes round the smallest loop that holds both.
            loop = next((loop for loop in self._loops if loop[0] <= target <= source <= loop[1]), None)
            if loop and loop in around and self._declares(loop, variable, scope):
                return False
        return True

    def _declares(self, loop: tuple[int, int], variable: Variable, scope: Scope) -> bool:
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
