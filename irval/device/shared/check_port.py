"""The port at which a kernel's own checks report. It is no memory, so listeners hear of no access."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from irval.backend_gen.binary.checks import CHECK_ADDRESS, CHECK_BTI, NOTE_ADDRESS, site_and_region
from irval.backend_gen.isa import Msg
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.device.eu.regions import join
from irval.device.eu.threads import Cohort, Lanes, first_culprit
from irval.device.events import InstructionListener, PortMessage
from irval.device.shared.payload import Send
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array


class FailedCheck(Trap):
    """A report to the port. The runtime words it, from the binary's table of checks."""

    def __init__(self, port_offset: int, value: int, lane: int, slot: int) -> None:
        super().__init__(FaultKind.OUT_OF_BOUNDS, "atomic operation outside every buffer", lane, slot=slot)
        self.site, self.region = site_and_region(port_offset)
        self.value = value
        """The offset or index that failed."""


def is_bound_to_port(send: Send) -> bool:
    message = send.message
    return message.kind is Msg.UNTYPED_ATOMIC and message.atomic is AtomicOp.CMPWR and message.bti == CHECK_BTI


def reporter(send: Send) -> Callable[[Cohort, Lanes], bool]:
    """What an atomic message does first. That says whether it went to the port, or else raises `FailedCheck`."""
    is_a64 = send.message.kind is Msg.A64_ATOMIC and send.message.element_size == 4
    if not (is_bound_to_port(send) or (is_a64 and send.message.atomic is AtomicOp.CMPWR)):
        return lambda _cohort, _lanes: False
    address_dwords = 2 if is_a64 else 1
    address = [send.field(send.body + half, stride=address_dwords) for half in range(address_dwords)]
    operands = [send.field(send.body + (address_dwords + number) * send.width) for number in range(2)]
    channels = send.inst.channel_offset + np.arange(send.count)

    def is_taken(cohort: Cohort, sending: Array, are_notes: bool) -> bool:
        chosen = sending.T
        low, high = (cohort[rows].T[chosen] for rows in operands)
        invocations = (cohort.threads.first_invocations(cohort.slots)[:, None] + channels)[chosen]
        message = PortMessage(are_notes, cohort[address[0]].T[chosen], join(low, high).view(np.int64), invocations)
        listeners = [each for each in cohort.threads.pipeline.listeners if isinstance(each, InstructionListener)]
        return sum(listener.on_port(message) for listener in listeners) > 0

    def report(cohort: Cohort, lanes: Lanes) -> bool:
        reporting = np.broadcast_to(lanes.on, cohort[address[0]].shape)
        if is_a64:
            if (noting := reporting & (cohort[address[1]] == NOTE_ADDRESS >> 32)).any():
                return is_taken(cohort, noting, are_notes=True)
            reporting = reporting & (cohort[address[1]] == CHECK_ADDRESS >> 32)
        if not reporting.any():
            return False
        if is_taken(cohort, reporting, are_notes=False):
            return True
        row, column = first_culprit(reporting)
        low, high = (cohort[rows][row, column] for rows in operands)
        value = int(high.view(np.int32)) << 32 | int(low)
        raise FailedCheck(int(cohort[address[0]][row, column]), value, int(channels[row]), int(cohort.slots[column]))

    return report
