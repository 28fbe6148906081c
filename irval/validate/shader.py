"""Validation from start to finish: the problems of the text, the header, the variables, then each function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from irval.ir import Block, Function, Shader, number_new
from irval.ir.signatures import SIGNATURES, Signatures
from irval.validate.body import Body
from irval.validate.calls import check_preamble
from irval.validate.diagnostics import READING_RULES, Severity
from irval.validate.header import check_header
from irval.validate.links import check_links
from irval.validate.registers import check_register_declarations
from irval.validate.report import Report, bare_report, report_findings
from irval.validate.state import Check, Finding, Node, State, validate_assert
from irval.validate.variables import check_variables

Result = TypeVar("Result")

# What Python raises on a field of the wrong type, such as a source whose value is None.
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError, ArithmeticError)


def validate(
    shader: Shader,
    *,
    strict: bool = False,
    ignore: Iterable[str] = (),
    signatures: Signatures = SIGNATURES,
    checks: Iterable[Check] = (),
    edited: bool | None = None,
) -> Report:
    """Check a shader against every rule. However broken it is, the answer is a report.

    `strict` makes warnings errors, and `ignore` drops rules by id. Each of `checks` is called as `check(state, node)`
    for the shader and for every variable, function, block, if, loop and instruction.

    `edited` says whether the shader has changed since it was parsed. If it has, the report shows it as it is now;
    if not, the report shows the user's own lines. False also skips the links that only an edit can break. The
    default finds out, by reading the text again whenever there is something to report.
    """
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    state = State(shader, signatures, strict, ignored - READING_RULES.keys())
    for problem in () if shader.source is None else shader.source.problems:
        severity: Severity = "warning" if problem.kind == "foreign-line" else "error"
        state.file(Finding(shader, problem.kind, problem.message, problem.span, severity, problem.placed))
    if _guarded(state, lambda: _check_shader(state, links=edited is not False)):
        _run_checks(state, list(checks))
        state.node = shader
        if report := _guarded(state, lambda: report_findings(shader, state.findings(), edited=edited)):
            return report
    return bare_report(shader, state.findings())


def _guarded(state: State, step: Callable[[], Result]) -> Result | None:
    try:
        return step()
    except _MALFORMED as error:
        state.node = state.node if isinstance(state.node, Node) else state.shader
        message = "a field holds what the IR does not allow, so checking stopped here ({}: {})"
        validate_assert(state, False, "ir-malformed", message, type(error).__name__, error)
        return None


def _check_all_links(state: State) -> bool:
    walkable = True
    for function in state.shader.impls:
        state.function = function
        if check_links(state, function):
            number_new(function)
        else:
            walkable = False
    return walkable


def _check_shader(state: State, links: bool) -> bool:
    """Returns whether the shader can be walked."""
    if links and not _check_all_links(state):
        return False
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
        own = set(function.variables) - state.in_scope
        state.in_scope |= own
        Body(state, function).check()
        state.in_scope -= own
    return True


def _run_checks(state: State, checks: Sequence[Check]) -> None:
    if not checks:
        return
    state.suspect.clear()  # The user's rules are not echoes of ours.
    for function, block, node in _nodes(state.shader):
        for check in checks:
            state.function, state.block, state.node = function, block, node
            check(state, node)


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
