"""The listener that keeps a shadow of each value, and notes where undefined bits are used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from irval.checkers.uninitialized.checker import Use, UseKind
from irval.interp.alu.bits import dtype_of
from irval.interp.batch import Activation, Batch
from irval.interp.definedness import alu, subgroups
from irval.interp.definedness.accesses import Accesses, stray_lanes
from irval.interp.definedness.alu import all_bits
from irval.interp.definedness.memory import ShadowMemory
from irval.interp.events import InstructionListener
from irval.interp.instructions import operand_rows
from irval.interp.intrinsics.fragments import DISCARDS
from irval.ir import Alu, Call, Def, Deref, If, Instr, Intrinsic, Undef, ops
from irval.ir.indices import int_index
from irval.launch.events import MemoryAccess
from irval.launch.model import Array

_ALL = np.ones((1, 1), bool)


class Definedness(InstructionListener):
    """`undef`, registers, and private, scratch and shared memory start undefined. It serves one run.

    Only the flow of data is followed: what a branch on an undefined value stores is defined. `on_use` hears of each
    use.
    """

    def __init__(self, on_use: Callable[[Use], object]) -> None:
        self._on_use = on_use
        self._memory = ShadowMemory()
        # A value that is missing here is wholly defined.
        self._shadows: WeakKeyDictionary[Activation, dict[Def, Array]] = WeakKeyDictionary()
        self._arguments: WeakKeyDictionary[Activation, list[Array]] = WeakKeyDictionary()
        self._accesses: Accesses | None = None

    def on_call(self, batch: Batch, call: Call, callee: Activation) -> None:
        self._arguments[callee] = [self._shadow(batch, src.value) for src in call.args]

    def on_branch(self, batch: Batch, branch: If | Instr, condition: Def) -> None:
        if condition in self._own(batch):
            self._use(batch, "branch", branch, self._unset_lanes(batch, [condition]))

    def on_edge(self, batch: Batch, copies: Sequence[tuple[Def, Def]], lanes: Array) -> None:
        # One phi may be the source of another, so all are read before any is written.
        for phi, shadow in [(phi, self._own(batch).get(source)) for phi, source in copies]:
            self._set(batch, phi, shadow, lanes)

    def before(self, batch: Batch, instr: Instr) -> None:
        self._accesses = None
        if not isinstance(instr, Intrinsic):
            return
        record, sources = ops.intrinsic(instr.op), [src.value for src in instr.srcs]
        if instr.op in DISCARDS and sources:
            self.on_branch(batch, instr, sources[0])
        shadows = [self._shadow(batch, each) for each in sources]
        strays = stray_lanes(batch, instr, shadows)
        # A load that Mesa moved ahead of its test may be thrown away, so its address only makes its result undefined.
        if strays.any() and (record.kind != "load" or instr not in batch.program.guarded):
            self._use(batch, "address", instr, strays)
        self._accesses = Accesses(batch, instr, self._memory, shadows, strays)

    def on_access(self, access: MemoryAccess) -> None:
        if self._accesses and (found := self._accesses.follow(access)):
            self._use(self._accesses.batch, "output", self._accesses.instr, *found)

    def after(self, batch: Batch, instr: Instr) -> None:
        if isinstance(instr, Deref) and instr.var is not None:
            self._memory.declare(batch, instr.var)
        if instr.dest is not None:
            self._set(batch, instr.dest, self._result(batch, instr, instr.dest), batch.mask)

    def _result(self, batch: Batch, instr: Instr, dest: Def) -> Array | None:
        if isinstance(instr, Undef):
            return all_bits(_ALL, dest.bit_size)
        if isinstance(instr, Alu):
            return self._alu(batch, instr)
        if isinstance(instr, Intrinsic):
            if self._accesses and (loaded := self._accesses.result(dest)) is not None:
                return loaded
            if instr.op == "load_param" and batch.activation in self._arguments:
                return self._arguments[batch.activation][int_index(instr, "param_idx")][: dest.num_components]
            if instr.op in subgroups.OPERATIONS:
                shadows = [batch.narrow(self._shadow(batch, src.value)) for src in instr.srcs]
                return batch.widen(subgroups.result_shadow(batch, instr, shadows))
        return all_bits(self._unset_lanes(batch, [src.value for src in instr.srcs])[None], dest.bit_size)

    def _alu(self, batch: Batch, instr: Alu) -> Array | None:
        if not any(src.value in self._own(batch) for src in instr.srcs):
            return None
        values, shadows = [], []
        for position, src in enumerate(instr.srcs):
            rows = operand_rows(instr, position, src) or slice(None)
            values.append(batch.activation.values[src.value][rows])
            shadows.append(self._shadow(batch, src.value)[rows])
        if ops.alu(instr.op).kind == "derivative":
            return batch.widen(subgroups.of_derivative(batch, instr.dest, batch.narrow(shadows[0])))
        return alu.result_shadow(instr, shadows, values)

    def _own(self, batch: Batch) -> dict[Def, Array]:
        return self._shadows.setdefault(batch.activation, {})

    def _shadow(self, batch: Batch, value: Def) -> Array:
        found = self._own(batch).get(value)
        return np.zeros((value.num_components, 1), dtype_of(value.bit_size)) if found is None else found

    def _set(self, batch: Batch, value: Def, shadow: Array | None, lanes: Array) -> None:
        """Set the shadow of a value in the lanes of a mask. None stands for a defined value."""
        own = self._own(batch)
        if value in own or (shadow is not None and shadow.any()):
            old = self._shadow(batch, value)
            own[value] = np.where(lanes, np.zeros_like(old) if shadow is None else shadow, old)
            if not own[value].any():
                del own[value]

    def _unset_lanes(self, batch: Batch, values: Sequence[Def]) -> Array:
        """The mask of the active lanes in which one of these values has an undefined bit."""
        own, found = self._own(batch), np.zeros(batch.lanes, bool)
        for value in values:
            if value in own:
                found |= own[value].any(axis=0) & batch.mask
        return found

    def _use(self, batch: Batch, kind: UseKind, node: Instr | If, lanes: Array, target: str = "") -> None:
        if lanes.any():
            self._on_use(Use(kind, node, np.flatnonzero(lanes) + batch.first, target))
