"""The listener that keeps a shadow of memory, and moves undefined bits between that and the shadow registers."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from irval.backend_gen.isa import Instruction, Op
from irval.checkers.uninitialized.bits import spread
from irval.device.definedness.instructions import Arithmetic, ChainedCompare, SwapStep, TexelRead
from irval.device.definedness.registers import ShadowRegisters, registers_in
from irval.device.eu.threads import Cohort, Step
from irval.device.events import Carried, InstructionListener, Transfer
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job
from irval.device.shared.payload import deliver
from irval.device.state import Pipeline
from irval.launch.events import Dispatched
from irval.launch.model import Array

_UNDEFINED = 0xFF


class Definedness(InstructionListener):
    """Private, scratch and local memory start undefined, and so is whatever is computed from an undefined bit.

    Only the flow of data is followed: what a branch on an undefined value stores is defined. The listener must be
    among the job's before the kernel starts.
    """

    reads = False

    def __init__(self, job: Job) -> None:
        self.registers = ShadowRegisters()
        self._job = job
        self._own: dict[BufferObject, BufferObject] = {}  # The shadows of memory that a batch of work groups owns.
        self._global: dict[BufferObject, BufferObject] = {}  # Only of buffers that were given something undefined.
        self._registers_of = cache(_registers_of)
        if job.windows:
            self._new_global_shadow(job.windows.unset).data[:] = _UNDEFINED
        for name, bits in job.launch.unset.items():
            self._new_global_shadow(job.buffers[name]).data[:] = bits

    def unset_outputs(self) -> dict[str, Array]:
        """What `Launch.unset` is for a later launch on the same buffers."""
        return {name: self._global[each].data for name, each in self._job.buffers.items() if each in self._global}

    def is_defined(self, buffer: BufferObject, offset: int, size: int) -> bool:
        shadow = self._shadow(buffer)
        return shadow is None or not shadow.data[offset : offset + size].any()

    def unset_in_buffer(self, buffer: BufferObject, places: Array) -> Array:
        """Whether the aligned dword at each place has an undefined bit, if this memory outlasts the launch."""
        shadow = self._global.get(buffer)
        return np.zeros(places.shape, bool) if shadow is None else shadow.elements[4].take(places >> 2) != 0

    def define(self, buffer: BufferObject, offset: int, size: int) -> None:
        """Record a write that the host has made."""
        if shadow := self._shadow(buffer):
            shadow.data[offset : offset + size] = 0

    def forget(self, buffer: BufferObject, starts: Array, size: int) -> None:
        """Make `size` bytes from each start on undefined, as when a variable's life begins again."""
        if starts.size and 0 < size <= buffer.size:
            shadow = self._shadow(buffer) or self._new_global_shadow(buffer)
            # Overlapping rows, one starting at every byte, so that a single assignment writes whole variables.
            row, count = np.dtype((np.void, size)), buffer.size - size + 1
            rows = np.ndarray((count,), row, shadow.data.data, strides=(1,))
            rows[starts[(starts >= 0) & (starts < count)]] = np.void(bytes([_UNDEFINED]) * size)

    def on_dispatch(self, dispatched: Dispatched) -> None:
        self._own.clear()
        self.registers.clear()

    def around(self, step: Step, inst: Instruction, offset: int, pipeline: Pipeline) -> Step:
        effect: Arithmetic | TexelRead
        if inst.dst is None or inst.op.is_branch or inst.op in (Op.NOP, Op.WAIT):
            return step
        if inst.op is Op.XOR and SwapStep.is_at(self._job.kernel.code, offset, pipeline.target):
            effect = SwapStep(inst, pipeline.target)
        elif ChainedCompare.is_one(inst):
            effect = ChainedCompare(inst, pipeline.target)
        elif not inst.op.is_send:
            effect = Arithmetic(inst, pipeline.target)
        elif TexelRead.may_be(inst, pipeline.target):
            effect = TexelRead(inst, pipeline)
        else:
            return step
        registers, is_clean, touched = self.registers, self.registers.suspects.isdisjoint, effect.touched

        def tracked(cohort: Cohort) -> int | None:
            if not is_clean(touched):
                effect(cohort, registers.of(cohort))
                registers.review(effect.written)
            return step(cohort)

        return tracked

    def on_transfer(
        self, cohort: Cohort, transfer: Transfer, buffer: BufferObject, places: Array, on: Array | None
    ) -> None:
        shadow, (read, written) = self._shadow(buffer), self._registers_of(transfer)
        is_clean = self.registers.suspects.isdisjoint(read)
        sent: list[Array | int] = [0] * len(transfer.sent)
        stray: Array | int = 0  # All ones for a channel whose address is undefined.
        if not is_clean:
            registers = self.registers.of(cohort)
            stray = spread(registers[transfer.address]).astype(np.uint32)
            sent = [registers[piece.rows] | stray for piece in transfer.sent]
        if transfer.received:
            found = [_gather(shadow, piece, places, on) | stray for piece in transfer.received]
            if not self.registers.suspects.isdisjoint(written) or any(map(np.count_nonzero, found)):
                registers = self.registers.of(cohort)
                for piece, bits in zip(transfer.received, found, strict=True):
                    deliver(registers, piece.rows, np.broadcast_to(np.uint32(bits), places.shape), on)
                self.registers.review(written)
        if shadow is None and any(map(np.count_nonzero, sent)):
            shadow = self._new_global_shadow(buffer)
        if shadow:
            for piece, bits in zip(transfer.sent, sent, strict=True):
                _scatter(shadow, piece, places, on, bits, transfer.combines)

    def _new_global_shadow(self, buffer: BufferObject) -> BufferObject:
        return self._global.setdefault(buffer, BufferObject(buffer.name, buffer.address, buffer.size))

    def _shadow(self, buffer: BufferObject) -> BufferObject | None:
        if buffer not in self._own and (buffer.per_thread or buffer is self._job.shared_buffer):
            shadow = self._own[buffer] = BufferObject(buffer.name, buffer.address, buffer.size)
            shadow.data[:] = _UNDEFINED
        return self._own.get(buffer) or self._global.get(buffer)


