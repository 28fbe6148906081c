import numpy as np
import pytest

from irval.interp import Fault, make_launch, run
from irval.launch.model import LaunchError, Local
from tests.interp.shaders import MEMORY, kernel, line_of, shader, words

LOCAL = "decl_var  INTERP_MODE_NONE none"


def test_an_access_out_of_bounds_names_the_line_the_invocation_and_the_offset():
    program = kernel(f"32 %99 = @load_ssbo (%1, %2) ({MEMORY})")
    data = [0, 0, 0, 29, 0, -4, 0, 0]
    with pytest.raises(Fault, match="reads 4 bytes at offset 29 of ssbo0, which has 32 bytes") as info:
        words(program, data)
    assert (info.value.line, info.value.invocation.global_id) == (line_of(program, "%99 = "), (3, 0, 0))
    assert words(program, data, robust=True) == [0] * 8


def test_an_access_need_not_be_aligned():
    program = kernel("32 %99 = @load_ssbo (%1, %0) (access=none, align_mul=1, align_offset=0)", 2)
    assert words(program, [0x44332211, 0x88776655]) == [0x44332211, 0x55443322]


def test_a_missing_binding_is_named_before_anything_runs():
    steps = []
    with pytest.raises(LaunchError, match=r"ubo.8: is missing, but line \d+"):
        words(kernel(f"32 %3 = iadd %101, %101\n32 %99 = @load_ubo (%3, %1) ({MEMORY})"), listener=steps.append)
    assert not steps


def test_each_lane_may_choose_its_buffer():
    program = kernel(f"32 %99 = @load_ubo (%2, %1) ({MEMORY})", 3)
    ubo = {1: np.array([10], np.uint32), 2: np.array([20], np.uint32)}
    assert words(program, [2, 1, 2], launch={"ubo": ubo}) == [20, 10, 20]
    with pytest.raises(Fault, match=r"ubo.5, which the launch does not bind"):
        words(program, [2, 5, 2], launch={"ubo": ubo})


@pytest.mark.parametrize(
    ("atomic", "want"),
    [
        ("shared_atomic (%1, %2) (base=0, atomic_op=iadd)", [0, 5, 8, 7] * 2),
        ("shared_atomic_add (%1, %2) (base=0)", [0, 5, 8, 7] * 2),
        ("shared_atomic (%1, %2) (base=0, atomic_op=imax)", [0, 5, 5, 5] * 2),
        ("shared_atomic_umax (%1, %2) (base=0)", [0, 5, 5, 2**32 - 1] * 2),
        ("shared_atomic_exchange (%1, %2) (base=0)", [0, 5, 3, 2**32 - 1] * 2),
        ("shared_atomic_swap (%1, %1, %2) (base=0, atomic_op=cmpxchg)", [0, 5, 5, 5] * 2),
        ("shared_atomic (%1, %2) (base=0, atomic_op=inc_wrap)", [0, 1, 2, 3] * 2),
    ],
)
def test_atomics_take_turns_within_each_groups_shared_memory(atomic, want):
    assert words(kernel(f"32 %99 = @{atomic}", 4, "shared_size: 4"), [5, 3, -1, 9] * 2, groups=2) == want


def test_scratch_is_private_and_has_the_headers_size():
    body = "@store_scratch (%0, %1) (align_mul=4, align_offset=0, wrmask=x)\n"
    program = kernel(body + "32 %99 = @load_scratch (%2) (align_mul=4, align_offset=0)", 2, "scratch: 8")
    assert words(program, [0, 0]) == [0, 1]
    with pytest.raises(Fault, match="offset 8 of scratch memory"):
        words(program, [0, 8])


def test_global_memory_and_constant_data_come_from_the_launch():
    program = kernel(
        f"""64 %3 = u2u64 %2
        32 %4 = @load_global (%3) ({MEMORY})
        32 %5 = @load_constant (%1) (base=4, range=4, {MEMORY})
        32 %99 = iadd %4, %5""",
        2,
    )
    launch = {"global_memory": {0x1000: np.arange(4, dtype=np.uint32)}, "constants": np.array([0, 100], np.uint32)}
    assert words(program, [0x100C, 0x1004], launch=launch) == [103, 101]
    with pytest.raises(Fault, match="out-of-bounds"):
        words(program, [0x1000, 0x10], launch=launch)


def test_an_indexed_register():
    body = """32 %3 = @decl_reg (num_components=1, num_array_elems=3, bit_size=32, divergent=1)
    @store_reg (%101, %3) (base=2, wrmask=x, legacy_fsat=0)
    32 %99 = @load_reg_indirect (%3, %0) (base=1, legacy_fabs=0, legacy_fneg=0)"""
    assert words(kernel(body, 2), [9, 9]) == [0, 4]


