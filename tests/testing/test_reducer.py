import pytest

import irval
from irval.ir import Const
from irval.ir.compare import structure
from irval.read.log.inputs import scan_text
from irval.read.reader import parse_source
from irval.testing import NotInteresting, generate, reduce
from irval.testing.reducer.edits import instructions

OLD = """shader: MESA_SHADER_COMPUTE
decl_function main (0 params)
impl main {
	block block_0:
	/* preds: */
	vec1 32 ssa_0 = load_const (0x00000001 /* 0.000000 */)
	vec1 32 ssa_1 = iadd ssa_0, ssa_0
	vec1 32 ssa_2 = imul ssa_1, ssa_0
	vec1 32 ssa_3 = ineg ssa_2
	/* succs: block_1 */
	block block_1:
}
"""


def mentions(word):
    return lambda shader: word in irval.to_text(shader)


def lenient(text):
    return parse_source(next(scan_text(text, "<text>")))


def first_with(word, **options):
    return next(shader for seed in range(200) if mentions(word)(shader := generate(seed, **options).shader))


@pytest.mark.parametrize(("word", "most"), [("imax", 2), ("@store_deref", 3), ("continue", 1), ("phi", 2), ("call", 3)])
def test_every_candidate_is_valid_and_the_last_is_small(word, most):
    shader = first_with(word)
    before = structure(shader)

    def interesting(candidate):
        assert irval.validate(candidate).ok
        found = mentions(word)(candidate)
        candidate.functions.clear()  # The copy is the test's own.
        return found

    small = reduce(shader, interesting)
    assert mentions(word)(small)
    assert len(instructions(small)) <= most
    assert structure(shader) == before


@pytest.mark.slow
def test_thousands_of_instructions_take_few_tests():
    shader, tests = generate(1, size=500).shader, []
    assert len(instructions(shader)) > 2000
    small = reduce(shader, lambda candidate: tests.append(1) or mentions("ffma")(candidate))
    assert len(instructions(small)) == 2
    assert len(tests) < 150


def test_an_invalid_shader_keeps_its_fault_and_gains_no_other():
    shader = lenient(irval.to_text(first_with(" imax ")).replace(" imax ", " ffma ", 1))
    rules = {error.rule for error in irval.validate(shader).errors}
    small = reduce(shader, lambda candidate: not irval.validate(candidate).ok)
    assert rules >= {error.rule for error in irval.validate(small).errors} != set()
    assert len(instructions(small)) <= 3


def test_a_syntax_error_is_reduced_by_lines():
    text = irval.to_text(first_with(" imax ", size=8)).replace(" imax ", " imax ,", 1)
    small = reduce(lenient(text), lambda candidate: any("imax ," in line for line in candidate.source.lines))
    assert len(small.source.lines) <= 8 < text.count("\n")


def test_a_test_that_needs_the_old_syntax_gets_it():
    small = reduce(irval.parse(OLD), lambda candidate: any("iadd ssa_" in line for line in candidate.source.lines))
    assert [instr.dest.index for instr in instructions(small)] == [0, 1]


def test_a_dull_input_is_refused():
    with pytest.raises(NotInteresting):
        reduce(irval.parse(OLD), mentions("fsin"))


def test_max_tests():
    tests = []
    small = reduce(first_with("imax"), lambda shader: tests.append(1) or mentions("imax")(shader), max_tests=5)
    assert len(tests) == 5
    assert mentions("imax")(small)


def test_gotos():
    shader = irval.parse("""
    impl main {
        block b0:
        32 %0 = @load_local_invocation_index
        1  %1 = ieq %0, %0
        goto b1 if %1 else b2
        block b1:
        32 %2 = ineg %0
        goto b3
        block b2:
        32 %3 = iabs %0
        goto b3
        block b3:
        32 %4 = phi b1: %2, b2: %3
        goto b4
        block b4:
    }""")
    small = reduce(shader, mentions("iabs"))
    assert irval.validate(small).ok
    assert len(small.entrypoint.blocks()) == 1


def test_a_load_is_not_replaced_by_its_pointer():
    shader = irval.parse("""decl_var uniform INTERP_MODE_NONE none float u (0, 0, 0)
impl main {
    32 %0 = deref_var &u (uniform float)
    32 %1 = @load_deref (%0) (access=none)
    32 %2 = fsqrt %1
}
""")

    def root_of_a_variable(candidate):
        return mentions("fsqrt")(candidate) and not isinstance(instructions(candidate)[-1].srcs[0].value.instr, Const)

    assert mentions("@load_deref")(reduce(shader, root_of_a_variable))
