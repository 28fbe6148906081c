"""Where the walk stands and what it has found, and `validate_assert`, through which every check reports.

Two things keep one fault from flooding a dump. A value that has been found wrong is *suspect*, and its users are not
blamed for it. And when many users fail on one value or variable, the first few are shown and the rest are counted.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import NamedTuple, TypeAlias

from irval.ir import Block, Def, Deref, Function, If, Instr, Loop, Register, Shader, Source, Span, Src, Type, Variable
from irval.ir.signatures import Signatures
from irval.validate.diagnostics import Severity
from irval.validate.versions import NEW_SYNTAX, dump_version, leniency
from irval.validate.wording import Wording

Node: TypeAlias = Shader | Function | Variable | Register | Block | If | Loop | Instr
Part: TypeAlias = Src | Def | Variable | Span | int | None
"""What in a node is at fault: a source, the result, the variable named, or a place or line in the file."""

_MOST_SHOWN = 3
# The fault lies with the value or variable itself, so a second mention would add nothing.
_SHOWN_ONCE = frozenset({"ssa-undefined", "ssa-removed", "deref-undeclared-var", "register-undeclared"})


class Finding(NamedTuple):
    """A failed check, tied to the node that failed it."""

    node: Node
    rule: str
    message: str
    at: Part = None
    severity: Severity = "error"
    placed: bool = True


class _Echoes:
    """The findings that have one cause."""

    def __init__(self) -> None:
        self.shown: list[int] = []
        self.hidden: set[Node] = set()


class State:
    """What a check may know. `node` is being checked; `function` and `block` hold it, where there are such."""

    def __init__(self, shader: Shader, signatures: Signatures, strict: bool, ignore: Collection[str]) -> None:
        self.shader = shader
        self.signatures = signatures
        self.function: Function | None = None
        self.block: Block | None = None
        self.node: Node = shader
        self.version = dump_version(shader)
        self.functions = set(shader.functions)
        self.in_scope: set[Variable] = set()
        self.suspect: set[Def | Variable] = set()
        self.mistyped: set[Deref] = set()
        """Derefs whose type or modes are wrong. What is reached through them is not held to either."""
        self.passed: set[object] = set()
        """Shapes of instruction that need no second look."""
        self.failures = 0
        """How many checks have failed, reported or not."""
        self.misread = shader.source is not None and _lost_inner_lines(shader.source)
        """Whether a line was lost, which may have declared what seems to be missing."""
        self.seen: dict[object, Instr] = {}
        """The first instruction to show each fact that the text states only by example, such as a member's type."""
        self._strict, self._ignore = strict, ignore
        self._wording = Wording(old_syntax=self.version < NEW_SYNTAX)
        self._findings: list[Finding] = []
        self._echoes: dict[tuple[Hashable, str], _Echoes] = {}

    @cached_property
    def structs(self) -> set[str]:
        """The names of the types that have members. Mesa prints a struct, like a subroutine, as a bare name."""
        derefs = (i for f in self.shader.impls for i in f.instructions() if isinstance(i, Deref) and i.kind == "struct")
        return {parent.type.name for deref in derefs if (parent := deref.parent) is not None}

    @cached_property
    def bound_textures(self) -> dict[int, Type | None]:
        """The type of the texture at each binding; None where several variables claim one."""
        types: dict[int, Type | None] = {}
        if not self.shader.info.get("name", "").startswith("GLSL"):
            return types  # Only under OpenGL is a texture's number its binding.
        for var in self.shader.variables:
            kind = var.type.without_array
            if kind.kind in ("sampler", "texture") and kind.dim and var.binding is not None:
                types[var.binding] = kind if types.get(var.binding, kind) == kind else None
        return types

    def file(self, finding: Finding) -> None:
        if finding.rule not in self._ignore:
            self._findings.append(finding._replace(severity="error") if self._strict else finding)

    def fail(self, finding: Finding, args: tuple[object, ...], cause: Hashable) -> None:
        """Take a failed check, whose message is still a format string if it has `args`."""
        self.failures += 1
        _, rule, message, at, severity, _ = finding
        if rule in self._ignore:
            return
        excuse = leniency(rule, self.version) if severity == "error" else ""
        severity = "warning" if excuse else severity
        culprit = at.value if isinstance(at, Src) else at if isinstance(at, Variable) else None
        if culprit in self.suspect:
            return
        if isinstance(at, Def) and severity == "error":
            self.suspect.add(at)
        if (cause or culprit) and self._is_echo(cause or culprit, rule, severity):
            return
        text = self._wording.vformat(message, args, {}) if args else message
        self.file(Finding(self.node, rule, text + excuse, at, severity))

    def _is_echo(self, cause: Hashable, rule: str, severity: Severity) -> bool:
        once = rule in _SHOWN_ONCE
        echoes = self._echoes.setdefault((cause, rule if once else severity), _Echoes())
        last = self._findings[echoes.shown[-1]] if echoes.shown else None
        if last is not None and last.node is self.node:
            return last.rule == rule and isinstance(cause, Def)  # As in `fmul %1, %1`.
        if len(echoes.shown) < (1 if once else _MOST_SHOWN):
            echoes.shown.append(len(self._findings))
            return False
        echoes.hidden.add(self.node)
        return True

    def trial(self) -> Trial:
        return Trial(self)

    def findings(self) -> list[Finding]:
        """All that was found, with a count of the echoes that were left out."""
        findings = list(self._findings)
        for (cause, _), echoes in self._echoes.items():
            if echoes.hidden:
                last = findings[echoes.shown[-1]]
                named = isinstance(cause, Def | Variable)
                tail = "; not shown: {0} more {1} of {2}" if named else "; not shown: {0} more like it"
                tail = self._wording.format(tail, len(echoes.hidden), "use" + "s" * (len(echoes.hidden) > 1), cause)
                findings[echoes.shown[-1]] = last._replace(message=last.message + tail)
        return findings


def _lost_inner_lines(source: Source) -> bool:
    """A cut at the end does not count, since declarations come before their uses."""
    return any(
        problem.kind == "syntax" or (problem.kind == "truncated" and problem.span.line < source.numbers[-1])
        for problem in source.problems
    )


class Trial(State):
    """A state that only notes which rules fail, for trying a check out."""

    def __init__(self, state: State) -> None:
        vars(self).update(vars(state), failures=0, suspect=set())
        self.errors: list[str] = []

    def fail(self, finding: Finding, args: tuple[object, ...], cause: Hashable) -> None:
        self.failures += 1
        if finding.severity == "error":
            self.errors.append(finding.rule)


Check: TypeAlias = Callable[[State, Node], object]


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
    """File a failure under the current node unless `condition` holds, and return whether it does. Never raises.

    With `args`, `message` is a format string, filled in only on failure. `at` is the source or result to underline.
    Of many failures with one `cause`, which is by default the value that `at` reads, only the first few are shown.
    """
    if condition:
        return True
    state.fail(Finding(state.node, rule, message, at, severity), args, cause)
    return False


def validate_warn(
    state: State, condition: object, rule: str, message: str, *args: object, at: Part = None, cause: Hashable = None
) -> bool:
    """`validate_assert` for what Mesa lets pass, or what the text only suggests."""
    if condition:
        return True
    state.fail(Finding(state.node, rule, message, at, "warning"), args, cause)
    return False
