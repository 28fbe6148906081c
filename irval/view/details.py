"""The graph of each dump, and its diff from the dump before. Workers share this, the slow part of making a page."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from irval.ir import Instr, Source
from irval.print.diff import edit_script
from irval.print.diff.pairing import Pairing
from irval.print.diff.rows import Row, rows_of
from irval.print.printer import Columns
from irval.read.reader import parse_source
from irval.text import plural
from irval.triage.cache import fingerprint
from irval.triage.memory import collect_kept_shaders
from irval.triage.pool import Pool
from irval.triage.verdict import Options
from irval.view.graph import graphs
from irval.view.timelines import Dump, Timeline

NOWHERE = -1
"""The position of a line whose place in its dump is not known."""

# The dump before a batch is read a second time, so a batch must be long, and hold several dumps however long they are.
_BATCH_LINES = 12_000
_BATCH_STEPS = 8


class _Step(NamedTuple):
    before: Source | None
    after: Source


class Diff(NamedTuple):
    """Every line of a diff, changed or not, in columns."""

    signs: str
    texts: list[str]
    """Empty where the page is to take the new dump's own line."""
    old: list[int]
    """For the lines that the dump before has, their positions among its own."""
    new: list[int]


class Details(NamedTuple):
    graphs: str
    """As JSON, which takes far less memory than its lists."""
    diff: Diff | None
    """None if there is no dump before, or if `irval diff` would find no change."""


class _Side(NamedTuple):
    lines: list[str]
    rows: list[Row]
    positions: list[int]
    graphs: str
    has_current_layout: bool


def work_out(timelines: Iterable[Timeline], pool: Pool, show_status: Callable[[str], None]) -> dict[Dump, Details]:
    """The details of every dump. Steps between the same two texts share them."""
    dumps = [dump for timeline in timelines for dump in timeline.dumps]
    prints = {dump: fingerprint(dump.source) for dump in dumps}
    steps: dict[Hashable, _Step] = {}
    keys: dict[Dump, Hashable] = {}
    for dump in dumps:
        before, after = dump.before, dump.source
        if before is None or before.source.lines == after.lines:
            keys[dump], step = prints[dump], _Step(None, after)
        else:
            # A fingerprint leaves out the source's hash, which is on the second line. Only a change of it counts.
            hashes = tuple(before.source.lines[1:2]), tuple(after.lines[1:2])
            keys[dump] = prints[before], prints[dump], hashes[0] != hashes[1] and hashes
            step = _Step(before.source, after)
        steps.setdefault(keys[dump], step)
    found: list[Details] = []
    for details in _run(list(_batches(steps.values())), pool):
        found += details
        show_status(f"{len(found)} of {plural(len(steps), 'diff')} done")
    by_key = dict(zip(steps, found, strict=True))
    return {dump: by_key[key] for dump, key in keys.items()}


def _batches(steps: Iterable[_Step]) -> Iterator[list[_Step]]:
    batch: list[_Step] = []
    lines = 0
    for step in steps:
        if lines >= _BATCH_LINES and len(batch) >= _BATCH_STEPS:
            yield batch
            batch, lines = [], 0
        batch.append(step)
        lines += len(step.after.lines)
    yield batch


def _run(batches: list[list[_Step]], pool: Pool) -> Iterator[list[Details]]:
    if pool.jobs == 1 or len(batches) == 1:
        return (_describe(batch, pool.options) for batch in batches)
    futures = [pool.submit(_describe, batch) for batch in batches]
    return (future.result() for future in futures)


def _describe(steps: list[_Step], _options: Options) -> list[Details]:
    """The dump after one step is mostly the dump before the next, and is then read once."""
    collect_kept_shaders()  # Those of the batch before.
    found = []
    latest: _Side | None = None
    pairing = None
    for before, after in steps:
        old = None if before is None else _read(before, latest)
        latest = _read(after, latest)
        if old is None:
            found.append(Details(latest.graphs, None))
        else:
            pairing = Pairing(old.rows, latest.rows, pairing)
            found.append(Details(latest.graphs, _diff(pairing, old, latest)))
    return found


def _read(source: Source, latest: _Side | None) -> _Side:
    if latest is not None and latest.lines == source.lines:
        return latest
    shader = parse_source(source.copy())  # `read_shader` would have the collector walk the shader that is kept.
    positions = {line: position for position, line in enumerate(source.numbers)}
    rows = rows_of(shader, header=True)
    graphs_json = json.dumps(graphs(shader, positions), separators=(",", ":"))
    row_positions = [positions.get(row.line, NOWHERE) for row in rows]
    return _Side(source.lines, rows, row_positions, graphs_json, _has_current_layout(source, rows))


def _diff(pairing: Pairing, old: _Side, new: _Side) -> Diff | None:
    script = edit_script(pairing)
    signs = "".join([sign for sign, _, _, _ in script])
    if not signs.strip():
        return None
    return Diff(signs, [text or _unchanged_text(new, j) for _, text, _, j in script], old.positions, new.positions)


def _unchanged_text(side: _Side, j: int) -> str:
    """Empty if the dump's own line will do, since it is laid out as the printer lays out the changed ones."""
    row, at = side.rows[j], side.positions[j]
    if at == NOWHERE:
        return row.text
    is_alike = side.lines[at].startswith(row.layout) if isinstance(row.layout, str) else side.has_current_layout
    return "" if is_alike else row.text


def _has_current_layout(source: Source, rows: list[Row]) -> bool:
    """One printer wrote the whole dump, so its first result shows how it lays out instructions."""
    for row in rows:
        if isinstance(row.layout, Columns) and isinstance(row.node, Instr) and row.defines:
            return source.lines[source.position(row.line)].startswith(row.layout.head(row.node))
    return False
