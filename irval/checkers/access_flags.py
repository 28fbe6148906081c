"""Accesses that a buffer's flags forbid: the host has promised that kernels only read it, or only write it."""

from collections.abc import Mapping

from irval.checkers.checker import Checker, Subject
from irval.checkers.reports import ReportKind, Reports
from irval.launch.events import AccessKind, Allocation, MemoryAccess
from irval.launch.model import Access

_ALLOWED: dict[Access, AccessKind] = {"read_only": AccessKind.READ, "write_only": AccessKind.WRITE}


class AccessFlags(Checker):
    def __init__(self, subject: Subject, reports: Reports, flags: Mapping[Allocation, Access]) -> None:
        super().__init__(subject, reports)
        self._flags = flags

    def on_access(self, access: MemoryAccess) -> None:
        flag = self._flags.get(access.buffer)
        if flag and access.kind is not _ALLOWED[flag] and (guilty := access.invocations[access.enabled]).size:
            problem = f"{access.buffer.name} was created with CL_MEM_{flag.upper()}, which forbids this {access.kind}"
            first, count = int(guilty.min()), len(set(guilty.tolist()))
            self.report(ReportKind.ACCESS_FLAGS, problem, access.instruction, first, count=count, alike=problem)
