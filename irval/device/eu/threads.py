"""The state of all resident hardware threads, and the cohort of them that executes one instruction together.

`registers` has a row for each dword of the register files and a column for each thread. A 32-bit region is thus a
slice of whole rows, and an operand is an array of shape (channels, threads) that NumPy streams through.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Final, TypeAlias

import numpy as np

from irval.backend_gen.isa.control_register import ROUNDING_BITS, ROUNDING_SHIFT
from irval.backend_gen.isa.operands import File
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT
from irval.device.memory import BufferObject, align
from irval.device.state import Pipeline
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

GRF_DWORDS = GRF_BYTES // 4
GRF_ROWS = GRF_COUNT * GRF_DWORDS
FILE_ROWS = {
    File.GRF: GRF_ROWS,
    File.A: 8,
    File.ACC: 80,
    File.F: 16,
    File.CE: 8,
    File.SP: 8,
    File.SR: 16,
    File.CR: 8,
    File.N: 8,
    File.TDR: 8,
    File.DBG: 8,
}
FIRST_ROW = dict(zip(FILE_ROWS, accumulate(FILE_ROWS.values(), initial=0), strict=False))
# Rows that no operand names follow those that one can.
CALL_MASK = sum(FILE_ROWS.values())
ROWS = CALL_MASK + 1

EXECUTION_MASK = FIRST_ROW[File.CE]
SLOT = FIRST_ROW[File.SR]
DISPATCH_MASK = FIRST_ROW[File.SR] + 2
VECTOR_MASK = FIRST_ROW[File.SR] + 3
CONTROL = FIRST_ROW[File.CR]
EXCEPTION_STATUS = FIRST_ROW[File.CR] + 1
RETURN_ADDRESS = FIRST_ROW[File.CR] + 2
NOTIFICATION = FIRST_ROW[File.N]

_SHARED_ALIGNMENT = 64

# A thread's `status`.
READY, AT_BARRIER, AT_HOST, ENDED = range(4)

RESCHEDULE: Final = -1
Step: TypeAlias = Callable[["Cohort"], int | None]
"""Executes an instruction. Returns None to go on, an address to jump to, or `RESCHEDULE` having set each `ip`."""

Rows: TypeAlias = slice | Array
CHANNEL_BITS = (np.uint32(1) << np.arange(32, dtype=np.uint32))[:, None]
ONE_LANE = (0, 1, True)
"""For `Cohort.lanes`: one channel, which is on in every thread."""


def dword(value: int) -> Array:
    """A constant for a step. NumPy converts a Python number at each use, which doubles the cost for a few threads."""
    return np.array(value, np.uint32)


def lowest_bit(bits: int) -> int:
    return max((bits & -bits).bit_length() - 1, 0)


class Lanes:
    """Which of an instruction's `count` channels are on. `bits` has a number for each thread."""

    __slots__ = ("_blend", "_on", "all", "bits", "count", "none")

    def __init__(self, bits: Array, count: int) -> None:
        self.bits = bits
        self.count = count
        self.all = not np.count_nonzero(bits != (1 << count) - 1)
        self.none = not self.all and not np.count_nonzero(bits)
        self._on: Array | None = None
        self._blend: Array | None = None

    @property
    def on(self) -> Array:
        """Booleans, of shape (channels, threads)."""
        if self._on is None:
            self._on = (self.bits & CHANNEL_BITS[: self.count]) != 0
        return self._on

    @property
    def blend(self) -> Array:
        """A dword of ones for each channel that is on. Masking with it is far quicker than `where`."""
        if self._blend is None:
            self._blend = np.negative(self.on, dtype=np.uint32)
        return self._blend


@lru_cache(maxsize=64)
def _all_on(threads: int, count: int) -> Lanes:
    """Most instructions have every channel on, and share these. Nothing may write to their arrays."""
    return Lanes(np.full(threads, (1 << count) - 1, np.uint32), count)


class Threads:
    """A batch of work groups. Thread `t` of the batch's group `g` is in slot `g * threads_per_group + t`."""

    def __init__(self, pipeline: Pipeline, first_group: int, groups: int) -> None:
        self.pipeline = pipeline
        self.first_group = first_group
        self.groups = groups
        self.count = groups * pipeline.threads_per_group
        self.registers: Array = np.zeros((ROWS, self.count), np.uint32)
        self.ip = np.full(self.count, pipeline.kernel_start, np.int64)
        self.status = np.full(self.count, READY, np.uint8)
        self.steps = np.zeros(self.count, np.int64)
        self.parked: dict[int, Array] = {}
        """Each channel's own instruction pointer: by address, the channels that wake when their thread gets there."""
        self.barrier = np.full(self.count, -1, np.int64)
        """Where each thread signalled the barrier that its group has not yet completed."""
        self.in_routine = np.zeros(self.count, bool)
        """Whether each thread is inside the system routine."""
        self.after_wait = np.zeros(self.count, np.int64)
        """Where each blocked thread goes on, once it is released."""
        self.attention: list[Array] = []
        """Threads that began to wait for the host, and that it has not been told of."""
        self.contended_swaps = 0
        """Compare-and-swap messages in which some channels won but most lost, since the scheduler last looked."""
        self.interrupted = False
        """Ends the running cohort's turn after its current instruction."""
        self.overreads: dict[int, Array] = {}
        """By byte of the general registers, each thread's mark of where past a buffer's end it was read, or 0."""
        self.overread_sources: dict[tuple[str, int], int] = {}
        """The number that those marks give each buffer, by its name and size."""
        self.shared = BufferObject("shared local memory", 0, groups * self.shared_stride)

    @property
    def shared_stride(self) -> int:
        """How far apart the work groups' copies lie in `shared`."""
        return align(self.pipeline.shared_bytes, _SHARED_ALIGNMENT)

    def first_invocations(self, slots: Array) -> Array:
        """The `Invocation.index` of lane 0 of each of these threads."""
        group, thread = np.divmod(slots, self.pipeline.threads_per_group)
        indices: Array = (self.first_group + group) * self.pipeline.invocations_per_group + thread * self.pipeline.simd
        return indices

    def release(self, slots: Array) -> None:
        """Complete the `wait` that these threads are blocked in."""
        self.status[slots] = READY
        self.ip[slots] = self.after_wait[slots]


