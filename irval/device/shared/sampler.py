"""The sampler's messages: `ld`, which takes a texel, `sample_l`, which goes by a sampler state, and `resinfo`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from irval.backend_gen.isa import Msg
from irval.device.eu.threads import Cohort, Lanes, Rows, first_culprit
from irval.device.faults import illegal, unsupported
from irval.device.samplers import SamplerState, read_sampler
from irval.device.shared.addressing import announce, survive
from irval.device.shared.filtering import Tap, in_texels, layer_tap, taps
from irval.device.shared.payload import BoundSend, Plan, Send, components, deliver
from irval.device.shared.texels import Texels, parameters, values_of
from irval.launch.events import AccessKind
from irval.launch.faults import FaultKind
from irval.launch.model import Array

# This dword of the header has signed texel offsets, and a bit for each component that is left out.
_CONTROLS = 2
_OFFSET_SHIFTS, _LEFT_OUT_SHIFT = (8, 4, 0), 12
_OFFSET_BITS = 0xFFF
# This one points to the table of sampler states.
_TABLE, _TABLE_MASK = 3, 0xFFFF_FFE0
_STATE_BYTES = 16


class _Corner(NamedTuple):
    """One of the texels that each channel's sample is blended from."""

    places: Array
    inside: Array
    weights: Array | float


def load(send: BoundSend) -> Plan:
    image = Texels(send, AccessKind.READ)
    given, _ = parameters(send)
    level_at = 1 if send.pipeline.target.sampler_load_has_level_second else 2
    has_border = send.message.bti in send.pipeline.bordered_images

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        controls = _header(send, cohort, _CONTROLS, 0xFFFF)
        values = values_of(cohort, lanes, given, 4)
        on = lanes.on
        if send.message.kind is Msg.SAMPLER_LD:
            on = on & image.at_level(cohort, lanes, values.pop(level_at))
        position = [values[axis] + _texel_offset(controls, axis) for axis in range(image.axes)]
        on = on & (image.inside(position) if has_border else image.checked(cohort, lanes, position))
        places = image.places(position, on)
        for component, rows in _results(send, controls):
            deliver(cohort, rows, image.load(places, component, on), lanes.on)
        announce(cohort, image.surface.buffer, places, on, image.operation)

    return send.channels(), handle


def sample(send: BoundSend) -> Plan:
    """An image has one level, so the level that `sample_l` names first makes no difference."""
    image, pipeline = Texels(send, AccessKind.READ), send.pipeline
    given, _ = parameters(send)
    if send.message.kind is Msg.SAMPLER_SAMPLE_L:
        del given[0]
    state_in = cache(partial(read_sampler, pipeline.target, pipeline.memory, pipeline.dynamic_base))

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        controls = _header(send, cohort, _CONTROLS, 0xFFFF)
        if controls & _OFFSET_BITS:
            raise unsupported("a sample with texel offsets")
        table = _header(send, cohort, _TABLE, _TABLE_MASK) if send.message.header else pipeline.sampler_table
        state = state_in(table, send.message.sampler)
        if state.is_linear and image.is_integer:
            raise illegal(f"a linear filter on {image.surface.buffer.name}, whose texels are integers")
        coordinates = [values.view(np.float32) for values in values_of(cohort, lanes, given, image.axes)]
        if (table - pipeline.sampler_table) // _STATE_BYTES + send.message.sampler in pipeline.unaddressed_samplers:
            _check_inside(image, state, coordinates, cohort, lanes)
        corners = [_corner(image, lanes, each) for each in product(*_taps(image, state, coordinates))]
        for component, rows in _results(send, controls):
            deliver(cohort, rows, _blend(image, corners, component), lanes.on)
        for corner in corners:
            announce(cohort, image.surface.buffer, corner.places, corner.inside, image.operation)

    return send.channels(), handle


def info(send: BoundSend) -> Plan:
    surface = Texels(send, AccessKind.READ).surface
    given, _ = parameters(send)

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        level = cohort[given[0]]
        answers = [side >> level for side in surface.sides]
        answers += [np.full_like(level, count) for count in (*surface.extent[len(answers) :], 0, 0, 0)]
        for component, rows in _results(send, _header(send, cohort, _CONTROLS, 0xFFFF)):
            deliver(cohort, rows, answers[component], lanes.on)

    return send.channels(), handle


def _taps(image: Texels, state: SamplerState, coordinates: Sequence[Array]) -> list[list[Tap]]:
    surface = image.surface
    found = [
        taps(state, axis, in_texels(state, axis, coordinates[axis], side), side)
        for axis, side in enumerate(surface.sides)
    ]
    return [*found, [layer_tap(coordinates[-1], surface.extent[-1])]] if surface.is_array else found


def _corner(image: Texels, lanes: Lanes, along_axes: Sequence[Tap]) -> _Corner:
    position = [tap.texels for tap in along_axes]
    inside = lanes.on & image.inside(position)
    return _Corner(image.places(position, inside), inside, math.prod(np.asarray(tap.weights) for tap in along_axes))


def _blend(image: Texels, corners: Sequence[_Corner], component: int) -> Array:
    texels = [image.load(corner.places, component, corner.inside) for corner in corners]
    if len(texels) == 1:
        return texels[0]
    parts = [bits.view(np.float32) * corner.weights for bits, corner in zip(texels, corners, strict=True)]
    blended: Array = np.sum(parts, axis=0).astype(np.float32).view(np.uint32)
    return blended


def _check_inside(
    image: Texels, state: SamplerState, coordinates: Sequence[Array], cohort: Cohort, lanes: Lanes
) -> None:
    """A linear filter may sample on the far edge itself, as it may on the near one."""
    for axis, side in enumerate(image.surface.sides):
        position = in_texels(state, axis, coordinates[axis], side)
        inside = (position >= 0) & (position <= side if state.is_linear else position < side)
        if (stray := ~inside & lanes.on).any():
            row, column = first_culprit(stray)
            size = " by ".join(map(str, image.surface.extent))
            problem = (
                f"read at {'xyz'[axis]} = {position[row, column]:g} of {image.surface.buffer.name}, "
                f"which is {size}, through a sampler with CLK_ADDRESS_NONE"
            )
            trap = cohort.trap(FaultKind.OUT_OF_BOUNDS, problem, column, image.operation.channel(row))
            survive(cohort, trap, int(stray.sum()))


def _header(send: Send, cohort: Cohort, dword: int, mask: int) -> int:
    """Some bits of the header, or 0 if the message has none."""
    if not send.message.header:
        return 0
    bits = cohort[send.header(dword)] & mask
    if (bits != bits[0]).any():
        raise unsupported("a sampler header that differs between threads")
    return int(bits[0])


def _texel_offset(controls: int, axis: int) -> int:
    """A signed field of four bits, as a dword."""
    field = (controls >> _OFFSET_SHIFTS[axis]) & 0xF
    signed = field - 16 if field >= 8 else field
    return signed % (1 << 32)


def _results(send: Send, controls: int) -> list[tuple[int, Rows]]:
    """Components that are left out take no room, unless the response has room for all four."""
    room, wanted = len(send.reply) // send.width, components(~controls >> _LEFT_OUT_SHIFT)
    positions = wanted if room == 4 else range(room)
    return [(component, send.result(n * send.width)) for n, component in zip(positions, wanted, strict=False)]
