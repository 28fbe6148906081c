"""Files that state their own errors, as `// expected-error[rule] part of the message`.

The comment goes on the guilty line, or alone beneath it.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from irval.errors import require_type
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.testing.assertions import CONTEXT_LINES, describe_rule
from irval.testing.failures import CheckFailed
from irval.validate import validate
from irval.validate.diagnostics import Diagnostic

_START = re.compile(r"//\s*expected-(?=error|warning)")
_REST = re.compile(r"(error|warning)\[([\w-]+)\]:?(.*)")


class Expectation(NamedTuple):
    line: int
    severity: str
    rule: str
    words: str

    def is_met_by(self, found: Diagnostic) -> bool:
        is_same_kind = found.severity == self.severity and found.rule == self.rule
        return is_same_kind and found.line == self.line and self.words in found.message


def check_expected_errors(path: Path, name: str = "") -> None:
    """Fail unless the errors in a file are exactly those that its `// expected-error[RULE]` comments name.

    If the file has an `// expected-warning[RULE]` comment, the same holds of its warnings.
    """
    require_type("path", path, Path, "a Path")
    name = name or str(path)
    text, expected = _separate(path.read_text("utf-8-sig", "replace"), name)
    reports = [validate(parse_source(source), edited=False) for source in scan_text(text, name)]
    if not reports:
        raise CheckFailed(f"{name}: it has expected-error comments, but no shader")
    severities = {"error", *(expectation.severity for expectation in expected)}
    surplus = [found for report in reports for found in report.diagnostics if found.severity in severities]
    problems = []
    # A comment with more words matches fewer diagnostics, so it chooses first.
    for wanted in sorted(expected, key=lambda expectation: len(expectation.words), reverse=True):
        match = next(filter(wanted.is_met_by, surplus), None)
        if match is None:
            saying = f" saying {wanted.words!r}" if wanted.words else ""
            problems.append((wanted.line, f"missing {wanted.severity}[{describe_rule(wanted.rule)}]{saying}"))
        else:
            surplus.remove(match)
    problems += [(found.line, f"unexpected {found.severity}[{found.rule}]: {found.message}") for found in surplus]
    if problems:
        lines = [f"{name}:{line}: {problem}" for line, problem in sorted(problems)]
        dumps = [report.annotated(context=CONTEXT_LINES) for report in reports if report.diagnostics]
        raise CheckFailed("\n".join([*lines, "", *dumps]))


def _separate(text: str, name: str) -> tuple[str, list[Expectation]]:
    """The text without its expectations, which would spoil a `// preds:` before them, and the expectations."""
    lines, expected, guilty = [], [], 1
    for number, line in enumerate(text.split("\n"), 1):
        code, *comments = _START.split(line)
        lines.append(code)
        if code.strip():
            guilty = number
        for comment in comments:
            parts = _REST.match(comment)
            if parts is None:
                raise CheckFailed(f"{name}:{number}: write `// expected-error[RULE]`, then any part of the message")
            expected.append(Expectation(guilty, parts[1], parts[2], parts[3].strip()))
    return "\n".join(lines), expected
