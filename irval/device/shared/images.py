"""The data port's messages to images: typed reads, writes and atomics."""

from __future__ import annotations

from collections.abc import Sequence

from irval.device.eu.threads import Cohort, Lanes, Rows
from irval.device.faults import illegal
from irval.device.shared.addressing import announce
from irval.device.shared.atomics import atomic_update
from irval.device.shared.payload import BoundSend, Plan, components, deliver
from irval.device.shared.texels import Texels, parameters, values_of
from irval.launch.events import AccessKind
from irval.launch.model import Array


def _locate(image: Texels, cohort: Cohort, lanes: Lanes, coordinates: Sequence[Rows]) -> tuple[Array, Array]:
    """From a message's u, v, r and level: each texel's offset into the buffer, and the channels that reach it."""
    *position, level = values_of(cohort, lanes, coordinates, 4)
    on = image.at_level(cohort, lanes, level) & image.checked(cohort, lanes, position[: image.axes])
    return image.places(position[: image.axes], on), on


def typed_read(send: BoundSend) -> Plan:
    image = Texels(send, AccessKind.READ)
    coordinates, _ = parameters(send)
    wanted = components(send.message.channels) if send.reply else []
    results = [(component, send.result(n * send.width)) for n, component in enumerate(wanted)]

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        places, on = _locate(image, cohort, lanes, coordinates)
        for component, rows in results:
            deliver(cohort, rows, image.load(places, component, on), lanes.on)
        announce(cohort, image.surface.buffer, places, on, image.operation)

    return send.channels(pixel_mask=True), handle


def typed_write(send: BoundSend) -> Plan:
    image, written = Texels(send, AccessKind.WRITE), components(send.message.channels)
    coordinates, data = parameters(send, len(written))
    sources = [(component, send.field(data + n * send.width)) for n, component in enumerate(written)]

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        places, on = _locate(image, cohort, lanes, coordinates)
        texels = image.store(places, on, {component: cohort[rows] for component, rows in sources})
        announce(cohort, image.surface.buffer, places, on, image.operation, texels)

    return send.channels(pixel_mask=True), handle


def typed_atomic(send: BoundSend) -> Plan:
    image, op = Texels(send, AccessKind.ATOMIC), send.message.atomic
    if (image.channels, image.dtype.itemsize) != (1, 4):
        raise illegal(f"an atomic operation on an image of format {image.surface.format}")
    coordinates, data = parameters(send, 0 if op is None else op.operands)
    update = atomic_update(send, data, image.operation)

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        places, on = _locate(image, cohort, lanes, coordinates)
        update(cohort, image.surface.buffer, places, on)

    return send.channels(pixel_mask=True), handle
