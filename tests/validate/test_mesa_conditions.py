import runpy
from pathlib import Path

import pytest

import irval
from irval.validate.catalogue import RULES
from irval.validate.explain import explain_mesa_error
from irval.validate.mesa_conditions import explained, known_conditions, look_up
from tests.validate.marked import read

PLACE = "(../src/compiler/nir/nir_validate.c:12)"


def test_every_condition_is_found_in_mesas_line_and_names_real_rules():
    for match in known_conditions().values():
        assert look_up(f"error: {match.condition} {PLACE}") == match
        assert set(match.fault.rules) <= RULES.keys()


@pytest.mark.parametrize(
    "text",
    [
        "state->nr_tagged_srcs == 0",
        f"MESA: error: error: state->nr_tagged_srcs ==\n  0 {PLACE}",
        r"error: state->nr_tagged_srcs == 0 (C:\Program Files (x86)\nir_validate.c:3)",
        "app: nir_validate.c:5: f: Assertion `state->nr_tagged_srcs == 0' failed.",
    ],
)
def test_a_condition_is_found_however_it_is_pasted(text):
    assert "link-use" in explain_mesa_error(look_up(text))


def test_an_unknown_condition_is_never_passed_off_as_a_known_one():
    assert "does not know this condition, but it resembles" in explained(f"state->nr_tagged_src == 0 {PLACE}")
    assert explained(f"new_check(instr) {PLACE}") == f"new_check(instr) {PLACE}"


def test_an_error_in_a_dump_is_explained():
    (error,) = irval.validate(read(f"32 %0 = undefined\nerror: nir_intrinsic_range(instr) != 0 {PLACE}")).errors
    assert error.rule == "mesa-error"
    assert error.message.endswith("irval's rule: ubo-range.")


def test_the_tool_spells_conditions_as_the_preprocessor_does():
    conditions = runpy.run_path(str(Path(__file__).parents[2] / "tools/mesa_conditions.py"))["conditions"]
    source = '#define validate_assert(state, c) x\nvalidate_assert(&state, f(a) || /* ) */\n   !"b)");\nassert(c);'
    assert list(conditions(source)) == ['f(a) || !"b)"', "c"]
