"""What `irval run` prints: the arrays that changed, and the checkers' reports."""

from typing import Any

import click
import numpy as np

from irval.checkers.reports import Reports
from irval.launch.model import Array, Buffer, Launch
from irval.text import printable, printable_line, shown_path

_MOST_PRINTED = 256


def print_reports(kernel: str, reports: Reports) -> None:
    for report in reports:
        click.echo(printable(str(report)), err=True)
    if reports.unchecked:
        missing = "; ".join(reports.unchecked)
        click.echo(f"{shown_path(kernel)}: note: not checked: {missing}. Check its source for those.", err=True)


def print_changes(launch: Launch, results: dict[str, Array]) -> None:
    before = {buffer.name: buffer for buffer in launch.buffers}
    changed = {name: array for name, array in results.items() if name not in before or _differs(before[name], array)}
    for name, array in changed.items():
        click.echo(printable_line(f"{name}: {array.dtype}{list(array.shape)}"))
        click.echo(printable(np.array2string(array.view(_without_text(array.dtype)), threshold=_MOST_PRINTED)))
    if not changed:
        click.echo("The kernel changed no array.")


def _without_text(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """With numbers in place of a record's Unicode fields, in which a kernel may leave what is no character."""
    if dtype.kind == "U":
        return np.dtype((f"{dtype.byteorder}u4", (dtype.itemsize // 4,)))
    if dtype.subdtype:
        return np.dtype((_without_text(dtype.base), dtype.shape))
    if not (dtype.names and dtype.fields):
        return dtype
    formats = [_without_text(dtype[name]) for name in dtype.names]
    offsets = [dtype.fields[name][1] for name in dtype.names]
    return np.dtype({"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize})


def _differs(buffer: Buffer, array: Array) -> bool:
    """By their bytes, so that a NaN equals itself."""
    return buffer.to_bytes(copy=False).data != Buffer(buffer.name, array).to_bytes(copy=False).data
