"""The table that says what each of a kernel's checks tests, which goes into the zebin."""

from __future__ import annotations

from typing import Literal

from irval.backend_gen.binary.checks import MAX_ENTRIES, Check, CheckKind, Checks, Region
from irval.backend_gen.binary.model import SurfaceKind
from irval.backend_gen.codegen.errors import UnsupportedError

_SITES_WITH_LINES = MAX_ENTRIES - 4096
"""Further checks share entries that have no line. A fault then takes its line from the line table."""


class CheckTable:
    def __init__(self, file: str) -> None:
        self._file = file
        self._sites: dict[Check, int] = {}
        self._regions: list[Region] = []
        self._runs: dict[tuple[Region, ...], int] = {}

    def site(
        self,
        kind: CheckKind,
        access: Literal["read", "write", "atomic"],
        size: int,
        limit: int,
        remainder: int,
        line: int,
    ) -> int:
        known_line = int(line) if len(self._sites) < _SITES_WITH_LINES else 0
        check = Check(kind, access, size, limit, self._file, known_line, remainder)
        return _fitting(self._sites.setdefault(check, len(self._sites)))

    def region(self, *run: Region) -> int:
        """The number of the first of these regions. The others follow it."""
        if run not in self._runs:
            self._runs[run] = len(self._regions)
            self._regions += run
            _fitting(len(self._regions))
        return self._runs[run]

    def surfaces(self, kind: SurfaceKind, bindings: range) -> int:
        return self.region(*[Region(f"{kind}.{binding}", surface=kind, binding=binding) for binding in bindings])

    @property
    def checks(self) -> Checks:
        return Checks(tuple(self._sites), tuple(self._regions))


def _fitting(number: int) -> int:
    if number >= MAX_ENTRIES:
        raise UnsupportedError(f"the shader has more than {MAX_ENTRIES:,} variables or kinds of access to check")
    return number
