"""The outcome of validation: findings on nodes become diagnostics on lines, the user's own or the printer's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat

from attrs import evolve

from irval.errors import InputError, IrvalError
from irval.ir import Block, Function, If, Instr, Loop, Register, Shader, Source, Span, Variable
from irval.print import to_lines, to_text
from irval.read import locate, parse_source
from irval.validate.diagnostics import Diagnostic, Status, status_of
from irval.validate.render import Listing, Note, source_listing
from irval.validate.state import Finding, Node

Entries = list[tuple[Node, Diagnostic]]

_MOST_LOCATED = 2000  # Finding columns means parsing a line again. Past so many faults, the line will do.
_LOCATABLE = (Instr, Variable, Block, If, Loop, Function, Register)


class Report:
    """What is wrong with one shader. If anything is, its dump shows the shader as it was when validated."""

    def __init__(self, shader: Shader, entries: Entries, listing: Callable[[], Listing]) -> None:
        self.shader = shader
        self.diagnostics = [diagnostic for _, diagnostic in entries]
        """In line order."""
        self.by_object: dict[Node, list[Diagnostic]] = {}
        """Under the instruction, variable, block or other node at fault. Problems of the text are the shader's."""
        for node, diagnostic in entries:
            self.by_object.setdefault(node if isinstance(node, Node) else shader, []).append(diagnostic)
        self.status: Status = status_of(self.diagnostics)
        self._listing = listing

    @property
    def errors(self) -> list[Diagnostic]:
        return [one for one in self.diagnostics if one.severity == "error"]

    @property
    def warnings(self) -> list[Diagnostic]:
        return [one for one in self.diagnostics if one.severity == "warning"]

    @property
    def ok(self) -> bool:
        return self.status == "valid"

    def annotated(
        self, *, label: str | None = None, color: bool = False, context: int | None = None, title: str | None = None
    ) -> str:
        """The dump with each diagnostic in place, as `annotate` gives it."""
        return self._listing().render(label, color, context, title)

    def raise_if_failed(self, label: str | None = None, context: int | None = None) -> None:
        """Raise `ValidationError` unless the shader is valid. `label` names the pass that made it."""
        if not self.ok:
            raise ValidationError(self.annotated(label=label, context=context).removesuffix("\n"), self)

    def __repr__(self) -> str:
        return f"<report {self.status}: {', '.join(one.rule for one in self.diagnostics[:8]) or 'nothing found'}>"


class ValidationError(IrvalError):
    """A shader is not valid. The message is its annotated dump."""

    def __init__(self, dump: str, report: Report | None = None) -> None:
        super().__init__(dump)
        self.report = report
        """None once the error has crossed to another process."""
        if report is not None and report.status != "invalid":
            self.exit_status = InputError.exit_status

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.args, {"exit_status": self.exit_status}


def report_findings(shader: Shader, findings: Iterable[Finding], *, edited: bool | None = None) -> Report:
    """Make a report of anyone's findings. `edited` is as for `validate`."""
    findings = list(findings)
    if not findings:  # The usual case, in which nobody is likely to ask for the dump.
        return Report(shader, [], lambda: _lay_out(shader, [], edited)[1])
    entries, listing = _lay_out(shader, findings, edited)
    return Report(shader, entries, lambda: listing)


def bare_report(shader: Shader, findings: Sequence[Finding]) -> Report:
    """A report that shows no lines, for a shader too broken to print."""
    entries, listing = _on_printed_lines(shader, findings, [], {})
    return Report(shader, entries, lambda: listing)


def _lay_out(shader: Shader, findings: list[Finding], edited: bool | None) -> tuple[Entries, Listing]:
    source = shader.source
    if source is not None and not (_differs(shader, source) if edited is None else edited):
        spans = chain((_span(source, one) for one in findings[:_MOST_LOCATED]), repeat(None))
        located = zip(findings, spans, strict=False)
        entries = _in_line_order((one.node, _diagnostic(shader, one, span)) for one, span in located)
        return entries, source_listing(source, (diagnostic for _, diagnostic in entries))
    findings = [one for one in findings if one.rule != "mesa-error"]  # Mesa spoke of the shader as it was.
    printed = to_lines(shader)
    positions = {node: position for position, (node, _) in reversed(list(enumerate(printed))) if node is not None}
    findings.sort(key=lambda one: positions.get(one.node, len(printed)))
    return _on_printed_lines(shader, findings, [text for _, text in printed], positions)


def _on_printed_lines(
    shader: Shader, findings: Sequence[Finding], lines: list[str], positions: dict[object, int]
) -> tuple[Entries, Listing]:
    entries = [(one.node, _diagnostic(shader, one, None)) for one in findings]
    # The listing cites a line of the user's file only for what really came from it.
    notes = [
        Note(diagnostic._replace(line=_own_line(one)), positions.get(one.node))
        for one, (_, diagnostic) in zip(findings, entries, strict=True)
    ]
    path = "" if shader.source is None else shader.source.path
    return _in_line_order(entries), Listing(path, None, lines, notes)


def _in_line_order(entries: Iterable[tuple[Node, Diagnostic]]) -> Entries:
    return sorted(entries, key=lambda entry: entry[1].line)


def _differs(shader: Shader, source: Source) -> bool:
    """Whether the shader no longer says what its text does."""
    untouched = evolve(source, problems=list(source.problems), header_lines={})
    return to_text(parse_source(untouched)) != to_text(shader)


def _own_line(finding: Finding) -> int:
    at, node = finding.at, finding.node
    if isinstance(at, Span):
        return at.line
    if isinstance(at, int) and at > 0:
        return at
    return _line_of(node)


def _line_of(node: object) -> int:
    """0 if it has none. In a malformed shader, anything may stand where a node should."""
    lines = (getattr(node, name, 0) for name in ("line", "impl_line"))
    return next((line for line in lines if isinstance(line, int) and line > 0), 0)


def _diagnostic(shader: Shader, finding: Finding, span: Span | None) -> Diagnostic:
    line = _own_line(finding)
    if not line and shader.source is not None:
        line = _nearest_line(finding.node) or shader.source.line
    span = finding.at if isinstance(finding.at, Span) else span
    return Diagnostic(finding.severity, finding.rule, finding.message, line, span, finding.placed)


def _nearest_line(node: Node) -> int:
    """For a node that the text does not show, the line of what holds it."""
    block = node.block if isinstance(node, Instr) else node
    return _line_of(block) or _line_of(getattr(block, "parent", None))


def _span(source: Source, finding: Finding) -> Span | None:
    """The columns of the part at fault, or else of the node, provided that they are on the finding's line."""
    at, node = finding.at, finding.node
    line = _own_line(finding)
    if not line or isinstance(at, Span) or not isinstance(node, _LOCATABLE):
        return None
    for part in (node,) if at is None or isinstance(at, int | Variable) else (at, node):
        span = locate(source, part)
        if span is not None and span.line == line:
            return span
    return None
