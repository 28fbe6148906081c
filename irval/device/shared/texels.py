"""An image as a message sees it: where each texel lies, and the conversions between its format and dwords."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from irval.device.eu.threads import Cohort, Lanes, Rows, first_culprit
from irval.device.faults import illegal
from irval.device.shared.addressing import Operation, survive
from irval.device.shared.payload import BoundSend, Send
from irval.launch.events import AccessKind
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import CHANNEL_ORDERS, OPENCL_FORMATS, Array, ChannelKind, channel_order

_FLOAT_ONE = 0x3F80_0000
_ALPHA = 3


class Texels:
    """The surface that a message names. A position is an array of dwords for each of the surface's axes."""

    def __init__(self, send: BoundSend, kind: AccessKind) -> None:
        self.surface = surface = send.pipeline.surface(send.message.bti)
        if surface.format is None:
            raise illegal(f"an image message to {surface.buffer.name}, which is bound as a buffer")
        dtype, self.channels, self.kind = OPENCL_FORMATS[surface.format]
        self.dtype = np.dtype(dtype)
        self.axes = len(surface.extent)
        self.operation = Operation.by_channel(send, kind, self.channels * self.dtype.itemsize, alignment=1)
        self._sources = CHANNEL_ORDERS[channel_order(surface.format)]
        self._cells = surface.buffer.elements[self.dtype.itemsize].view(self.dtype)
        rows = [surface.pitch * math.prod(surface.extent[1:axis]) for axis in range(1, self.axes)]
        self._strides = [self.operation.size, *rows]

    @property
    def is_integer(self) -> bool:
        return self.kind in ("uint", "sint")

    def inside(self, position: Sequence[Array]) -> Array:
        below = [values < side for values, side in zip(position, self.surface.extent, strict=True)]
        is_inside: Array = np.all(below, axis=0)
        return is_inside

    def places(self, position: Sequence[Array], on: Array) -> Array:
        """Each texel's offset into the buffer object. A channel that is not `on` gets a safe one."""
        offsets = sum(values.astype(np.intp) * stride for values, stride in zip(position, self._strides, strict=True))
        return self.surface.start + np.where(on, offsets, 0)

    def checked(self, cohort: Cohort, lanes: Lanes, position: Sequence[Array]) -> Array:
        """The channels that are on and inside the image. Any that is outside is a fault."""
        inside = self.inside(position)
        if (stray := ~inside & lanes.on).any():
            survive(cohort, self._outside(cohort, stray, position), int(stray.sum()))
        reaching: Array = inside & lanes.on
        return reaching

    def _outside(self, cohort: Cohort, stray: Array, position: Sequence[Array]) -> Trap:
        surface = self.surface
        row, column = first_culprit(stray)
        texel = [int(values[row, column].view(np.int32)) for values in position]
        size = " by ".join(map(str, surface.extent))
        problem = f"{self.operation.kind} of texel ({', '.join(map(str, texel))}) of {surface.buffer.name}"
        offset = sum(index * stride for index, stride in zip(texel, self._strides, strict=True))
        address = (surface.buffer.address + surface.start + offset) % (1 << 64)
        channel = self.operation.channel(row)
        return cohort.trap(FaultKind.OUT_OF_BOUNDS, f"{problem}, which is {size}", column, channel, address)

    def at_level(self, cohort: Cohort, lanes: Lanes, level: Array) -> Array:
        """The channels that name the image's one level. Any other that is on is a fault."""
        if (stray := (level != 0) & lanes.on).any():
            row, column = first_culprit(stray)
            problem = f"{self.operation.kind} of a mipmap level that {self.surface.buffer.name} lacks"
            trap = cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, self.operation.channel(row))
            survive(cohort, trap, int(stray.sum()))
        is_at_level: Array = ~stray
        return is_at_level

    def load(self, places: Array, component: int, inside: Array) -> Array:
        """One component of each texel, or 0 where it is not `inside`. A missing one is 0, or 1 for alpha."""
        channel = self._sources[component]
        if channel is None:
            one = 1 if self.is_integer else _FLOAT_ONE
            return np.full(places.shape, one if component == _ALPHA else 0, np.uint32)
        stored = self._cells[places // self.dtype.itemsize + channel]
        if self.kind in ("unorm", "snorm"):
            stored = np.maximum(stored / np.iinfo(self.dtype).max, -1)
        bits: Array = stored.astype(np.float32 if stored.dtype.kind == "f" else np.uint32).view(np.uint32) * inside
        return bits

    def store(self, places: Array, on: Array, components: Mapping[int, Array]) -> Array:
        """Write these components, and give each texel's bytes. A channel that gives several takes the first."""
        cells = (places // self.dtype.itemsize)[..., None] + np.arange(self.channels)
        texels = self._cells[cells]
        for channel in range(self.channels):
            if (bits := components.get(self._sources.index(channel))) is not None:
                texels[..., channel] = stored_values(bits, self.dtype, self.kind)
        self._cells[cells[on]] = texels[on]
        written: Array = np.ascontiguousarray(texels).view(np.uint8)
        return written


def stored_values(bits: Array, dtype: np.dtype[Any], kind: ChannelKind) -> Array:
    """The numbers that channels of this type hold when a kernel writes these dwords to them."""
    values: Array = bits.view({"uint": np.uint32, "sint": np.int32}.get(kind, np.float32))
    if kind in ("unorm", "snorm"):
        least = -1 if kind == "snorm" else 0
        values = np.rint(np.nan_to_num(values).clip(least, 1) * np.iinfo(dtype).max)
    elif kind != "float":
        values = values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values


def parameters(send: Send, operands: int = 0) -> tuple[list[Rows], int]:
    """The coordinates, which are whatever comes before the data, and the dword at which the data starts."""
    data = len(send.sent) - operands * send.width
    if data <= send.body:
        raise illegal("the payload has no coordinates")
    return [send.field(start) for start in range(send.body, data, send.width)], data


def values_of(cohort: Cohort, lanes: Lanes, given: Sequence[Rows], count: int) -> list[Array]:
    """The first `count` parameters. Those that the payload leaves out are zero."""
    zero = np.zeros((lanes.count, cohort.size), np.uint32)
    return [cohort[given[n]] if n < len(given) else zero for n in range(count)]
