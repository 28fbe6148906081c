"""Messages to images: the data port's typed reads, writes and atomics, and the sampler's `ld` and `resinfo`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irval.backend_gen.isa import Msg
from irval.device.eu.threads import Cohort, Lanes, Rows, first_culprit
from irval.device.faults import illegal, unsupported
from irval.device.shared.addressing import Operation, announce
from irval.device.shared.atomics import atomic_update
from irval.device.shared.payload import Plan, Send, components, deliver
from irval.launch.events import AccessKind
from irval.launch.faults import FaultKind
from irval.launch.model import IMAGE_FORMATS, Array

_FLOAT_ONE = 0x3F80_0000
_ALPHA = 3
# This dword of the sampler's header has signed texel offsets, and a bit for each component that is left out.
_SAMPLER_CONTROLS = 2
_V_OFFSET_SHIFT, _U_OFFSET_SHIFT, _LEFT_OUT_SHIFT = 4, 8, 12


class _Image:
    """The surface that a message names, and the conversions between its format and a register's dwords."""

    def __init__(self, send: Send, kind: AccessKind) -> None:
        self.surface = surface = send.pipeline.surface(send.message.bti)
        if surface.format is None:
            raise illegal(f"an image message to {surface.buffer.name}, which is bound as a buffer")
        dtype, self.channels, self.kind = IMAGE_FORMATS[surface.format]
        self.dtype = np.dtype(dtype)
        self.cells = surface.buffer.elements[self.dtype.itemsize].view(self.dtype)
        self.operation = Operation.by_channel(send, kind, self.channels * self.dtype.itemsize, alignment=1)

    def checked(self, cohort: Cohort, lanes: Lanes, x: Array, y: Array) -> Array:
        """Each texel's offset into the buffer object."""
        surface = self.surface
        stray = ((x >= surface.width) | (y >= surface.height)) & lanes.on
        if stray.any():
            row, column = first_culprit(stray)
            u, v = (int(value[row, column].view(np.int32)) for value in (x, y))
            size = f"{surface.width} by {surface.height}"
            problem = f"{self.operation.kind} of texel ({u}, {v}) of {surface.buffer.name}, which is {size}"
            address = surface.buffer.address + surface.start + v * surface.pitch + u * self.operation.size
            channel = self.operation.channel(row)
            raise cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, channel, address % (1 << 64))
        offsets = y.astype(np.intp) * surface.pitch + x.astype(np.intp) * self.operation.size
        return surface.start + np.where(lanes.on, offsets, 0)

    def typed(self, cohort: Cohort, lanes: Lanes, coordinates: Sequence[Rows]) -> Array:
        """The same, from a typed message's u, v, r and level. A 2D surface has no use for r."""
        x, y, _, level = _values(cohort, lanes, coordinates, 4)
        self.check_level(cohort, lanes, level)
        return self.checked(cohort, lanes, x, y)

    def check_level(self, cohort: Cohort, lanes: Lanes, level: Array) -> None:
        if (stray := (level != 0) & lanes.on).any():
            row, column = first_culprit(stray)
            problem = f"{self.operation.kind} of a mipmap level that {self.surface.buffer.name} lacks"
            raise cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, self.operation.channel(row))

    def load(self, places: Array, component: int) -> Array:
        """One component of each texel. A component that the format lacks is 0, or 1 for alpha."""
        if component >= self.channels:
            one = 1 if self.kind in ("uint", "sint") else _FLOAT_ONE
            return np.full(places.shape, one if component == _ALPHA else 0, np.uint32)
        stored = self.cells[places // self.dtype.itemsize + component]
        if self.kind in ("unorm", "snorm"):
            stored = np.maximum(stored / np.iinfo(self.dtype).max, -1)
        bits: Array = stored.astype(np.float32 if stored.dtype.kind == "f" else np.uint32).view(np.uint32)
        return bits

    def store(self, places: Array, component: int, bits: Array) -> None:
        if component >= self.channels:
            return
        values = bits.view({"uint": np.uint32, "sint": np.int32}.get(self.kind, np.float32))
        if self.kind in ("unorm", "snorm"):
            least = -1 if self.kind == "snorm" else 0
            values = np.rint(np.nan_to_num(values).clip(least, 1) * np.iinfo(self.dtype).max)
        elif self.kind != "float":
            values = values.clip(np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        self.cells[places // self.dtype.itemsize + component] = values


def _values(cohort: Cohort, lanes: Lanes, parameters: Sequence[Rows], count: int) -> list[Array]:
    """The first `count` parameters. Those that the payload leaves out are zero."""
    zero = np.zeros((lanes.count, cohort.size), np.uint32)
    return [cohort[parameters[n]] if n < len(parameters) else zero for n in range(count)]


def _parameters(send: Send, operands: int = 0) -> tuple[list[Rows], int]:
    """The coordinates, which are whatever comes before the data, and the dword at which the data starts."""
    data = len(send.sent) - operands * send.width
    if data <= send.body:
        raise illegal("the payload has no coordinates")
    return [send.field(start) for start in range(send.body, data, send.width)], data


def typed_read(send: Send) -> Plan:
    image = _Image(send, AccessKind.READ)
    coordinates, _ = _parameters(send)
    wanted = components(send.message.channels) if send.reply else []
    results = [(component, send.result(n * send.width)) for n, component in enumerate(wanted)]

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        places = image.typed(cohort, lanes, coordinates)
        for component, rows in results:
            deliver(cohort, rows, image.load(places, component), lanes.on)
        announce(cohort, image.surface.buffer, places, lanes.on, image.operation)

    return send.channels(pixel_mask=True), handle


def typed_write(send: Send) -> Plan:
    image, written = _Image(send, AccessKind.WRITE), components(send.message.channels)
    coordinates, data = _parameters(send, len(written))
    sources = [(component, send.field(data + n * send.width)) for n, component in enumerate(written)]

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        places = image.typed(cohort, lanes, coordinates)
        for component, rows in sources:
            image.store(places[lanes.on], component, cohort[rows][lanes.on])
        announce(cohort, image.surface.buffer, places, lanes.on, image.operation)

    return send.channels(pixel_mask=True), handle


def typed_atomic(send: Send) -> Plan:
    image, op = _Image(send, AccessKind.ATOMIC), send.message.atomic
    if (image.channels, image.dtype.itemsize) != (1, 4):
        raise illegal(f"an atomic operation on an image of format {image.surface.format}")
    coordinates, data = _parameters(send, 0 if op is None else op.operands)
    update = atomic_update(send, data, image.operation)

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        places = image.typed(cohort, lanes, coordinates)
        update(cohort, image.surface.buffer, places, lanes.on)

    return send.channels(pixel_mask=True), handle


def _sampler_controls(send: Send, cohort: Cohort) -> int:
    """The header's texel offsets, and the components that it leaves out."""
    if not send.message.header:
        return 0
    controls = cohort[send.header(_SAMPLER_CONTROLS)] & 0xFFFF
    if (controls != controls[0]).any():
        raise unsupported("a sampler header that differs between threads")
    return int(controls[0])


def _texel_offset(controls: int, shift: int) -> int:
    """A signed field of four bits, as a dword."""
    field = (controls >> shift) & 0xF
    signed = field - 16 if field >= 8 else field
    return signed % (1 << 32)


def _sampler_results(send: Send, controls: int) -> list[tuple[int, Rows]]:
    """Components that are left out take no room, unless the response has room for all four."""
    room, wanted = len(send.reply) // send.width, components(~controls >> _LEFT_OUT_SHIFT)
    positions = wanted if room == 4 else range(room)
    return [(component, send.result(n * send.width)) for n, component in zip(positions, wanted, strict=False)]


def sampler_load(send: Send) -> Plan:
    image = _Image(send, AccessKind.READ)
    parameters, _ = _parameters(send)
    has_level = send.message.kind is Msg.SAMPLER_LD
    level_is_second = has_level and send.pipeline.target.sampler_load_has_level_second

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        controls = _sampler_controls(send, cohort)
        x, second, third = _values(cohort, lanes, parameters, 3)
        y, level = (third, second) if level_is_second else (second, third)
        if has_level:
            image.check_level(cohort, lanes, level)
        x, y = x + _texel_offset(controls, _U_OFFSET_SHIFT), y + _texel_offset(controls, _V_OFFSET_SHIFT)
        places = image.checked(cohort, lanes, x, y)
        for component, rows in _sampler_results(send, controls):
            deliver(cohort, rows, image.load(places, component), lanes.on)
        announce(cohort, image.surface.buffer, places, lanes.on, image.operation)

    return send.channels(), handle


def sampler_info(send: Send) -> Plan:
    surface = _Image(send, AccessKind.READ).surface
    parameters, _ = _parameters(send)

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        level = cohort[parameters[0]]
        answers = (surface.width >> level, surface.height >> level, np.zeros_like(level), np.zeros_like(level))
        for component, rows in _sampler_results(send, _sampler_controls(send, cohort)):
            deliver(cohort, rows, answers[component], lanes.on)

    return send.channels(), handle
