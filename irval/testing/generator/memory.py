"""Statements that load and store: runs of neighbouring accesses, and what must keep a pass from merging them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from irval.testing.generator.inputs import COUNTER_OPS, COUNTERS, ROWS
from irval.testing.generator.windows import WINDOW_BYTES, Window, neighbours_window, open_window, whole_window
from irval.testing.generator.writer import Value, Writer

# A capital loads (L) or stores (S) the next element. The others go back to an element of the run: `l` loads it, `s`
# stores it, and `p` stores a part of it, or across its edge. `!` is a hazard to one of the elements.
_RUNS = (
    *("LL", "SS", "LLL", "SSS", "LLLL", "SSSS", "LLLLL", "SSSSS", "LLSS"),
    *("L!L", "L!L", "L!L", "LL!L", "L!LL", "S!S", "S!S", "S!S", "SS!S", "SlS", "SlS", "SSs", "LsL", "SpS"),
)
# These stay on one element.
_REVISITS = (
    *("sl", "ss", "ll", "ssl", "sls", "lsl", "sll", "slsl", "sps", "psl", "sp", "pl"),
    *("s!l", "s!l", "s!l", "s!s", "s!s", "s!s", "l!l", "l!l", "spl", "spl", "lpl", "sq", "sqs", "sqs", "s!ls"),
)
_GAPS = (0,) * 13 + (1, 1, -1)
# Each step loads (l), stores (s) or updates (a) the word at an offset: a neighbour's word, if it is a capital.
# Between two barriers (|) a word is its owner's alone, or else the neighbour's. Outside them it is the owner's.
_EXCHANGES = (
    "s0 | L0 |",
    "s0 | L0 | s0 l0",
    "s0 | S0 | l0",
    "l0 | S0 | l0",
    "s0 | A0 | l0",
    "| S4 l0 | l4 S0 | l0",
    "| L4 s0 | s4 L0 |",
    "s4 | S0 L4 | l0 l4",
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
    elements, offset = [], size * choices.one_of((0, 0, 0, 1, 1, 2))
    for _ in range(count):
        own_bits = min(bits, _element_bits(writer)) if choices.chance(0.1) else bits
        width = writer.width() if bits < 64 and choices.chance(0.9 if count < 3 else 0.4) else 1
        offset = min(offset + -offset % (own_bits // 8), WINDOW_BYTES - own_bits // 8 * width)
        elements.append(Element(offset, own_bits, width))
        offset = max(elements[-1].end + size * choices.one_of(_GAPS), 0)
    if choices.chance(0.3):
        elements.reverse()
    if choices.chance(0.15):
        elements.append(elements.pop(0))
    return elements


def overlapping(writer: Writer, element: Element) -> Element:
    """An element that shares some bytes with this one, and is often of another size."""
    bits = writer.choices.one_of([bits for bits in (element.bits, *writer.sizes("int")) if bits <= element.bits])
    size, width = bits // 8, writer.width() if bits < 64 else 1
    first = element.offset - size * (width - 1)
    offset = writer.choices.one_of(range(first, element.end, size))
    return Element(min(max(offset, 0), WINDOW_BYTES - size * width), bits, width)


def disturb(window: Window, element: Element, *, may_load: bool = False) -> None:
    """An access that touches an element, or may: by the same name, in part, atomically, or by another name."""
    writer = window.writer
    if not window.is_writable or writer.choices.chance(0.45):
        window = window.rival()
    if element.bits // 8 > window.alignment:
        element = Element(element.offset, 32, 1)
    if writer.choices.chance(0.3):
        element = overlapping(writer, element)
    if writer.choices.chance(0.25):
        window.atomic(element.offset)
    elif may_load and writer.choices.chance(0.6):
        window.load(*element)
    else:
        window.store(*element)


def run(writer: Writer) -> None:
    """Accesses to neighbouring elements, as a vectoriser looks for."""
    script, bits = writer.choices.one_of(_RUNS), _element_bits(writer)
    window = open_window(writer, bits=bits, reads_only=set(script) <= set("L!"))
    elements = _elements(writer, bits, max(script.count("L"), script.count("S")))
    done, strays = 0, writer.choices.chance(0.15)
    for letter in script:
        if letter in "LS":
            # One that strays looks like a neighbour, but belongs to another buffer or address.
            place = window.rival() if strays and done == 1 and bits < 64 else window
            (place.load if letter == "L" else place.store)(*elements[done % len(elements)])
            done += 1
        else:
            _revisit(window, writer.choices.one_of(elements[max(done - 1, 0) : done + 1]), letter, "S" in script)


def revisits(writer: Writer) -> None:
    """Accesses to one element, as store forwarding and the removal of dead stores look for."""
    script, bits = writer.choices.one_of(_REVISITS), _element_bits(writer)
    window, (element,) = open_window(writer, bits=bits), _elements(writer, bits, 1)
    for letter in script:
        _revisit(window, element, letter, script.endswith("s"))
    if script[-1] in "sp" and (window.space != "ssbo" or writer.choices.chance(0.3)):
        window.load(*element)


def _revisit(window: Window, element: Element, letter: str, among_stores: bool) -> None:
    """One small letter of a script. `q` is to `l` as `p` is to `s`."""
    if letter == "!":
        disturb(window, element, may_load=among_stores)
    else:
        touched = overlapping(window.writer, element) if letter in "pq" else element
        (window.load if letter in "lq" else window.store)(*touched)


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


def _meet(writer: Writer) -> tuple[Window, Window] | None:
    """Windows on this invocation's bytes and on a neighbour's. None unless the whole work group is sure to be here."""
    if writer.current is not writer.main or not writer.current.all_present:
        return None
    for loop in writer.current.loops:
        loop.has_barrier = True
    own = whole_window(writer, "shared" if "shared" in writer.features and writer.choices.chance(0.4) else "ssbo", ROWS)
    return own, neighbours_window(own, writer.choices.below(20))


def exchange(writer: Writer) -> None:
    """Accesses between barriers, on which another invocation relies."""
    windows = _meet(writer)
    if windows is None:
        return
    own, other = windows
    steps: dict[str, Callable[[int], Value | None]]
    steps = {"l": own.load, "s": own.store, "L": other.load, "S": other.store, "A": other.atomic}
    modes = writer.choices.one_of(("ssbo|shared", own.space))
    for step in writer.choices.one_of(_EXCHANGES).split():
        if step == "|":
            writer.builder.effect("barrier", memory_modes=modes)
        elif loaded := steps[step[0]](int(step[1:])):
            # The copy hides the load from the statement `repeat`: loading it again outside the barriers would race.
            loaded.ssa = writer.builder.mov(loaded.ssa)
