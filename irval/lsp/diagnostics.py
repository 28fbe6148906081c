"""What `irval check` says of a document, without checking again the dumps that an edit left alone."""

from __future__ import annotations

from collections.abc import Iterator

from lsprotocol import types

from irval.collector import collector_paused
from irval.errors import IrvalError, bug_report
from irval.ir import Source
from irval.lsp.document import Document
from irval.text import printable
from irval.triage.batch import Checked
from irval.triage.cache import fingerprint
from irval.triage.verdict import Options, judge
from irval.validate.diagnostics import Diagnostic

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class Checker:
    """Checks the versions of one file."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._known: dict[object, Checked] = {}

    def check(self, document: Document) -> Iterator[list[types.Diagnostic]]:
        """The diagnostics of each dump in turn."""
        current = set()
        for source in document.sources:
            current.add(key := self._key(source))
            yield self._check(document, source, key)
        if document.failure:
            yield [_remark(document, 0, document.failure)]
        self._known = {key: checked for key, checked in self._known.items() if key in current}

    def check_dump(self, document: Document, source: Source) -> list[types.Diagnostic]:
        return self._check(document, source, self._key(source))

    def _key(self, source: Source) -> object:
        """A user's rule may read a dump's label or line too."""
        return (fingerprint(source), source.label, source.line) if self.options.rules else fingerprint(source)

    def _check(self, document: Document, source: Source, key: object) -> list[types.Diagnostic]:
        if key not in self._known:
            try:
                with collector_paused():
                    self._known[key] = Checked(source, judge(source, self.options))
            except Exception as error:  # The other dumps still deserve their verdicts.
                return [_remark(document, document.line_of(source, 0), explanation(error))]
        origin, verdict = self._known[key]
        return [_placed(document, source, each.moved(origin, source)) for each in verdict.diagnostics]


def explanation(error: Exception) -> str:
    return str(error) if isinstance(error, IrvalError) else bug_report(error)


def _placed(document: Document, source: Source, diagnostic: Diagnostic) -> types.Diagnostic:
    line, column, end_column = diagnostic.span or source.whole_line(diagnostic.line or source.line)
    start = source.margin(line) + 1
    where = document.range(source, source.position(line), column - start, end_column - start)
    severity = _SEVERITIES[diagnostic.severity]
    return types.Diagnostic(where, printable(diagnostic.message), severity, code=diagnostic.rule, source="irval")


def _remark(document: Document, line: int, message: str) -> types.Diagnostic:
    """Says why something was not checked."""
    where = document.text.whole_lines(line, line)
    return types.Diagnostic(where, message, types.DiagnosticSeverity.Warning, source="irval")
