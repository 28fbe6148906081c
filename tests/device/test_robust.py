"""A robust run gives the same results on both engines."""

import numpy as np
import pytest

from irval import interp, parse_file
from irval.device import load_kernel, make_launch
from irval.device.runtime.checking import run_robustly

SHADER = """shader: MESA_SHADER_COMPUTE
workgroup_size: 8, 1, 1
shared_size: 40
impl main {{
    32x3  %0 = @load_global_invocation_id
    32    %1 = load_const (0x00000000)
    32    %2 = load_const (0x00000001)
    32    %3 = load_const (0x00000020)
    32    %4 = imul %0.x, %3
    {bits}x4  %5 = @load_ssbo (%1, %4) (access=none, align_mul=8, align_offset=0)
    {bits}x4  %6 = @load_ubo (%1, %1) (access=none, align_mul=8, align_offset=0, range_base=0, range=-1)
    {bits}x4  %7 = @load_ubo (%2, %1) (access=none, align_mul=8, align_offset=0, range_base=0, range=-1)
    {bits}x4  %8 = iadd %5, %6
    {bits}x4  %9 = iadd %8, %7
    @store_shared (%9, %4) (base=0, wrmask=xyzw, align_mul=8, align_offset=0)
    {bits}x4  %10 = @load_shared (%4) (base=0, align_mul=8, align_offset=0)
    {bits}x4  %11 = iadd %9, %10
    @store_ssbo (%11, %2, %4) (wrmask=xzw, access=none, align_mul=8, align_offset=0)
}}
"""


@pytest.mark.parametrize(("bits", "target"), [(16, "skl"), (32, "skl"), (32, "hsw"), (64, "bdw")])
def test_vectors_that_are_partly_outside_and_a_buffer_that_is_not_bound(tmp_path, bits, target):
    (tmp_path / "k.nir").write_text(SHADER.format(bits=bits))
    stride = 256 // bits
    source, out, uniforms = (
        np.arange(1, size + 1, dtype=f"uint{bits}") for size in (2 * stride + 2, 4 * stride + 3, 3)
    )
    launch = make_launch(ssbo={0: source, 1: out}, ubo={0: uniforms})
    wanted = interp.run(parse_file(tmp_path / "k.nir"), launch, robust=True)["ssbo1"]
    assert wanted[-1] == 3
    assert run_robustly(load_kernel(tmp_path / "k.nir", target=target), launch)["ssbo1"].tolist() == wanted.tolist()
