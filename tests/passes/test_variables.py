"""Variables and registers to SSA."""

import pytest

import irval
from irval.passes import run_passes
from tests.passes.support import ops

PROMOTE = "vars_to_ssa,copy_prop,dce"


def local(type, name="v", initializer=""):
    return f"decl_var INTERP_MODE_NONE none {type} {name}{initializer and ' = ' + initializer}\n"


def root(number, type, name="v"):
    return f"32 %{number} = deref_var &{name} (function_temp {type})\n"


def test_stores_in_a_branch_and_a_loop_meet_in_phis(run):
    body = """
        @store_deref (%1, %0) (wrmask=x)
        32 %2 = load_const (0x00000005)
        loop {
            32 %3 = @load_deref (%1)
            1 %4 = ult %2, %3
            if %4 {
                break
            }
            1 %5 = ieq %3, %0
            if %5 {
                32 %6 = iadd %3, %2
                @store_deref (%1, %6) (wrmask=x)
            } else {
                32 %7 = iadd %3, %3
                @store_deref (%1, %7) (wrmask=x)
            }
        }
        32 %8 = @load_deref (%1)
        out %8
    """
    after = run(PROMOTE, local("uint") + root(1, "uint") + body)
    assert ops(after).count("phi") == 2
    assert after.entrypoint.variables == []


def test_write_masks_and_components_keep_the_rest(check):
    body = """
        32x3 %2 = @load_local_invocation_id
        @store_deref (%1, %2) (wrmask=xz)
        32 %3 = deref_array &(*%1)[2] (function_temp uint)
        @store_deref (%3, %0) (wrmask=x)
        32x3 %4 = @load_deref (%1)
        out %4 xyz
    """
    check(
        "vars_to_ssa,copy_prop,dce",
        local("uvec3", initializer="{ 0x00000007, 0x00000008, 0x00000009 }") + root(1, "uvec3") + body,
        """
        decl_function main () (entrypoint)
        impl main {
            32x3 %1 = load_const (0x00000007, 0x00000008, 0x00000009)
            32 %0 = @load_local_invocation_index
            32x3 %2 = @load_local_invocation_id
            32x3 %3 = vec3 %2.x, %1.y, %0
            out %3 xyz
        }
        """,
    )


@pytest.mark.parametrize(
    ("type", "initializer"),
    [("mat2", "{ 1.000000, 2.000000, 3.000000, 4.000000 }"), ("vec2[2]", "{ { 1.0, 2.0 }, { 3.0, 4.0 } }")],
)
def test_an_initializer_is_found_by_path(run, type, initializer):
    body = "32 %2 = deref_array &(*%1)[1] (function_temp vec2)\n32x2 %3 = @load_deref (%2)\nout %3 xy"
    after = run(PROMOTE, local(type, initializer=initializer) + root(1, type) + body)
    assert after.entrypoint.blocks()[0].first.values == (0x40400000, 0x40800000)


STRUCT = """
32 %2 = deref_struct &%1->count (function_temp uint)
@store_deref (%2, %0) (wrmask=x)
32 %3 = deref_struct &%1->items (function_temp uint[8])
32 %4 = deref_array &(*%3)[1] (function_temp uint)
@store_deref (%4, %0) (wrmask=x)
"""


def test_a_dynamic_index_pins_its_array_but_not_the_other_members(run):
    body = """
        32 %5 = deref_array &(*%3)[%0] (function_temp uint)
        32 %6 = inot %0
        @store_deref (%5, %6) (wrmask=x)
        32 %7 = @load_deref (%4)
        32 %8 = @load_deref (%2)
        32 %9 = iadd %7, %8
        out %9
    """
    found = ops(run(PROMOTE, local("S") + root(1, "S") + STRUCT + body))
    assert (found.count("store_deref"), found.count("load_deref")) == (2, 1)


def test_a_struct_is_copied_by_the_members_that_are_named(check):
    body = (
        "@copy_deref (%10, %1)\n32 %5 = deref_struct &%10->count (function_temp uint)\n32 %6 = @load_deref (%5)\nout %6"
    )
    check(PROMOTE, local("S") + local("S", "w") + root(1, "S") + root(10, "S", "w") + STRUCT + body, "out %0")


def test_a_struct_that_is_copied_out_whole_stays(check_unchanged):
    outside = "32 %10 = deref_cast (S *)%0 (shared S)\n@copy_deref (%10, %1)"
    check_unchanged("vars_to_ssa", local("S") + root(1, "S") + STRUCT + outside)


def test_a_copy_through_wildcards_is_split(run):
    body = """
        32 %3 = deref_array &(*%1)[*] (function_temp uint)
        32 %4 = deref_array &(*%2)[*] (function_temp uint)
        @copy_deref (%4, %3)
        32 %5 = deref_array &(*%2)[1] (function_temp uint)
        32 %6 = @load_deref (%5)
        out %6
    """
    declarations = local("uint[2]", initializer="{ { 0x00000004 }, { 0x00000006 } }") + local("uint[2]", "w")
    after = run(PROMOTE, declarations + root(1, "uint[2]") + root(2, "uint[2]", "w") + body)
    assert ops(after) == ["const", "store_ssbo"]


@pytest.mark.parametrize(
    "use",
    [
        "32 %2 = deref_cast (float *)%1 (function_temp float)\n32 %3 = @load_deref (%2)",
        "32 %2 = @load_deref (%1) (access=volatile)",
        "32 %2 = ineg %1",
    ],
)
def test_a_variable_that_escapes_stays(check_unchanged, use):
    check_unchanged("vars_to_ssa", local("uint") + root(1, "uint") + "@store_deref (%1, %0) (wrmask=x)\n" + use)


REGISTER = """
32 %1 = @decl_reg (num_components=1, num_array_elems=8, bit_size=32, divergent=1)
@store_reg (%0, %1) (base=1, wrmask=x)
32 %2 = inot %0
@store_reg (%2, %1) (base=2, wrmask=x)
"""


def test_a_register_array_is_promoted_by_element(check):
    check("regs_to_ssa,copy_prop,dce", REGISTER + "32 %3 = @load_reg (%1) (base=1)\nout %3", "out %0")


def test_a_register_array_with_a_dynamic_index_stays(check_unchanged):
    check_unchanged("regs_to_ssa", REGISTER + "32 %3 = @load_reg_indirect (%1, %0) (base=0)\nout %3")


def test_the_registers_of_old_mesa_are_promoted_too():
    old = irval.parse("""shader: MESA_SHADER_COMPUTE
decl_function main (0 params)
impl main {
	decl_reg vec1 32 r0
	block block_0:
	vec1 32 ssa_0 = intrinsic load_local_invocation_index () ()
	r0 = fadd -ssa_0, ssa_0
	intrinsic store_shared (r0, ssa_0) (base=0, wrmask=x /*1*/, align_mul=4, align_offset=0)
}
""")
    run_passes(old, ["regs_to_ssa", "copy_prop"])
    assert ops(old) == ["fneg", "fadd", "store_shared"]
