"""The buffer that a kernel's `printf` writes to, and the text that the runtime makes of it.

The buffer starts with the count of its bytes that are in use. A call adds the size of its record to that, and then
writes the record: the address of its format, and a tag and a value for each argument.
"""

from __future__ import annotations

import logging
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from irval.device.memory import Memory, align
from irval.launch.events import AccessKind, Barrier, Listener, MemoryAccess
from irval.launch.model import Array
from irval.launch.printf import Printable, arguments_needed, formatted
from irval.text import printable

PRINTF_BUFFER_BYTES = 4 << 20
"""Intel's compiler builds this size into the kernel."""
_LOOKAHEAD_BYTES = 8
"""Room to look for another argument after the last record."""
_DWORD = 4
_UNWRITTEN = -1
# The `struct` letter of each tag's numbers. A string, which is tag 5, is given by its address.
_SCALARS = {1: "b", 2: "h", 3: "i", 4: "f", 5: "Q", 6: "q", 7: "Q", 8: "d"}
_VECTORS = {9: "b", 10: "h", 11: "i", 12: "q", 13: "f", 14: "d"}
_MOST_COMPONENTS = 16


def write_to_stdout(text: str) -> None:
    """What the terminal's encoding lacks is spelled as an escape."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)


class _Record(NamedTuple):
    start: int
    end: int
    writer: int
    text: str


class PrintfBuffer(Listener):
    """It listens in order to learn which work item wrote each record, and after how many barriers.

    The text then has an order that does not depend on how the kernel was compiled: group by group, and within a group,
    work item by work item from one barrier to the next.
    """

    reads = False

    def __init__(self, memory: Memory, group_size: int) -> None:
        self.buffer = memory.allocate("the buffer of printf", PRINTF_BUFFER_BYTES + _LOOKAHEAD_BYTES)
        self._memory = memory
        self._group_size = group_size
        self._dwords = self.buffer.elements[_DWORD]
        self._dwords[0] = _DWORD
        self._writers = np.full(len(self._dwords), _UNWRITTEN, np.int32)
        """The invocation that wrote each dword, until its record is printed."""
        self._barriers_before = np.zeros(len(self._dwords), np.int32)
        self._barriers: Counter[int] = Counter()
        self._has_warned = False

    def on_barrier(self, barrier: Barrier) -> None:
        self._barriers.update(barrier.groups.tolist())

    def on_access(self, access: MemoryAccess) -> None:
        if access.buffer is not self.buffer or access.kind is not AccessKind.WRITE:
            return
        first, invocations = access.offsets[access.enabled] // _DWORD, access.invocations[access.enabled]
        barriers = [self._barriers[group] for group in (invocations // self._group_size).tolist()]
        for step in range(align(access.size, _DWORD) // _DWORD):
            self._writers[first + step] = invocations
            self._barriers_before[first + step] = barriers

    def take(self) -> str:
        """The text of the calls that were completed since the last time, safe for a terminal."""
        records = sorted(_Reader(self._memory, self._dwords, self._writers).records(), key=self._rank)
        for record in records:
            self._writers[record.start : record.end] = _UNWRITTEN
        if self._dwords[0] > PRINTF_BUFFER_BYTES and not self._has_warned:
            self._has_warned = True
            problem = f"printf has filled its buffer of {PRINTF_BUFFER_BYTES >> 20} MiB; further calls print nothing"
            logging.getLogger("irval.device").warning(problem)
        # Formats and strings are read a byte to a character, since C counts widths in bytes.
        data = "".join(record.text for record in records).encode("latin-1")
        return printable(data.decode(errors="backslashreplace"))

    def _rank(self, record: _Record) -> tuple[int, int, int, int]:
        return record.writer // self._group_size, self._barriers_before.item(record.start), record.writer, record.start


class _Reader:
    """Reads the records that are in the buffer now. Places are counted in dwords."""

    def __init__(self, memory: Memory, dwords: Array, writers: Array) -> None:
        self._memory = memory
        self._in_use = int(dwords[0]) // _DWORD
        self._starts: list[int] = np.flatnonzero(writers[: self._in_use] != _UNWRITTEN).tolist()
        # A full buffer has a million dwords, and views give them several times as fast as arrays do.
        self._dwords, self._writers = dwords.data, writers.data
        self._string = cache(self._read_string)

    def records(self) -> Iterator[_Record]:
        end = 0
        for start in self._starts:
            if start >= end and (record := self._record(start)):
                end = record.end
                yield record

    def _record(self, start: int) -> _Record | None:
        writer = self._writers[start]
        template = self._string(self._address(start)) if self._writers[start + 1] == writer else None
        if template is None:
            return None
        arguments, end = [], start + 2
        # The runtime gives each string a buffer object of its own, so the address of a format is never like a tag.
        while self._writers[end] == writer and (found := self._argument(end)):
            argument, end = found
            arguments.append(argument)
        if len(arguments) < arguments_needed(template) and not self._is_between_records(end):
            return None  # The work item is partway through the call.
        return _Record(start, end, writer, formatted(template, arguments, self._string))

    def _is_between_records(self, place: int) -> bool:
        return place == self._in_use or self._memory.find(self._address(place)) is not None

    def _argument(self, start: int) -> tuple[Printable, int] | None:
        """The argument whose tag is at this place, and the place after it. None unless there is a whole one."""
        tag, count = self._dwords[start], self._dwords[start + 1]
        if tag in _SCALARS:
            letter, count, data = _SCALARS[tag], 1, start + 1
        elif tag in _VECTORS and 0 < count <= _MOST_COMPONENTS:
            letter, data = _VECTORS[tag], start + 2
        else:
            return None
        # Narrow components are packed, but take the room of dwords.
        size = struct.calcsize(f"<{letter}")
        writers = self._writers[start : data + align(count * size, _DWORD) // _DWORD]
        if len(set(writers)) > 1:
            return None
        values = struct.unpack_from(f"<{count}{letter}", self._dwords, data * _DWORD)
        return (values if tag in _VECTORS else values[0]), data + count * align(size, _DWORD) // _DWORD

    def _address(self, place: int) -> int:
        return self._dwords[place] | self._dwords[place + 1] << 32

    def _read_string(self, address: int) -> str | None:
        holder = self._memory.find(address)
        if holder is None:
            return None
        return holder.data[address - holder.address :].tobytes().partition(b"\0")[0].decode("latin-1")
