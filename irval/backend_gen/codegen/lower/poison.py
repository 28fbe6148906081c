"""Following the result of a guarded load that was out of bounds, by the rule in `irval.ir.effects`.

Beside each value that may derive from such a load, the code computes a `Failure`: whether it does in this lane, and
the load's own report.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import and_

from attrs import define

from irval.backend_gen.codegen.lower.checks import GUARDED, first_of, report
from irval.backend_gen.codegen.lower.context import Context, Failure, Sources
from irval.backend_gen.codegen.lower.number import Number
from irval.backend_gen.codegen.lower.opcodes import ieq
from irval.backend_gen.codegen.scalar.form import Cell, Value
from irval.ir import Alu, Def, Instr, Intrinsic, Phi, Shader
from irval.ir.effects import Drop, drop_of, passes_poison

_TESTS: dict[Drop, Callable[[Number], Number]] = {
    Drop.ZERO: lambda number: ~number if number.bits == 1 else ieq(number, 0),
    Drop.NOT_ZERO: lambda number: number if number.bits == 1 else ~ieq(number, 0),
    Drop.ALL_ONES: lambda number: number if number.bits == 1 else ieq(number, -1),
}


def tainted_values(shader: Shader) -> set[Def]:
    """The values that poison may reach."""
    instrs = (instr for function in shader.impls for instr in function.instructions())
    pending = [
        instr.dest for instr in instrs if isinstance(instr, Intrinsic) and instr.dest and GUARDED in instr.indices
    ]
    tainted = set(pending)
    while pending:
        for use in pending.pop().uses:
            user = use.user
            if isinstance(user, Instr) and passes_poison(user) and user.dest and user.dest not in tainted:
                tainted.add(user.dest)
                pending.append(user.dest)
    return tainted


@define
class _PhiPoison:
    cells: list[Cell]
    sources_seen: int = 0
    is_clean: bool = True
    """So far."""


class Poison:
    def __init__(self, ctx: Context, shader: Shader) -> None:
        self._ctx = ctx
        self._tainted = tainted_values(shader)
        self._phis: dict[Phi, _PhiPoison] = {}

    def require_clean(self, *values: Def) -> None:
        report(self._ctx, map(self._ctx.poison.get, values))

    def spread(self, instr: Instr, sources: Sources) -> None:
        """Before an instruction: give its result the poison of its sources, or fault if it has an effect."""
        poison = self._ctx.poison
        if passes_poison(instr):
            kept = [
                self._kept(instr, position, sources) for position, src in enumerate(instr.srcs) if src.value in poison
            ]
            self._mark(instr.dest, first_of(kept))
        else:
            self.require_clean(*[src.value for src in instr.srcs])

    def _kept(self, instr: Instr, position: int, sources: Sources) -> Failure:
        """The poison of a source, in the lanes where no other source makes it count for nothing."""
        poison = self._ctx.poison
        failure = poison[instr.srcs[position].value]
        if not isinstance(instr, Alu) or (rule := drop_of(instr, position)) is None:
            return failure
        other, drop = rule
        src = instr.srcs[other]
        drops = reduce(and_, [_TESTS[drop](sources[other][at]) for at in src.channels(instr.dest.num_components)])
        keeps = ~drops | poison[src.value].failed if src.value in poison else ~drops
        return failure._replace(failed=failure.failed & keeps)

    def _mark(self, value: Def | None, failure: Failure | None) -> None:
        """A function is translated again for each call, so an earlier mark must go."""
        if value is not None and failure is not None:
            self._ctx.poison[value] = failure
        elif value in self._ctx.poison:
            del self._ctx.poison[value]

    def _of_phi(self, phi: Phi) -> _PhiPoison:
        state = self._phis.get(phi)
        if state is None:
            state = self._phis[phi] = _PhiPoison([Cell(boolean=field == "failed") for field in Failure._fields])
        return state

    def set_phi(self, phi: Phi, source: Def) -> None:
        if phi.dest in self._tainted:
            builder, state, failure = self._ctx.builder, self._of_phi(phi), self._ctx.poison.get(source)
            state.sources_seen += 1
            state.is_clean &= failure is None
            for position, cell in enumerate(state.cells):
                builder.set(cell, builder.const(0) if failure is None else failure[position].value)

    def get_phi(self, phi: Phi, join: Value | None) -> None:
        failure = None
        if len(phi.srcs) == 1:
            failure = self._ctx.poison.get(phi.srcs[0].value)
        elif phi.dest in self._tainted:
            state = self._of_phi(phi)
            if not state.is_clean or state.sources_seen < len(phi.srcs):
                for cell in state.cells:
                    cell.join = join
                failed, *details = [self._ctx.builder.get(cell) for cell in state.cells]
                failure = Failure(self._ctx.alu.number(failed, 1), *map(self._ctx.alu.number, details))
        self._mark(phi.dest, failure)

    def forget_phis(self, phis: list[Phi]) -> None:
        """Their function has been translated. Another call of it has phis of its own."""
        for phi in phis:
            self._phis.pop(phi, None)
