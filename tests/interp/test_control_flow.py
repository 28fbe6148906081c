import numpy as np
import pytest

from irval.interp import Fault, make_launch, run
from irval.ir import If
from irval.print.printer import to_text
from tests.interp.shaders import MEMORY, kernel, line_of, shader, words

BARRIER = "@barrier (execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)"

# Two values swap on each turn, and one that the loop computes is read after it, with no phi.
SWAP = """32 %3 = load_const (0x00000001)
    loop {
        block b1:
        32 %4 = phi b0: %1, b4: %8
        32 %5 = phi b0: %1, b4: %6
        32 %6 = phi b0: %3, b4: %5
        32 %9 = imul %4, %101
        1 %7 = uge %4, %2
        if %7 {
            block b2:
            break
        } else {
            block b3:
        }
        block b4:
        32 %8 = iadd %4, %3
    }
    block b5:
    32 %99 = iadd %9, %5"""


def test_each_lane_leaves_a_loop_with_its_own_values():
    assert words(kernel(SWAP)) == [4 * n + n % 2 for n in range(8)]


def test_many_groups_run_in_batches():
    data = np.arange(64 * 600) % 5
    assert words(kernel(SWAP, 64), data, groups=600) == (4 * data + data % 2).tolist()


def test_a_loop_past_the_step_limit_names_the_loop_and_a_lane_that_is_still_in_it():
    program = kernel(SWAP)
    with pytest.raises(Fault, match=r"test.nir:\d+: error\[step-limit\].*\n.*loop.*\n.*invocation \(5, 0, 0\)") as info:
        words(program, [0, 1, 2, 3, 4, 10**9, 6, 7], max_steps=500)
    assert info.value.line == line_of(program, "loop {")


def test_lanes_that_continue_meet_the_others_in_the_continue_construct():
    body = """32 %3 = load_const (0x00000001)
    loop {
        block b1:
        32 %4 = phi b0: %1, b8: %9
        1 %5 = ine %4, %1
        if %5 {
            block b2:
            break
        } else {
            block b3:
        }
        block b4:
        1 %6 = ult %0, %101
        if %6 {
            block b5:
            continue
        } else {
            block b6:
        }
        block b7:
    } continue {
        block b8:
        32 %9 = @reduce (%3) (reduction_op=iadd, cluster_size=0)
    }
    block b9:
    32 %99 = mov %4"""
    assert words(kernel(body)) == [8] * 8


def test_lanes_meet_again_after_a_loop_of_gotos():
    program = shader(f"""shader: MESA_SHADER_COMPUTE
workgroup_size: 8, 1, 1
decl_function main () (entrypoint)
impl main {{
    block b0:
    32 %0 = @load_local_invocation_index
    32 %1 = load_const (0x00000000)
    32 %2 = load_const (0x00000004)
    goto b1
    block b1:
    32 %3 = phi b0: %1, b3: %5
    32 %5 = iadd %3, %2
    1 %6 = uge %5, %0
    goto b2 if %6 else b3
    block b2:
    {BARRIER}
    32 %7 = imul %0, %2
    @store_ssbo (%5, %1, %7) (wrmask=x, {MEMORY})
    goto b4
    block b3:
    goto b1
    block b4:
}}""")
    assert words(program) == [4, 4, 4, 4, 4, 8, 8, 8]


HELPER = """decl_function triple (32, 32)
impl triple {
    decl_var  INTERP_MODE_NONE none uint calls = { 0x00000003 }
    block b0:
    32 %0 = @load_param (param_idx=0)
    32 %1 = @load_param (param_idx=1)
    32 %2 = deref_cast (uint *)%0 (function_temp uint)  (ptr_stride=0, align_mul=0, align_offset=0)
    32 %3 = deref_var &calls (function_temp uint)
    32 %4 = @load_deref (%3) (access=none)
    @store_deref (%3, %1) (wrmask=x, access=none)
    1 %5 = ieq %1, %4
    if %5 {
        block b1:
        JUMP
    } else {
        block b2:
    }
    block b3:
    32 %6 = imul %1, %4
    @store_deref (%2, %6) (wrmask=x, access=none)
}"""


