"""Following the result of a guarded load that was out of bounds, by the rule in `irval.ir.poison`.

Beside each component that may derive from such a load, the code computes a `Failure`: whether it does in this lane, and
the load's own report.
"""

from __future__ import annotations

from collections.abc import Iterable

from attrs import define

from irval.backend_gen.codegen.lower.checks import GUARDED, first_of, report
from irval.backend_gen.codegen.lower.context import Context, Failure
from irval.backend_gen.codegen.lower.number import Number
from irval.backend_gen.codegen.lower.values import Values
from irval.backend_gen.codegen.scalar.form import Cell, Value
from irval.ir import Def, Instr, Intrinsic, Phi, Shader
from irval.ir.poison import Channel, Flow, Test, channels_of, consumed, flows, passes_poison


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
    def __init__(self, ctx: Context, shader: Shader, values: Values) -> None:
        self._ctx = ctx
        self._values = values
        self._tainted = tainted_values(shader)
        self._phis: dict[Channel, _PhiPoison] = {}

    def require_clean(self, channels: Iterable[Channel]) -> None:
        report(self._ctx, map(self._ctx.poison.get, channels))

    def spread(self, instr: Instr) -> None:
        """Before an instruction: give its result the poison of its sources, or fault if it has an effect."""
        if not self._tainted:
            return
        if not passes_poison(instr):
            self.require_clean(consumed(instr))
        elif instr.dest is not None and instr.dest in self._tainted:
            for channel in channels_of(instr.dest):
                self._mark(channel, first_of(map(self._inflow, flows(instr, channel.component))))

    def _inflow(self, flow: Flow) -> Failure | None:
        """The poison of a source, in the lanes where it gets through."""
        failure = self._ctx.poison.get(flow.source)
        if failure is None:
            return None
        failed = failure.failed
        for test in flow.unless:
            failed &= ~self._holds(test)
        return failure._replace(failed=failed)

    def _holds(self, test: Test) -> Number:
        left, *right = [self._values.read(value)[component] for value, component in test.channels]
        if isinstance(test.right, Channel):
            holds = self._ctx.alu(test.op, left, *right)
        elif left.bits == 1:
            holds = left if (test.op == "ieq") == bool(test.right) else ~left
        else:
            holds = self._ctx.alu(test.op, left, test.right)
        for channel in test.channels:
            if channel in self._ctx.poison:
                holds &= ~self._ctx.poison[channel].failed
        return holds

    def _mark(self, channel: Channel, failure: Failure | None) -> None:
        """A function is translated again for each call, so an earlier mark must go."""
        if failure is None:
            self._ctx.poison.pop(channel, None)
        else:
            self._ctx.poison[channel] = failure

    def _of_phi(self, channel: Channel) -> _PhiPoison:
        if channel not in self._phis:
            self._phis[channel] = _PhiPoison([Cell(boolean=field == "failed") for field in Failure._fields])
        return self._phis[channel]

    def _tainted_channels(self, phi: Phi) -> list[Channel]:
        return channels_of(phi.dest) if phi.dest in self._tainted else []

    def set_phi(self, phi: Phi, source: Def) -> None:
        builder = self._ctx.builder
        for channel in self._tainted_channels(phi):
            state, failure = self._of_phi(channel), self._ctx.poison.get(Channel(source, channel.component))
            state.sources_seen += 1
            state.is_clean &= failure is None
            for position, cell in enumerate(state.cells):
                builder.set(cell, builder.const(0) if failure is None else failure[position].value)

    def get_phi(self, phi: Phi, join: Value | None) -> None:
        for channel in self._tainted_channels(phi):
            self._mark(channel, self._merged(phi, channel, join))

    def _merged(self, phi: Phi, channel: Channel, join: Value | None) -> Failure | None:
        if len(phi.srcs) == 1:
            return self._ctx.poison.get(Channel(phi.srcs[0].value, channel.component))
        state = self._of_phi(channel)
        if state.is_clean and state.sources_seen >= len(phi.srcs):
            return None
        for cell in state.cells:
            cell.join = join
        failed, *details = [self._ctx.builder.get(cell) for cell in state.cells]
        return Failure(self._ctx.alu.number(failed, 1), *map(self._ctx.alu.number, details))

    def forget_phis(self, phis: list[Phi]) -> None:
        """Their function has been translated. Another call of it has phis of its own."""
        for phi in phis:
            for channel in self._tainted_channels(phi):
                self._phis.pop(channel, None)
