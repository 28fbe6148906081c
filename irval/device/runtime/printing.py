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
from typing import NamedTuple

import numpy as np

from irval.device.memory import Memory, align
from irval.launch.events import AccessKind, Barrier, Listener, MemoryAccess
from irval.launch.printf import Printable, arguments_needed, formatted
from irval.text import printable

_BUFFER_BYTES = 4 << 20
"""Intel's compiler builds this size into the kernel."""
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
    text: str


class PrintfBuffer(Listener):
    """It listens in order to learn which work item wrote each record, and after how many barriers.

    The text then has an order that does not depend on how the kernel was compiled: group by group, and within a group,
    work item by work item from one barrier to the next.
    """

    reads = False

    def __init__(self, memory: Memory, group_size: int) -> None:
        self.buffer = memory.allocate("the buffer of printf", _BUFFER_BYTES)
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
        records = sorted(self._records(), key=self._rank)
        for record in records:
            self._writers[record.start : record.end] = _UNWRITTEN
        if self._dwords[0] > _BUFFER_BYTES and not self._has_warned:
            self._has_warned = True
            problem = f"printf has filled its buffer of {_BUFFER_BYTES >> 20} MiB; further calls print nothing"
            logging.getLogger("irval.device").warning(problem)
        # Formats and strings are read a byte to a character, since C counts widths in bytes.
        data = "".join(record.text for record in records).encode("latin-1")
        return printable(data.decode(errors="backslashreplace"))

    def _rank(self, record: _Record) -> tuple[int, int, int, int]:
        invocation = int(self._writers[record.start])
        return invocation // self._group_size, int(self._barriers_before[record.start]), invocation, record.start

    def _records(self) -> Iterator[_Record]:
        end = 0
        in_use = self._writers[: self._dwords[0] // _DWORD]
        for start in np.flatnonzero(in_use != _UNWRITTEN).tolist():
            if start >= end and (record := self._record(start)):
                end = record.end
                yield record

    def _record(self, start: int) -> _Record | None:
        writer = self._writers[start]
        template = self._string(self._unpack("Q", start)[0]) if self._writers[start + 1] == writer else None
        if template is None:
            return None
        arguments, end = [], start + 2
        # The runtime gives each string a buffer object of its own, so the address of a format is never like a tag.
        while self._writers[end] == writer and (found := self._argument(end)):
            arguments.append(found[0])
            end = found[1]
        is_followed = end * _DWORD == self._dwords[0] or self._starts_record(end)
        if len(arguments) < arguments_needed(template) and not is_followed:
            return None  # The work item is partway through the call.
        return _Record(start, end, formatted(template, arguments, self._string))

    def _starts_record(self, dword: int) -> bool:
        return self._memory.find(self._unpack("Q", dword)[0]) is not None

    def _argument(self, start: int) -> tuple[Printable, int] | None:
        """The argument whose tag is at this dword, and the dword after it. None unless there is a whole one."""
        tag, count = self._unpack("2I", start)
        if tag in _SCALARS:
            letter, count, data = _SCALARS[tag], 1, start + 1
        elif tag in _VECTORS and 0 < count <= _MOST_COMPONENTS:
            letter, data = _VECTORS[tag], start + 2
        else:
            return None
        # Narrow components are packed, but take the room of dwords.
        size = struct.calcsize(f"<{letter}")
        written = self._writers[data : data + align(count * size, _DWORD) // _DWORD]
        if (written != self._writers[start]).any():
            return None
        values, end = self._unpack(f"{count}{letter}", data), data + count * align(size, _DWORD) // _DWORD
        return (values if tag in _VECTORS else values[0]), end

    def _unpack(self, layout: str, dword: int) -> tuple[int, ...]:
        return struct.unpack_from(f"<{layout}", self._dwords.data, dword * _DWORD)

    def _string(self, address: int) -> str | None:
        holder = self._memory.find(address)
        if holder is None:
            return None
        return holder.data[address - holder.address :].tobytes().partition(b"\0")[0].decode("latin-1")