def _registers_of(transfer: Transfer) -> tuple[frozenset[int], frozenset[int]]:
    """The registers that a message reads, and those that it writes."""

    def under(pieces: tuple[Carried, ...]) -> Iterator[frozenset[int]]:
        return (registers_in(piece.rows) for piece in pieces)

    return registers_in(transfer.address).union(*under(transfer.sent)), frozenset().union(*under(transfer.received))


def _numbers(shadow: BufferObject, piece: Carried, places: Array) -> tuple[Array, Array]:
    """The shadow as an array of numbers of the piece's size, and the index in it of each channel's piece."""
    if piece.is_aligned:
        return shadow.elements[4][piece.offset // 4 :], places >> 2
    return shadow.unaligned(piece.size)[piece.offset :], places


def _gather(shadow: BufferObject | None, piece: Carried, places: Array, on: Array | None) -> Array | int:
    if shadow is None:
        return 0
    numbers, index = _numbers(shadow, piece, places)
    bits: Array = numbers.take(index) if piece.is_aligned else numbers[index].astype(np.uint32)
    if not np.count_nonzero(bits):
        return 0
    return bits if on is None else bits * on


def _scatter(
    shadow: BufferObject, piece: Carried, places: Array, on: Array | None, bits: Array | int, combines: bool
) -> None:
    numbers, index = _numbers(shadow, piece, places)
    if on is not None:
        on = np.broadcast_to(on, index.shape)
        index, bits = index[on], bits if isinstance(bits, int) else bits[on]
    if not combines:
        numbers[index] = bits
    elif np.count_nonzero(bits):
        np.bitwise_or.at(numbers, index, spread(np.asarray(bits)).astype(numbers.dtype))
