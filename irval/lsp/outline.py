"""The outline and the folds. They come from labels and braces alone, so they hold while a line is half typed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from lsprotocol import types

from irval.ir import Source
from irval.lsp.document import Document
from irval.lsp.mentions import mentions_in
from irval.read.log import line_patterns
from irval.read.log.braces import nesting_change

MOST_DETAILED_LINES = 50_000
"""In a longer log, the outline and the folds show only whole dumps."""

_DECLARED = {"variable": types.SymbolKind.Variable, "block": types.SymbolKind.Key}


class _Region(NamedTuple):
    kind: Literal["braces", "block"]
    first: int
    last: int
    """For braces, the line of the closing one."""


def folds(document: Document) -> list[types.FoldingRange]:
    found = []
    for source in document.sources:
        spans = [(0, len(source.lines) - 1)] if len(document.sources) > 1 else []
        if len(document.text.lines) <= MOST_DETAILED_LINES:  # A closing brace stays in sight.
            spans += [(first, last - (kind == "braces")) for kind, first, last in _regions(source)]
        found += [(document.line_of(source, first), document.line_of(source, last)) for first, last in spans]
    return [types.FoldingRange(first, last) for first, last in sorted(found) if first < last]


def outline(document: Document) -> list[types.DocumentSymbol]:
    if len(document.sources) == 1:
        return _contents(document, document.sources[0])
    dumps = []
    for number, source in enumerate(document.sources, 1):
        name = f"@{number} {source.label or ''}".strip()
        dump = _symbol(document, source, name, types.SymbolKind.Module, 0, len(source.lines) - 1)
        dump.children = _contents(document, source) if len(document.text.lines) <= MOST_DETAILED_LINES else []
        dumps.append(dump)
    return dumps


def flattened(
    symbols: Iterable[types.DocumentSymbol], uri: str, container: str | None = None
) -> Iterator[types.SymbolInformation]:
    for symbol in symbols:
        location = types.Location(uri, symbol.range)
        yield types.SymbolInformation(location=location, name=symbol.name, kind=symbol.kind, container_name=container)
        yield from flattened(symbol.children or (), uri, symbol.name)


def _contents(document: Document, source: Source) -> list[types.DocumentSymbol]:
    """Global variables and functions, and in each function its variables and blocks."""
    ends = {region.first: region.last for region in _regions(source)}
    symbols: list[types.DocumentSymbol] = []
    local: list[types.DocumentSymbol] = []
    function_end = -1
    for at, line in enumerate(source.lines):
        if impl := line_patterns.IMPL.match(line.lstrip()):
            function_end, local = ends.get(at, at), []
            symbols.append(_symbol(document, source, impl[1], types.SymbolKind.Function, at, function_end))
            symbols[-1].children = local
        elif line_patterns.DECLARATION.match(line) or line_patterns.BLOCK.match(line):
            for mention in mentions_in(line):
                if mention.defines and mention.kind in _DECLARED:
                    symbol = _symbol(document, source, mention.name, _DECLARED[mention.kind], at, ends.get(at, at))
                    (local if at <= function_end else symbols).append(symbol)
    return symbols


def _symbol(
    document: Document, source: Source, name: str, kind: types.SymbolKind, first: int, last: int
) -> types.DocumentSymbol:
    start = max(source.lines[first].rfind(name), 0)
    whole = document.text.whole_lines(document.line_of(source, first), document.line_of(source, last))
    return types.DocumentSymbol(name, kind, whole, document.range(source, first, start, start + len(name)))


def _regions(source: Source) -> Iterator[_Region]:
    opened: list[int] = []
    label: int | None = None
    for at, line in enumerate(source.lines):
        change = nesting_change(line) if "{" in line or "}" in line else 0
        closes = change < 0 or (line.lstrip().startswith("}") and bool(line_patterns.STATEMENT.match(line)))
        opens = change + closes > 0  # `} else {` does both.
        is_label = line_patterns.BLOCK.match(line)
        if label is not None and (closes or opens or is_label):
            yield _Region("block", label, at - 1)
            label = None
        if closes and opened:
            yield _Region("braces", opened.pop(), at)
        if opens:
            opened.append(at)
        if is_label:
            label = at
    yield from (_Region("braces", first, len(source.lines) - 1) for first in opened)
