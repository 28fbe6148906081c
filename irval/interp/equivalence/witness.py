"""The answer "different": one launch, and what it shows."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from irval.errors import InputError
from irval.files import PathLike
from irval.interp.equivalence.traces import Event, Trace, listing, parting, values_by_line
from irval.interp.equivalence.trial import AFTER, BEFORE, SIDES, Trial
from irval.interp.equivalence.verdicts import Difference, opaque_note
from irval.launch.faults import Fault
from irval.launch.files import load_launch
from irval.launch.model import Launch
from irval.launch.saving import is_taken, save_launch
from irval.print.printer import to_lines
from irval.text import shown_path


class Different:
    """The shaders differ on one set of inputs. `difference` says in which output, or by what fault or race."""

    def __init__(self, difference: Difference, trial: Trial, opaque: frozenset[str]) -> None:
        self.difference, self._trial = difference, trial
        self.opaque = opaque
        """The operations that ran as made-up functions, for want of a model."""

    @property
    def launches(self) -> tuple[Launch, Launch]:
        """The inputs, as each of the two shaders takes them."""
        return self._trial.copies[BEFORE].launch, self._trial.copies[AFTER].launch

    @property
    def line(self) -> int:
        """Where the second shader first goes wrong, or 0 if that is not known."""
        difference = self.difference
        if difference.race:
            return difference.race.place.line if difference.race.place else 0
        if isinstance(difference.fault, Fault):
            return difference.fault.line
        return self._parting[AFTER].node.line if self._parting else 0

    def __str__(self) -> str:
        return "\n  ".join([str(self.difference), *opaque_note(self.opaque)])

    def explain(self, titles: tuple[str, str] = ("Before the pass", "After the pass")) -> str:
        """The first instruction whose value parts, and both shaders with the values in the invocation that differs."""
        who = str(self.difference.invocation or "the first invocation")
        marked = self._parting
        parts = [listing(titles[side], who, self._traces[side], marked and marked[side]) for side in SIDES]
        if marked:
            old, new = (_quoted(trace, event) for trace, event in zip(self._traces, marked, strict=True))
            parts.insert(0, f"The values first part at\n  before: {old}\n  after:  {new}")
        return "\n\n".join(parts)

    def save(self, folder: PathLike) -> tuple[Path, Path]:
        """Write `before/launch.json` and `after/launch.json` with their arrays, and give those two paths.

        They may replace a witness that was made up earlier. Any other launch there raises `InputError`.
        """
        before, after = (Path(folder, name, "launch.json") for name in ("before", "after"))
        for path in (before, after):
            if is_taken(path) and not _is_made_up(path):
                raise InputError(f"{shown_path(path)}: is not a made-up witness, so it stays; save to another folder")
        for launch, path in zip(self.launches, (before, after), strict=True):
            save_launch(launch, path)
        return before, after

    @cached_property
    def _parting(self) -> tuple[Event, Event] | None:
        return parting(*self._traces)

    @cached_property
    def _traces(self) -> tuple[Trace, Trace]:
        return traces_of(self, Trace)


def values_seen(witness: Different, side: int) -> tuple[dict[int, str], int]:
    """The values on the lines of one shader, in the invocation that differs; and the first line to differ, or 0."""
    marked = witness._parting[side] if witness._parting else None
    return values_by_line(witness._traces[side], marked), marked.node.line if marked else 0


def traces_of(witness: Different, kind: type[Trace]) -> tuple[Trace, Trace]:
    """What each shader did in the invocation that differs."""
    invocation = witness.difference.invocation
    index = invocation.index if invocation else 0
    return kind(witness._trial, BEFORE, index), kind(witness._trial, AFTER, index)


def _is_made_up(path: Path) -> bool:
    with suppress(InputError):
        return load_launch(path).is_made_up
    return False


def _quoted(trace: Trace, event: Event) -> str:
    text = next(text for node, text in to_lines(trace.shader) if node is event.node)
    place = f"line {event.node.line}: " if event.node.line else ""
    return f"{place}{' '.join(text.split())}  // = {event.text}"
