"""Finding, in a per-pass log, each pass that made a valid shader invalid, or changed its meaning.

A later line can cast doubt on an earlier finding, so nothing is settled before the log ends.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from attrs import Factory, define

from irval.errors import InputError, InternalError, IrvalError
from irval.ir import Source
from irval.read import announce_skipped
from irval.read.log.labels import pass_lines
from irval.triage.batch import Checked
from irval.triage.inputs import File
from irval.triage.lineage import Ancestor, History, Lineage
from irval.triage.nesting import OUTER, Nesting
from irval.triage.own_rules import own_rules
from irval.triage.steps import (
    ANOTHER_VARIANT,
    ONE_IS_INVALID,
    Compared,
    NotCompared,
    Outcome,
    Step,
    StepQueue,
    Tally,
    Witness,
)
from irval.triage.threads import Threads
from irval.validate.versions import Mesa

UNNAMED = "an unnamed pass"
_FAILED_IN_MESA = "mesa-error"


@define(eq=False)
class Break:
    """The dump in which a shader becomes invalid, or in which its meaning changes."""

    dump: Checked
    last_good: Source | None
    suspects: list[str] = Factory(list)
    """The passes of which one broke it: the one named above the dump, then any that the log cannot clear."""
    same_shader: bool = True
    """False if `last_good` may be of another shader."""
    unsettled: str = ""
    """Why the log does not show that any pass broke a shader here, if it does not."""
    witness: Witness | None = None
    """How the meaning changed, if the dump is valid."""
    history: History | None = None
    """Which shader it is, if there is a witness."""

    @property
    def line(self) -> int:
        """The line of the first error; or of the dump, if only Mesa's banner says that it is invalid."""
        if self.witness:
            return self.witness.line
        return next((error.line for error in self.dump.verdict.errors), self.dump.source.line)

    def suspect(self, names: Iterable[str]) -> None:
        if self.last_good is not None:
            self.suspects = list(dict.fromkeys([*self.suspects, *names]))


class Recovery(NamedTuple):
    """The first valid dump of a shader that was invalid."""

    dump: Checked

    @property
    def line(self) -> int:
        return self.dump.source.line


class Observer:
    """Is told what `Culprits` learns on its way, which it does not keep."""

    def on_dump(self, dump: Checked, before: Source | None) -> None:
        """`before` is the previous dump of the same shader, if one is known."""

    def on_outcome(self, step: Step, outcome: Outcome) -> None:
        """The step's two dumps were compared, or could not be."""


