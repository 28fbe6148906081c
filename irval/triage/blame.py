"""The text report of `irval blame`."""

from __future__ import annotations

import os
import shlex
from collections import Counter
from collections.abc import Iterator

import click

from irval.ir import Source
from irval.print.diff import diff, diff_text
from irval.text import plural, printable, shown_path
from irval.triage.culprits import UNNAMED, Break, Culprits, Recovery
from irval.triage.reports import versions_line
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
        yield _headline(f"{shown_path(event.dump.source.path)}:{event.line}: {finding(event)}", colour)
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
        yield from map(printable, tally_text(culprits.tally))
    if culprits.versions:
        yield versions_line(culprits.versions)


def conclusion(culprits: Culprits) -> str:
    """Such as `1 break; 2 cut short or unreadable, ...`."""
    blamed = Counter("miscompile" if each.witness else "break" for each in culprits.breaks() if not each.unsettled)
    unsettled = Counter(
        "difference" if each.witness else "invalid dump" for each in culprits.breaks() if each.unsettled
    )
    parts = [plural(count, noun) for noun, count in sorted(blamed.items())]
    parts += [f"{plural(count, noun)} that no pass can be blamed for" for noun, count in unsettled.items()]
    tally = culprits.tally
    if not parts and tally:
        meaning = "and no miscompile was found" if tally.compared else "but no meaning was checked"
        parts.append(f"no shader is invalid, {meaning}")
    elif not parts:
        parts.append("no shader is broken")
    if tally:
        parts.append(f"compared {tally.compared} of {plural(tally.steps, 'step')}" if tally.steps else _NO_STEPS)
    if culprits.skipped:
        parts.append(f"{culprits.skipped} cut short or unreadable, which `irval check` shows")
    if culprits.mixed_at is not None:
        parts.append(f"threads mix their lines from line {culprits.mixed_at} on: {_ONE_THREAD}")
    return "; ".join(parts)


def finding(event: Break | Recovery) -> str:
    """Such as `nir_opt_cse broke the vertex shader`."""
    source, verdict = event.dump
    shader, label = _shader_name(verdict.identity), source.label or UNNAMED
    if isinstance(event, Recovery):
        return f"{shader} is valid again after {label}"
    if event.unsettled:
        fault = "means something new" if event.witness else "is invalid"
        return f"a dump of {shader} {fault}, but the log cannot tell why: {event.unsettled}"
    if event.last_good is None:
        return f"{shader} is already invalid in its first dump" + (f", after {label}" if source.label else "")
    text = f"{' or '.join(event.suspects)} {'changed the meaning of' if event.witness else 'broke'} {shader}"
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
        yield (changes(found.last_good, source, colour) or unchanged) + "\n"


def _witness_text(found: Break, witness: Witness, colour: bool) -> Iterator[str]:
    assert found.last_good is not None
    yield printable(f"{witness.summary}\n\n")
    yield changes(found.last_good, found.dump.source, colour) + "\n"
    yield printable(f"{witness.listings}\n\n")
    yield f"To save the input as a launch file: {_equiv_command(found, witness)} --save witness\n\n"


def _equiv_command(found: Break, witness: Witness) -> str:
    assert found.last_good is not None
    log = _log_argument(found.last_good.path)
    dumps = (f"{log}:{source.line}" for source in (found.last_good, found.dump.source))
    return printable(shlex.join(["irval", "equiv", *dumps, *(["--linking"] if witness.allows_linking else [])]))


def _log_argument(path: str) -> str:
    """The log, for another command to read. A pipe cannot be read again, so a placeholder stands for it."""
    if path == "-" or not os.path.isfile(path):
        return "LOG"
    return os.path.join(os.curdir, path) if path.startswith("-") else path


def tally_text(tally: Tally) -> Iterator[str]:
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


def changes(before: Source, after: Source, colour: bool = False) -> str:
    """The diff of two dumps."""
    return diff_text(diff(read_shader(before), read_shader(after)), describe(before), describe(after), colour)


def _shader_name(identity: Identity) -> str:
    return " ".join(filter(None, ["the", identity.stage, "shader", identity.name]))


def _headline(text: str, colour: bool) -> str:
    text = printable(text)
    return f"{click.style(text, bold=True) if colour else text}\n\n"
