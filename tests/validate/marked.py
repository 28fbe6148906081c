"""Shaders whose lines say what they expect: `32 %1 = ineg %9  // ! ssa-undefined`, with `?` for a warning."""

import re
import textwrap

from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.validate import validate


def read(text):
    """Instructions alone are wrapped in `impl main`. Syntax errors do not raise."""
    text = textwrap.dedent(text).strip("\n") + "\n"
    return parse_source(next(iter(scan_text(text if "impl " in text else f"impl main {{\n{text}}}\n", "t.nir"))))


def holds(text, **options):
    """Fail on a missing diagnostic, a surplus one, or one on another line."""
    shader = read(text)
    wanted = [
        (number, "error" if mark == "!" else "warning", rule)
        for number, line in zip(shader.source.numbers, shader.source.lines, strict=True)
        for mark, rule in re.findall(r" ([!?]) ([a-z0-9-]+)", line.partition("//")[2])
    ]
    report = validate(shader, **options)
    assert sorted((d.line, d.severity, d.rule) for d in report.diagnostics) == sorted(wanted), report.annotated()
    return report
