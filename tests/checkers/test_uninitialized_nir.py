"""Uninitialised values in NIR. A line that must be reported says so, and the two engines must agree."""

import re

import numpy as np
import pytest

from irval import device
from irval.device.runtime.checking import check as check_on_device
from irval.interp.checking import check as check_on_interpreter
from irval.launch.model import Buffer, Launch
from irval.read import parse_file
from tests.checkers.uninitialized_cases import kind_of

# %1 is the invocation's index, %3 its offset in the buffer, %4 a zero that is loaded, and %5 is undefined.
SHADER = """shader: MESA_SHADER_COMPUTE
workgroup_size: 8, 1, 1
shared_size: 64
scratch: 16
decl_function main () (entrypoint)
decl_function helper (32)
impl main {{
    decl_var INTERP_MODE_NONE none int[4] a
    decl_var INTERP_MODE_NONE none int[4] b
    block b0:
    32 %0 = load_const (0x00000000)
    32 %1 = @load_local_invocation_index
    32 %2 = load_const (0x00000004)
    32 %3 = ishl %1, %2
    32 %4 = @load_ssbo (%0, %3) (access=none, align_mul=4, align_offset=0)
    32 %5 = undefined
    32 %6 = load_const (0x000000ff)
{}
}}
impl helper {{
    decl_var INTERP_MODE_NONE none int kept
    block b0:
    32 %0 = load_const (0x00000000)
    32 %1 = @load_param (param_idx=0)
    32 %2 = deref_var &kept (function_temp int)
    1 %3 = ieq %1, %0
    if %3 {{
        block b1:
        @store_deref (%2, %0) (wrmask=x, access=none)
    }} else {{
        block b2:
    }}
    block b3:
    32 %4 = @load_deref (%2) (access=none)
    32 %5 = load_const (0x00000004)
    32 %6 = @ssbo_atomic (%0, %5, %4) (access=none, atomic_op=iadd) // helper
}}
"""
ALIGNED = "align_mul=4, align_offset=0"
BARRIER = "@barrier (execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)"


def out(value, mask="x", mark=""):
    return f"@store_ssbo (%{value}, %0, %3) (wrmask={mask}, access=none, {ALIGNED}){mark and ' // ' + mark}"


def bad(value, mask="x"):
    return out(value, mask, "output")


def branch(condition, mark=""):
    return f"if %{condition} {{ {mark}\nblock b1:\n{out(1)}\n}} else {{\nblock b2:\n}}\nblock b3:"


def element(number, variable, index):
    return [
        f"32 %{number} = deref_var &{variable} (function_temp int[4])",
        f"32 %{number + 1} = deref_array &(*%{number})[{index}] (function_temp int)",
    ]


