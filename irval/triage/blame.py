"""The reports of `irval blame`."""

from __future__ import annotations

from collections.abc import Iterator

import click

from irval.ir import Source
from irval.print.diff import diff, diff_text
from irval.text import plural, printable, shown_path
from irval.triage.culprits import UNNAMED, Break, Culprits, Recovery
from irval.triage.reports import REPORT_VERSION, diagnostic_fields, json_items, versions_line
from irval.triage.verdict import Identity, read_shader
from irval.validate import annotate

_ONE_THREAD = "make the driver compile on one thread, and record the log again"


def describe(source: Source) -> str:
    """A dump's place, which `irval diff` accepts as an argument, and its pass."""
    return f"{shown_path(source.path)}:{source.line}" + (f" ({source.label})" if source.label else "")


def blame_text(culprits: Culprits, colour: bool, context: int) -> Iterator[str]:
    for event in culprits.events:
        yield _headline(_summary(event), colour)
        if isinstance(event, Break) and culprits.mixed_at is None:  # The errors of a spliced dump would mislead.
            yield from _evidence(event, colour, context)
    if culprits.versions:
        yield versions_line(culprits.versions)


def conclusion(culprits: Culprits) -> str:
    """Such as `1 break; 2 cut short or unreadable, ...`."""
    unsettled = sum(bool(found.unsettled) for found in culprits.breaks())
    settled = len(culprits.breaks()) - unsettled
    parts = [plural(settled, "break")] if settled else []
    if unsettled:
        parts.append(f"{plural(unsettled, 'invalid dump')} that no pass can be blamed for")
    if not parts:
        parts.append("no shader is broken")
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
        return f"{place}: a dump of {shader} is invalid, but the log cannot tell why: {event.unsettled}"
    if event.last_good is None:
        return f"{place}: {shader} is already invalid in its first dump" + (f", after {label}" if source.label else "")
    text = f"{place}: {' or '.join(event.suspects)} broke {shader}"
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


def _changes(before: Source, after: Source, colour: bool = False) -> str:
    return diff_text(diff(read_shader(before), read_shader(after)), describe(before), describe(after), colour)


def blame_json(culprits: Culprits) -> Iterator[str]:
    yield f'{{"version": {REPORT_VERSION}, "broken": ['
    yield from json_items(_broken_fields(found) for found in culprits.breaks() if not found.unsettled)
    yield '], "unsettled": ['
    yield from json_items(_place(found) | {"reason": found.unsettled} for found in culprits.breaks() if found.unsettled)
    yield "]}\n"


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
    }


def _shader_name(identity: Identity) -> str:
    return " ".join(filter(None, ["the", identity.stage, "shader", identity.name]))


def _headline(text: str, colour: bool) -> str:
    text = printable(text)
    return f"{click.style(text, bold=True) if colour else text}\n\n"
