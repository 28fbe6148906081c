"""The dumps of a log, sorted into shaders as `irval blame` sorts them."""

from __future__ import annotations

from attrs import Factory, define

from irval.ir import Source
from irval.triage.batch import Checked
from irval.triage.culprits import Observer
from irval.triage.steps import Outcome, Step
from irval.triage.verdict import Identity, Verdict
from irval.validate.diagnostics import READING_RULES


@define(eq=False)
class Timeline:
    """The dumps of one shader."""

    is_leftovers: bool = False
    """True if the dumps could not be read in full, so that they share only what their headers say."""
    dumps: list[Dump] = Factory(list)


@define(eq=False)
class Dump:
    index: int
    """Its place in the log, from 0."""
    source: Source
    verdict: Verdict
    timeline: Timeline
    before: Dump | None
    outcome: Outcome | None = None
    """What running it against `before` showed."""


class Timelines(Observer):
    def __init__(self) -> None:
        self.all: list[Timeline] = []
        self.dumps: dict[Source, Dump] = {}
        """In the order of the log."""
        self._leftovers: dict[Identity, Timeline] = {}

    def on_dump(self, dump: Checked, before: Source | None) -> None:
        source, verdict = dump
        previous = None if before is None else self.dumps[before]
        if previous is not None:
            timeline = previous.timeline
        elif verdict.status in READING_RULES.values() and not source.mesa_failed:
            timeline = self._leftovers.setdefault(verdict.identity, Timeline(is_leftovers=True))
        else:
            timeline = Timeline()
        if not timeline.dumps:
            self.all.append(timeline)
        self.dumps[source] = Dump(len(self.dumps), source, verdict, timeline, previous)
        timeline.dumps.append(self.dumps[source])

    def on_outcome(self, step: Step, outcome: Outcome) -> None:
        self.dumps[step.after].outcome = outcome
