"""The interpreter and compiled code see the same bytes when a shader looks at a variable as another type."""

import numpy as np
import pytest

from irval import device
from irval.backend_gen.codegen import compile_shader
from irval.interp import make_launch, run

from .shaders import MEMORY, shader


def run_compiled(program, launch):
    return device.run(device.load_kernel(compile_shader(program).zebin), launch)


def viewing(stage, written, viewed):
    """Fill a `uvec3[2]` with 1 to 6, copy it to another, and store the fifth word of the copy."""
    shared_lines = local_lines = ""
    for name, mode in (("a", written), ("b", viewed)):
        if mode == "shared":
            shared_lines += f"decl_var shared INTERP_MODE_NONE none uvec3[2] {name}\n"
        else:
            local_lines += f"decl_var INTERP_MODE_NONE none uvec3[2] {name}\n"
    return shader(f"""shader: MESA_SHADER_{stage}
workgroup_size: 1, 1, 1
{shared_lines}
impl main {{
    {local_lines}
    32 %0 = load_const (0)
    32x3 %1 = load_const (1, 2, 3)
    32x3 %2 = load_const (4, 5, 6)
    32 %3 = deref_var &a ({written} uvec3[2])
    32 %4 = deref_array &(*%3)[0] ({written} uvec3)
    32 %5 = deref_array &(*%3)[1] ({written} uvec3)
    @store_deref (%4, %1) (wrmask=xyz, access=none)
    @store_deref (%5, %2) (wrmask=xyz, access=none)
    32 %6 = deref_var &b ({viewed} uvec3[2])
    @copy_deref (%6, %3) (dst_access=none, src_access=none)
    32 %7 = deref_cast (uint[6] *)%6 ({viewed} uint[6])  (ptr_stride=0, align_mul=0, align_offset=0)
    32 %8 = deref_array &(*%7)[4] ({viewed} uint)
    32 %9 = @load_deref (%8) (access=none)
    @store_ssbo (%9, %0, %0) (wrmask=x, {MEMORY})
}}
""")


@pytest.mark.parametrize("engine", [run, run_compiled])
@pytest.mark.parametrize(
    ("stage", "written", "viewed", "fifth_word"),
    [
        ("COMPUTE", "function_temp", "function_temp", 5),
        ("COMPUTE", "shared", "function_temp", 5),
        ("COMPUTE", "function_temp", "shared", 4),
        ("COMPUTE", "shared", "shared", 4),
        ("KERNEL", "function_temp", "function_temp", 4),
    ],
)
def test_vectors_of_three_are_packed_only_in_temporaries(engine, stage, written, viewed, fifth_word):
    launch = make_launch(groups=(1, 1, 1), ssbo={0: np.zeros(1, np.uint32)})
    assert engine(viewing(stage, written, viewed), launch)["ssbo0"].tolist() == [fifth_word]