STRUCTS = """32 %3 = deref_var &table (function_temp uint[3])
    32 %4 = deref_var &a (function_temp S)
    32 %5 = deref_struct &%4->items (function_temp uint[3])
    32 %20 = deref_array &(*%5)[*] (function_temp uint)
    32 %21 = deref_array &(*%3)[*] (function_temp uint)
    @copy_deref (%20, %21) (dst_access=0, src_access=0)
    32 %6 = deref_struct &%4->flag (function_temp bool)
    1 %7 = ieq %0, %0
    @store_deref (%6, %7) (wrmask=x, access=none)
    32 %8 = deref_var &b (function_temp S)
    @copy_deref (%8, %4) (dst_access=0, src_access=0)
    32 %9 = deref_struct &%8->items (function_temp uint[3])
    32 %10 = deref_array &(*%9)[%2] (function_temp uint)
    32 %99 = @load_deref (%10) (access=none)"""
STRUCT_LOCALS = f"{LOCAL} uint[3] table = {{ {{ 0x0a }}, {{ 0x0b }}, {{ 0x0c }} }}\n{LOCAL} S a\n{LOCAL} S b"


def test_a_struct_is_laid_out_from_its_derefs_and_its_arrays_are_checked():
    program = kernel(STRUCTS, 3, local=STRUCT_LOCALS)
    assert words(program, [2, 0, 1]) == [12, 10, 11]
    with pytest.raises(Fault, match=r"index 3 is outside the uint\[3\] in b") as info:
        words(program, [2, 3, 1])
    assert info.value.invocation.index == 1


def test_ssbo_variables_follow_each_other_in_their_block():
    header = """decl_var ssbo INTERP_MODE_NONE none uint[] rest (1, 0, 0)
decl_var ssbo INTERP_MODE_NONE none uvec2 head (0, 0, 0)"""
    body = """32 %3 = deref_var &rest (ssbo uint[])
    32 %4 = deref_array &(*%3)[%0] (ssbo uint)
    32 %5 = @load_deref (%4) (access=none)
    32 %6 = @deref_buffer_array_length (%3) (access=none)
    32 %99 = iadd %5, %6"""
    assert words(kernel(body, 2, header), [0, 0, 10, 20, 30]) == [13, 23, 10, 20, 30]


def test_the_layout_of_a_struct_in_a_buffer_is_never_guessed():
    body = """32 %3 = deref_var &s (ssbo S)
    32 %4 = deref_struct &%3->late (ssbo uint)
    32 %99 = @load_deref (%4) (access=none)"""
    with pytest.raises(Fault, match="does not show how S is laid out"):
        words(kernel(body, header="decl_var ssbo INTERP_MODE_NONE none S s (0, 0, 0)"))


def test_an_opencl_kernel_takes_pointers_and_local_memory():
    program = shader("""shader: MESA_SHADER_KERNEL
ptr_size: 64
decl_function scale (64 data, 64 spare, 32 factor)
impl scale {
    64 %0 = @load_param (param_idx=0)
    64 %1 = @load_param (param_idx=1)
    32 %2 = @load_param (param_idx=2)
    64x3 %3 = @load_global_invocation_id
    64 %4 = mov %3.x
    64 %5 = deref_cast (uint8_t *)%0 (global uint8_t)  (ptr_stride=1, align_mul=0, align_offset=0)
    64 %6 = deref_ptr_as_array &(*%5)[%4] (global uint8_t)
    64 %7 = deref_cast (uint *)%1 (shared uint)  (ptr_stride=0, align_mul=0, align_offset=0)
    32 %8 = @deref_atomic (%7, %2) (access=none, atomic_op=iadd)
    8 %9 = @convert_alu_types (%8) (src_type=int32, dest_type=uint8, rounding_mode=undef, saturate=1)
    @store_deref (%6, %9) (wrmask=x, access=none)
}""")
    launch = make_launch(groups=[2], local=[3], args=[np.zeros(6, np.uint8), Local(4), np.int32(200)])
    assert run(program, launch)["args0"].tolist() == [0, 200, 255] * 2
    with pytest.raises(LaunchError, match="args: has 1 entries, but scale takes 3"):
        run(program, make_launch(local=[3], args=[np.int32(1)]))


def test_images_convert_their_format_and_check_coordinates():
    indices = "image_dim=2D, image_array=false, format=r8g8b8a8_unorm, access=none, range_base=0"
    program = kernel(
        f"""32x4 %3 = vec4 %2, %1, %1, %1
        32x4 %4 = @image_load (%1, %3, %1, %1) ({indices}, dest_type=float32)
        32x4 %5 = fadd %4.wzyx, %4.wzyx
        @image_store (%1, %3, %1, %5, %1) ({indices}, src_type=float32)
        32 %99 = mov %4.w""",
        1,
    )
    pixels = np.array([[[1, 2, 3, 4], [10, 20, 30, 255]]], np.uint8)
    results = run(program, make_launch(ssbo={0: np.array([1], np.uint32)}, image={0: (pixels, "rgba8")}))
    assert results["image0"].tolist() == [[[1, 2, 3, 4], [255, 60, 40, 20]]]
    assert results["ssbo0"].view(np.float32) == 1
    with pytest.raises(Fault, match=r"texel \(2, 0\) is outside image.0, which is 2 by 1"):
        words(program, [2], launch={"image": {0: (pixels, "rgba8")}})
    with pytest.raises(LaunchError, match=r"image.0.format: the array is given as rgba8ui, but the shader says rgba8"):
        words(program, [0], launch={"image": {0: (pixels, "rgba8ui")}})
