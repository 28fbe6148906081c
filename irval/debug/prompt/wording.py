"""Results as lines of text, in GDB's words where it has any."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import groupby

from irval.debug.messages import format_item
from irval.debug.results import Breakpoint, Frame, MachineInstruction, Value, WorkItem
from irval.text import shown_path

_WIDTH = 100
_WIDEST_CELL = 20
_MOST_SPANS = 3
_WATCH_TITLES = {
    "write": "Watchpoint",
    "read": "Hardware read watchpoint",
    "access": "Hardware access (read/write) watchpoint",
}


def frame_line(frame: Frame) -> str:
    """`minmax () at kernel.cl:18`, with the address in front unless that starts the line."""
    address = "" if frame.at_line_start else f"{frame.address:#06x} in "
    return f"{address}{frame.function} ()" + (f" at {shown_path(frame.file)}:{frame.line}" if frame.line else "")


def instruction_line(instruction: MachineInstruction, current: int | None, raw: bool = False) -> str:
    mark = "=>" if instruction.address == current else "  "
    data = f"{instruction.data.hex(' ', -4):35}  " if raw else ""
    return f"{mark} {instruction.address:#06x} <+{instruction.offset}>:\t{data}{instruction.text}"


def title(point: Breakpoint) -> str:
    """`Breakpoint 1`, `Temporary breakpoint 2`, `Watchpoint 3`."""
    if point.kind == "watchpoint":
        return f"{_WATCH_TITLES[point.access]} {point.number}"
    if point.message is not None:
        return f"Dprintf {point.number}"
    return f"{'Temporary breakpoint' if point.temporary else 'Breakpoint'} {point.number}"


def announcement(point: Breakpoint) -> str:
    """What is said of a breakpoint when it is set."""
    if point.kind == "watchpoint":
        return f"{title(point)}: {point.location}"
    if not point.addresses:
        return f"{title(point)} ({point.location}) pending."
    line = f": file {shown_path(point.file)}, line {point.line}." if point.line else ""
    others = f" ({len(point.addresses)} locations)" if len(point.addresses) > 1 else ""
    return f"{title(point)} at {point.addresses[0]:#x}{line}{others}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _merge_equal_neighbours(texts: Iterable[tuple[WorkItem, str]]) -> list[tuple[str, str]]:
    """Neighbours with the same text become one row, labelled with the first and the last."""
    rows = []
    for text, members in groupby(texts, lambda pair: pair[1]):
        first, *rest = (item for item, _ in members)
        rows.append((format_item(first) + (f" to {format_item(rest[-1])}" if rest else ""), text))
    return rows


def spans(members: Container[WorkItem], group: Iterable[WorkItem]) -> str:
    """The first few runs of neighbours among some work items of a group: `(0,0,0) to (3,0,0), (8,0,0)`."""
    rows = _merge_equal_neighbours((item, "member" if item in members else "") for item in group)
    labels = [label for label, is_member in rows if is_member]
    return ", ".join([*labels[:_MOST_SPANS], "..."] if len(labels) > _MOST_SPANS else labels)


def grid(values: Mapping[WorkItem, Value]) -> list[str]:
    """Each row starts with the id of its first work item, and x grows to the right."""
    texts = {item: value.text for item, value in values.items()}
    width = max(map(len, texts.values()))
    label_width = max(len(format_item(item)) for item in texts)
    if width > _WIDEST_CELL or len(set(texts.values())) == 1:
        return table(_merge_equal_neighbours(texts.items()))
    cells_that_fit = (_WIDTH - label_width) // (width + 2)
    per_line = 2 ** (cells_that_fit.bit_length() - 1)  # A power of two, so that a group's rows wrap evenly.
    lines = []
    for _, members in groupby(texts, lambda item: item[1:]):
        row = list(members)
        for start in range(0, len(row), per_line):
            cells = (texts[item].rjust(width + 2) for item in row[start : start + per_line])
            lines.append(format_item(row[start]).ljust(label_width) + "".join(cells))
    return lines