class Culprits:
    """The findings in one log. With a `queue`, each step's two dumps are compared too."""

    def __init__(
        self, results: Iterable[Checked | File], queue: StepQueue | None = None, observer: Observer | None = None
    ) -> None:
        self.events: list[Break | Recovery] = []
        self.skipped = 0
        """How many dumps were cut short or unreadable."""
        self.versions: set[Mesa] = set()
        """Those whose rules were applied."""
        self.tally = None if queue is None else Tally()
        self._queue, self._observer = queue, observer or Observer()
        self._outer_passes: list[tuple[range, str]] = []
        """Each pass that ran others, after the lines of the dumps that were printed while it ran."""
        self._lineage, self._nesting, self._threads = Lineage(), Nesting(), Threads()
        for result in results:
            if isinstance(result, Checked):
                self._follow(result)
        if queue is not None:
            queue.finish()
        self.events.sort(key=lambda event: event.dump.source.line)
        self._suspect_outer_passes()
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

    def exit_status(self, is_incomplete: bool) -> int:
        if self.mixed_at is not None:
            return InputError.exit_status
        if self.breaks():
            return IrvalError.exit_status
        if self.tally and self.tally.met_bug:
            return InternalError.exit_status
        return InputError.exit_status if is_incomplete else 0

    def _follow(self, dump: Checked) -> None:
        source, verdict = dump
        self.versions.add(verdict.mesa)
        announce_skipped(source.path, [each.line for each in verdict.diagnostics if each.rule == "foreign-line"])
        self._threads.follow(dump)
        self._nesting.follow(source)
        if (start := self._nesting.start_of_finished) is not None and source.label is not None:
            self._outer_passes.append((range(start, source.line), source.label))
        if verdict.status == "invalid":
            rules = frozenset(error.rule for error in verdict.errors)
        elif source.mesa_failed:
            rules = frozenset({_FAILED_IN_MESA})
        elif verdict.status == "valid":
            rules = frozenset()
        else:
            self.skipped += 1  # Part of a dump is no evidence either way.
            self._lineage.pass_over(verdict.identity, source.label or UNNAMED)
            self._observer.on_dump(dump, None)
            return
        # An excerpt does not say which shader it is from.
        ancestor = None if source.excerpt else self._lineage.follow(source, verdict.identity, rules)
        self._observer.on_dump(dump, ancestor.dump.source if ancestor else None)
        if event := self._event(dump, rules, ancestor):
            self.events.append(event)
        if self._queue is not None and ancestor is not None and ancestor.dump.source.lines != source.lines:
            self._compare(self._queue, dump, ancestor, rules)

    def _compare(self, queue: StepQueue, dump: Checked, ancestor: Ancestor, rules: frozenset[str]) -> None:
        source, earlier = dump.source, ancestor.dump
        suspects, doubt = self._suspects(source, ancestor), _doubt(source, ancestor)
        step = Step(earlier.source, source, suspects, doubt, may_be_linked=not earlier.is_linked)
        done = partial(self._take_outcome, queue, dump, step, earlier.history)
        if _built_in(rules | earlier.broken_rules):
            done(NotCompared(ONE_IS_INVALID))
        else:
            queue.add(step, done)

    def _take_outcome(self, queue: StepQueue, dump: Checked, step: Step, history: History, outcome: Outcome) -> None:
        assert self.tally is not None
        if isinstance(outcome, Witness) and _restores_a_meaning(queue, step, history):
            outcome = NotCompared.despite_difference(ANOTHER_VARIANT)
        if isinstance(outcome, Witness) or (isinstance(outcome, NotCompared) and outcome.differ):
            history.earlier_meanings.append(step.before)
        self.tally.count(step, outcome)
        self._observer.on_outcome(step, outcome)
        if isinstance(outcome, Witness):
            self.events.append(Break(dump, step.before, list(step.suspects), witness=outcome, history=history))

    def _suspects(self, source: Source, ancestor: Ancestor) -> tuple[str, ...]:
        names = [source.label or UNNAMED, *self._nesting.maybe_running(source), *ancestor.dump.unseen_passes]
        return tuple(dict.fromkeys(names))

    def _event(self, dump: Checked, rules: frozenset[str], ancestor: Ancestor | None) -> Break | Recovery | None:
        if ancestor is None:
            return Break(dump, None) if rules else None
        was_broken = ancestor.dump.broken_rules
        if not rules:
            return Recovery(dump) if was_broken and ancestor.certain else None
        if not was_broken or (ancestor.certain and _is_new_fault(was_broken, rules)):
            return self._break(Checked(dump.source, dump.verdict.without(was_broken)), ancestor)
        if ancestor.certain or rules & was_broken:
            return None  # The same shader is still broken.
        return Break(dump, None)  # Probably another shader, which was invalid from its start.

    def _break(self, dump: Checked, ancestor: Ancestor) -> Break:
        source = dump.source
        found = Break(dump, ancestor.dump.source, same_shader=ancestor.certain)
        found.suspect(self._suspects(source, ancestor))
        found.unsettled = self._why_unsettled(found, ancestor)
        return found

    def _why_unsettled(self, found: Break, ancestor: Ancestor) -> str:
        rival = ancestor.broken_rival
        broken = frozenset(error.rule for error in found.dump.verdict.errors)
        if broken and not _built_in(broken):
            # Any shader may break a user's rule until it is lowered, so a rival alone shows nothing.
            if ancestor.goes_back:
                return "it may start another variant of the shader"
            if ancestor.certain:
                return ""
        accused = (earlier.suspects for earlier in self.breaks() if not (earlier.unsettled or earlier.witness))
        if rival is not None and found.suspects not in accused:
            return f"it may be the shader that was already invalid at line {rival.source.line}"
        return ""

    def _suspect_outer_passes(self) -> None:
        """A pass may have caused whatever broke while it ran."""
        breaks = self.breaks()
        lines = [found.dump.source.line for found in breaks]
        for inside, name in self._outer_passes:
            for found in breaks[bisect_left(lines, inside.start) : bisect_left(lines, inside.stop)]:
                found.suspects = [suspect for suspect in found.suspects if suspect != OUTER]
                found.suspect([name])


def _built_in(rules: frozenset[str]) -> frozenset[str]:
    return rules - own_rules(rules)


def _is_new_fault(was_broken: frozenset[str], broken: frozenset[str]) -> bool:
    """One fault may break several of irval's rules in turn. Each of the user's rules stands for itself."""
    return bool(own_rules(broken - was_broken) or (_built_in(broken) and not _built_in(was_broken)))


def _restores_a_meaning(queue: StepQueue, step: Step, history: History) -> bool:
    """Whether the second dump means what the shader once did. The driver has then gone back to a copy of it."""
    steps = (step._replace(before=earlier) for earlier in history.earlier_meanings)
    return any(isinstance(queue.compare_now(each), Compared) for each in steps)


def _doubt(source: Source, ancestor: Ancestor) -> str:
    """Why this dump may rightly mean something else than the one before it."""
    if not ancestor.certain:
        return "they may be of two shaders"
    if ancestor.goes_back:
        return ANOTHER_VARIANT
    if not pass_lines([source.label or ""]):
        return "no pass is named above the second"
    return ""
