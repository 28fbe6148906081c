"""The state of one validation, and `validate_assert`, through which every check reports.

Two things keep one fault from flooding a dump. A value that has been found wrong is *suspect*, and its users are not
blamed for it. And when many checks fail for one cause, they share a `Cause`, by which the dump folds them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

from irval.errors import require_type
from irval.ir import (
    Block,
    Def,
    Deref,
    Function,
    If,
    Instr,
    Intrinsic,
    Loop,
    Register,
    Shader,
    Source,
    Span,
    Src,
    Type,
    Variable,
)
from irval.ir.signatures import Signatures
from irval.validate.diagnostics import Cause, Severity
from irval.validate.messages import MessageFormatter
from irval.validate.versions import NEW_SYNTAX, Mesa, assumed_mesa, has_old_syntax

Node: TypeAlias = Shader | Function | Variable | Register | Block | If | Loop | Instr
Part: TypeAlias = Src | Def | Variable | Span | int | None
"""What in a node is at fault: a source, the result, the variable named, or a place or line in the file."""

_MOST_SHOWN = 3
_MOST_PASSED_SHAPES = 20_000
# The fault lies with the value or variable itself, so a second mention would add nothing.
_SHOWN_ONCE = frozenset({"ssa-undefined", "ssa-removed", "deref-undeclared-var", "register-undeclared"})


class Finding(NamedTuple):
    """A failed check, tied to the node that failed it. `report_findings` makes a report of these."""

    node: Node
    rule: str
    message: str
    at: Part = None
    severity: Severity = "error"
    placed: bool = True
    """False if it belongs under no line of the dump."""
    cause: Cause | None = None


class State:
    """What a check may know. `node` is being checked; `function` and `block` hold it, where there are such."""

    def __init__(
        self, shader: Shader, signatures: Signatures, strict: bool, ignore: Collection[str], mesa: Mesa | None = None
    ) -> None:
        self.shader = shader
        self.signatures = signatures
        self.function: Function | None = None
        self.block: Block | None = None
        self.node: Node = shader
        self.mesa = mesa or assumed_mesa(shader)
        self.version = self.mesa.oldest
        """The oldest Mesa that may have printed the shader."""
        self.functions = set(shader.functions)
        self.in_scope: set[Variable] = set()
        self.suspect: set[Def | Variable] = set()
        """Those that have been found wrong. A failure that is blamed on one of them is not reported."""
        self.mistyped: set[Deref] = set()
        """Derefs whose type or modes are wrong. What is reached through them is not held to either."""
        self.passed_shapes = _passed_shapes(signatures, self.mesa)
        """The combinations of operation and operand sizes that have passed, in this shader or an earlier one.

        They are not checked again. So a check that they spare may depend on nothing else but `signatures` and `mesa`.
        """
        if len(self.passed_shapes) > _MOST_PASSED_SHAPES:
            self.passed_shapes.clear()
        self.failures = 0
        """How many checks have failed, reported or not."""
        self.lost_lines = shader.source is not None and _lost_inner_lines(shader.source)
        """Whether a line was lost, which may have declared what seems to be missing."""
        self.first_examples: dict[object, Instr] = {}
        """The first instruction to show each fact that the text states only by example, such as a member's type."""
        self._strict, self._ignore = strict, ignore
        self._formatter = MessageFormatter(old_syntax=self.version < NEW_SYNTAX and has_old_syntax(shader))
        self._findings: list[Finding] = []
        self._causes: dict[tuple[Hashable, str], Cause] = {}
        self._said: set[tuple[Node, Def, str, str]] = set()

    @cached_property
    def structs(self) -> set[str]:
        """The names of the types that have members. Mesa prints a struct, like a subroutine, as a bare name."""
        names = set()
        for function in self.shader.impls:
            for instr in function.instructions():
                if isinstance(instr, Deref) and instr.kind == "struct" and instr.parent is not None:
                    names.add(instr.parent.type.name)
        return names

    @cached_property
    def bound_textures(self) -> dict[int, Type | None]:
        """The type of the texture at each binding; None where several variables claim one."""
        types: dict[int, Type | None] = {}
        if not self.shader.info.name.startswith("GLSL"):
            return types  # Only under OpenGL is a texture's number its binding.
        for var in self.shader.variables:
            texture = var.type.without_array
            if texture.kind in ("sampler", "texture") and texture.dim and var.binding is not None:
                agrees = types.get(var.binding, texture) == texture
                types[var.binding] = texture if agrees else None
        return types

    def record(self, finding: Finding) -> None:
        """Keep a finding, unless its rule is ignored."""
        if finding.rule not in self._ignore:
            self._findings.append(finding._replace(severity="error") if self._strict else finding)

    def fail(self, finding: Finding, args: tuple[object, ...], cause: Hashable) -> None:
        """Take a failed check, whose message is still a format string if it has `args`."""
        rule, at, severity = finding.rule, finding.at, finding.severity
        if not self.mesa.has_rule(rule):
            return
        self.failures += 1
        if rule in self._ignore:
            return
        caveat = self.mesa.remark(rule) if severity == "error" else ""
        if severity == "error" and self.mesa.may_allow(rule):
            severity, caveat = "warning", " (a Mesa as old as this dump's may allow it)"
        culprit = _culprit(at)
        if culprit in self.suspect:
            return
        if isinstance(at, Def) and severity == "error":
            self.suspect.add(at)
        cause = cause or culprit
        text = self._formatter.vformat(finding.message, args, {}) if args else finding.message
        if isinstance(cause, Def):
            said = self.node, cause, rule, text
            if said in self._said:  # As in `fmul %1, %1`.
                return
            self._said.add(said)
        shared = self._cause(cause, rule, severity) if cause else None
        self.record(Finding(self.node, rule, text + caveat, at, severity, cause=shared))

    def _cause(self, cause: Hashable, rule: str, severity: Severity) -> Cause:
        group, most_shown = (rule, 1) if rule in _SHOWN_ONCE else (severity, _MOST_SHOWN)
        if (cause, group) not in self._causes:
            subject = self._formatter.format("{}", cause) if isinstance(cause, Def | Variable) else ""
            self._causes[cause, group] = Cause(len(self._causes), most_shown, subject)
        return self._causes[cause, group]

    def findings(self) -> list[Finding]:
        """All that was found."""
        return list(self._findings)


