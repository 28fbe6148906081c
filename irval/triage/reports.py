"""The reports of `irval check`. Each turns results into pieces of text as they arrive, so none holds a whole log."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from irval.text import printable_line
from irval.triage.batch import Checked
from irval.triage.inputs import File
from irval.validate import annotate
from irval.validate.diagnostics import Diagnostic
from irval.validate.versions import Mesa

REPORT_VERSION = 1
_WARNING_CONTEXT = 2


def text_report(
    results: Iterable[Checked | File], colour: bool, context: int | None, whole: bool = False
) -> Iterator[str]:
    """The annotated dump of each shader that has diagnostics; of one that has only warnings, the lines near them.

    `whole` shows all of those too. The last line says which Mesa's rules were applied.
    """
    versions: set[Mesa] = set()
    for result in results:
        if isinstance(result, File):
            continue
        versions.add(result.verdict.mesa)
        if result.verdict.diagnostics:
            brief = context is None and not whole and result.verdict.status == "valid"
            reach = _WARNING_CONTEXT if brief else context
            yield annotate(result.source, result.verdict.diagnostics, color=colour, context=reach) + "\n"
    if versions:
        yield versions_line(versions)


def versions_line(versions: set[Mesa]) -> str:
    """Such as `Checked as Mesa 26.1`. A range is one that the text suggested."""
    assumed = "" if all(mesa.is_exact for mesa in versions) else " (assumed from the text; see --mesa-version)"
    return f"Checked as Mesa {', '.join(map(str, sorted(versions)))}{assumed}\n"


def line_report(results: Iterable[Checked | File]) -> Iterator[str]:
    """`file:line:col: error[rule]: message`, as compilers write it."""
    for result in results:
        if isinstance(result, File):
            continue
        for diagnostic in result.verdict.diagnostics:
            place = f"{result.source.path}:{diagnostic.line}:{diagnostic.span.column if diagnostic.span else 1}"
            yield printable_line(f"{place}: {diagnostic.severity}[{diagnostic.rule}]: {diagnostic.message}") + "\n"


def json_report(results: Iterable[Checked | File]) -> Iterator[str]:
    """One document, with a line for each shader."""
    yield f'{{"version": {REPORT_VERSION}, "files": ['
    file_separator = ""
    inside_file = False
    for result in results:
        shader_separator = "," if inside_file else ""
        if not inside_file:
            path = result.path if isinstance(result, File) else result.source.path
            yield f'{file_separator}\n {{"path": {json.dumps(path)}, "shaders": ['
            file_separator = ","
        if isinstance(result, File):
            yield "]}" if result.error is None else f'], "error": {json.dumps(result.error)}}}'
        else:
            yield f"{shader_separator}\n  {json.dumps(_shader_fields(result))}"
        inside_file = isinstance(result, Checked)
    yield "\n]}\n"


def json_items(items: Iterable[object]) -> Iterator[str]:
    """What stands between the brackets of a JSON array, an item to a line."""
    separator = ""
    for item in items:
        yield f"{separator}\n {json.dumps(item)}"
        separator = ","
    yield "\n"


def _shader_fields(result: Checked) -> dict[str, object]:
    source, verdict = result
    return {
        "line": source.line,
        "stage": verdict.identity.stage,
        "name": verdict.identity.name or None,
        "label": source.label,
        "mesa_version": str(verdict.mesa),
        "status": verdict.status,
        **({"mesa": verdict.by_mesa._asdict()} if verdict.by_mesa else {}),
        "diagnostics": [diagnostic_fields(diagnostic) for diagnostic in verdict.diagnostics],
    }


def diagnostic_fields(diagnostic: Diagnostic) -> dict[str, object]:
    columns = {"column": diagnostic.span.column, "end_column": diagnostic.span.end_column} if diagnostic.span else {}
    return {
        "severity": diagnostic.severity,
        "rule": diagnostic.rule,
        "line": diagnostic.line,
        **columns,
        "message": diagnostic.message,
    }
