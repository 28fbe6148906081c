"""Following radii through a run: through values, phis, calls and memory."""

from __future__ import annotations

import numpy as np
from attrs import evolve

from irval.interp.addresses import address_parts
from irval.interp.batch import Activation, Batch
from irval.interp.equivalence import shadows
from irval.interp.equivalence.freedom import Freedom, Radii, has_floats
from irval.interp.equivalence.rounding import ANYTHING, CERTAIN
from irval.interp.equivalence.shadows import ShadowMemory
from irval.interp.operands import has_source, source
from irval.ir import Alu, Block, Call, Const, Def, If, Instr, Intrinsic, Jump, Phi, Tex, Undef, ops
from irval.ir.indices import int_index, written_channels
from irval.ir.layout import bytes_of
from irval.launch.events import AccessKind, Listener, MemoryAccess, Step
from irval.launch.model import Array


class Tracker(Listener):
    """Gives each value of a run its radius, and each byte of memory its shadow."""

    steps = True

    def __init__(self, freedom: Freedom, filler: int, lost: Array | None = None) -> None:
        self._freedom = freedom
        self.lost = np.zeros(0, bool) if lost is None else lost.copy()
        """The invocations whose path or addresses are open to change. All that they do may be anything."""
        self.memory = ShadowMemory(freedom, filler)

    def begin(self, batch: Batch) -> None:
        self._batch = batch
        end = batch.first + batch.lanes
        self.lost = np.pad(self.lost, (0, max(end - self.lost.size, 0)))
        self._lost = self.lost[batch.first : end]
        self._known: dict[Def, Array] = {}
        self._radii = Radii(batch, self._known, self._lost, self._freedom)
        self._accesses: list[MemoryAccess] = []
        self._last_blocks: dict[Activation, Array] = {}
        self._arguments: dict[int, list[Array]] = {}

    def enter(self, block: Block) -> None:
        batch = self._batch
        came_from = self._last_blocks.setdefault(batch.activation, np.zeros(batch.lanes, np.int64))
        incoming = {phi.dest: self._phi(phi, came_from) for phi in block.phis}  # One phi may read another.
        for dest, radius in incoming.items():
            self._set(dest, radius, batch.mask)
        came_from[batch.mask] = id(block)

    def on_access(self, access: MemoryAccess) -> None:
        self._accesses.append(access)

    def on_step(self, step: Step) -> None:
        instr, batch = step.instr, self._batch
        accesses, self._accesses = self._accesses, []
        mask = np.zeros(batch.lanes, bool)
        mask[step.invocations - batch.first] = True
        if isinstance(instr, If):
            self._lost |= mask & self._radii.doubtful(instr.condition)[0]
        elif isinstance(instr, Call):
            self._arguments[batch.activation.depth + 1] = [self._known.get(src.value, CERTAIN) for src in instr.args]
        elif isinstance(instr, Intrinsic) and accesses:
            self._lost |= mask & self._doubtful_address(instr)[0]
            radius = self._access(instr, accesses)
            if instr.dest is not None:
                self._set(instr.dest, radius, mask)
        elif instr.dest is None:
            if isinstance(instr, Jump | Intrinsic):
                self._lost |= mask & self._radii.doubtful(*instr.srcs)[0]
        elif not isinstance(instr, Phi | Const):
            self._set(instr.dest, self._result(instr, instr.dest), mask)

    def _phi(self, phi: Phi, came_from: Array) -> Array:
        radius = CERTAIN
        for src in phi.srcs:
            if src.value in self._known:
                radius = np.where(came_from == id(src.pred), self._known[src.value], radius)
        return radius

    def _result(self, instr: Instr, dest: Def) -> Array:
        batch = self._batch
        if isinstance(instr, Intrinsic) and instr.op == "load_param" and batch.activation.depth:
            return self._arguments[batch.activation.depth][int_index(instr, "param_idx")][: dest.num_components]
        radius = self._radii.of(instr, dest)
        if self._freedom.is_first and (dest.bit_size > 1 or isinstance(instr, Undef)):
            # Wherever NIR defines no result, the interpreter gives its filler.
            return np.where(batch.activation.values[dest] == batch.undefined(dest), ANYTHING, radius)
        return radius

    def _set(self, dest: Def, radius: Array, mask: Array) -> None:
        if dest in self._known or radius.any():
            merged = np.where(mask, radius, self._known.get(dest, CERTAIN))
            self._known[dest] = np.broadcast_to(merged, (dest.num_components, self._batch.lanes))

    def _doubtful_address(self, instr: Intrinsic) -> Array:
        found = np.zeros((1, 1), bool)
        for position, components in address_parts(instr).items():
            found = found | self._radii.doubtful(instr.srcs[position], components=components)
        return found

    def _access(self, instr: Intrinsic, accesses: list[MemoryAccess]) -> Array:
        """Update the shadows of what an instruction wrote, and give the radius of what it read."""
        if all(access.kind is AccessKind.READ for access in accesses):
            return self._load(instr, accesses)
        if has_source(instr, "value") and all(access.kind is AccessKind.WRITE for access in accesses):
            self._store(instr, accesses)
            return CERTAIN
        # A copy writes what it has just read. Any other instruction spreads its doubt over all that it touches.
        is_doubtful = self._radii.doubtful(*instr.srcs)[0] | self._lost
        if self._freedom.inexact and has_floats(instr):
            is_doubtful[:] = True
        carried = None
        for access in accesses:
            lanes = self._lanes(access)
            if access.kind is AccessKind.READ:
                carried = self.memory.read(access)
            elif carried is not None and (carried.shape, carried.itemsize) == (access.offsets.shape, access.size):
                self.memory.write(access, np.where(self._lost[lanes], np.iinfo(carried.dtype).max, carried))
            elif access.kind is AccessKind.WRITE:
                is_unknown = is_doubtful[lanes] | (carried is not None and bool(shadows.decode(carried).any()))
                self.memory.write(access, shadows.encode(np.where(is_unknown, ANYTHING, 0), access.size, False))
            else:
                is_contended = access.buffer.name in self._freedom.contended
                is_doubtful[lanes] = self._atomic(access, is_doubtful[lanes]) | is_contended
        return np.where(is_doubtful, ANYTHING, CERTAIN)

    def _atomic(self, access: MemoryAccess, is_doubtful: Array) -> Array:
        """One doubtful operand spoils the address for all that share it."""
        unknown = shadows.encode(CERTAIN + ANYTHING, access.size, False)
        self.memory.write(evolve(access, enabled=access.enabled & is_doubtful), unknown)
        return np.asarray(is_doubtful | shadows.decode(self.memory.read(access)).any(axis=0))

    def _load(self, instr: Intrinsic, accesses: list[MemoryAccess]) -> Array:
        if instr.dest is None:
            return CERTAIN
        radius = np.zeros((instr.dest.num_components, self._batch.lanes))
        rows = self._rows(accesses, instr.dest, len(radius))
        for position, access in enumerate(accesses):
            shadow, lanes = self.memory.read(access), self._lanes(access)
            if not shadow.any():
                continue
            if rows:
                radius[rows[position], lanes] = shadows.decode(shadow)
            else:
                radius[:, lanes] += np.where(shadows.decode(shadow).any(axis=0), ANYTHING, 0)
        return radius

    def _store(self, instr: Intrinsic, accesses: list[MemoryAccess]) -> None:
        value = source(instr, "value").value
        channels = list(written_channels(instr, value.num_components))
        radius = np.broadcast_to(self._known.get(value, CERTAIN), (value.num_components, self._batch.lanes))[channels]
        radius[:, self._lost] = ANYTHING
        rows, is_float = self._rows(accesses, value, len(channels)), _is_float(value)
        for position, access in enumerate(accesses):
            lanes = self._lanes(access)
            stored = radius[rows[position], lanes] if rows else np.where(radius[:, lanes].any(axis=0), ANYTHING, 0)
            self.memory.write(access, shadows.encode(stored, access.size, is_float and bool(rows)))

    def _rows(self, accesses: list[MemoryAccess], value: Def, count: int) -> list[Array]:
        """For each offset of each access, which of `count` components it holds. Nothing if they are converted."""
        done, rows = np.zeros(self._batch.lanes, np.intp), []
        for access in accesses:
            lanes = self._lanes(access)
            rows.append(done[lanes] + np.arange(len(access.offsets))[:, None])
            done[lanes] += len(access.offsets)
        sizes = (2, 4) if value.bit_size == 16 and _is_lowered_io(self._batch.instr) else (bytes_of(value.bit_size),)
        is_plain = done.max() <= count and all(access.size in sizes for access in accesses)
        return rows if is_plain else []

    def _lanes(self, access: MemoryAccess) -> Array:
        return np.asarray(access.invocations[0, :] - self._batch.first)


def _is_lowered_io(instr: Instr) -> bool:
    """Its slots hold halves as singles."""
    return isinstance(instr, Intrinsic) and ops.intrinsic(instr.op).memory in ("input", "output")


def _is_float(value: Def) -> bool:
    """Whether a float operation feeds a value, through moves, selects and phis."""
    pending, seen = [value], {value}
    while pending:
        instr = pending.pop().instr
        record = ops.alu(instr.op) if isinstance(instr, Alu) else None
        if isinstance(instr, Tex) or (record and record.signatures and record.signature.out.base == "float"):
            return True
        if instr is not None and (isinstance(instr, Phi) or (record and record.kind in ("move", "select"))):
            unseen = {src.value for src in instr.srcs} - seen
            seen |= unseen
            pending += unseen
    return False
