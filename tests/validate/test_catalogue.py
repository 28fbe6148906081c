import ast
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from irval.ir.source import ProblemKind
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.validate import validate
from irval.validate.catalogue import RULES as ALL_RULES
from irval.validate.explain import demonstrate, page

ROOT = Path(__file__).parents[2]
RULES = {name: rule for name, rule in ALL_RULES.items() if not rule.needs_build}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_example_breaks_its_rule_and_no_other(rule):
    report = demonstrate(rule)
    assert [(d.severity, d.rule) for d in report.diagnostics] == [(rule.severity, rule.id)], report.annotated()
    assert report.diagnostics[0].line > 0
    assert not re.search(r"\{\d|\{:|\{\}", report.diagnostics[0].message)


@pytest.mark.parametrize("rule", [r for r in RULES.values() if r.edit], ids=lambda rule: rule.id)
def test_example_is_valid_until_edited(rule):
    assert demonstrate(rule._replace(edit="")).diagnostics == []


@pytest.mark.parametrize("rule", [r for r in RULES.values() if not r.edit and r.area != "Input"], ids=lambda r: r.id)
def test_annotated_example_parses_again_with_the_same_fault(rule):
    (source,) = scan_text(demonstrate(rule).annotated(), "again.nir")
    assert [d.rule for d in validate(parse_source(source), **rule.options).diagnostics] == [rule.id]


def test_catalogue_has_exactly_the_rules_in_the_code():
    calls = {"validate_assert", "validate_warn"}
    constants, reported = set(), set()
    for path in (ROOT / "irval/validate").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant):
                constants.add(node.value)
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in calls:
                reported.add(getattr(node.args[2], "value", None))
    assert reported - {None} <= RULES.keys()
    assert RULES.keys() <= constants | set(get_args(ProblemKind))


def test_docs_page_is_current():
    assert (ROOT / "docs/rules.md").read_text() == page(), "run: python -m irval.validate.explain > docs/rules.md"


def test_the_package_is_callable_and_does_not_hide_its_modules():
    program = """
import irval.validate.catalogue as c
import irval
assert "ssa-order" in c.RULES
assert irval.validate.catalogue is c
assert irval.validate(irval.parse("impl main {\\n}")).ok
"""
    subprocess.run([sys.executable, "-c", program], check=True)
