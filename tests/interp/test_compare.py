import numpy as np
import pytest

from irval.interp import Fault, first_difference, make_launch, run, seeded_launch
from tests.interp.shaders import MEMORY, kernel, line_of


def compare(before, after, data, **options):
    return first_difference(kernel(before, len(data)), kernel(after, len(data)), make_launch(ssbo={0: data}), **options)


def test_a_difference_says_where_what_and_who():
    before = kernel("32 %99 = ishr %2, %101")
    data = np.array([1, 2, -16, 4, -1, 0, 0, 0], np.int32)
    difference = first_difference(before, kernel("32 %99 = ushr %2, %101"), make_launch(ssbo={0: data}))
    assert (difference.name, difference.index, difference.count) == ("ssbo0", (2,), 2)
    assert (difference.before.value, difference.after.value) == (-1, 0x0FFFFFFF)
    assert f"from invocation (2, 0, 0) (group (0, 0, 0), local (2, 0, 0)) at line {line_of(before, '@store')}" in str(
        difference
    )


def test_one_nan_equals_another_but_integers_that_look_like_nans_do_not():
    data = np.array([0xFFFFFFFE], np.uint32)
    assert compare("32 %99 = fabs %2", "32 %99 = fadd %2, %2", data) is None
    assert compare("32 %99 = mov %2", "32 %99 = iadd %2, %2", data) is not None


def test_floats_may_differ_only_by_the_tolerance():
    data = np.array([2], np.float32).view(np.uint32)
    arguments = "32 %99 = mov %2", "32 %3 = fsqrt %2\n32 %99 = fmul %3, %3", data
    assert compare(*arguments) is not None
    assert compare(*arguments, tolerance=1e-6) is None


def test_what_comes_of_an_undefined_value_may_be_anything():
    select = "32 %3 = undefined\n1 %4 = ieq %0, %1\n32 %99 = bcsel %4, %3, %2"
    data = np.array([5, 6], np.uint32)
    assert compare(select, "32 %99 = mov %2", data) is None
    assert compare("32 %99 = mov %2", select, data).index == (0,)


def test_a_fault_is_a_difference_only_in_the_second_shader():
    safe, wild, data = "32 %99 = mov %2", f"32 %99 = @load_ssbo (%1, %2) ({MEMORY})", np.array([64], np.uint32)
    assert compare(safe, wild, data).fault.kind == "out-of-bounds"
    with pytest.raises(Fault):
        compare(wild, safe, data)


def test_a_seeded_launch_has_what_the_shader_reads_and_depends_only_on_the_seed():
    program = kernel(f"""32 %3 = @load_ubo (%101, %1) ({MEMORY})
    32x4 %4 = vec4 %0, %0, %1, %1
    32x4 %5 = @image_load (%1, %4, %1, %1) (image_dim=2D, image_array=false, format=r32_uint, dest_type=uint32)
    32 %6 = @load_push_constant (%1) (base=0, range=4, align_mul=4, align_offset=0)
    32 %99 = iadd3 %3, %5.x, %6""")
    first, again, other = (run(program, seeded_launch(program, seed)) for seed in (0, 0, 4))
    assert set(first) == {"ssbo0", "ubo4", "image0"}
    assert np.array_equal(first["ssbo0"], again["ssbo0"])
    assert not np.array_equal(first["ssbo0"], other["ssbo0"])
    assert {0, 1, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 0x3F800000} <= set(first["ubo4"].tolist())
    assert seeded_launch(program, 1).ssbo[0].array.max() <= 8
