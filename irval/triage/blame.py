"""Finding, in a per-pass log, each pass that turned a valid shader into an invalid one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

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
        """Of the first error. Mesa's banner alone, with the errors cut off, leaves only the dump's."""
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
    """Follows the shaders of one log. `breaks` counts what `events` has found so far."""

    def __init__(self) -> None:
        self.breaks = 0
        self.skipped = 0
        self._lineage = Lineage()

    def events(self, results: Iterable[Checked | File]) -> Iterator[Break | Recovery]:
        for result in results:
            if isinstance(result, Checked) and (event := self._event(result)) is not None:
                self.breaks += isinstance(event, Break)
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
        return None if ancestor.certain or rules & was_broken else Break(dump, None)


def describe(source: Source) -> str:
    """Its place, which `irval diff` accepts as an argument, and its pass."""
    return f"{source.path}:{source.line}" + (f" ({source.label})" if source.label else "")


def blame_text(events: Iterable[Break | Recovery], colour: bool, context: int) -> Iterator[str]:
    for event in events:
        source, verdict = event.dump
        shader, culprit = _shader_name(verdict.identity), source.label or "an unnamed pass"
        if isinstance(event, Recovery):
            yield _headline(f"{source.path}:{source.line}: {shader} is valid again after {culprit}", colour)
            continue
        if event.last_good is None:
            finding = f"{shader} is already invalid in its first dump" + (f", after {culprit}" if source.label else "")
        else:
            finding = f"{culprit} broke {shader}"
        yield _headline(f"{source.path}:{event.line}: {finding}", colour)
        if verdict.status == "invalid":
            yield annotate(source, verdict.diagnostics, color=colour, context=context) + "\n"
        else:
            yield "Mesa says that validation failed, but the log does not show why.\n\n"
        if event.last_good is not None:
            yield (
                event.changes(colour) or f"The text is the same as at {printable(describe(event.last_good))}.\n"
            ) + "\n"


def blame_json(events: Iterable[Break | Recovery]) -> Iterator[str]:
    yield f'{{"version": {REPORT_VERSION}, "broken": ['
    yield from json_items(_fields(event) for event in events if isinstance(event, Break))
    yield "]}\n"


def _fields(found: Break) -> dict[str, object]:
    (source, verdict), good = found
    return {
        "pass": source.label,
        "line": found.line,
        "stage": verdict.identity.stage,
        "name": verdict.identity.name or None,
        "dump_line": source.line,
        "last_good": None if good is None else {"pass": good.label, "dump_line": good.line},
        "diagnostics": [diagnostic_fields(one) for one in verdict.diagnostics],
        "diff": None if good is None else found.changes(),
    }


def _shader_name(identity: Identity) -> str:
    return " ".join(filter(None, ["the", identity.stage, "shader", identity.name]))


def _headline(text: str, colour: bool) -> str:
    return f"\x1b[1m{printable(text)}\x1b[0m\n\n" if colour else f"{printable(text)}\n\n"
