"""The passes that work on values: copies, constants, CSE, DCE and scalarizing."""

import pytest

from irval.passes import Scalarize
from tests.passes.support import ops


def test_copy_propagation_composes_swizzles(check):
    check(
        "copy_prop",
        """
        32x3 %1 = @load_local_invocation_id
        32x3 %2 = mov %1.zxy
        32x2 %3 = vec2 %2.y, %2.x
        32x2 %4 = iadd %3.yx, %3
        out %4 xy
        """,
        """
        32x3 %1 = @load_local_invocation_id
        32x2 %4 = iadd %1.zx, %1.xz
        out %4 xy
        """,
    )


def test_a_swizzle_cannot_move_into_an_intrinsic(check_unchanged):
    check_unchanged("copy_prop", "32x3 %1 = @load_local_invocation_id\n32x3 %2 = mov %1.yxz\nout %2 xyz")


def test_a_vector_of_two_values_is_no_copy(check_unchanged):
    check_unchanged("copy_prop", "32 %1 = ineg %0\n32x2 %2 = vec2 %0, %1\n32x2 %3 = ineg %2\nout %3 xy")


def test_a_phi_that_only_carries_one_value_goes(run):
    after = run(
        "copy_prop",
        """
        loop {
            block b1:
            32 %1 = phi b0: %0, b4: %1
            1 %2 = ieq %1, %0
            if %2 {
                break
            }
            block b4:
        }
        out %1
        """,
    )
    assert "phi" not in ops(after)


def test_constants_fold_through_a_chain_and_swizzles(check):
    check(
        "constant_fold,dce",
        """
        32x2 %1 = load_const (0x00000007, 0xfffffffe)
        32x2 %2 = ishr %1.yx, %1.xx
        32 %3 = isub %2.x, %1.x
        out %3
        """,
        "32 %3 = load_const (0xfffffff8)\nout %3",
    )


def test_a_vendor_opcode_is_not_folded(check_unchanged):
    check_unchanged("constant_fold", "32 %1 = load_const (0x3f800000)\n32 %2 = fsin_agx %1\nout %2")


def test_cse_knows_which_opcodes_commute(run):
    after = run(
        "cse",
        """
        32 %1 = ineg %0
        32 %2 = iadd %0, %1
        32 %3 = iadd %1, %0
        32 %4 = isub %0, %1
        32 %5 = isub %1, %0
        32x4 %6 = vec4 %2, %3, %4, %5
        out %6 xyzw
        """,
    )
    assert (ops(after).count("iadd"), ops(after).count("isub")) == (1, 2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("32 %2 = ineg %1.x", "32 %3 = ineg %1.y"),
        ("32 %2 = fadd %0, %0", "32 %3 = fadd! %0, %0"),
        ("32 %2 = @load_shared (%0) (base=0)", "32 %3 = @load_shared (%0) (base=0)"),
        ("32 %2 = @load_ubo (%0, %0) (range=4)", "32 %3 = @load_ubo (%0, %0) (range=8)"),
        ("32 %2 = @read_first_invocation (%0)", "32 %3 = @read_first_invocation (%0)"),
    ],
)
def test_cse_keeps_apart(check_unchanged, first, second):
    check_unchanged("cse", f"32x3 %1 = @load_local_invocation_id\n{first}\n{second}")


def test_cse_reuses_only_what_dominates(run):
    after = run(
        "cse",
        """
        1 %1 = ult %0, %0
        32 %2 = inot %0
        if %1 {
            32 %3 = ineg %0
            32 %4 = inot %0
        } else {
            32 %5 = ineg %0
        }
        32 %6 = ineg %0
        out %6
        """,
    )
    assert (ops(after).count("ineg"), ops(after).count("inot")) == (3, 1)


def test_dce_removes_a_dead_cycle_and_unused_locals(run):
    after = run(
        "dce",
        """
        decl_var INTERP_MODE_NONE none uint unused
        1 %1 = ieq %0, %0
        loop {
            block b1:
            32 %2 = phi b0: %0, b4: %3
            if %1 {
                break
            }
            block b4:
            32 %3 = ineg %2
        }
        """,
        compare=False,
    )
    assert ops(after) == ["ieq", "loop", "if", "break"]
    assert after.entrypoint.variables == []


@pytest.mark.parametrize(
    "line",
    [
        "32 %1 = @shared_atomic (%0, %0) (base=0, atomic_op=iadd)",
        "32 %1 = @load_ssbo (%0, %0) (access=volatile)",
        "32 %1 = @load_something_new (%0)",
        "32 %1 = something_new %0",
    ],
)
def test_dce_keeps_effects_and_what_it_does_not_know(check_unchanged, line):
    check_unchanged("dce", line)


def test_scalarize_follows_swizzles_and_keeps_flags(check):
    check(
        "scalarize",
        "32x3 %1 = @load_local_invocation_id\n32x2 %2 = fmul! %1.zx, %1.xy\nout %2 xy",
        """
        32x3 %1 = @load_local_invocation_id
        32 %2 = fmul! %1.z, %1.x
        32 %3 = fmul! %1.x, %1.y
        32x2 %4 = vec2! %2, %3
        out %4 xy
        """,
    )


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1 %2 = ball_iequal3 %1, %1.yyz", ["ieq", "ieq", "ieq", "iand", "iand"]),
        ("32 %2 = b32any_fnequal2 %1.xy, %1.yz", ["fneu32", "fneu32", "ior"]),
        ("64 %2 = pack_64_2x32 %1.yx", ["pack_64_2x32_split"]),
    ],
)
def test_scalarize_splits_whole_vector_opcodes(run, line, expected):
    use = "32 %3 = b2i32 %2\nout %3" if "equal" in line else "out %2"
    assert ops(run("scalarize", f"32x3 %1 = @load_local_invocation_id\n{line}\n{use}"))[1:][: len(expected)] == expected


def test_a_dot_product_keeps_the_order_of_its_sum(run):
    terms = "32 %1 = u2f32 %0\n32x2 %2 = load_const (0x4e000000, 0xce000000)\n32x3 %3 = vec3 %1, %2.x, %2.y"
    after = run("scalarize", f"{terms}\n32 %4 = load_const (0x3f800000)\n32 %5 = fdot3 %3, %4.xxx\nout %5")
    assert (ops(after).count("fmul"), ops(after).count("fadd")) == (3, 2)


SWAPPING_LOOP = """
32x3 %1 = @load_local_invocation_id
loop {
    block b1:
    32x3 %2 = phi b0: %1, b4: %4
    1 %3 = ieq %2.x, %1.z
    if %3 {
        break
    }
    block b4:
    32x3 %4 = mov %2.yzx
}
out %2 xyz
"""


def test_scalarize_splits_phis_unless_told_not_to(run):
    assert ops(run("scalarize", SWAPPING_LOOP)).count("phi") == 3
    assert ops(run(Scalarize(phis=False), SWAPPING_LOOP)).count("phi") == 1


def test_replacements_keep_the_line_and_the_number(run):
    after = run("scalarize", "32x3 %1 = @load_local_invocation_id\n32x2 %2 = ineg %1.xy\nout %2 xy")
    *_, load, first, second, vector, _ = after.entrypoint.instructions()
    assert first.line == second.line == vector.line == load.line + 1
    assert vector.dest.index == 2
