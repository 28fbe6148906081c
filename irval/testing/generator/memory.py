"""Statements that load and store: runs of neighbouring accesses, and what must keep a pass from merging them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from irval.testing.generator.control import define_and_call, scope
from irval.testing.generator.inputs import COUNTER_OPS, COUNTERS, ROWS
from irval.testing.generator.windows import (
    WINDOW_BYTES,
    Window,
    neighbours_window,
    next_window,
    open_window,
    whole_window,
)
from irval.testing.generator.writer import Value, Writer

# `L` loads the next element, and `S` stores it. `X` and `Y` do the same through a rival, so they only look adjacent.
# `!` is a hazard to the element that would have to move.
_RUNS = (
    *("LL", "SS", "LLL", "SSS", "LLLL", "SSSS", "LLLLL", "SSSSS", "LX", "LX", "SY", "SY", "LL!L", "SS!S", "L!LL"),
    *("L!L", "S!S") * 9,
)
# These stay on one element. `l` and `s` load and store it, `q` and `p` a part of it, and `x` and `y` a rival's.
_REVISITS = (
    *("sl", "sl", "ss", "ss", "ll", "ssl", "sls", "lsl", "sp", "ps", "sq", "pl", "sx", "sy", "lx"),
    *("s!l", "s!s") * 7,
    *("l!l",) * 4,
)
_VOLLEYS = (1, 2, 3, 3, 3, 3, 4, 4)
"""How many scripts one statement plays. They share their addresses, which keeps the shader short."""
_HAZARDS = (
    *("same", "above", "below", "alias", "shifted", "atomic") * 3,
    *("alias", "shifted", "alias atomic", "shifted atomic", "call", "apart", "beside"),
)
_GAPS = (0,) * 13 + (1, 1, -1)
# Each step loads (l), stores (s) or updates (a) the word at an offset: a neighbour's word, if it is a capital.
# Between two barriers (|) a word is its owner's alone, or else the neighbour's. Outside them it is the owner's.
_EXCHANGES = (
    "s0 | L0 | s0 l0",
    "| S4 l0 | l4 S0 | l0",
    "| L4 s0 | s4 L0 |",
    "| S4 l0 | l4 | L0 s4 | s0 L4 |",
    "s0 | S0 | l0",
    "l0 | S0 | l0",
    "s0 | A0 | l0",
    "s0 s4 | L0 L4 | s4",
)


class Element(NamedTuple):
    offset: int
    bits: int
    width: int

    @property
    def end(self) -> int:
        return self.offset + self.bits // 8 * self.width


def _element_bits(writer: Writer) -> int:
    return writer.choices.one_of([32] * 6 + writer.sizes("int"))


def _elements(writer: Writer, bits: int, count: int) -> list[Element]:
    """Neighbours, in rising order or any other. A few overlap, leave a gap, or differ in size."""
    choices, size = writer.choices, bits // 8
    elements, offset = [], size * choices.one_of((0, 0, 1, 1, 1, 2))
    for _ in range(count):
        own_bits = min(bits, _element_bits(writer)) if choices.chance(0.1) else bits
        width = writer.width() if bits < 64 and choices.chance(0.6 if count > 1 else 1) else 1
        offset = min(offset + -offset % (own_bits // 8), WINDOW_BYTES - own_bits // 8 * width)
        elements.append(Element(offset, own_bits, width))
        offset = max(elements[-1].end + size * choices.one_of(_GAPS), 0)
    if choices.chance(0.2):
        elements.reverse()
    if count > 2 and choices.chance(0.25):
        elements.append(elements.pop(0))
    return elements


def _overlapping(writer: Writer, element: Element, *, from_below: bool) -> Element:
    """An element that shares some bytes with this one, and starts below it or inside it where there is room."""
    offset, bits, width = element
    if from_below and "vectors" in writer.features and offset >= bits // 8:
        return Element(offset - bits // 8, bits, 2)
    if width == 1:
        bits = writer.choices.one_of([size for size in writer.sizes("int") if size < bits] or [bits])
    return Element(element.end - bits // 8, bits, 1)


def disturb(window: Window, element: Element, *, loads: bool = False) -> None:
    """A store, or a load, that touches an element or only seems to. It may be an atomic, or lie in a function."""
    writer = window.writer
    hazard = writer.choices.one_of(_HAZARDS).split()
    if "apart" in hazard or not window.is_writable:
        window = open_window(writer, bits=element.bits)
    elif "alias" in hazard:
        window = window.alias(element.bits)
    elif "shifted" in hazard:
        window = window.shifted(element.bits)
    if "above" in hazard or "below" in hazard:
        element = _overlapping(writer, element, from_below="below" in hazard)
    elif "beside" in hazard:
        element = Element(element.end % WINDOW_BYTES, element.bits, 1)
    if "atomic" in hazard:
        window.atomic(element.offset)
    elif "call" in hazard and "calls" in writer.features:
        define_and_call(writer, partial(_access_in_callee, window, element, loads))
    else:
        (window.load if loads else window.store)(*element)


def _access_in_callee(window: Window, element: Element, loads: bool) -> None:
    own = whole_window(window.writer, window.space, window.binding)
    (own.load if loads else own.store)(*element)


def run(writer: Writer) -> None:
    """Accesses to neighbouring elements, as a vectoriser looks for."""
    choices = writer.choices
    scripts, bits = [choices.one_of(_RUNS) for _ in range(choices.one_of(_VOLLEYS))], _element_bits(writer)
    window = open_window(writer, bits=bits, reads_only=not set("".join(scripts)) & set("SY"))
    for script in scripts:
        elements, done = _elements(writer, bits, len(script.replace("!", ""))), 0
        for letter in script:
            if letter != "!":
                place = window.rival(bits) if letter in "XY" else window
                (place.load if letter in "LX" else place.store)(*elements[done])
                done += 1
            else:  # Mostly, a later load moves up, and an earlier store moves down.
                is_earlier = ("S" in script) != choices.chance(0.15)
                disturb(window, elements[done - is_earlier], loads="S" in script and choices.chance(0.5))
        if "S" in script:
            _read_back(window, elements)


def _read_back(window: Window, elements: list[Element]) -> None:
    """Load the words that hold some elements, before a later store hides what is there."""
    first, end = min(each.offset for each in elements) // 4, -(-max(each.end for each in elements) // 4)
    step = 4 if "vectors" in window.writer.features else 1
    for word in range(first, end, step):
        window.load(4 * word, 32, min(step, end - word))


def revisits(writer: Writer) -> None:
    """Accesses to one element, as store forwarding and the removal of dead stores look for."""
    choices = writer.choices
    scripts, bits = [choices.one_of(_REVISITS) for _ in range(choices.one_of(_VOLLEYS))], _element_bits(writer)
    window = open_window(writer, bits=bits)
    for script in scripts:
        (element,) = _elements(writer, bits, 1)
        for letter in script:
            if letter == "!":
                disturb(window, element, loads=script.endswith("s"))
                continue
            place = window.rival(bits) if letter in "xy" else window
            touched = _overlapping(writer, element, from_below=choices.chance(0.4)) if letter in "pq" else element
            (place.load if letter in "lqx" else place.store)(*touched)
        if script[-1] in "spy":
            _read_back(window, [element])


def load_ubo(writer: Writer) -> None:
    open_window(writer, "ubo").load(4 * writer.choices.below(5), 32, writer.width())


def atomic(writer: Writer) -> None:
    """An atomic on the invocation's own bytes, or on a counter that all share. Nothing uses what the latter finds."""
    if writer.choices.chance(0.5):
        open_window(writer).atomic(4 * writer.choices.below(4))
        return
    slot, number = writer.choices.below(len(COUNTER_OPS)), writer.current.number
    writer.builder.intrinsic(
        "ssbo_atomic", number(COUNTERS), number(4 * slot), writer.data(32), atomic_op=COUNTER_OPS[slot]
    )


