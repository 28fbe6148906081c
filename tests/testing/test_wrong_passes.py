"""Wrong passes that `check_pass` must reject, and right ones that it must accept."""

from contextlib import suppress

import pytest

import irval
from irval.ir import Alu
from irval.ir.builder import Builder
from irval.ir.rewrite import Cursor, move, remove, replace
from irval.testing import CheckFailed, PassFailed, generate
from irval.testing.trial import Inconclusive

CS = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 64, 1, 1\n"
FS = "shader: MESA_SHADER_FRAGMENT\n"


@pytest.fixture
def rejects(check_pass):
    def check(*arguments, **options):
        with pytest.raises(CheckFailed):
            check_pass(*arguments, **options)

    return check


def each(shader, op):
    return [i for f in shader.impls for i in f.instructions() if getattr(i, "op", None) == op]


def dropping(op):
    def drop(shader):
        remove(each(shader, op)[0])
        return True

    return drop


def add_to_sub(shader):
    for instr in each(shader, "iadd"):
        instr.op = "isub"
    return True


def test_control_is_caught(rejects):
    rejects(
        add_to_sub,
        CS
        + """impl main {
        32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0)
        32 %2 = iadd %1, %1
        @store_ssbo (%2, %0, %0) (wrmask=x)
    }""",
    )


def test_barrier_deleted(rejects):
    rejects(
        dropping("barrier"),
        CS
        + """shared_size: 256
    impl main {
        32 %0 = load_const (0)
        32 %1 = @load_local_invocation_index
        32 %2 = load_const (4)
        32 %3 = imul %1, %2
        @store_shared (%1, %3) (base=0, wrmask=x)
        @barrier (execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)
        32 %4 = load_const (252)
        32 %5 = isub %4, %3
        32 %6 = @load_shared (%5) (base=0)
        @store_ssbo (%6, %0, %3) (wrmask=x)
    }""",
    )


def test_zero_initialisation_deleted(rejects):
    rejects(
        dropping("store_deref"),
        CS
        + """impl main {
        decl_var function_temp int sum
        32 %0 = load_const (0)
        32 %1 = deref_var &sum (function_temp int)
        @store_deref (%1, %0) (wrmask=x)
        32 %2 = @load_deref (%1)
        @store_ssbo (%2, %0, %0) (wrmask=x)
    }""",
    )


def test_workgroup_id_y_read_as_z(rejects):
    def wrong_axis(shader):
        (mov,) = each(shader, "mov")
        replace(mov, Builder.before(mov).channel(mov.srcs[0].value, "z"))
        return True

    rejects(
        wrong_axis,
        CS
        + """impl main {
        32 %0 = load_const (0)
        32x3 %1 = @load_workgroup_id
        32 %2 = mov %1.y
        @store_ssbo (%2, %0, %0) (wrmask=x)
    }""",
    )


def test_branch_never_reached(rejects):
    rejects(
        add_to_sub,
        CS
        + """impl main {
        32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0)
        32 %2 = load_const (10)
        1 %3 = ieq %1, %2
        @store_ssbo (%2, %0, %0) (wrmask=x)
        if %3 {
            32 %4 = iadd %1, %1
            @store_ssbo (%4, %0, %0) (wrmask=x)
        }
    }""",
    )


def test_unsupported_in_branch(rejects):
    rejects(
        add_to_sub,
        CS
        + """impl main {
        32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0)
        32 %2 = load_const (10)
        1 %3 = ine %1, %0
        @store_ssbo (%2, %0, %0) (wrmask=x)
        if %3 {
            32 %4 = @mbcnt_amd (%1, %0)
            32 %5 = iadd %4, %1
            @store_ssbo (%5, %0, %0) (wrmask=x)
        }
    }""",
    )


def test_fault_in_branch(rejects):
    rejects(
        add_to_sub,
        CS
        + """impl main {
        32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0)
        32 %2 = load_const (65536)
        1 %3 = ine %1, %0
        @store_ssbo (%2, %0, %0) (wrmask=x)
        if %3 {
            32 %4 = iadd %1, %1
            @store_ssbo (%4, %0, %2) (wrmask=x)
        }
    }""",
    )


def test_step_limit_in_branch(rejects):
    rejects(
        add_to_sub,
        CS
        + """impl main {
        block b0:
        32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0)
        32 %2 = load_const (10000)
        32 %9 = load_const (1)
        32 %8 = load_const (6)
        1 %3 = ult %8, %1
        @store_ssbo (%2, %0, %0) (wrmask=x)
        if %3 {
            block b1:
            loop {
                block b2:
                32 %4 = phi b1: %2, b5: %6
                1 %5 = ieq %4, %0
                if %5 {
                    block b3:
                    break
                } else {
                    block b4:
                }
                block b5:
                32 %6 = isub %4, %9
            }
            32 %7 = iadd %1, %1
            @store_ssbo (%7, %0, %0) (wrmask=x)
        }
    }""",
    )


def test_only_shared_memory_written(rejects):
    rejects(
        add_to_sub,
        CS
        + """shared_size: 4
    impl main {
        32 %0 = load_const (0)
        32 %1 = @load_ssbo (%0, %0)
        32 %2 = iadd %1, %1
        @store_shared (%2, %0) (base=0, wrmask=x)
    }""",
    )


def test_output_of_zero_deleted(rejects):
    rejects(
        dropping("store_output"),
        FS
        + """impl main {
        32 %0 = load_const (0)
        @store_output (%0, %0) (base=0, wrmask=x, component=0, src_type=float32, io location=FRAG_RESULT_DEPTH slots=1)
    }""",
    )


