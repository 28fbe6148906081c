"""`--rules` in `irval blame`, and with `--ignore`."""

import json

import pytest

from irval import validate_assert
from irval.ir import Alu
from tests.triage.logs import irval
from tests.triage.test_miscompiles import DOUBLE, SHIFT, SQUARE, dump

RULES = "--rules", f"{__name__}:lowered"
WIDE, NEGATION = "64 %7 = u2u64 %1", "32 %8 = ineg %1"


def lowered(state, node):
    if isinstance(node, Alu):
        validate_assert(state, node.dest.bit_size < 64, "no-64-bit", "needs lowering")
        validate_assert(state, node.op != "ineg", "no-negation", "needs lowering")


@pytest.fixture
def blamed(save):
    def run(*dumps, options=()):
        report = json.loads(irval("blame", *RULES, *options, "--format", "json", save("".join(dumps))).stdout)
        first, *later = report["broken"]
        assert first["last_good"] is None
        return [(found["pass"], [each["rule"] for each in found["diagnostics"]]) for found in later]

    return run


@pytest.mark.parametrize("always", [[], [NEGATION]], ids=["alone", "while another rule is broken"])
def test_a_pass_that_brings_back_what_was_lowered_is_named(blamed, always):
    wide = [WIDE, *always]
    dumps = dump("nir_a", DOUBLE, more=wide), dump("nir_lower", DOUBLE, more=always), dump("nir_b", SHIFT, more=wide)
    assert blamed(*dumps) == [("nir_b", ["no-64-bit"])]


def test_a_broken_rule_of_the_user_hides_no_other_fault(blamed):
    first = dump("nir_a", DOUBLE, more=[WIDE])
    assert blamed(first, dump("nir_b", "iadd %1, %9", more=[WIDE])) == [("nir_b", ["ssa-undefined"])]
    assert [name for name, _ in blamed(first, dump("nir_b", SQUARE, more=[WIDE]), options=["--run"])] == ["nir_b"]


def test_an_ignored_id_that_matches_nothing_is_reported(save):
    log = save(dump("nir_a", DOUBLE, more=[WIDE]))
    right, misspelt = (irval("check", *RULES, "--ignore", rule, log) for rule in ("no-64-bit", "no-64-bits"))
    assert (right.exit_code, right.stderr, misspelt.exit_code) == (0, "", 1)
    assert "--ignore no-64-bits had no effect" in misspelt.stderr
    assert "did you mean `no-64-bit`?" in misspelt.stderr
