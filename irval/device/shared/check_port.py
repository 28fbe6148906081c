"""The port at which a kernel's own checks report. It is no memory, so listeners hear of no access."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from irval.backend_gen.binary.checks import CHECK_ADDRESS, CHECK_BTI, site_and_region
from irval.backend_gen.isa import Msg
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.device.eu.threads import Cohort, Lanes, first_culprit
from irval.device.shared.payload import Send
from irval.launch.faults import FaultKind, Trap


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


def reporter(send: Send) -> Callable[[Cohort, Lanes], None]:
    """What an atomic message does first: raise `FailedCheck` if one of its channels addresses the port."""
    is_a64 = send.message.kind is Msg.A64_ATOMIC and send.message.element_size == 4
    if not (is_bound_to_port(send) or (is_a64 and send.message.atomic is AtomicOp.CMPWR)):
        return lambda _cohort, _lanes: None
    address_dwords = 2 if is_a64 else 1
    address = [send.field(send.body + half, stride=address_dwords) for half in range(address_dwords)]
    operands = [send.field(send.body + (address_dwords + number) * send.width) for number in range(2)]

    def report(cohort: Cohort, lanes: Lanes) -> None:
        reporting = np.broadcast_to(lanes.on, cohort[address[0]].shape)
        if is_a64:
            reporting = reporting & (cohort[address[1]] == CHECK_ADDRESS >> 32)
        if reporting.any():
            row, column = first_culprit(reporting)
            low, high = (cohort[rows][row, column] for rows in operands)
            value = int(high.view(np.int32)) << 32 | int(low)
            lane = send.inst.channel_offset + row
            raise FailedCheck(int(cohort[address[0]][row, column]), value, lane, int(cohort.slots[column]))

    return report
