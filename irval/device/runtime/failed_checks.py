"""The words for a check that a kernel made of itself, and that failed."""

from collections.abc import Sequence

import numpy as np

from irval.backend_gen.binary.checks import TEXEL_AXES, Check, Checks, Region
from irval.device.events import InstructionListener, PortMessage
from irval.device.shared.check_port import FailedCheck
from irval.launch.events import AccessKind, Listener, Violation, is_survived
from irval.launch.faults import FaultKind, Place
from irval.launch.model import Argument, Buffer, Launch, Local, Null, SubBuffer
from irval.text import plural, printable_line

_ACCESSES = {"read": AccessKind.READ, "write": AccessKind.WRITE, "atomic": AccessKind.ATOMIC}


class FailedChecks(InstructionListener):
    """Tells `listeners` of each failed check as a violation, so that the run can go on."""

    reads = False

    def __init__(self, checks: Checks, launch: Launch, listeners: Sequence[Listener]) -> None:
        self._checks, self._launch, self._listeners = checks, launch, listeners

    def on_port(self, message: PortMessage) -> bool:
        if message.are_notes:
            return False
        offsets, firsts, counts = np.unique(message.offsets, return_index=True, return_counts=True)
        for offset, first, count in zip(offsets.tolist(), firsts, counts.tolist(), strict=True):
            failed = FailedCheck(offset, int(message.values[first]), 0, 0)
            explain(failed, self._checks, self._launch)
            if failed.site >= len(self._checks.sites):
                return False
            check, invocation = self._checks.sites[failed.site], int(message.invocations[first])
            if not is_survived(self._listeners, Violation(failed.kind, failed.problem, check, invocation, count)):
                return False
        return True


def explain(failed: FailedCheck, checks: Checks, launch: Launch) -> Place | None:
    """Give the trap its kind and problem, and return the place of the check, without its text.

    An address that merely strayed into the port names no check, and stays what it is: out of bounds.
    """
    if failed.site >= len(checks.sites) or failed.region >= len(checks.regions):
        return None
    check, region = checks.sites[failed.site], checks.regions[failed.region]
    failed.kind = FaultKind.MISALIGNED if check.kind == "alignment" else FaultKind.OUT_OF_BOUNDS
    failed.problem = printable_line(_problem(check, failed.value, region, launch))
    return Place(check.file, check.line) if check.line else None


def _problem(check: Check, value: int, region: Region, launch: Launch) -> str:
    access = _ACCESSES[check.access]
    if check.kind == "binding":
        return f"{access} of {region.name}.{value % (1 << 32)}, which the launch does not bind"
    if region.surface is None and check.kind in TEXEL_AXES:
        return f"{access} of {check.kind} {value}, which is outside the image, with no sampler"
    if region.surface is None:
        region = _as_launched(region, launch.args or ())
    elif region.surface == "image" and (image := launch.image.get(region.binding)):
        return f"{access} of {check.kind} {value} of {region.name}, which is {image.width} by {image.height}"
    elif buffer := {"ssbo": launch.ssbo, "ubo": launch.ubo}.get(region.surface, {}).get(region.binding):
        region = Region(f"buffer `{buffer.name}`", buffer.array.nbytes)
    else:
        return f"{access} of {region.name}, which the launch does not bind"
    return f"{access} of {plural(check.size, 'byte')} at {_where(check, value, region)}"


def _where(check: Check, value: int, region: Region) -> str:
    if check.kind == "index":
        array = f"an array of {check.limit:,}" if check.limit else "a pointer"
        return f"index {value} of {array} in {region.name}"
    if check.kind == "range":
        return f"offset {value} of {region.name}, which is outside the load's `range`"
    if check.kind == "alignment":
        past = f"{check.remainder} past " if check.remainder else ""
        return f"offset {value} of {region.name}, which is not {past}a multiple of {check.limit}"
    if 0 <= value <= region.size - check.size:
        return f"offset {value} of {region.name}, outside the array that the pointer was taken from"
    return f"offset {value} of {region.name}, which has {plural(region.size, 'byte')}"


def _as_launched(region: Region, arguments: Sequence[Argument]) -> Region:
    """A buffer goes by the name that the launch gives it. One that is bound twice goes by the parameter's."""
    argument = dict(enumerate(arguments)).get(region.arg_index) if region.arg_index is not None else None
    if isinstance(argument, Buffer):
        is_bound_once = sum(each is argument for each in arguments) == 1
        return Region(f"buffer `{argument.name}`" if is_bound_once else region.name, argument.array.nbytes)
    if isinstance(argument, Null):
        return Region(f"{region.name}, a null pointer", 0)
    return Region(region.name, argument.size) if isinstance(argument, Local | SubBuffer) else region