CASES = {
    "undef": ["32 %7 = fadd %5, %1", bad(7)],
    "unused": ["32 %7 = udiv %1, %5", out(1)],
    "branch": ["1 %7 = ilt %5, %1", branch(7, "// branch")],
    "decided branch": ["1 %7 = ilt %5, %1", "1 %8 = ine %4, %0", "1 %9 = iand %7, %8", branch(9)],
    "address": ["32 %7 = iand %5, %2", f"32 %8 = @load_ssbo (%0, %7) (access=none, {ALIGNED}) // address"],
    "write mask": ["32x3 %7 = vec3 %1, %5, %1", out(7, "xz"), bad(7, "xy")],
    "swizzle": ["32x2 %7 = vec2 %1, %5", "32x2 %8 = fmul %7, %7", "32 %9 = mov %8.x", out(9)],
    "times zero": ["32 %7 = imul %5, %4", out(7), "32 %8 = iand %5, %0", out(8), "32 %9 = fmul %5, %4", bad(9)],
    "mask": ["32 %7 = ior %5, %6", "32 %8 = iand %7, %6", out(8), bad(7), "1 %9 = ieq %7, %0", branch(9)],
    "select": ["1 %7 = ieq %4, %0", "32 %8 = bcsel %7, %1, %5", out(8), "32 %9 = bcsel %7, %5, %1", bad(9)],
    "minimum": ["32 %7 = umin %5, %4", out(7), "32 %8 = imin %5, %4", bad(8), "32 %9 = umax %5, %1", bad(9)],
    "zero decides": [
        *("32 %7 = fmulz %5, %4", out(7), "32 %8 = udiv %5, %4", out(8), "32 %9 = ishl %4, %5", out(9)),
        *("32 %10 = fmulz %5, %2", bad(10), "32 %11 = udiv %5, %2", bad(11), "32 %12 = ishl %2, %5", bad(12)),
    ],
    "halves": [
        *("64 %7 = pack_64_2x32_split %1, %5", "64 %8 = iadd %7, %7"),
        *("32 %9 = unpack_64_2x32_split_x %8", out(9), "32 %10 = unpack_64_2x32_split_y %8", bad(10)),
    ],
    "phi": [
        *("1 %7 = ult %1, %2", branch(7), "32 %8 = phi b1: %1, b2: %5"),
        *("32 %9 = bcsel %7, %8, %0", out(9), bad(8)),
    ],
    "shared": [
        "32 %7 = iadd %1, %1",
        "32 %8 = iadd %7, %7",
        f"@store_shared (%1, %8) (base=0, wrmask=x, {ALIGNED})",
        BARRIER,
        *(f"32 %9 = @load_shared (%8) (base=0, {ALIGNED})", out(9)),
        *(f"32 %10 = @load_shared (%0) (base=32, {ALIGNED})", bad(10)),
    ],
    "shared atomic": ["32 %7 = @shared_atomic (%0, %1) (base=0, atomic_op=iadd)", bad(7)],
    "scratch": [
        f"@store_scratch (%1, %0) (wrmask=x, {ALIGNED})",
        *(f"32x2 %7 = @load_scratch (%0) ({ALIGNED})", out(7, "x"), bad(7, "y")),
    ],
    "register": [
        "32 %7 = @decl_reg (num_components=2, num_array_elems=0, bit_size=32, divergent=1)",
        "32x2 %8 = vec2 %1, %1",
        "@store_reg (%8, %7) (base=0, wrmask=y, legacy_fsat=0)",
        *("32x2 %9 = @load_reg (%7) (base=0, legacy_fabs=0, legacy_fneg=0)", out(9, "y"), bad(9, "x")),
    ],
    "copied array": [
        *(*element(7, "a", 1), *element(9, "b", 1), *element(11, "b", 2)),
        "@store_deref (%8, %1) (wrmask=x, access=none)",
        "@copy_deref (%9, %7) (dst_access=none, src_access=none)",
        *("32 %13 = @load_deref (%10) (access=none)", out(13), "32 %14 = @load_deref (%12) (access=none)", bad(14)),
    ],
    "subgroup": [
        *("1 %7 = ieq %1, %2", "32 %8 = bcsel %7, %5, %1", "32 %9 = @read_invocation (%8, %0)", out(9)),
        *("32 %10 = @read_invocation (%8, %2)", bad(10)),
        *("32 %11 = @reduce (%8) (reduction_op=iadd, cluster_size=0)", bad(11)),
    ],
    "call in a loop": [
        *("loop {", "block b1:", "32 %7 = phi b0: %0, b4: %2", "call helper %7", "1 %8 = ine %7, %0"),
        *("if %8 {", "block b2:", "break", "} else {", "block b3:", "}", "block b4:", "}", "block b5:"),
    ],
}


def written(tmp_path, name):
    text = SHADER.format("\n".join(CASES[name]))
    path = tmp_path / "shader.nir"
    path.write_text(text.replace("// helper", "// output") if "call" in name else text)
    return path, Launch(groups=(1, 1, 1), ssbo={0: Buffer("data", np.zeros(32, np.uint32))})


@pytest.mark.parametrize("name", CASES)
def test_both_engines_report_the_marked_lines(tmp_path, name):
    path, launch = written(tmp_path, name)
    lines = enumerate(path.read_text().splitlines(), 1)
    expected = {(at, found[1]) for at, line in lines if (found := re.search("// (output|branch|address)", line))}
    verdicts = [
        {(each.place.line, kind_of(each)): (each.invocation.index, each.count) for each in checked.reports}
        for checked in (
            check_on_interpreter(parse_file(path), launch),
            check_on_device(device.load_kernel(path, checking=True), launch),
        )
    ]
    assert verdicts[0].keys() == expected
    assert verdicts[1] == verdicts[0]


COPY = """shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
decl_var ssbo INTERP_MODE_NONE none uint[] data (0, 0, 0)
decl_function main () (entrypoint)
impl main {{
    decl_var INTERP_MODE_NONE none Padded own
    block b0:
    8 %0 = load_const (0x01)
    32 %1 = load_const (0x00000008)
    32 %2 = deref_var &own (function_temp Padded)
    32 %3 = deref_struct &%2->tag (function_temp uint8_t)
    32 %4 = deref_struct &%2->number (function_temp uint)
    @store_deref (%3, %0) (wrmask=x, access=none)
    {}
    32 %5 = deref_cast (uint8_t *)%2 (function_temp uint8_t)  (ptr_stride=1, align_mul=0, align_offset=0)
    32 %6 = deref_var &data (ssbo uint[])
    @memcpy_deref (%6, %5, %1) (dst_access=none, src_access=none)
}}
"""


@pytest.mark.parametrize(("store", "kinds"), [("@store_deref (%4, %1) (wrmask=x, access=none)", []), ("", ["output"])])
def test_memcpy_may_copy_padding_but_no_unset_member(tmp_path, store, kinds):
    (tmp_path / "copy.nir").write_text(COPY.format(store))
    launch = Launch(groups=(1, 1, 1), ssbo={0: Buffer("data", np.zeros(2, np.uint32))})
    assert [*map(kind_of, check_on_interpreter(parse_file(tmp_path / "copy.nir"), launch).reports)] == kinds
