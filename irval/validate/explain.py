"""The catalogue in words: one rule for the terminal, and all of them as the page `docs/rules.md`.

`python -m irval.validate.explain > docs/rules.md` writes the page.
"""

from __future__ import annotations

import re
import textwrap

from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.validate.catalogue import RULES, Rule
from irval.validate.mesa_conditions import NO_RULE, Match
from irval.validate.report import Report
from irval.validate.shader import validate

_REPEATED = re.compile(r"(.*)  // (\d+) times\n")
_UP_TO_CARETS = re.compile(r"^[^^]*\^+\S*")
_INTRODUCTION = """\
# Rules

<!-- Generated from irval/validate/rules.toml by `python -m irval.validate.explain > docs/rules.md`. -->

An **error** is a certain fault, whether or not Mesa's validator sees it, or text that cannot be read. A **warning**
is a doubt: a fault that the text only suggests, or a name that irval does not know. `irval explain RULE` shows one
rule, `irval check --ignore RULE` drops one, and `--strict` makes warnings errors.
[Custom rules](custom-rules.md) shows how to add your own.

- The rules follow Mesa 22.3, 25.0 and 26.1. [Mesa's version](checking.md#mesas-version) says which apply to a dump.
- One fault is reported once. The users of a value that is itself wrong are not blamed for it, and of many failures
  with one cause, three are shown and the rest are counted.
- What Mesa does not print is not checked: struct layouts, the index behind a constant array deref, a texture
  instruction's shadow flag, and cached analyses.
"""


def demonstrate(rule: Rule) -> Report:
    """The report on a rule's example."""
    text = _REPEATED.sub(lambda found: f"{found[1]}\n" * int(found[2]), rule.example)
    shader = parse_source(next(iter(scan_text(text, "example.nir"))))
    if rule.edit:
        block = shader.impls[0].blocks()[0]
        exec(rule.edit, {"shader": shader, "block": block, "instrs": list(block)})  # Our own data, never the user's.
    return validate(shader, **rule.options)


def _example(rule: Rule, color: bool = False) -> str:
    """The annotated example, without the counts. One that is edited or expanded is shown as it starts out."""
    if rule.needs_build:
        return f"// With --mesa BUILD\n{rule.example.rstrip()}"
    _verdict, *annotated, _counts = demonstrate(rule).annotated(color=color).splitlines()
    for option, value in rule.options.items():
        flag = "--" + option.replace("_", "-")
        annotated.insert(0, f"// With {flag}" if value is True else f"// With {flag} {value}")
    if not rule.edit and not _REPEATED.search(rule.example):
        return "\n".join(annotated)
    lines = rule.example.splitlines()
    if rule.edit:
        lines.append(f"// In Python: {rule.edit}")
    lines += [_UP_TO_CARETS.sub("//", line).strip() for line in annotated if f"[{rule.id}]" in line]
    return "\n".join(lines)


def _rules_by_area() -> dict[str, list[Rule]]:
    areas: dict[str, list[Rule]] = {}
    for rule in RULES.values():
        areas.setdefault(rule.area, []).append(rule)
    return areas


def explain(rule: Rule, color: bool = False) -> str:
    """One rule, for the terminal."""
    reason = _filled(rule.reason)
    example = textwrap.indent(_example(rule, color), "    ")
    return f"{rule.severity}[{rule.id}]: {rule.summary}\n\n{reason}\n\n{example}\n"


def explain_mesa_error(match: Match, color: bool = False) -> str:
    """One of Mesa's conditions, for the terminal. If it has one counterpart among the rules, that follows in full."""
    fault = match.fault
    lead = "Mesa's condition" if match.is_exact else "irval does not know this condition. The closest that it knows"
    parts = [f"{lead}: {match.condition}", _filled(fault.meaning), _filled(f"Usual cause: {fault.cause}")]
    if len(fault.rules) == 1:
        return "\n\n".join([*parts, "irval's rule:", explain(RULES[fault.rules[0]], color)])
    listed = "".join(f"\n  {rule}: {RULES[rule].summary}" for rule in fault.rules)
    parts.append(f"irval's rules for it:{listed}" if listed else NO_RULE)
    return "\n\n".join(parts) + "\n"


def _filled(paragraph: str) -> str:
    return textwrap.fill(paragraph, 100, break_on_hyphens=False)


def overview() -> str:
    """One line for each rule."""
    width = max(map(len, RULES))
    lines = []
    for area, rules in _rules_by_area().items():
        lines.append(f"\n{area}")
        lines += [f"  {rule.id:{width}}  {rule.severity:7}  {rule.summary}" for rule in rules]
    return "\n".join(lines).lstrip() + "\n"


def page() -> str:
    """The text of `docs/rules.md`."""
    areas = _rules_by_area()
    parts = [_INTRODUCTION, "| Area | Rules |", "|---|---|"]
    for area, rules in areas.items():
        links = ", ".join(f"[{rule.id}](#{rule.id})" for rule in rules)
        parts.append(f"| {area} | {links} |")
    for area, rules in areas.items():
        parts.append(f"\n## {area}")
        for rule in rules:
            words = f"**{rule.summary}** ({rule.severity}). {rule.reason}"
            parts += [f"\n### {rule.id}\n", textwrap.fill(words, 120, break_on_hyphens=False)]
            parts.append(f"\n```\n{_example(rule)}\n```")
    return "\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