def meet(writer: Writer) -> tuple[Window, Window] | None:
    """Windows on this invocation's bytes and on a neighbour's. None unless the whole work group is sure to be here."""
    if writer.current is not writer.main or not writer.current.all_present:
        return None
    for loop in writer.current.loops:
        loop.has_barrier = True
    own = whole_window(writer, "shared" if "shared" in writer.features and writer.choices.chance(0.4) else "ssbo", ROWS)
    return own, neighbours_window(own, writer.choices.below(20))


def exchange(writer: Writer) -> None:
    """Accesses between barriers, on which another invocation relies."""
    windows = meet(writer)
    if windows is None:
        return
    own, other = windows
    b, is_stencil = writer.builder, writer.group_size > 1 and "ifs" in writer.features and writer.choices.chance(0.35)
    modes = writer.choices.one_of(("ssbo|shared", own.space))
    for step in writer.choices.one_of(_EXCHANGES).split():
        if step == "|":
            b.effect("barrier", memory_modes=modes)
        elif step.islower() or not is_stencil:
            _take_step(own if step.islower() else other, step)
        else:
            with b.if_(b.ult(writer.local_index(writer.current), writer.group_size - 1)), scope(writer, uniform=False):
                _take_step(next_window(own), step)
                writer.store_unused()


def _take_step(window: Window, step: str) -> None:
    accesses: dict[str, Callable[[int], Value | None]] = {"l": window.load, "s": window.store, "a": window.atomic}
    if loaded := accesses[step[0].lower()](int(step[1:])):
        # The copy hides the load from the statement `repeat`: loading it again outside the barriers would race.
        loaded.ssa = window.writer.builder.mov(loaded.ssa)
