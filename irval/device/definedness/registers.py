"""A second set of register files, in which a bit is 1 where the real one is undefined."""

from collections.abc import Iterable
from copy import copy

import numpy as np

from irval.backend_gen.isa.operands import Reg
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.device.eu.threads import FILE_ROWS, FIRST_ROW, GRF_DWORDS, ROWS, Cohort, Rows, Threads
from irval.launch.model import Array

_ROW_NUMBERS = np.arange(ROWS)


class ShadowRegisters:
    """`suspects` has the number of each register in which some thread has an undefined bit.

    It is nearly always empty or small, so most instructions need no work.
    """

    def __init__(self) -> None:
        self.suspects: set[int] = set()
        self._threads: Threads | None = None

    def clear(self) -> None:
        self.suspects.clear()
        self._threads = None

    def of(self, cohort: Cohort) -> Cohort:
        """The cohort's shadow, which operands read and write just as they do the cohort."""
        if self._threads is None:
            self._threads = copy(cohort.threads)
            self._threads.registers = np.zeros_like(cohort.threads.registers)
        return Cohort(self._threads, cohort.slots, 0)

    def review(self, registers: Iterable[int]) -> None:
        """Bring `suspects` up to date for registers whose shadow has been written."""
        assert self._threads is not None
        for number in registers:
            if self._threads.registers[GRF_DWORDS * number :][:GRF_DWORDS].any():
                self.suspects.add(number)
            else:
                self.suspects.discard(number)

    def forget(self, cohort: Cohort, places: Array, where: Array) -> None:
        """Make bytes of the general registers undefined. `where` has a row per place and a column per thread."""
        rows, byte = np.divmod(places, 4)
        bits = (0xFF << 8 * byte).astype(np.uint32)[:, None] * where
        np.bitwise_or.at(self.of(cohort).threads.registers, (rows[:, None], cohort.slots), bits)
        self.review(registers_in(rows))

    def is_defined(self, slot: int, start: int, size: int) -> bool:
        """Whether these bytes of a thread's general registers are."""
        return self._threads is None or not any(self._threads.registers[:, slot].tobytes()[start : start + size])


def registers_in(rows: Rows) -> frozenset[int]:
    """The numbers of the registers that hold these rows. They count on through all the register files."""
    return frozenset((_ROW_NUMBERS[rows] // GRF_DWORDS).tolist())


def registers_under(operand: Reg, size: int) -> frozenset[int]:
    """The numbers of the registers that `size` bytes from an operand's start may lie in."""
    if operand.file not in FILE_ROWS:
        return frozenset()
    start = 4 * FIRST_ROW[operand.file]
    if operand.indirect:
        size = 4 * FILE_ROWS[operand.file]
    else:
        start += operand.address
    return frozenset(range(start // GRF_BYTES, (start + size - 1) // GRF_BYTES + 1))