@lru_cache(maxsize=8)
def _passed_shapes(signatures: Signatures, mesa: Mesa) -> set[object]:
    return set()


def _culprit(at: Part) -> Def | Variable | None:
    """The value or variable, defined elsewhere, that the failing part of a node refers to."""
    if isinstance(at, Src):
        return at.value
    return at if isinstance(at, Variable) else None


def _lost_inner_lines(source: Source) -> bool:
    """Whether a line is unreadable or missing. A cut at the end does not count: declarations precede their uses."""
    return source.excerpt or any(
        problem.kind == "syntax" or (problem.kind == "truncated" and problem.span.line < source.numbers[-1])
        for problem in source.problems
    )


Check: TypeAlias = Callable[[State, Node], object]
Checks: TypeAlias = Check | Iterable[Check]
IntrinsicCheck: TypeAlias = Callable[[State, Intrinsic], None]
IntrinsicChecks: TypeAlias = dict[IntrinsicCheck, Collection[str]]
"""A module's checks, each with the intrinsics that it is for. It runs only if they have the right operands."""


def listed_checks(checks: Checks) -> list[Check]:
    """The argument `checks` as a list."""
    listed = list(checks) if isinstance(checks, Iterable) else [checks]
    for check in listed:
        if not callable(check):
            raise TypeError(f"`checks` must hold functions of (state, node), not {type(check).__name__}")
    return listed


def validate_assert(
    state: State,
    condition: object,
    rule: str,
    message: str,
    *args: object,
    at: Part = None,
    cause: Hashable = None,
    severity: Severity = "error",
) -> bool:
    """Report a failure of `rule` on the node being checked unless `condition` holds, and return whether it holds.

    With `args`, `message` is a format string, filled in only on failure. `at` is the source or result to underline.
    Of many failures with one `cause`, which is by default the value that `at` reads, the dump shows the first few.
    """
    if condition:
        return True
    require_type("state", state, State, "the State that a check is given")
    require_type("rule", rule, str, "the rule's id, a str")
    require_type("message", message, str, "a str")
    if severity not in ("error", "warning"):
        raise ValueError(f'`severity` must be "error" or "warning", not {severity!r}')
    state.fail(Finding(state.node, rule, message, at, severity), args, cause)
    return False


def validate_warn(
    state: State, condition: object, rule: str, message: str, *args: object, at: Part = None, cause: Hashable = None
) -> bool:
    """`validate_assert` for what is probably a fault, but may be sound."""
    if condition:
        return True
    state.fail(Finding(state.node, rule, message, at, "warning"), args, cause)
    return False
