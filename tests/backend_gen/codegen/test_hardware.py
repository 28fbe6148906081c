"""What hardware and Intel's runtime need of a kernel, and the simulated GPU can do without."""

import subprocess

import numpy as np
import pytest
from attrs import evolve

from irval.backend_gen.binary import load_zebin
from irval.backend_gen.codegen import compile_shader
from irval.backend_gen.isa import Msg, Op, Target, Type, check, check_workarounds, decode_all, decode_message
from irval.device import Job, load_kernel, make_launch
from irval.errors import IrvalError
from irval.read import parse

SHADER = parse("""
shader: MESA_SHADER_COMPUTE
workgroup_size: 32, 1, 1
scratch: 64
impl main {
    32   %0 = @load_local_invocation_index
    32   %1 = load_const (0)
    32   %2 = load_const (4)
    32   %3 = imul %0, %2
    32x2 %4 = @load_ssbo (%1, %1) (access=none, align_mul=4, align_offset=0)
    32   %5 = pack_half_2x16 %4
    1    %6 = ult %0, %2
    if %6 {
        @store_scratch (%5, %3) (wrmask=x, align_mul=4, align_offset=0)
        @barrier (execution_scope=NONE, memory_scope=DEVICE, mem_semantics=ACQ|REL, mem_modes=ssbo)
    } else {
        @store_ssbo (%5, %2, %3) (wrmask=x, access=none, align_mul=4, align_offset=0)
    }
    32   %7 = @load_ubo (%1, %3) (access=none, align_mul=4, align_offset=0, range_base=0, range=-1)
    1    %8 = ult %7, %0
    32   %9 = b2i32 %8
    @store_ssbo (%9, %1, %3) (wrmask=x, access=none, align_mul=4, align_offset=0)
}
""")


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("target", Target)
def test_the_assembled_code_takes_every_precaution(target, debug):
    program = [item.instruction for item in decode_all(compile_shader(SHADER, target, debug=debug).code, target)]
    assert check(program, target) == check_workarounds(program, target) == []
    assert [each.branch_control for each in program if each.op is Op.ELSE] == [target != "hsw"]
    assert any(each.dst and each.dst.type is Type.HF for each in program) == (target != "hsw")
    sends = [(at, decode_message(each.sfid, each.desc, target)) for at, each in enumerate(program) if each.op.is_send]
    (fence,) = [at for at, message in sends if message.kind is Msg.MEMORY_FENCE and message.commit]
    assert program[fence + 1].srcs[0].nr == program[fence].dst.nr


def test_each_surface_is_an_argument_with_a_binding_table_entry(program, tmp_path):
    (tmp_path / "k.zebin").write_bytes(compile_shader(SHADER).zebin)
    kernel = load_zebin(tmp_path / "k.zebin").kernel()
    spaces = {each.arg_index: each.addrspace for each in kernel.payload_arguments}
    table = {entry.bti_value: spaces[entry.arg_index] for entry in kernel.binding_table_indices}
    assert table == {0: "global", 1: "global", 2: "constant"}
    assert {each.bti: each.kind for each in kernel.nir.surfaces} == {0: "ssbo", 1: "ssbo", 2: "ubo"}
    command = [program("ocloc"), "validate", "-file", "k.zebin"]
    report = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    assert "Number of binding table entries 3" in report


@pytest.mark.parametrize("kept", [0, 2])
def test_the_runtime_refuses_a_surface_with_no_binding_table_entry(kept):
    kernel = load_kernel(compile_shader(SHADER).zebin)
    info = evolve(kernel.info, binding_table_indices=kernel.info.binding_table_indices[:kept])
    words = np.zeros(32, np.uint32)
    with pytest.raises(IrvalError, match="has no binding table entry for"):
        Job(evolve(kernel, info=info), make_launch(groups=[1], ssbo={0: words, 1: words.copy()}, ubo={0: words.copy()}))
