"""Showing why two shaders differ: each of them, with the values that one invocation saw, and where those first part."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from irval.interp.equivalence.changes import Fingerprints
from irval.interp.equivalence.rounding import numbers
from irval.interp.equivalence.trial import AFTER, BEFORE, Trial
from irval.interp.operands import has_source, source
from irval.ir import Alu, Const, Def, Deref, If, Instr, Intrinsic, Phi, Tex, ops
from irval.ir.effects import is_move
from irval.launch.events import Listener, Step
from irval.launch.faults import Fault
from irval.launch.model import Array, LaunchError
from irval.print.printer import to_lines

MAX_SHOWN_LINES = 70
"""A failure does not print a longer shader."""
_MAX_INPUTS = 16
_MAX_TRIPS = 4
_MAX_ALIGNED_STEPS = 1500
_MAX_DEPTH = 32
_LINES_AROUND = 5
_LAST_COLUMN = 60
_FIRST_IN_HEX = 100
_ROUNDING = 1e-4
_MARK = "  <-- first to differ"


class Event(NamedTuple):
    """What one instruction gave or stored, or the condition of an `if`, in one invocation."""

    node: Instr | If
    value: Def
    bits: Array
    is_undefined: Array
    """For each component."""

    @property
    def text(self) -> str:
        words = np.where(self.is_undefined, "undefined", _words(self.bits, self.value)).tolist()
        return str(words[0]) if len(words) == 1 else f"({', '.join(words)})"


class Trace(Listener):
    """The events of one invocation, up to any fault."""

    reads = False
    steps = True

    def __init__(self, trial: Trial, side: int, invocation: int) -> None:
        self.shader, self._invocation = trial.programs[side].shader, invocation
        self._is_filler = trial.is_filler
        self.events: list[Event] = []
        self._latest: dict[Def, Array] = {}
        with suppress(Fault, LaunchError):
            (trial if side == BEFORE else trial.shortened(_MAX_ALIGNED_STEPS)).run(side, listeners=[self])

    def on_step(self, step: Step) -> None:
        node, lanes = step.instr, np.flatnonzero(step.invocations == self._invocation)
        if not lanes.size:
            return
        if isinstance(node, Instr) and node.dest is not None and step.value is not None:
            self._latest[node.dest] = step.value[:, lanes[0]]
        value = _subject(node)
        if value is not None and value in self._latest:
            bits = np.ascontiguousarray(self._latest[value])
            self.events.append(Event(node, value, bits, self._is_filler(bits)))


def _subject(node: Instr | If) -> Def | None:
    if isinstance(node, If):
        return node.condition.value
    if isinstance(node, Intrinsic) and node.dest is None and has_source(node, "value"):
        return source(node, "value").value
    return None if isinstance(node, Deref) else node.dest


def parting(old: Trace, new: Trace) -> tuple[Event, Event] | None:
    """The first instruction of the second shader that gives another value than its like in the first, and that like."""
    before, after = old.events[:_MAX_ALIGNED_STEPS], new.events[:_MAX_ALIGNED_STEPS]
    unchanged = Fingerprints(old.shader).all
    prints = Fingerprints(new.shader).of
    # Most passes keep the numbers of the values that they leave alone.
    by_number = 2 * len({_key(each, True) for each in before} & {_key(each, True) for each in after}) > len(prints)
    old_keys, new_keys = ([_key(each, by_number) for each in events] for events in (before, after))
    for first, second, length in SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_matching_blocks():
        for at in range(length):
            was, now = before[first + at], after[second + at]
            is_changed = isinstance(now.node, If) or not unchanged.issuperset(prints.get(now.node, ()))
            if is_changed and _differ(was, now):
                return _cause(before[: first + at], after[: second + at], was, now)
    return None


def _key(event: Event, by_number: bool) -> tuple[Hashable, ...]:
    node = event.node
    number = node.dest.index if by_number and isinstance(node, Instr) and node.dest else None
    return getattr(node, "op", type(node).__name__), event.value.bit_size, event.value.num_components, number


def _differ(was: Event, now: Event) -> bool:
    if was.bits.shape != now.bits.shape or was.bits.dtype != now.bits.dtype or (was.bits == now.bits).all():
        return False
    if was.value.bit_size < 16 or not _is_float(was.value):
        return True
    first, second = (numbers(np.ascontiguousarray(each.bits)) for each in (was, now))
    return not np.allclose(first, second, _ROUNDING, 0, equal_nan=True)


def _cause(before: list[Event], after: list[Event], was: Event, now: Event) -> tuple[Event, Event]:
    """An instruction that a pass made has no like, so it shows only as an operand that differs."""
    made = [{event.value: event for event in events if _makes(event)} for events in (before, after)]
    for _ in range(_MAX_DEPTH):
        if _key(was, False)[0] != _key(now, False)[0] or isinstance(now.node, Phi):
            break
        operands = zip(_operands(was.node), _operands(now.node), strict=False)
        pairs = [(made[BEFORE].get(old), made[AFTER].get(new)) for old, new in operands]
        unequal = [(old, new) for old, new in pairs if old and new and _differ(old, new)]
        if not unequal:
            break
        was, now = unequal[0]
    return was, now


def _makes(event: Event) -> bool:
    return event.node is event.value.instr


def _operands(node: Instr | If) -> list[Def]:
    return [src.value for src in ([node.condition] if isinstance(node, If) else node.srcs)]


def _words(components: Array, value: Def) -> list[str]:
    if components.dtype == np.bool_:
        return [str(bit).lower() for bit in components.tolist()]
    if value.bit_size >= 16 and _is_float(value):
        return [str(number) for number in np.ascontiguousarray(components).view(f"f{components.itemsize}")]
    return [str(bits) if bits < _FIRST_IN_HEX else hex(bits) for bits in components.tolist()]


def _is_float(value: Def) -> bool:
    """Whether to show a value as a float. NIR's values have no type, so this goes by what makes or reads it."""
    maker = value.instr
    if is_move(maker):
        maker = maker.srcs[0].value.instr
    if isinstance(maker, Tex):
        return maker.result_type is not None and maker.result_type.base == "float"
    if isinstance(maker, Intrinsic) and maker.op == "load_deref" and isinstance(maker.srcs[0].value.instr, Deref):
        return maker.srcs[0].value.instr.type.base == "float"
    if isinstance(maker, Alu) and ops.alu(maker.op).signatures and ops.alu(maker.op).signature.out.base == "float":
        return True
    users = [use.user for use in value.uses if isinstance(use.user, Alu) and ops.alu(use.user.op).signatures]
    return any(ops.alu(user.op).signature.inputs[0].base == "float" for user in users)


