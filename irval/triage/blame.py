"""The reports of `irval blame`."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator

import click

from irval.ir import Source
from irval.print.diff import diff, diff_text
from irval.text import plural, printable, shown_path
from irval.triage.culprits import UNNAMED, Break, Culprits, Recovery
from irval.triage.reports import REPORT_VERSION, diagnostic_fields, json_items, versions_line
from irval.triage.steps import Tally, Witness
from irval.triage.verdict import Identity, read_shader
from irval.validate import annotate

_ONE_THREAD = "make the driver compile on one thread, and record the log again"
_NO_STEPS = "no shader has two dumps to compare, so record the log with NIR_DEBUG=print"
_MOST_REASONS = 12


def describe(source: Source) -> str:
    """A dump's place, which `irval diff` accepts as an argument, and its pass."""
    return f"{shown_path(source.path)}:{source.line}" + (f" ({source.label})" if source.label else "")


def blame_text(culprits: Culprits, colour: bool, context: int) -> Iterator[str]:
    explained = set()
    for event in culprits.events:
        yield _headline(_summary(event), colour)
        if isinstance(event, Recovery) or culprits.mixed_at is not None:  # A spliced dump's errors would mislead.
            continue
        if event.witness is None:
            yield from _evidence(event, colour, context)
        elif event.history in explained:
            yield f"This shader was wrong already. For the witness: {_equiv_command(event, event.witness)}\n\n"
        else:
            explained.add(event.history)
            yield from _witness_text(event, event.witness, colour)
    if culprits.tally:
        yield from map(printable, _tally_text(culprits.tally))
    if culprits.versions:
        yield versions_line(culprits.versions)


def conclusion(culprits: Culprits) -> str:
    """Such as `1 break; 2 cut short or unreadable, ...`."""
    unsettled = sum(bool(found.unsettled) for found in culprits.breaks())
    miscompiles = sum(bool(found.witness and not found.unsettled) for found in culprits.breaks())
    counts = {"break": len(culprits.breaks()) - unsettled - miscompiles, "miscompile": miscompiles}
    parts = [plural(count, noun) for noun, count in counts.items() if count]
    if unsettled:
        parts.append(f"{plural(unsettled, 'invalid dump')} that no pass can be blamed for")
    if not parts:
        parts.append("no shader is invalid, and no miscompile was found" if culprits.tally else "no shader is broken")
    if tally := culprits.tally:
        steps = tally.compared + tally.reasons.total()
        parts.append(f"compared {tally.compared} of {plural(steps, 'step')}" if steps else _NO_STEPS)
    if culprits.skipped:
        parts.append(f"{culprits.skipped} cut short or unreadable, which `irval check` shows")
    if culprits.mixed_at is not None:
        parts.append(f"threads mix their lines from line {culprits.mixed_at} on: {_ONE_THREAD}")
    return "; ".join(parts)


def _summary(event: Break | Recovery) -> str:
    source, verdict = event.dump
    path, shader, label = shown_path(source.path), _shader_name(verdict.identity), source.label or UNNAMED
    if isinstance(event, Recovery):
        return f"{path}:{source.line}: {shader} is valid again after {label}"
    place = f"{path}:{event.line}"
    if event.unsettled:
        fault = "means something new" if event.witness else "is invalid"
        return f"{place}: a dump of {shader} {fault}, but the log cannot tell why: {event.unsettled}"
    if event.last_good is None:
        return f"{place}: {shader} is already invalid in its first dump" + (f", after {label}" if source.label else "")
    text = f"{place}: {' or '.join(event.suspects)} {'changed the meaning of' if event.witness else 'broke'} {shader}"
    if not event.same_shader:
        text += f", unless the valid dump at line {event.last_good.line} is of another shader"
    return text + ("; the log cannot tell which pass" if len(event.suspects) > 1 else "")


def _evidence(found: Break, colour: bool, context: int) -> Iterator[str]:
    """The errors, then what the pass changed."""
    source, verdict = found.dump
    if verdict.status == "invalid":
        yield annotate(source, verdict.diagnostics, color=colour, context=context) + "\n"
    else:
        yield "Mesa says that validation failed, but the log does not show why.\n\n"
    if found.last_good is not None:
        unchanged = f"The text is the same as at {printable(describe(found.last_good))}.\n"
        yield (_changes(found.last_good, source, colour) or unchanged) + "\n"


def _witness_text(found: Break, witness: Witness, colour: bool) -> Iterator[str]:
    assert found.last_good is not None
    yield printable(f"{witness.summary}\n\n")
    yield _changes(found.last_good, found.dump.source, colour) + "\n"
    yield printable(f"{witness.listings}\n\n")
    yield f"To save the input as a launch file: {_equiv_command(found, witness)} --save witness\n\n"


def _equiv_command(found: Break, witness: Witness) -> str:
    assert found.last_good is not None
    dumps = (f"{source.path}:{source.line}" for source in (found.last_good, found.dump.source))
    return printable(shlex.join(["irval", "equiv", *dumps, *(["--linking"] if witness.allows_linking else [])]))


def _tally_text(tally: Tally) -> Iterator[str]:
    """Why steps were not compared, and what the others rest on."""
    common = tally.reasons.most_common(_MOST_REASONS)
    for reason, count in common:
        examples = ", ".join(f"{before} to {after}" for before, after in tally.examples[reason])
        more = ", ..." if count > len(tally.examples[reason]) else ""
        yield f"Not compared, {plural(count, 'step')} (lines {examples}{more}): {reason}\n"
    if others := tally.reasons.total() - sum(count for _, count in common):
        yield f"Not compared, {plural(others, 'step')} for other reasons, which --format json lists\n"
    if count := tally.resting_on_opaque:
        yield f"Compared with made-up meanings for textures or vendor operations: {plural(count, 'step')}\n"
    if count := tally.without_dropped_outputs:
        yield f"Compared without the outputs that linking may have removed: {plural(count, 'step')}\n"


def _changes(before: Source, after: Source, colour: bool = False) -> str:
    return diff_text(diff(read_shader(before), read_shader(after)), describe(before), describe(after), colour)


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
        "diff": None if good is None else _changes(good, source),
        "witness": found.witness and {"summary": found.witness.summary, "listings": found.witness.listings},
    }


def _shader_name(identity: Identity) -> str:
    return " ".join(filter(None, ["the", identity.stage, "shader", identity.name]))


def _headline(text: str, colour: bool) -> str:
    text = printable(text)
    return f"{click.style(text, bold=True) if colour else text}\n\n"
