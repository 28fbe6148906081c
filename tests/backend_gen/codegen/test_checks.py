"""Overruns, broken promises and unknown words stop a run on both engines, at the user's line."""

import numpy as np
import pytest

from irval import device, interp
from irval.backend_gen.codegen import UnsupportedError, compile_shader
from irval.debug import Session
from irval.interp import make_launch
from irval.launch.faults import Fault
from irval.launch.model import LaunchError
from irval.read import parse
from tests.backend_gen.codegen.support import kernel, run_both, simulate
from tests.interp.shaders import line_of

START = """
    32 %0 = load_const (0)
    32 %1 = @load_ssbo (%0, %0)
    32 %2 = load_const (1)
"""
ARRAY = "32 %3 = deref_var &a ({0} uint[2])\n 32 %4 = deref_array &(*%3)[%1] ({0} uint)\n"
LOCAL = "decl_var function_temp uint[2] a\n" + START + ARRAY.format("function_temp")
REGISTER = "32 %3 = @decl_reg (num_components=1, num_array_elems=2, bit_size=32)" + START
KEEP = "\n@store_ssbo (%9, %0, %0)"
IMAGES = "decl_var uniform INTERP_MODE_NONE none r32_uint {} images (0, 0, 0)"
TEXEL = "32x4 %8 = vec4 %0, %0, %0, %0\n 32x4 %9 = @image_deref_load (%5, %8, %0, %0) (image_dim=2D)"


def launch_with(index, **keys):
    ssbo = {0: np.array([index, 0], np.int64).astype(np.uint32), **keys.pop("ssbo", {})}
    return make_launch(groups=(1, 1, 1), ssbo=ssbo, ubo={0: np.arange(6, dtype=np.uint32)}, **keys)


def fault_of(run, *args):
    with pytest.raises(Fault) as caught:
        run(*args)
    return caught.value


# The body, the header, a sound index, a wild one, and the words of the device. The last access is at fault.
OVERRUNS = {
    "local": (LOCAL + "@store_deref (%4, %2)", "", 1, 1000, "index 1000 of an array of 2 in a"),
    "negative": (LOCAL + "32 %9 = @load_deref (%4)" + KEEP, "", 0, -1, "index -1 of"),
    "wrapping": (LOCAL + "@store_deref (%4, %2)", "", 0, 1 << 30, "index 1073741824 of"),
    "shared": (START + ARRAY.format("shared") + "@store_deref (%4, %2)", "decl_var shared uint[2] a", 1, 2, "in a"),
    "scratch": (START + "@store_scratch (%2, %1)", "scratch: 8", 4, 8, "of scratch memory, which has 8 bytes"),
    "register": (REGISTER + "@store_reg_indirect (%2, %3, %1)", "", 1, 2, "index 2 of an array of 2 in the register"),
    "wide binding": (START + "64 %3 = pack_64_2x32_split %0, %1\n @store_ssbo (%2, %3, %0)", "", 0, 1, "does not bind"),
    "masked": (START + "32 %3 = @load_ubo (%0, %1)\n 32 %9 = iand %3, %2" + KEEP, "", 20, 24, "which has 24 bytes"),
    "shifted": (START + "@store_ssbo (%2, %0, %1) (offset_shift=2)", "", 1, 1 << 30, "offset 4294967296"),
    "binding": (START + "@store_ssbo (%2, %1, %0)", "", 0, 16, "ssbo.16, which the launch does not bind"),
}
ONLY_FROM_SOURCE = {
    "unused": (START + "32 %9 = @load_ssbo (%0, %1)", "", 4, 8, "offset 8 of buffer `ssbo0`"),
    "range": (START + "32 %9 = @load_ubo (%0, %1) (range_base=4, range=8)" + KEEP, "", 8, 12, "`range`"),
    "alignment": (START + "@store_ssbo (%2, %0, %1) (align_mul=8, align_offset=4)", "", 4, 0, "4 past a multiple of 8"),
}


