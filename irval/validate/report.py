"""The outcome of validation: findings on nodes become diagnostics on lines, the user's own or the printer's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from attrs import evolve

from irval.errors import InputError, IrvalError, require_type
from irval.ir import Block, Def, Function, If, Instr, Loop, Register, Shader, Source, Span, Src, Variable
from irval.read.reader import parse_source
from irval.validate.diagnostics import Diagnostic, Status, status_of
from irval.validate.render import Listing, Note, source_listing
from irval.validate.state import Finding, Node

Entries = list[tuple[Node, Diagnostic]]

_MOST_LOCATED = 2000  # Finding columns means parsing a line again. Past so many faults, the line will do.
_MOST_IN_REPR = 8
_LOCATABLE = (Instr, Variable, Block, If, Loop, Function, Register)


class Report:
    """What validation found in one shader. Its annotated dump shows a faulty shader as it was when validated."""

    def __init__(self, shader: Shader, entries: Entries, listing: Callable[[], Listing]) -> None:
        self.shader = shader
        self.diagnostics = [diagnostic for _, diagnostic in entries]
        """Every error and warning, in line order."""
        self.by_object: dict[Node, list[Diagnostic]] = {}
        """The diagnostics of each instruction, variable or other node. Problems of the text are the shader's."""
        for node, diagnostic in entries:
            self.by_object.setdefault(node, []).append(diagnostic)
        self.status: Status = status_of(self.diagnostics)
        """`valid`, `invalid`, `truncated` or `unreadable`."""
        self._listing = listing

    @property
    def errors(self) -> list[Diagnostic]:
        """The diagnostics that are errors, in line order."""
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    @property
    def warnings(self) -> list[Diagnostic]:
        """The diagnostics that are warnings, in line order."""
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "warning"]

    @property
    def ok(self) -> bool:
        """Whether the shader was read in full and is valid. It may still have warnings."""
        return self.status == "valid"

    def annotated(
        self, *, label: str | None = None, color: bool = False, context: int | None = None, title: str | None = None
    ) -> str:
        """The shader's text, with each diagnostic as a comment beneath its line. The keywords are `annotate`'s."""
        return self._listing().render(label, color, context, title)

    def raise_if_failed(self, label: str | None = None, context: int | None = None) -> None:
        """Raise `ValidationError` unless the shader is valid. `label` names the pass that made it."""
        if not self.ok:
            raise ValidationError(self.annotated(label=label, context=context).removesuffix("\n"), self)

    def __bool__(self) -> bool:
        """The same as `ok`, so that `assert validate(shader)` means what it says."""
        return self.ok

    def __repr__(self) -> str:
        rules = ", ".join(diagnostic.rule for diagnostic in self.diagnostics[:_MOST_IN_REPR])
        return f"<report {self.status}: {rules or 'nothing found'}>"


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
    """Make a `Report` of findings that come from any tool. `edited` is as for `validate`."""
    require_type("shader", shader, Shader, "a Shader")
    require_type("findings", findings, Iterable, "a list")
    findings = list(findings)
    for finding in findings:
        require_type("findings", finding, Finding, "a list of Finding")
    if not findings:  # The usual case, in which nobody is likely to ask for the dump.
        return Report(shader, [], lambda: _lay_out(shader, [], edited)[1])
    entries, listing = _lay_out(shader, findings, edited)
    return Report(shader, entries, lambda: listing)


def bare_report(shader: Shader, findings: Sequence[Finding]) -> Report:
    """A report that shows no lines, for a shader too broken to print."""
    entries, listing = _on_printed_lines(shader, findings, [], {})
    return Report(shader, entries, lambda: listing)


