"""Finding, in a per-pass log, each pass that turned a valid shader into an invalid one.

A later line can cast doubt on an earlier finding, so nothing is settled before the log ends.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from attrs import Factory, define

from irval.ir import Source
from irval.read import announce_skipped
from irval.read.log.labels import pass_lines
from irval.triage.batch import Checked
from irval.triage.inputs import File
from irval.triage.lineage import Ancestor, Lineage
from irval.triage.nesting import OUTER, Nesting
from irval.triage.threads import Threads
from irval.validate.versions import Mesa

UNNAMED = "an unnamed pass"
_FAILED_IN_MESA = "mesa-error"


@define(eq=False)
class Break:
    """The first invalid dump of a shader, or the first since it was last valid."""

    dump: Checked
    last_good: Source | None
    suspects: list[str] = Factory(list)
    """The passes of which one broke it: the one named above the dump, then any that the log cannot clear."""
    same_shader: bool = True
    """False if `last_good` may be of another shader."""
    unsettled: str = ""
    """Why the log does not show that any pass broke a shader here, if it does not."""

    @property
    def line(self) -> int:
        """The line of the first error; or of the dump, if only Mesa's banner says that it is invalid."""
        return next((error.line for error in self.dump.verdict.errors), self.dump.source.line)

    def suspect(self, names: Iterable[str]) -> None:
        if self.last_good is not None:
            self.suspects = list(dict.fromkeys([*self.suspects, *names]))


class Recovery(NamedTuple):
    """The first valid dump of a shader that was invalid."""

    dump: Checked


class Culprits:
    """The findings in one log."""

    def __init__(self, results: Iterable[Checked | File]) -> None:
        self.events: list[Break | Recovery] = []
        self.skipped = 0
        """How many dumps were cut short or unreadable."""
        self.versions: set[Mesa] = set()
        """Those whose rules were applied."""
        self._lineage, self._nesting, self._threads = Lineage(), Nesting(), Threads()
        for result in results:
            if isinstance(result, Checked):
                self._follow(result)
        self.mixed_at = self._threads.mixed_at
        """The line where threads first mixed their lines, if they did."""
        if self.mixed_at is not None:
            self.events = [event for event in self.events if isinstance(event, Break)]
            for found in self.breaks():
                found.unsettled = f"threads mix their lines in this log, first in the dump at line {self.mixed_at}"
        elif self._threads.shared_names:
            for found in self.breaks():
                source = found.dump.source
                found.suspect(reversed(self._threads.shared_names.get(source.line) or pass_lines(source.above)))

    def breaks(self) -> list[Break]:
        return [event for event in self.events if isinstance(event, Break)]

    def _follow(self, dump: Checked) -> None:
        source, verdict = dump
        self.versions.add(verdict.mesa)
        announce_skipped(source.path, [each.line for each in verdict.diagnostics if each.rule == "foreign-line"])
        self._threads.follow(dump)
        self._nesting.follow(source)
        self._suspect_outer_pass(source)
        if verdict.status == "invalid":
            rules = frozenset(error.rule for error in verdict.errors)
        elif source.mesa_failed:
            rules = frozenset({_FAILED_IN_MESA})
        elif verdict.status == "valid":
            rules = frozenset()
        else:
            self.skipped += 1  # Part of a dump is no evidence either way.
            self._lineage.pass_over(verdict.identity, source.label or UNNAMED)
            return
        # An excerpt does not say which shader it is from.
        ancestor = None if source.excerpt else self._lineage.follow(source, verdict.identity, rules)
        if event := self._event(dump, rules, ancestor):
            self.events.append(event)

    def _event(self, dump: Checked, rules: frozenset[str], ancestor: Ancestor | None) -> Break | Recovery | None:
        if ancestor is None:
            return Break(dump, None) if rules else None
        was_broken = ancestor.dump.broken_rules
        if not rules:
            return Recovery(dump) if was_broken and ancestor.certain else None
        if not was_broken:
            return self._break(dump, ancestor)
        if ancestor.certain or rules & was_broken:
            return None  # The same shader is still broken.
        return Break(dump, None)  # Probably another shader, which was invalid from its start.

    def _break(self, dump: Checked, ancestor: Ancestor) -> Break:
        source, rival = dump.source, ancestor.broken_rival
        found = Break(dump, ancestor.dump.source, same_shader=ancestor.certain)
        found.suspect([source.label or UNNAMED, *self._nesting.maybe_running(source), *ancestor.dump.unseen_passes])
        accused = (earlier.suspects for earlier in self.breaks() if not earlier.unsettled)
        if rival is not None and found.suspects not in accused:
            found.unsettled = f"it may be the shader that was already invalid at line {rival.source.line}"
        return found

    def _suspect_outer_pass(self, source: Source) -> None:
        """A pass that ends here may have caused whatever broke while it ran."""
        start = self._nesting.start_of_finished
        if start is None or source.label is None:
            return
        for event in reversed(self.events):
            if event.dump.source.line < start:
                break
            if isinstance(event, Break):
                event.suspects = [name for name in event.suspects if name != OUTER]
                event.suspect([source.label])
