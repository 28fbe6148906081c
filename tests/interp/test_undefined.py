"""Results that NIR leaves undefined are the filler of a run that has one, and results that depend on Mesa's version."""

import numpy as np
import pytest

from irval.backend_gen.codegen import compile_shader
from irval.device import load_kernel
from irval.device import run as run_on_device
from irval.interp import make_launch, run
from irval.interp.program import Program
from irval.interp.runner import run_program
from irval.passes import ConstantFolding
from tests.interp.shaders import kernel, shader, words

FILLER = 0xA4A4A4A4
ONE, MINUS_ONE, TWO_TO_THE_31 = 0x3F800000, 0xBF800000, 0x4F000000


def filled(program, launch):
    return run_program(Program(program), launch, None, 1000, False, undefined=FILLER & 0xFF)


@pytest.mark.parametrize(
    ("code", "defined", "undefined"),
    [
        ("udiv %101, %2", 2, 0),
        ("imod %101, %2", 3, 0),
        ("f2i32 %2", ONE, TWO_TO_THE_31),
        ("f2i32_rtne %2", ONE, TWO_TO_THE_31),
        ("f2u32 %2", TWO_TO_THE_31, MINUS_ONE),
        ("fpow %2, %2", ONE, MINUS_ONE),
        ("ubitfield_extract %0, %2, %101", 28, 29),
        ("extract_u8 %101, %2", 3, 4),
        ("udot_2x16_uadd_sat %2, %2, %101", 0x016AFFFF, 0x016BFFFF),
        ("sdot_2x16_iadd_sat %2, %2, %101", 0x80008001, 0x80008000),
        ("iadd.nuw %2, %101", 0xFFFFFFFB, 0xFFFFFFFC),
        ("iadd.nsw %2, %101", 0x7FFFFFFB, 0x7FFFFFFC),
    ],
)
def test_an_opcode_outside_its_domain(code, defined, undefined):
    program = kernel(f"32 %99 = {code}", size=2)
    launch = make_launch(groups=(1, 1, 1), ssbo={0: np.array([defined, undefined], np.uint32)})
    assert filled(program, launch)["ssbo0"].tolist() == [run(program, launch)["ssbo0"][0], FILLER]


def test_read_invocation_needs_a_uniform_index():
    program = kernel("32 %99 = @read_invocation (%0, %2)", size=2)
    for indices, expected in ([1, 1], 1), ([1, 0], FILLER):
        launch = make_launch(groups=(1, 1, 1), ssbo={0: np.array(indices, np.uint32)})
        assert filled(program, launch)["ssbo0"].tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("code", "needs_its_quad"),
    [
        ("@ddx_fine (%1)", True),
        ("(float32)tex %1 (coord), 0 (texture), 0 (sampler)", True),
        ("(float32)txl %1 (coord), %0 (lod), 0 (texture), 0 (sampler)", False),
    ],
)
def test_derivatives_in_divergent_control_flow(code, needs_its_quad):
    size = "32" if "@" in code else "32x4"
    program = shader(f"""shader: MESA_SHADER_FRAGMENT
impl main {{
    32 %0 = load_const (0)
    32 %1 = @load_input (%0) (base=0, component=0, dest_type=float32, io location=VARYING_SLOT_VAR0 slots=1)
    1 %2 = flt %0, %1
    if %2 {{
        {size} %3 = {code}
        32 %4 = mov %3.x
        @store_output (%4, %0) (base=0, wrmask=x, component=0, src_type=uint32, io location=FRAG_RESULT_DATA0 slots=1)
    }}
}}""")
    launch = make_launch(inputs={"VARYING_SLOT_VAR0": np.array([1, 2, 3, 4, 1, 2, 3, -4], np.float32)})
    is_undefined = filled(program, launch)["out:FRAG_RESULT_DATA0"][:7, 0] == FILLER
    assert is_undefined.tolist() == [False] * 4 + [needs_its_quad] * 3


@pytest.mark.parametrize(("bit_size", "component"), [(8, 13), (16, 1), (16, 7), (32, 3), (64, 1)])
def test_the_component_of_load_ubo_vec4_counts_in_the_results_size(bit_size, component):
    load = f"{bit_size} %3 = @load_ubo_vec4 (%1, %1) (access=none, base=0, component={component})"
    launch = {"ubo": {0: np.arange(128 // bit_size, dtype=f"uint{bit_size}")}}
    assert words(kernel(f"{load}\n32 %99 = u2u32 %3", size=1), [0], launch=launch) == [component]


@pytest.mark.parametrize(("header", "packed"), [("", 0x04030301), ("max_subgroup_size: 128", 0x04030201)])
def test_pack_uvec4_to_uint_masks_its_bytes_in_mesa_26(header, packed):
    program = kernel("32x4 %3 = load_const (0x101, 2, 3, 4)\n32 %99 = pack_uvec4_to_uint %3", size=1, header=header)
    launch = make_launch(groups=(1, 1, 1), ssbo={0: np.zeros(1, np.uint32)})
    assert run_on_device(load_kernel(compile_shader(program).zebin), launch)["ssbo0"].tolist() == [packed]
    ConstantFolding()(program)
    assert words(program, [0]) == [packed]