def listing(title: str, who: str, trace: Trace, marked: Event | None) -> str:
    """A short shader whole. Of a long one, what it read and the lines around the marked one."""
    notes = _notes(trace, marked)
    if marked:
        notes[marked.node] += _MARK
    rows: Sequence[tuple[object, str]] = to_lines(trace.shader)
    heading = f"{title}, with the values in {who}:"
    if len(rows) > MAX_SHOWN_LINES:
        inputs = [(node, text.strip()) for node, text in rows if node in notes and _is_input(node)]
        remark = f" (the first {_MAX_INPUTS})" if len(inputs) > _MAX_INPUTS else ""
        heading = f"{title}, {who} read{remark}:"
        at = next((at for at, (node, _) in enumerate(rows) if marked and node is marked.node), None)
        around = [] if at is None else [(None, "..."), *rows[max(at - _LINES_AROUND, 0) : at + _LINES_AROUND]]
        rows = [*(inputs[:_MAX_INPUTS] or [(None, "nothing")]), *around]
    column = min(max((len(text) for node, text in rows if node in notes), default=0), _LAST_COLUMN)
    lines = [f"{text:{column}}  // = {notes[node]}" if node in notes else text for node, text in rows]
    return "\n".join([heading, *(f"    {line}".rstrip() for line in lines)])


def values_by_line(trace: Trace, marked: Event | None) -> dict[int, str]:
    """The values of `listing`, by their lines in the user's file."""
    return {node.line: text for node, text in _notes(trace, marked).items() if isinstance(node, Instr | If)}


def _notes(trace: Trace, marked: Event | None) -> dict[object, str]:
    seen: dict[object, list[str]] = {}
    for event in trace.events:
        if not _makes(event) or isinstance(event.node, Const):
            continue
        values = seen.setdefault(event.node, [])
        if len(values) <= _MAX_TRIPS:
            values.append(event.text if len(values) < _MAX_TRIPS else "...")
    notes = {node: ", then ".join(values) for node, values in seen.items()}
    if marked and marked.node not in notes:
        notes[marked.node] = marked.text
    elif marked and (trip := _trip(trace, marked)) > _MAX_TRIPS:  # The values so far are alike in both shaders.
        notes[marked.node] += f", and on trip {trip}: {marked.text}"
    return notes


def _trip(trace: Trace, event: Event) -> int:
    """How often the event's instruction has run by then, from 1."""
    runs = (each for each in trace.events if each.node is event.node)
    return next(trip for trip, each in enumerate(runs, 1) if each is event)


def _is_input(node: object) -> bool:
    """A load from a function's own variable only passes a value on."""
    deref = node.srcs[0].value.instr if isinstance(node, Intrinsic) and node.srcs else None
    return isinstance(node, Intrinsic | Tex) and not (isinstance(deref, Deref) and "function_temp" in deref.modes)
