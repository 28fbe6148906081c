"""Telling that several threads printed to one log at once.

Before 26.1 Mesa takes no lock to print. One thread's text can then land anywhere in another's, even within a line. A
dump may be spliced from two shaders, and the name above a whole dump may be that of another thread's pass.
"""

from __future__ import annotations

import re

from irval.ir import Source
from irval.read.log import mixed
from irval.read.log.labels import pass_lines
from irval.triage.batch import Checked

_GLUED_PASS = re.compile(r"(?<!\s)nir_\w+$")  # With a space before it, the name may be part of a message.
_DAMAGE = ("syntax", "foreign-line", "ssa-duplicate")
_UNKNOWN_NAMES = ("unknown-opcode", "unknown-intrinsic")  # Alone they are no sign: a later Mesa prints them too.


class Threads:
    """Follows the dumps of a log. `mixed_at` is the line of the first one that shows mixing."""

    def __init__(self) -> None:
        self.mixed_at: int | None = None
        self.shared_names: dict[int, list[str]] = {}
        """By its line, each dump that has no name and directly follows another shader's, with the names above that.

        Threads that take turns between whole dumps leave only this trace. Any name above a dump may then be its pass.
        """
        self._latest: Checked | None = None
        self._passes: set[str] = set()
        self._after_cut = False

    def follow(self, dump: Checked) -> None:
        self._note_shared_names(dump)
        if self.mixed_at is None:
            self._passes.update(pass_lines(dump.source.above))
            if self._holds_a_pass_name(dump) or (self._after_cut and _holds_remains(dump)):
                self.mixed_at = dump.source.line
            if not dump.source.excerpt:
                self._after_cut |= any(each.rule == "truncated" for each in dump.verdict.diagnostics)

    def _note_shared_names(self, dump: Checked) -> None:
        before, self._latest, source = self._latest, dump, dump.source
        if before is None or source.label is not None or before.verdict.identity == dump.verdict.identity:
            return
        names = pass_lines(before.source.above)
        if len(names) > 1 and source.line - before.source.numbers[-1] <= len(source.above) + 1:
            self.shared_names[source.line] = names

    def _holds_a_pass_name(self, dump: Checked) -> bool:
        """Whether a line that could not be read is, or ends in, the name of a pass."""
        source = dump.source
        damaged = [each.line for each in dump.verdict.diagnostics if each.rule in _DAMAGE + _UNKNOWN_NAMES]
        lines = [source.lines[source.position(number)].strip() for number in damaged]
        return any(_GLUED_PASS.search(line) or line.endswith(tuple(self._passes)) for line in lines)


def _holds_remains(dump: Checked) -> bool:
    """Whether this looks like the rest of a dump that was cut short. After a crash, that rest never comes."""
    source = dump.source
    has_header = dump.verdict.identity.stage is not None
    if not (source.coherent and has_header) or any(each.rule in _DAMAGE for each in dump.verdict.diagnostics):
        return True
    return dump.verdict.status == "invalid" and any(map(mixed.is_mixed, _bodies(source)))


def _bodies(source: Source) -> list[list[str]]:
    impls = "\n".join(source.lines).split("\nimpl ")[1:]
    return [impl.partition("\n}")[0].split("\n") for impl in impls]
