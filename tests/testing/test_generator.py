import subprocess
import sys

import pytest
from hypothesis import Phase, find, given, settings

import irval
from irval.interp import check
from irval.interp.program import Program
from irval.interp.runner import run_program
from irval.ir import Alu, Call, Deref, If, Intrinsic, Jump, Loop, Phi
from irval.ir.compare import same_structure
from irval.ir.indices import flags_index
from irval.passes.pipeline import PASSES
from irval.testing import DEFAULT_FEATURES, FEATURES, generate, shaders
from irval.testing.reducer.edits import instructions

SIGNS = {
    "loops": lambda node: isinstance(node, Loop),
    "continue": lambda node: isinstance(node, Jump) and node.kind == "continue",
    "return": lambda node: isinstance(node, Jump) and node.kind == "return",
    "calls": lambda node: isinstance(node, Call),
    "vectors": lambda node: isinstance(node, Alu) and node.dest.num_components > 1,
    "floats": lambda node: isinstance(node, Alu) and node.op in ("fadd", "fmul", "flt", "u2f32"),
    "approximate": lambda node: isinstance(node, Alu) and node.op in ("fsin", "fdiv", "fsqrt", "fpow"),
    "division": lambda node: isinstance(node, Alu) and node.op in ("udiv", "idiv", "irem"),
    "bit_operations": lambda node: isinstance(node, Alu) and node.op in ("bit_count", "ubfe", "umul_high"),
    "structs": lambda node: isinstance(node, Deref) and node.kind == "struct",
    "buffers": lambda node: isinstance(node, Intrinsic) and "restrict" in flags_index(node, "access"),
    "int8": lambda node: isinstance(node, Alu) and node.dest.bit_size == 8,
    **{
        feature: lambda node, word=word: isinstance(node, Intrinsic) and word in node.op
        for feature, word in {
            "ubo": "ubo",
            "shared": "shared",
            "scratch": "scratch",
            "variables": "deref",
            "registers": "_reg",
            "atomics": "atomic",
            "barriers": "barrier",
            "subgroups": "ballot",
            "images": "image",
        }.items()
    },
}


def nodes(shader):
    return [*instructions(shader), *(node for function in shader.impls for node in function.nodes())]


def same_results(left, right):
    return all((left[name] == right[name]).all() for name in left)


def test_short_plans_are_valid():
    """Their statements find no values in scope, and must make them in the right place."""
    for seed in range(400):
        assert irval.validate(generate(seed, size=1).shader, edited=True).diagnostics == [], seed


@settings(max_examples=60)
@given(shaders(features=FEATURES))
def test_shaders_are_valid_and_survive_printing(generated):
    assert irval.validate(generated.shader, edited=True).diagnostics == []
    text = irval.to_text(generated.shader)
    parsed = irval.parse(text)
    assert same_structure(parsed, generated.shader)
    assert irval.to_text(parsed) == text


@pytest.mark.parametrize("seed", range(30))
def test_results_do_not_depend_on_undefined_values(seed):
    generated = generate(seed)
    program = Program(generated.shader)
    results = [run_program(program, generated.launch, None, 50_000, False, undefined=byte) for byte in (0, 0xA5)]
    assert same_results(*results)


@pytest.mark.parametrize("stage", ["compute", "vertex", "fragment"])
def test_shaders_have_no_races_and_keep_their_promises(stage):
    for seed in range(30 if stage == "compute" else 6):
        generated = generate(seed, stage=stage)
        assert generated.shader.stage == stage
        assert irval.validate(generated.shader, edited=True).diagnostics == []
        assert check(generated.shader, generated.launch).reports == []


@settings(max_examples=12)
@given(shaders(features=["registers", "ifs", "loops", "vectors"]))
def test_regs_to_ssa_survives(check_pass, generated):
    check_pass("regs_to_ssa", generated)


# No generated shader has the continue constructs that `lower_continue` works on.
@pytest.mark.slow
@settings(max_examples=25)
@given(shaders())
@pytest.mark.parametrize("name", sorted(PASSES.keys() - {"fast_math", "optimize", "lower_continue", "regs_to_ssa"}))
def test_each_real_pass_survives(check_pass, name, generated):
    check_pass(name, generated)


@pytest.mark.slow
@settings(max_examples=50)
@given(shaders())
def test_optimize_survives(check_pass, generated):
    check_pass("optimize", generated)


@pytest.mark.parametrize("feature", SIGNS)
def test_a_feature_appears_unless_left_out(feature):
    def appears(seeds, **options):
        return any(any(map(SIGNS[feature], nodes(generate(seed, **options).shader))) for seed in range(seeds))

    assert appears(200, features=FEATURES)
    assert not appears(6, features=FEATURES, without=[feature], size=100)


def test_no_features_leave_straight_scalar_code():
    for seed in range(20):
        found = nodes(generate(seed, features=()).shader)
        assert not any(
            isinstance(node, If | Loop | Phi) or any(sign(node) for sign in SIGNS.values()) for node in found
        )


def test_loops_swap_their_phis():
    def swaps(shader):
        phis = [instr for instr in instructions(shader) if isinstance(instr, Phi)]
        reads = {(phi, src.value.instr) for phi in phis for src in phi.srcs}
        return any(a is not b and (b, a) in reads for a, b in reads)

    assert any(swaps(generate(seed).shader) for seed in range(100))


def test_shrinking_leaves_little_but_what_is_sought():
    def has_umax(generated):
        return any(isinstance(instr, Alu) and instr.op == "umax" for instr in instructions(generated.shader))

    small = find(shaders(), has_umax, settings=settings(phases=[Phase.generate, Phase.shrink]))
    assert len(instructions(small.shader)) <= 80  # A statement or two, where a whole shader has some 170.


def test_a_seed_gives_the_same_shader_in_another_process_without_hypothesis():
    code = "import sys, irval.testing as t; print(t.generate(7)); assert 'hypothesis' not in sys.modules"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed == f"{generate(7)}\n" != f"{generate(8)}\n"


def test_options():
    assert {"approximate"} == FEATURES - DEFAULT_FEATURES
    assert generate(0, workgroup_size=(7, 1, 3)).shader.workgroup_size == (7, 1, 3)
    with pytest.raises(ValueError, match="no feature is named 'loop'"):
        shaders(without=["loop"])
    with pytest.raises(ValueError, match="a work group has from 1"):
        generate(0, workgroup_size=(0, 1, 1))
