"""The bytes that a transfer covers, in a memory object or in the host's memory."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from irval.launch.model import Size
from irval.opencl.core import host
from irval.opencl.core.host import Address

Bytes: TypeAlias = NDArray[np.uint8]
_HOST_ADDRESS_BITS = 47


@frozen
class Box:
    """Slices of rows of bytes. `region` is the bytes in a row, the rows in a slice, and the slices."""

    start: int
    region: Size
    row_pitch: int
    slice_pitch: int

    @staticmethod
    def packed(start: int, region: Size) -> Box:
        return Box(start, region, region[0], region[0] * region[1])

    @staticmethod
    def line(start: int, size: int) -> Box:
        return Box.packed(start, (size, 1, 1))

    @property
    def size(self) -> int:
        """Without the gaps."""
        return math.prod(self.region)

    @property
    def end(self) -> int:
        width, rows, slices = self.region
        return self.start + (slices - 1) * self.slice_pitch + (rows - 1) * self.row_pitch + width

    @property
    def is_addressable(self) -> bool:
        """Whether any process could have memory that reaches so far."""
        return max(self.end, self.row_pitch, self.slice_pitch) <= 1 << _HOST_ADDRESS_BITS

    def part(self, origin: Size, region: Size) -> Box:
        x, y, z = origin
        return Box(self.start + x + y * self.row_pitch + z * self.slice_pitch, region, self.row_pitch, self.slice_pitch)

    def of(self, data: Bytes) -> Bytes:
        """A view of these bytes of `data`, indexed by slice, row and byte."""
        return self._over(data[self.start : self.end])

    def _over(self, span: Bytes) -> Bytes:
        return np.ndarray(self.region[::-1], np.uint8, span.data, strides=(self.slice_pitch, self.row_pitch, 1))

    def read_host(self, base: Address) -> Bytes:
        """These bytes of the host's memory, counted from `base`."""
        span = np.empty(self.end - self.start, np.uint8)
        host.read_into(base + self.start, span.data)
        return self._over(span)

    def write_host(self, base: Address, values: Bytes) -> None:
        """The gaps between rows are the host's, and stay as they are."""
        values = np.ascontiguousarray(values)
        if self.end - self.start == self.size:
            host.write(base + self.start, values.reshape(-1).data)
            return
        rows = values.reshape(-1, self.region[0])
        for row, (z, y) in zip(rows, np.ndindex(self.region[:0:-1]), strict=True):
            host.write(base + self.start + y * self.row_pitch + z * self.slice_pitch, row.data)
