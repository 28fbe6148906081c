"""The report of `irval blame --format json`."""

from __future__ import annotations

import json
from collections.abc import Iterator

from irval.triage.blame import changes
from irval.triage.culprits import Break, Culprits
from irval.triage.reports import REPORT_VERSION, diagnostic_fields, json_items


def blame_json(culprits: Culprits) -> Iterator[str]:
    yield f'{{"version": {REPORT_VERSION}, "broken": ['
    yield from json_items(_broken_fields(found) for found in culprits.breaks() if not found.unsettled)
    yield '], "unsettled": ['
    yield from json_items(_place(found) | {"reason": found.unsettled} for found in culprits.breaks() if found.unsettled)
    yield "]"
    if tally := culprits.tally:
        steps = {"compared": tally.compared, "not_compared": tally.reasons.total()}
        yield f', "steps": {json.dumps(steps)}, "not_compared": ['
        yield from json_items(
            {"reason": reason, "steps": count, "examples": tally.examples[reason]}
            for reason, count in tally.reasons.most_common()
        )
        yield "]"
    yield "}\n"


def _place(found: Break) -> dict[str, object]:
    source, verdict = found.dump
    stage, name = verdict.identity.stage, verdict.identity.name
    return {"line": found.line, "stage": stage, "name": name or None, "dump_line": source.line}


def _broken_fields(found: Break) -> dict[str, object]:
    source, verdict = found.dump
    good = found.last_good
    return {
        "pass": source.label,
        **_place(found),
        "mesa_version": str(verdict.mesa),
        "suspects": found.suspects,
        "certain": len(found.suspects) == 1 and found.same_shader,
        "last_good": None if good is None else {"pass": good.label, "dump_line": good.line},
        "diagnostics": [diagnostic_fields(diagnostic) for diagnostic in verdict.diagnostics],
        "diff": None if good is None else changes(good, source),
        "witness": found.witness and {"summary": found.witness.summary, "listings": found.witness.listings},
    }