@pytest.mark.parametrize("name", OVERRUNS | ONLY_FROM_SOURCE)
def test_a_stray_access_faults_at_its_line(name):
    body, header, sound, wild, words = (OVERRUNS | ONLY_FROM_SOURCE)[name]
    shader = kernel(body, "1, 1, 1", header)
    guilty = [line for line in body.removesuffix(KEEP).splitlines() if "@" in line][-1].strip()
    wanted = fault_of(interp.run, shader, launch_with(wild))
    assert (wanted.kind, wanted.line) == (
        "misaligned" if name == "alignment" else "out-of-bounds",
        line_of(shader, guilty),
    )
    for checked in {True, name in ONLY_FROM_SOURCE}:
        _, compiled = run_both(shader, launch_with(sound), checked=checked)
        got = fault_of(simulate, compiled, launch_with(wild))
        assert (got.kind, got.line) == (wanted.kind, wanted.line)
        assert words in got.problem


def test_a_register_with_a_constant_index_is_checked_too():
    shader = kernel(REGISTER + "@store_reg (%2, %3) (base=2)", "1, 1, 1")
    assert "index 2 of an array of 2" in fault_of(simulate, compile_shader(shader), launch_with(0)).problem


PUSHED = START + "32 %3 = load_const (64)\n 32 %9 = @load_ubo (%0, %3)" + KEEP


def test_a_short_ubo_faults_from_source_and_is_refused_where_it_is_pushed(tmp_path):
    shader = kernel(PUSHED, "1, 1, 1")
    (tmp_path / "k.nir").write_text("\n".join(shader.source.lines))
    assert fault_of(device.run, device.load_kernel(tmp_path / "k.nir"), launch_with(0)).kind == "out-of-bounds"
    with pytest.raises(LaunchError, match=r"ubo\.0: has 24 bytes, but the kernel reads 4 at offset 64"):
        simulate(compile_shader(shader), launch_with(0))


def test_a_computed_binding_reaches_as_many_as_the_header_says():
    body, launch = START + "@store_ssbo (%2, %1, %0)", launch_with(16, ssbo={16: np.zeros(1, np.uint32)})
    assert run_both(kernel(body, "1, 1, 1", "num_ssbos: 17"), launch)[0]["ssbo16"].tolist() == [1]
    with pytest.raises(LaunchError, match="num_ssbos: 17"):
        simulate(compile_shader(kernel(body, "1, 1, 1")), launch)


@pytest.mark.parametrize("binding", [16, 239])
def test_from_source_it_reaches_all_that_the_launch_binds(tmp_path, binding):
    path, shader = tmp_path / "k.nir", kernel(START + "@store_ssbo (%2, %1, %0)", "1, 1, 1")
    path.write_text("\n".join(shader.source.lines))
    launch = launch_with(binding, ssbo={binding: np.zeros(1, np.uint32)})
    assert device.run(device.load_kernel(path), launch)[f"ssbo{binding}"].tolist() == [1]
    session = Session.open(path, launch)
    session.run()
    assert session.detach()[f"ssbo{binding}"].tolist() == [1]
    with pytest.raises(LaunchError, match="a binding table holds 240"):
        device.run(device.load_kernel(path), launch_with(0, ssbo={240: np.zeros(1, np.uint32)}))


@pytest.mark.parametrize(
    ("indices", "wanted"),
    [
        ("", ["fence", "barrier"]),
        ("(execution_scope=WORKGROUP, mem_modes=512)", ["fence", "barrier"]),
        ("(execution_scope=WORKGROUP, mem_modes=0)", ["barrier"]),
        ("(execution_scope=SUBGROUP, mem_modes=shared)", ["fence"]),
    ],
)
def test_what_a_barrier_leaves_out_is_full(indices, wanted):
    stages = {}
    compile_shader(kernel(f"@barrier {indices}", "64, 1, 1"), on_stage=stages.__setitem__)
    assert [word for word in stages["optimised, SIMD16"].split() if word in ("fence", "barrier")] == wanted


