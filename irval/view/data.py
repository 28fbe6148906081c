"""What the page knows about a log, as JSON. `assets/log.js` reads it.

Dumps repeat each other, so each distinct line, text, graph and diff is stored once, in a table.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from irval.ir import Source
from irval.print.lexer import TOKEN_RULES
from irval.read.log.labels import pass_lines
from irval.text import printable, shown_path
from irval.triage.batch import Checked
from irval.triage.blame import conclusion, finding, tally_text
from irval.triage.culprits import Break, Culprits, Recovery
from irval.triage.inputs import File
from irval.triage.reports import versions_line
from irval.triage.steps import Compared, NotCompared, Outcome
from irval.validate.catalogue import RULES
from irval.validate.render import Note, source_listing
from irval.view.details import Details, Diff
from irval.view.packing import Json, Table, differences, packed_lines
from irval.view.timelines import Dump, Timeline, Timelines


class Log:
    """The log's name, and why it could not be read to its end. Neither tells which folder it is in."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.name = "standard input" if path == "-" else os.path.basename(path)
        self.error: str | None = None

    def without_folder(self, results: Iterable[Checked | File]) -> Iterator[Checked]:
        """The dumps, renamed, since a fault's message names the file of its shader."""
        for result in results:
            if isinstance(result, Checked):
                result.source.path = self.name
                yield result
            elif result.error is not None:
                self.error = result.error.replace(shown_path(self._path), shown_path(self.name))


def page_data(log: Log, timelines: Timelines, culprits: Culprits, details: Mapping[Dump, Details]) -> Json:
    tables = _Tables()
    dumps = [tables.dump(dump, details[dump]) for dump in timelines.dumps.values()]
    broken = {note["rule"] for dump in dumps for note in dump["notes"]}
    remarks = [*(tally_text(culprits.tally) if culprits.tally else ()), versions_line(culprits.versions)]
    return {
        "name": shown_path(log.name),
        "error": log.error and printable(log.error),
        "conclusion": conclusion(culprits),
        "threadsMix": culprits.mixed_at is not None,
        "remarks": [printable(remark.strip()) for remark in remarks],
        "findings": [_finding(event, timelines.dumps[event.dump.source]) for event in culprits.events],
        "shaders": [_shader(timeline) for timeline in timelines.all],
        "dumps": dumps,
        "texts": [tables.line_numbers(text) for text in tables.texts],
        "graphs": list(tables.graphs),
        "diffs": tables.diffs,
        "lines": packed_lines(map(printable, tables.lines)),
        "reasons": {rule: RULES[rule].reason for rule in sorted(broken) if rule in RULES},
        "tokenRules": [(pattern, _token_kinds(kind)) for pattern, kind in TOKEN_RULES],
    }


class _Tables:
    def __init__(self) -> None:
        self.lines, self.graphs, self.texts = Table[str](), Table[str](), Table[tuple[str, ...]]()
        self.diffs: list[Json] = []
        self._diff_numbers = Table[int]()

    def dump(self, dump: Dump, details: Details) -> Json:
        source, verdict = dump.source, dump.verdict
        return {
            "pass": source.label and printable(source.label),
            "unprinted": _unprinted_passes(source),
            "before": dump.before and dump.before.index,
            "status": verdict.status,
            "failedInMesa": source.mesa_failed,
            "size": verdict.instructions,
            "line": source.line,
            "numbers": None if _has_no_gaps(source) else differences(source.numbers),
            "text": self.texts[tuple(source.lines)],
            "graphs": self.graphs[details.graphs],
            "diff": details.diff and self._diff(details.diff),
            "notes": [_note(note, source) for note in source_listing(source, verdict.diagnostics).notes],
            "run": dump.outcome and _outcome(dump.outcome),
        }

    def line_numbers(self, lines: Iterable[str]) -> list[int]:
        return differences([self.lines[line] for line in lines])

    def _diff(self, diff: Diff) -> int:
        number = self._diff_numbers[id(diff)]
        if number == len(self.diffs):
            old, new = differences(diff.old), differences(diff.new)
            self.diffs.append({"signs": diff.signs, "lines": self.line_numbers(diff.texts), "old": old, "new": new})
        return number


def _has_no_gaps(source: Source) -> bool:
    return source.numbers[-1] - source.line == len(source.lines) - 1


def _unprinted_passes(source: Source) -> list[str]:
    """Mesa names every pass that it runs, and prints a dump only after one that made progress."""
    names = pass_lines(source.above)
    return names[:-1] if names and source.label and names[-1].startswith(source.label) else names


def _shader(timeline: Timeline) -> Json:
    identity = timeline.dumps[-1].verdict.identity  # Mesa fills the header in as it goes.
    return {
        "stage": identity.stage and printable(identity.stage),
        "name": printable(identity.name),
        "label": printable(identity.label),
        "isLeftovers": timeline.is_leftovers,
        "dumps": [dump.index for dump in timeline.dumps],
    }


def _finding(event: Break | Recovery, dump: Dump) -> Json:
    if isinstance(event, Recovery):
        kind = "recovery"
    elif event.unsettled or event.last_good is None:
        kind = "unexplained"
    else:
        kind = "guilty"
    return {"kind": kind, "dump": dump.index, "line": event.line, "text": printable(finding(event))}


def _note(note: Note, source: Source) -> Json:
    diagnostic, columns = note.diagnostic, None
    if note.position is not None and note.columns is not None:
        columns = [_script_length(source.lines[note.position][:column]) for column in note.columns]
    return {
        "severity": diagnostic.severity,
        "rule": printable(diagnostic.rule),
        "message": printable(diagnostic.message),
        "at": note.position,
        "columns": columns,
    }


def _script_length(text: str) -> int:
    """The length that the text has in the page. JavaScript counts the units of UTF-16."""
    return len(printable(text).encode("utf-16-le")) // 2


def _outcome(outcome: Outcome) -> Json:
    if isinstance(outcome, NotCompared):
        return {"kind": "not-compared", "text": printable(f"Not compared with the dump before: {outcome.reason}.")}
    if isinstance(outcome, Compared):
        text = "Run against the dump before, it showed no difference."
        if outcome.rests_on_opaque:
            text += " Textures or vendor operations had made-up meanings."
        if outcome.without_dropped_outputs:
            text += " Outputs that linking may have removed were left out."
        return {"kind": "compared", "text": text}
    values = {line: text for side in outcome.values for line, text in side.by_line.items()}
    partings = [side.first_to_differ for side in outcome.values]
    return {"kind": "witness", "text": printable(outcome.summary), "values": values, "partings": partings}


def _token_kinds(kind: Any) -> str | list[str]:
    """Such as `Name Variable`, which the page takes as a token's classes."""
    return [" ".join(each) for each in kind] if type(kind) is tuple else " ".join(kind)