def _lay_out(shader: Shader, findings: list[Finding], edited: bool | None) -> tuple[Entries, Listing]:
    """Place the findings on the user's own lines if the shader still matches them, or else on the printer's."""
    source = shader.source
    if source is not None:
        if edited is None:
            edited = _differs(shader, source)
        if not edited:
            return _on_source_lines(shader, source, findings)
    findings = [finding for finding in findings if finding.rule != "mesa-error"]  # Mesa spoke of the shader as it was.
    from irval.print.printer import to_lines  # A valid shader needs neither the printer nor `locate`.

    printed = to_lines(shader)
    first_lines: dict[object, int] = {}
    for position, (node, _) in enumerate(printed):
        if node is not None:
            first_lines.setdefault(node, position)
    findings.sort(key=lambda finding: first_lines.get(finding.node, len(printed)))
    return _on_printed_lines(shader, findings, [text for _, text in printed], first_lines)


def _on_source_lines(shader: Shader, source: Source, findings: Sequence[Finding]) -> tuple[Entries, Listing]:
    entries = []
    for count, finding in enumerate(findings):
        span = _span(source, finding) if count < _MOST_LOCATED else None
        entries.append((finding.node, _diagnostic(shader, finding, span)))
    entries = _in_line_order(entries)
    return entries, source_listing(source, (diagnostic for _, diagnostic in entries))


def _on_printed_lines(
    shader: Shader, findings: Sequence[Finding], lines: list[str], positions: dict[object, int]
) -> tuple[Entries, Listing]:
    entries, notes = [], []
    for finding in findings:
        diagnostic = _diagnostic(shader, finding, None)
        entries.append((finding.node, diagnostic))
        # The listing cites a line of the user's file only for what really came from it.
        notes.append(Note(diagnostic._replace(line=_own_line(finding)), positions.get(finding.node)))
    path = shader.source.path if isinstance(shader.source, Source) else ""
    return _in_line_order(entries), Listing(path, None, lines, notes)


def _in_line_order(entries: Iterable[tuple[Node, Diagnostic]]) -> Entries:
    return sorted(entries, key=lambda entry: entry[1].line)


def _differs(shader: Shader, source: Source) -> bool:
    """Whether the shader no longer says what its text does."""
    from irval.print.printer import to_text

    untouched = evolve(source, problems=list(source.problems), header_lines={})
    return to_text(parse_source(untouched)) != to_text(shader)


def _own_line(finding: Finding) -> int:
    """The line of the user's file that the faulty node or part came from; 0 if a pass made it."""
    at, node = finding.at, finding.node
    if isinstance(at, Span):
        return at.line
    if isinstance(at, int) and at > 0:
        return at
    return _line_of(node)


def _line_of(node: object) -> int:
    """0 if it has none. In a malformed shader, a line may be anything."""
    lines = (getattr(node, name, 0) for name in ("line", "impl_line"))
    return next((line for line in lines if isinstance(line, int) and line > 0), 0)


def _diagnostic(shader: Shader, finding: Finding, span: Span | None) -> Diagnostic:
    line = _own_line(finding)
    if not line and isinstance(shader.source, Source):
        line = _nearest_line(finding.node) or shader.source.line
    span = finding.at if isinstance(finding.at, Span) else span
    return Diagnostic(finding.severity, finding.rule, finding.message, line, span, finding.placed, finding.cause)


def _nearest_line(node: Node) -> int:
    """For a node that the text does not show, the line of what holds it."""
    block = node.block if isinstance(node, Instr) else node
    return _line_of(block) or _line_of(getattr(block, "parent", None))


def _span(source: Source, finding: Finding) -> Span | None:
    """The columns of the part at fault, or else of the node, provided that they are on the finding's line."""
    from irval.read.spans import locate

    at, node = finding.at, finding.node
    line = _own_line(finding)
    if not line or isinstance(at, Span) or not isinstance(node, _LOCATABLE):
        return None
    parts = (at, node) if isinstance(at, Src | Def) else (node,)
    for part in parts:
        span = locate(source, part)
        if span is not None and span.line == line:
            return span
    return None