@pytest.mark.parametrize(
    ("jump", "want"), [("return", [0, 3, 18, 27, 36, 45, 54, 63]), ("halt", [0, 1, 18, 3, 36, 45, 54, 63])]
)
def test_a_call_has_fresh_locals_and_writes_through_a_pointer(jump, want):
    body = """32 %3 = deref_var &result (function_temp uint)
    32 %4 = load_const (0x00000009)
    @store_deref (%3, %4) (wrmask=x, access=none)
    call triple %3, %2
    32 %5 = @load_deref (%3) (access=none)
    call triple %3, %5
    32 %99 = @load_deref (%3) (access=none)"""
    program = kernel(body, local="decl_var  INTERP_MODE_NONE none uint result", functions=HELPER.replace("JUMP", jump))
    assert words(program) == want


def test_endless_recursion_is_a_fault():
    program = kernel("call again\n32 %99 = mov %2", functions="decl_function again ()\nimpl again {\ncall again\n}")
    with pytest.raises(Fault, match="calls nest more than"):
        words(program)


def test_a_barrier_that_only_some_reach_names_one_that_does_not():
    program = kernel(f"1 %3 = ine %2, %101\nif %3 {{\n{BARRIER}\n}}\n32 %99 = mov %2")
    assert words(program, [4] * 8 + [0] * 8, groups=2) == [4] * 8 + [0] * 8
    with pytest.raises(Fault, match=r"only 7 of .* invocation \(10, 0, 0\) .* does not") as info:
        words(program, [0] * 10 + [4] + [0] * 5, groups=2)
    assert (info.value.kind, info.value.line, info.value.invocation.index) == ("barrier", line_of(program, "@barr"), 8)


def test_deep_nesting_needs_no_recursion():
    depth = 200
    body = "1 %3 = ult %0, %101\n" + "if %3 {\n" * depth + "}\n" * depth + "if %3 {\n}\n" * 1200 + "32 %99 = ineg %1"
    assert words(kernel(body)) == [0] * 8


def test_what_is_not_supported_faults_only_where_it_is_reached():
    program = kernel("1 %3 = ieq %2, %101\nif %3 {\n32 %4 = fsin_agx %2\n}\n32 %99 = mov %2")
    assert words(program, [1] * 8) == [1] * 8
    with pytest.raises(Fault, match="fsin_agx is not supported") as info:
        words(program)
    assert (info.value.line, info.value.invocation.local_id) == (line_of(program, "fsin_agx"), (4, 0, 0))


def test_the_listener_follows_one_invocation():
    program, steps = kernel(SWAP), []
    words(program, listener=steps.append)
    mine = [(step, step.invocations.tolist().index(2)) for step in steps if 2 in step.invocations]
    assert [step.value[0, at] for step, at in mine if step.instr.line == line_of(program, "%4 = phi")] == [0, 1, 2]
    assert [step.value[0, at] for step, at in mine if isinstance(step.instr, If)] == [False, False, True]
    assert [step.instr.line for step, _ in mine[-3:-1]] == [line_of(program, "break"), line_of(program, "%99 = ")]


def test_old_registers_and_modifiers_run_without_changing_the_shader():
    program = shader("""shader: MESA_SHADER_COMPUTE
workgroup-size: 1, 1, 1
decl_function main (0 params)
impl main {
	decl_reg vec2 32 r0
	block block_0:
	vec1 32 ssa_0 = load_const (0x00000000)
	vec2 32 ssa_1 = intrinsic load_ssbo (ssa_0, ssa_0) (access=0, align_mul=4, align_offset=0)
	r0.x = fadd -ssa_1.x, abs(ssa_1.y)
	r0.y = fmul.sat ssa_1.x, ssa_1.x
	intrinsic store_ssbo (r0, ssa_0, ssa_0) (wrmask=xy /*3*/, access=0, align_mul=4, align_offset=0)
	block block_1:
}""")
    text, data = to_text(program), np.array([2, -5], np.float32)
    assert run(program, make_launch(ssbo={0: data}))["ssbo0"].tolist() == [3, 1]
    assert (to_text(program), data.tolist()) == (text, [2, -5])