def test_condition_no_longer_dominates(rejects):
    def misuse(shader):
        late, anchor = each(shader, "ine")[0], each(shader, "store_ssbo")[0]
        move(late, Cursor.before(anchor))
        return True

    rejects(
        misuse,
        CS
        + """impl main {
        32 %0 = load_const (0)
        32 %1 = load_const (1)
        1 %2 = ieq %0, %0
        1 %3 = ine %0, %1
        if %2 {
            @store_ssbo (%1, %0, %0) (wrmask=x)
        }
        if %3 {
            @store_ssbo (%1, %1, %0) (wrmask=x)
        }
    }""",
    )


def test_flush_ignored(rejects):
    def fmul_by_one_removed(shader):
        (mul,) = each(shader, "fmul")
        replace(mul, mul.srcs[0].value)
        return True

    rejects(
        fmul_by_one_removed,
        CS
        + """float_controls_execution_mode: 0x00000010
    impl main {
        32 %0 = load_const (0)
        32 %1 = load_const (0x00000001)
        32 %2 = load_const (1.0)
        32 %3 = fmul! %1, %2
        @store_ssbo (%3, %0, %0) (wrmask=x)
    }""",
    )


def test_expected_index_is_ignored(rejects):
    text = (
        CS
        + """impl main {
        32 %0 = load_const (0)
        32 %1 = load_const (1)
        @store_ssbo (%1, %0, %1) (wrmask=x, access=none, align_mul=4, align_offset=0SHIFT)
    }"""
    )
    rejects(lambda shader: False, text.replace("SHIFT", ""), text.replace("SHIFT", ", offset_shift=2"))


def test_false_alignment(rejects):
    def overalign(shader):
        each(shader, "load_ssbo")[0].indices.update(align_mul=16, align_offset=0)
        return True

    rejects(
        overalign,
        CS
        + """impl main {
        32 %0 = load_const (0)
        32 %1 = load_const (2)
        32 %2 = @load_local_invocation_index
        32 %3 = ishl %2, %1
        32 %4 = @load_ssbo (%0, %3) (align_mul=4, align_offset=0)
        @store_ssbo (%4, %1, %3) (wrmask=x, align_mul=4, align_offset=0)
    }""",
    )


def test_barriers_deleted_from_generated_shaders(check_pass):
    def drop_all(shader):
        barriers = each(shader, "barrier")
        for barrier in barriers:
            remove(barrier)
        return bool(barriers)

    with pytest.raises(CheckFailed):
        for seed in range(30):
            check_pass(drop_all, generate(seed, features=["barriers", "shared"]))


def test_a_barrier_that_orders_nothing_may_go(check_pass):
    check_pass(
        dropping("barrier"),
        CS
        + """shared_size: 256
    impl main {
        32 %0 = load_const (0)
        32 %1 = @load_local_invocation_index
        32 %2 = load_const (4)
        32 %3 = imul %1, %2
        @store_shared (%1, %3) (base=0, wrmask=x)
        @barrier (execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)
        32 %4 = @load_shared (%3) (base=0)
        @store_ssbo (%4, %0, %3) (wrmask=x)
    }""",
        progress=True,
    )


def test_a_sound_pipeline_passes_on_generated_shaders(check_pass):
    for seed in range(5):
        check_pass("optimize", generate(seed))


WIDE = (
    CS
    + """impl main {
    32 %0 = load_const (0)
    64 %1 = @load_ssbo (%0, %0)
    64 %2 = ineg %1
    64 %3 = iabs %1
    64 %4 = inot %1
    64 %5 = iadd %1, %2
    64 %6 = ixor %1, %5
    @store_ssbo (%6, %0, %0) (wrmask=x)
}"""
)


def no_wide_operands(state, node):
    if isinstance(node, Alu):
        irval.validate_assert(
            state, node.srcs[0].value.bit_size < 64, "no-int64", "has a 64-bit source", at=node.srcs[0]
        )


def test_own_rules_judge_the_result(rejects):
    rejects("dce", WIDE, checks=[no_wide_operands])


def test_the_report_holds_every_failure():
    assert len(irval.validate(irval.parse(WIDE), checks=[no_wide_operands]).by_object) == 5


def test_an_invalid_report_is_not_true():
    assert not irval.validate(irval.parse("impl main {\n 32 %0 = iadd %1, %1\n}"))


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("32 %3 = @load_ssbo (%1, %1) (access=volatile)", "adds a volatile access"),
        ("32 %3 = @load_local_invocation_index\n@store_shared (%3, %1) (wrmask=x)", "race"),
        ("@store_shared (%1, %0) (wrmask=x)", "bounds"),
    ],
)
def test_anything_may_happen_on_a_path_that_the_pass_was_free_to_choose(check_pass, code, complaint):
    def assume_no_nan(shader):
        (test,) = (instr for instr in shader.impls[0].instructions() if getattr(instr, "op", "") == "feq")
        replace(test, Builder.before(test).const(True))
        return True

    text = """shader: MESA_SHADER_COMPUTE
    workgroup_size: 2, 1, 1
    shared_size: 4
    impl main {
        32 %0 = load_const (0x7fc00000)
        32 %1 = load_const (0)
        1  %2 = feq %0, %0
        @store_ssbo (%1, %1, %1) (wrmask=x, access=volatile)
        if %2 {
            CODE
        }
    }""".replace("CODE", code)
    with suppress(Inconclusive):  # A fault leaves no results to compare.
        check_pass(assume_no_nan, text)
    with pytest.raises(PassFailed, match=complaint):
        check_pass(assume_no_nan, text.replace("feq", "feq!"))