class Cohort:
    """Threads at one address. Indexing it by rows reads and writes their columns of the register files."""

    __slots__ = (
        "_common",
        "_lanes",
        "_view",
        "columns",
        "float_mode",
        "ip",
        "rounding",
        "size",
        "slots",
        "threads",
    )

    def __init__(self, threads: Threads, slots: Array, ip: int, float_mode: int = 0) -> None:
        self.threads = threads
        self.slots = slots
        self.size = len(slots)
        self.ip = ip
        self.float_mode = float_mode
        """The bits of cr0.0 that steer floats."""
        self.rounding = (float_mode & ROUNDING_BITS) >> ROUNDING_SHIFT
        first, last = int(slots[0]), int(slots[-1])
        adjacent = last - first + 1 == self.size
        self.columns: slice | Array = slice(first, last + 1) if adjacent else slots
        self._view = threads.registers[:, first : last + 1] if adjacent else None
        self._lanes: dict[tuple[int, int, bool], Lanes] = {}
        self._common: int | None = None
        """The channels that are live in every thread, once `lanes` has needed them."""

    def __getitem__(self, rows: int | Rows) -> Array:
        """The result may be a view, which a later write changes."""
        found: Array = self.threads.registers[rows].take(self.slots, -1) if self._view is None else self._view[rows]
        return found

    def __setitem__(self, rows: int | Rows, value: Array | int) -> None:
        if self._view is not None:
            self._view[rows] = value
        elif isinstance(rows, np.ndarray):
            self.threads.registers[rows[:, None], self.slots] = value
        else:
            self.threads.registers[rows, self.slots] = value

    def blend(self, rows: int | Rows, value: Array, mask: Array) -> None:
        """Write only the bits that are set in `mask`."""
        old = self[rows]
        change = old ^ value
        change &= mask
        change ^= old
        self[rows] = change

    @property
    def mask(self) -> Array:
        """Each thread's live channels."""
        return self[EXECUTION_MASK]

    @mask.setter
    def mask(self, bits: Array) -> None:
        self[EXECUTION_MASK] = bits
        self._lanes.clear()
        self._common = None

    def lanes(self, key: tuple[int, int, bool]) -> Lanes:
        """The live channels of an instruction with this first channel, execution size and NoMask bit."""
        found = self._lanes.get(key)
        if found is None:
            first, count, no_mask = key
            full = (1 << count) - 1
            if self._common is None:
                self._common = int(np.bitwise_and.reduce(self.mask))
            is_full = no_mask or (self._common >> first) & full == full
            found = _all_on(self.size, count) if is_full else Lanes((self.mask >> first) & full, count)
            self._lanes[key] = found
        return found

    def park(self, address: int, channels: Array) -> None:
        """Leave channels to wake at `address`. The caller takes them out of the mask."""
        if np.count_nonzero(channels):
            parked = self.threads.parked
            if address not in parked:
                parked[address] = np.zeros(self.threads.count, np.uint32)
            parked[address][self.columns] |= channels

    def wake(self, address: int) -> None:
        waiting = self.threads.parked[address]
        self.mask = self.mask | waiting[self.columns]
        waiting[self.columns] = 0
        if not np.count_nonzero(waiting):
            del self.threads.parked[address]

    def branch(self, taken: Array, target: int, otherwise: int) -> int:
        """Send the threads for which `taken` is not zero to `target`, and the rest to `otherwise`."""
        count = np.count_nonzero(taken)
        if count in (0, self.size):
            return target if count else otherwise
        return self.disperse(np.where(taken, target, otherwise))

    def disperse(self, addresses: Array | int) -> int:
        """Give each thread its next address, and end the cohort's turn."""
        self.threads.ip[self.columns] = addresses
        return RESCHEDULE

    def trap(
        self, kind: FaultKind, problem: str, column: int, channel: int | None = None, address: int | None = None
    ) -> Trap:
        """A fault of the thread in this column of the cohort's arrays."""
        return Trap(kind, problem, channel, slot=int(self.slots[column]), address=address)


def first_culprit(guilty: Array) -> tuple[int, int]:
    """The row and column of the first true value of a (channels, threads) array, in work-item order."""
    column, row = divmod(int(guilty.T.argmax()), len(guilty))
    return row, column