@pytest.mark.parametrize("memory", ["shared", "scratch"])
def test_memory_whose_size_the_header_leaves_out(memory):
    body = START + f"@store_{memory} (%1, %1)\n 32 %3 = @load_{memory} (%1)\n 32 %9 = iadd %3, %2" + KEEP
    assert run_both(kernel(body, "1, 1, 1"), launch_with(4000))[0]["ssbo0"][0] == 4001


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("@store_ssbo (%2, %0, %0) (wrmsk=x)", "index `wrmsk`"),
        ("@store_ssbo (%2, %0, %0) (wrmask)", "`wrmask`"),
        ("@store_ssbo (%2, %0, %0) (offset_shift=40)", "`offset_shift=40`"),
        ("@store_ssbo (%2, %0, %0) (access=volatle)", "`access=volatle`"),
        ("@barrier (execution_scope=WORKGRUP)", "`execution_scope=WORKGRUP`"),
        ("32x2 %4 = vec2 %0, %2\n @store_ssbo (%2, %4, %0)", "descriptor"),
        ("32 %9 = faddd %1, %2", "`faddd` is not a known"),
        ("@stor_ssbo (%2, %0, %0)", "`@stor_ssbo` is not a known"),
    ],
)
def test_what_is_not_understood_stops_both_engines_even_if_it_never_runs(line, words):
    shader = kernel(START + f"1 %3 = ieq %0, %2\n if %3 {{\n {line}\n }}", "1, 1, 1")
    fault = fault_of(interp.run, shader, launch_with(0))
    assert (fault.kind, fault.line) == ("unsupported", line_of(shader, line.splitlines()[-1].strip()))
    assert words in fault.problem
    with pytest.raises(UnsupportedError, match=words):
        compile_shader(shader)


def test_a_misspelt_size_is_not_taken_for_a_missing_one():
    shader = kernel(START + "@store_scratch (%2, %1)", "1, 1, 1", "scratch_size: 8")
    assert "`scratch_size: 8`" in fault_of(interp.run, shader, launch_with(8)).problem


def test_an_image_inside_a_struct_is_refused():
    path = "32 %3 = deref_var &images (uniform Both)\n 32 %5 = deref_struct &%3->second (uniform uimage2D)\n"
    shader = kernel(START + path + TEXEL, "1, 1, 1", IMAGES.format("Both"))
    assert "inside a struct" in fault_of(interp.run, shader, launch_with(0)).problem
    with pytest.raises(UnsupportedError, match="inside a struct"):
        compile_shader(shader)


@pytest.mark.parametrize("bits", [32, 64])
def test_a_global_pointer_does_not_reach_the_next_argument(bits):
    shader = parse(f"""shader: MESA_SHADER_KERNEL
        workgroup_size: 1, 1, 1
        decl_function main ({bits}, {bits}) (entrypoint)
        impl main {{
            {bits} %0 = @load_param (param_idx=0)
            {bits} %1 = load_const (8192)
            {bits} %2 = iadd %0, %1
            32 %3 = load_const (7)
            @store_global (%3, %2)
        }}""")
    launch = make_launch(groups=(1, 1, 1), args=[np.zeros(4, np.uint32), np.zeros(4096, np.uint32)])
    assert "offset 8192 of args0" in fault_of(interp.run, shader, launch).problem


def test_an_opencl_vec3_has_room_for_the_vec4_that_clang_stores_in_it():
    shader = parse(f"""shader: MESA_SHADER_KERNEL
        workgroup_size: 1, 1, 1
        impl main {{
            decl_var function_temp uvec3 here
            {START}
            32 %3 = deref_var &here (function_temp uvec3)
            32 %4 = deref_cast (uvec4 *)%3 (function_temp uvec4) (ptr_stride=0, align_mul=16, align_offset=0)
            32x4 %5 = vec4 %1, %1, %2, %1
            @store_deref (%4, %5)
            32x3 %6 = @load_deref (%3)
            32 %9 = mov %6.z {KEEP}
        }}""")
    assert run_both(shader, launch_with(7))[0]["ssbo0"][0] == 1
