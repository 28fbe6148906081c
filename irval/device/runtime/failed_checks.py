"""The words for a check that a kernel made of itself, and that failed."""

from collections.abc import Sequence

from irval.backend_gen.binary.checks import Check, Checks, Region
from irval.device.shared.check_port import FailedCheck
from irval.launch.events import AccessKind
from irval.launch.faults import FaultKind, Place
from irval.launch.model import Argument, Buffer, Local
from irval.text import plural, printable_line

_ACCESSES = {"read": AccessKind.READ, "write": AccessKind.WRITE, "atomic": AccessKind.ATOMIC}


def explain(failed: FailedCheck, checks: Checks, arguments: Sequence[Argument]) -> Place | None:
    """Give the trap its kind and problem, and return the place of the check, without its text.

    An address that merely strayed into the port names no check, and stays what it is: out of bounds.
    """
    if failed.site >= len(checks.sites) or failed.region >= len(checks.regions):
        return None
    check, region = checks.sites[failed.site], checks.regions[failed.region]
    failed.kind = FaultKind.MISALIGNED if check.kind == "alignment" else FaultKind.OUT_OF_BOUNDS
    where = _where(check, failed.value, _as_launched(region, arguments))
    failed.problem = printable_line(f"{_ACCESSES[check.access]} of {plural(check.size, 'byte')} at {where}")
    return Place(check.file, check.line) if check.line else None


def _where(check: Check, value: int, region: Region) -> str:
    if check.kind == "index":
        return f"index {value} of an array of {check.limit:,} in {region.name}"
    if check.kind == "alignment":
        return f"offset {value} of {region.name}, which is not a multiple of {check.limit}"
    return f"offset {value} of {region.name}, which has {plural(region.size, 'byte')}"


def _as_launched(region: Region, arguments: Sequence[Argument]) -> Region:
    """A buffer goes by the name that the launch gives it."""
    argument = dict(enumerate(arguments)).get(region.arg_index) if region.arg_index is not None else None
    if isinstance(argument, Buffer):
        return Region(f"buffer `{argument.name}`", argument.array.nbytes)
    return Region(region.name, argument.size) if isinstance(argument, Local) else region
