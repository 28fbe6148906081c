"""Reading a test's shader, and asserting what the validator says of it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeAlias

from irval.errors import InputError, require_type
from irval.ir import Shader
from irval.read import ParseError, parse_log
from irval.read import parse as parse_whole
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.testing.failures import CheckFailed
from irval.validate import validate
from irval.validate.catalogue import RULES
from irval.validate.diagnostics import Diagnostic
from irval.validate.report import Report
from irval.validate.state import Checks

ShaderLike: TypeAlias = Shader | str | os.PathLike[str]
"""A string is always NIR text; a file is named by a `Path`."""

CONTEXT_LINES = 20
"""How much of a dump a failure shows around each diagnostic."""


def _read(shader: ShaderLike, name: str) -> Shader:
    """The shader in a text or a file. A syntax error is left for the validator, which shows it in place."""
    __tracebackhide__ = True
    if isinstance(shader, Shader):
        return shader
    require_type("shader", shader, (str, os.PathLike), "a Shader, NIR text or a Path")
    try:
        if not isinstance(shader, str):
            found = list(parse_log(shader))
            if len(found) > 1:
                raise ParseError(f"{os.fspath(shader)} holds {len(found)} shaders, but only one is expected")
            return found[0]
        sources = list(scan_text(shader, name))
        return parse_source(sources[0]) if len(sources) == 1 else parse_whole(shader, name)
    except InputError as error:
        is_file_name = isinstance(shader, str) and "\n" not in shader and shader.endswith((".nir", ".log"))
        hint = "; to name a file, pass a Path" if is_file_name else ""
        raise CheckFailed(f"{error}{hint}") from None


def parse_valid(shader: ShaderLike, name: str = "<text>", *, checks: Checks = ()) -> Shader:
    """The shader in a text or a file. Unless it is valid, the test fails with its annotated dump."""
    __tracebackhide__ = True
    report = validate(_read(shader, name), checks=checks)
    if not report.ok:
        raise CheckFailed(report.annotated(context=CONTEXT_LINES))
    return report.shader


def assert_errors(shader: ShaderLike, *rules: str, checks: Checks = ()) -> Report:
    """Fail unless the shader's errors are of exactly these rules, each at least once."""
    __tracebackhide__ = True
    report = validate(_read(shader, "<text>"), checks=checks)
    _compare(report, "errors", rules, report.errors, bool(checks))
    return report


def assert_warnings(shader: ShaderLike, *rules: str, checks: Checks = ()) -> Report:
    """Fail unless the shader is valid, and its warnings are of exactly these rules."""
    __tracebackhide__ = True
    report = validate(parse_valid(shader, checks=checks), checks=checks)
    _compare(report, "warnings", rules, report.warnings, bool(checks))
    return report


def describe_rule(rule: str) -> str:
    """A rule's name, with a remark if there is no such rule."""
    if rule in RULES:
        return rule
    close = get_close_matches(rule, RULES, 1)
    hint = f"; did you mean {close[0]}?" if close else ""
    return f"{rule} (there is no such rule{hint})"


def _compare(
    report: Report, what: str, expected: tuple[str, ...], diagnostics: Iterable[Diagnostic], has_checks: bool
) -> None:
    __tracebackhide__ = True
    for rule in expected:
        require_type("rules", rule, str, "rule ids, each a str")
    wanted, found = set(expected), {diagnostic.rule for diagnostic in diagnostics}
    if wanted != found:
        lines = [f"the shader's {what} are not those expected"]
        lines += [f"  missing:    {rule if has_checks else describe_rule(rule)}" for rule in sorted(wanted - found)]
        lines += [f"  unexpected: {rule}" for rule in sorted(found - wanted)]
        raise CheckFailed(
            "\n".join([*lines, "", report.annotated(context=CONTEXT_LINES) if report.diagnostics else ""])
        )
