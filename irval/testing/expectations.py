"""Files that state their own errors, as `// expected-error[rule] part of the message`.

The comment goes on the guilty line, or alone beneath it.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from irval.read import parse_source, scan_text
from irval.testing.assertions import CONTEXT, describe_rule
from irval.testing.failures import CheckFailed
from irval.validate import Diagnostic, validate

_START = re.compile(r"//\s*expected-(?=error|warning)")
_REST = re.compile(r"(error|warning)\[([\w-]+)\]:?(.*)")


class Expectation(NamedTuple):
    line: int
    severity: str
    rule: str
    words: str

    def is_met_by(self, found: Diagnostic) -> bool:
        return (found.line, found.severity, found.rule) == self[:3] and self.words in found.message


def check_expected_errors(path: Path, name: str = "") -> None:
    """Each expectation must be met, and each error expected. So must each warning be, if any is."""
    name = name or str(path)
    text, expected = _separate(path.read_text("utf-8-sig", "replace"), name)
    reports = [validate(parse_source(source), edited=False) for source in scan_text(text, name)]
    if not reports:
        raise CheckFailed(f"{name}: it has expected-error comments, but no shader")
    severities = {"error", *(one.severity for one in expected)}
    surplus = [one for report in reports for one in report.diagnostics if one.severity in severities]
    problems = []
    for one in sorted(expected, key=lambda one: -len(one.words)):  # The most particular choose first.
        match = next(filter(one.is_met_by, surplus), None)
        if match is None:
            saying = f" saying {one.words!r}" if one.words else ""
            problems.append((one.line, f"missing {one.severity}[{describe_rule(one.rule)}]{saying}"))
        else:
            surplus.remove(match)
    problems += [(one.line, f"unexpected {one.severity}[{one.rule}]: {one.message}") for one in surplus]
    if problems:
        lines = [f"{name}:{line}: {problem}" for line, problem in sorted(problems)]
        dumps = [report.annotated(context=CONTEXT) for report in reports if report.diagnostics]
        raise CheckFailed("\n".join([*lines, "", *dumps]))


def _separate(text: str, name: str) -> tuple[str, list[Expectation]]:
    """The text without the comments, which would spoil a `// preds:` before them; and what they expect."""
    lines, expected, guilty = [], [], 1
    for number, line in enumerate(text.split("\n"), 1):
        code, *comments = _START.split(line)
        lines.append(code)
        guilty = number if code.strip() else guilty
        for comment in comments:
            parts = _REST.match(comment)
            if parts is None:
                raise CheckFailed(f"{name}:{number}: write `// expected-error[RULE]`, then any part of the message")
            expected.append(Expectation(guilty, parts[1], parts[2], parts[3].strip()))
    return "\n".join(lines), expected
