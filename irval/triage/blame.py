"""Finding, in a per-pass log, each pass that turned a valid shader into an invalid one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import click

from irval.ir import Source
from irval.print.diff import diff, diff_text
from irval.text import printable
from irval.triage.batch import Checked
from irval.triage.inputs import File
from irval.triage.lineage import Lineage
from irval.triage.reports import REPORT_VERSION, diagnostic_fields, json_items
from irval.triage.verdict import Identity, read_shader
from irval.validate import annotate

_FAILED_IN_MESA = "mesa-error"


class Break(NamedTuple):
    """The first invalid dump of a shader, or the first since it was last valid."""

    dump: Checked
    last_good: Source | None

    @property
    def line(self) -> int:
        """The line of the first error; or of the dump, if only Mesa's banner says that it is invalid."""
        return next((error.line for error in self.dump.verdict.errors), self.dump.source.line)

    def changes(self, colour: bool = False) -> str:
        """The diff from the last good dump."""
        if self.last_good is None:
            return ""
        hunks = diff(read_shader(self.last_good), read_shader(self.dump.source))
        return diff_text(hunks, describe(self.last_good), describe(self.dump.source), colour)


class Recovery(NamedTuple):
    """The first valid dump of a shader that was invalid."""

    dump: Checked


class Blame:
    """Follows the shaders of one log. `breaks` and `skipped` count the dumps that `events` has passed so far."""

    def __init__(self) -> None:
        self.breaks = 0
        self.skipped = 0
        self._lineage = Lineage()

    def events(self, results: Iterable[Checked | File]) -> Iterator[Break | Recovery]:
        for result in results:
            event = self._event(result) if isinstance(result, Checked) else None
            if isinstance(event, Break):
                self.breaks += 1
            if event is not None:
                yield event

    def _event(self, dump: Checked) -> Break | Recovery | None:
        source, verdict = dump
        if verdict.status == "invalid":
            rules = frozenset(error.rule for error in verdict.errors)
        elif source.mesa_failed:
            rules = frozenset({_FAILED_IN_MESA})
        elif verdict.status == "valid":
            rules = frozenset()
        else:
            self.skipped += 1  # Part of a dump is no evidence either way.
            return None
        ancestor = self._lineage.follow(source, verdict.identity, rules)
        if ancestor is None:
            return Break(dump, None) if rules else None
        was_broken = ancestor.dump.broken_rules
        if not rules:
            return Recovery(dump) if was_broken and ancestor.certain else None
        if not was_broken:
            return Break(dump, ancestor.dump.source)
        if ancestor.certain or rules & was_broken:
            return None  # The same shader is still broken.
        return Break(dump, None)  # Probably another shader, which was invalid from its start.


def describe(source: Source) -> str:
    """A dump's place, which `irval diff` accepts as an argument, and its pass."""
    return f"{source.path}:{source.line}" + (f" ({source.label})" if source.label else "")


def blame_text(events: Iterable[Break | Recovery], colour: bool, context: int) -> Iterator[str]:
    for event in events:
        yield _headline(_summary(event), colour)
        if isinstance(event, Break):
            yield from _evidence(event, colour, context)


def _summary(event: Break | Recovery) -> str:
    source, verdict = event.dump
    shader, culprit = _shader_name(verdict.identity), source.label or "an unnamed pass"
    if isinstance(event, Recovery):
        return f"{source.path}:{source.line}: {shader} is valid again after {culprit}"
    if event.last_good is not None:
        return f"{source.path}:{event.line}: {culprit} broke {shader}"
    after = f", after {culprit}" if source.label else ""
    return f"{source.path}:{event.line}: {shader} is already invalid in its first dump{after}"


def _evidence(found: Break, colour: bool, context: int) -> Iterator[str]:
    """The errors, then what the pass changed."""
    source, verdict = found.dump
    if verdict.status == "invalid":
        yield annotate(source, verdict.diagnostics, color=colour, context=context) + "\n"
    else:
        yield "Mesa says that validation failed, but the log does not show why.\n\n"
    if found.last_good is not None:
        unchanged = f"The text is the same as at {printable(describe(found.last_good))}.\n"
        yield (found.changes(colour) or unchanged) + "\n"


def blame_json(events: Iterable[Break | Recovery]) -> Iterator[str]:
    yield f'{{"version": {REPORT_VERSION}, "broken": ['
    yield from json_items(_fields(event) for event in events if isinstance(event, Break))
    yield "]}\n"


def _fields(found: Break) -> dict[str, object]:
    source, verdict = found.dump
    good = found.last_good
    return {
        "pass": source.label,
        "line": found.line,
        "stage": verdict.identity.stage,
        "name": verdict.identity.name or None,
        "dump_line": source.line,
        "last_good": None if good is None else {"pass": good.label, "dump_line": good.line},
        "diagnostics": [diagnostic_fields(diagnostic) for diagnostic in verdict.diagnostics],
        "diff": None if good is None else found.changes(),
    }


def _shader_name(identity: Identity) -> str:
    return " ".join(filter(None, ["the", identity.stage, "shader", identity.name]))


def _headline(text: str, colour: bool) -> str:
    text = printable(text)
    return f"{click.style(text, bold=True) if colour else text}\n\n"
