"""Validation from start to finish: the problems of the text, the header, the variables, then each function."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from irval.errors import as_internal_error, require_type
from irval.ir import Block, Function, Shader
from irval.ir.cfg import number_new
from irval.ir.signatures import SIGNATURES, Signatures
from irval.read import ShaderLike, as_shader
from irval.validate.body import BodyChecker
from irval.validate.calls import check_preamble
from irval.validate.diagnostics import READING_RULES, Severity
from irval.validate.divergence import check_divergence
from irval.validate.header import check_header
from irval.validate.links import check_links
from irval.validate.registers import check_register_declarations
from irval.validate.report import Report, bare_report, report_findings
from irval.validate.state import Check, Checks, Finding, Node, State, listed_checks
from irval.validate.variables import check_variables
from irval.validate.versions import assumed_mesa, parse_version


class _Malformed(Exception):
    """Validation could not go on, because of the spoilt fields in `findings`."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings


def validate(
    shader: ShaderLike,
    *,
    strict: bool = False,
    ignore: Iterable[str] = (),
    signatures: Signatures = SIGNATURES,
    checks: Checks = (),
    edited: bool | None = None,
    mesa_version: str | None = None,
    divergence: bool = False,
) -> Report:
    """Check a shader against every rule. However broken it is, the answer is a report.

    `shader` may also be NIR text, or the path of a file that holds one shader.

    `strict` makes warnings errors, and `ignore` drops rules by id. Each of `checks` is called as `check(state, node)`
    for the shader and for every variable, function, block, if, loop and instruction.

    `mesa_version`, such as "26.1", names the Mesa whose rules apply, unless the text shows that another printed it.
    `divergence` also checks the marks `con` and `div`, which must then be current.

    `edited` says whether the shader has changed since it was parsed. If it has, the report shows it as it is now;
    if not, the report shows the user's own lines. False also skips the links that only an edit can break. The
    default finds out, by reading the text again whenever there is something to report.

    What one of `checks` raises reaches the caller as it is. A bug in irval's own rules raises `InternalError`.
    """
    if edited is None and not isinstance(shader, Shader):
        edited = False
    shader, checks = as_shader(shader), listed_checks(checks)
    require_type("ignore", ignore, Iterable, "a list of rule ids")
    require_type("signatures", signatures, Signatures, "a Signatures")
    require_type("mesa_version", mesa_version, str | None, 'a str such as "26.1"')
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if mesa_version is not None:
        parse_version(mesa_version)  # Its error is the caller's, so it is raised out here.
    try:
        with _attributing_failures(shader):
            mesa = assumed_mesa(shader, mesa_version)
            state = State(shader, signatures, strict, ignored - READING_RULES.keys(), mesa)
            _record_reading_problems(state)
            if edited is not False and not _check_all_links(state):
                return bare_report(shader, state.findings())
            _check_shader(state)
            if divergence:
                _check_marks(state)
        _run_custom_checks(state, checks)
        with _attributing_failures(shader):
            return report_findings(shader, state.findings(), edited=edited)
    except _Malformed as malformed:
        return bare_report(shader, malformed.findings)


@contextmanager
def _attributing_failures(shader: Shader) -> Iterator[None]:
    """The rules trust each field to hold its type. If they raise, either a field does not, or the bug is irval's.

    Checking every field takes several times as long as all the rules, so it is done only to decide between the two.
    """
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        from irval.validate.fields import malformed_fields  # A sound shader never pays for loading it.

        if findings := malformed_fields(shader):
            raise _Malformed(findings) from None
        raise as_internal_error(error) from error


def _record_reading_problems(state: State) -> None:
    shader = state.shader
    if shader.source is None:
        return
    for problem in shader.source.problems:
        is_no_fault = problem.kind == "foreign-line" or (problem.kind == "truncated" and shader.source.excerpt)
        severity: Severity = "warning" if is_no_fault else "error"
        message = problem.message
        if problem.kind == "mesa-error":
            from irval.validate.mesa_conditions import explained  # Only a dump that Mesa rejected pays for the table.

            message = explained(message)
        state.record(Finding(shader, problem.kind, message, problem.span, severity, problem.placed))


def _check_all_links(state: State) -> bool:
    """Returns whether the shader can be walked."""
    walkable = True
    for function in state.shader.impls:
        state.function = function
        if check_links(state, function):
            number_new(function)
        else:
            walkable = False
    return walkable


def _check_shader(state: State) -> None:
    shader = state.node = state.shader
    state.function = None
    check_header(state)
    check_variables(state, shader.variables)
    state.in_scope = set(shader.variables)
    for function in shader.impls:
        state.node = state.function = function
        check_preamble(state, function)
        check_variables(state, function.variables)
        check_register_declarations(state, function)
        local_variables = set(function.variables) - state.in_scope
        state.in_scope |= local_variables
        BodyChecker(state, function).check()
        state.in_scope -= local_variables


def _check_marks(state: State) -> None:
    for function in state.shader.impls:
        state.function = function
        check_divergence(state, function)


def _run_custom_checks(state: State, checks: Sequence[Check]) -> None:
    if not checks:
        return
    for function, block, node in _nodes(state.shader):
        for check in checks:
            state.suspect.clear()  # A custom check reports even on values that were found wrong before.
            state.function, state.block, state.node = function, block, node
            try:
                check(state, node)
            except Exception as error:
                name = getattr(check, "__qualname__", repr(check))
                error.add_note(f"raised by the custom check `{name}`, on a node of type {type(node).__name__}")
                raise


def _nodes(shader: Shader) -> Iterator[tuple[Function | None, Block | None, Node]]:
    """Every node in printed order, after the function and the block that hold it."""
    yield None, None, shader
    yield from ((None, None, var) for var in shader.variables)
    for function in shader.functions:
        yield function, None, function
        yield from ((function, None, var) for var in function.variables)
        for node in function.nodes():
            block = node if isinstance(node, Block) else None
            yield function, block, node
            yield from ((function, block, instr) for instr in block or ())
