"""Bugs that show only on some inputs, in some grids, or beside another fault."""

import pytest

from irval.errors import InputError
from irval.interp import Allowances, CannotCompare, Different, NoDifference, compare
from irval.interp.equivalence import execution, trial
from irval.interp.equivalence.prepared import Prepared
from tests.interp.shaders import MEMORY, kernel, shader
from tests.interp.test_equivalence import BARRIER, OUTPUT, exchange, fragment

STORE = f"@store_ssbo (%8, %0, %0) (wrmask=x, {MEMORY})"
SAMPLE = "32x2 %3 = mov %2.xx; 32x4 %4 = (float32)tex %3 (coord), {}; 32 %9 = mov %4.x"
SAMPLERS = "decl_var uniform INTERP_MODE_NONE none sampler2D[2] s (0, 0, 0)"


def program(header, body):
    return shader(f"{header}\nimpl main {{\n32 %0 = load_const (0)\n{body.replace(';', chr(10))}\n}}")


def opencl(body):
    return shader(f"""shader: MESA_SHADER_KERNEL
decl_function k (64x1 p, 32x1 n) (entrypoint)
impl k {{
    64 %1 = @load_param (param_idx=0)
    32 %2 = @load_param (param_idx=1)
    {body.replace(";", chr(10))}
    @store_global (%8, %1) (wrmask=x, {MEMORY})
}}""")


IS_MAGIC = "; 32 %6 = load_const (0x1234567); 1 %7 = ieq %5, %6; 32 %8 = b2i32 %7"
RARE = {
    "a kernel's argument": (opencl, "32 %5 = mov %2" + IS_MAGIC),
    "global memory": (
        lambda body: program("shader: MESA_SHADER_VERTEX", f"{body}; {STORE}"),
        f"64 %4 = load_const (64); 32 %5 = @load_global (%4) ({MEMORY})" + IS_MAGIC,
    ),
    "a far, odd pixel": (
        lambda body: fragment(f"{body}; 32 %9 = mov %8"),
        "32x4 %5 = @load_frag_coord; 32 %6 = load_const (301.5); 1 %7 = feq %5.x, %6; 32 %8 = b2i32 %7",
    ),
    "a texture's size": (
        lambda body: fragment(f"{body}; 32 %9 = mov %8"),
        "32x2 %4 = (int32)txs %0 (lod), 0 (texture); 32 %5 = mov %4.x" + IS_MAGIC.replace("0x1234567", "640"),
    ),
}


@pytest.mark.parametrize("name", RARE)
def test_every_kind_of_input_takes_the_shaders_constants(name):
    build, body = RARE[name]
    assert isinstance(compare(build(body), build(body.replace("b2i32 %7", "load_const (0)"))), Different)


def test_a_work_group_of_open_size_has_three_axes():
    body = "32x3 %3 = @load_local_invocation_id; 32 %4 = mov %3.{}; 32 %5 = @ssbo_atomic (%0, %0, %4) (atomic_op=iadd)"
    before, after = (program("shader: MESA_SHADER_COMPUTE", body.format(axis)) for axis in "yz")
    assert isinstance(compare(before, after), Different)


def test_a_load_that_a_select_discards_costs_no_launch():
    far = "32 %3 = load_const (64); 32 %4 = @load_ubo (%0, %3) (align_mul=4, align_offset=0, range_base=0, range=16)"
    body = far + "; 1 %5 = ine %1.x, %1.x; 32 %9 = bcsel %5, %4, %2"
    verdict = compare(fragment(body), fragment(body))
    assert verdict.launches > 100
    assert not verdict.dropped


def test_a_test_for_nan_does_not_depend_on_rounding():
    def testing(op):
        load = "@load_deref (%5)"
        return fragment(
            f"""32 %3 = {op} %2; 32 %5 = deref_var &t (shader_temp float); @store_deref (%5, %3) (wrmask=x)
            32 %6 = {load}; 32 %7 = {load}; 1 %4 = fneu %6, %7; if %4 {{; @terminate; }}; 32 %9 = mov %3""",
            "decl_var shader_temp INTERP_MODE_NONE none float t",
        )

    assert isinstance(compare(testing("fsin"), testing("fcos")), Different)


def test_a_first_shader_that_overstates_an_alignment_is_compared():
    def loading(offset):
        load = "@load_ubo (%0, %3) (access=none, align_mul=1024, align_offset=32, range_base=0, range=64)"
        return fragment(f"32 %3 = load_const ({offset}); 32 %9 = {load}")

    assert isinstance(compare(loading(48), loading(48)), NoDifference)
    assert compare(loading(48), loading(16)).difference.fault is None
    assert compare(loading(32), loading(48)).difference.fault.kind == "misaligned"


def test_an_old_race_does_not_hide_a_new_one_in_other_memory():
    racy = f"@store_ssbo (%0, %101, %1) (wrmask=x, {MEMORY})\n"
    assert compare(exchange(racy + BARRIER), exchange(racy)).difference.race


def test_the_outputs_of_a_patch_need_their_barrier():
    def control(barrier):
        place = "base=0, component=0, io location=VARYING_SLOT_VAR{} slots=1"
        return program(
            "shader: MESA_SHADER_TESS_CTRL\ntcs_vertices_out: 2",
            f"""32 %1 = @load_invocation_id
            @store_per_vertex_output (%1, %1, %0) (wrmask=x, src_type=uint32, {place.format(0)}); {barrier}
            32 %2 = @load_per_vertex_output (%0, %0) (dest_type=uint32, {place.format(0)})
            @store_per_vertex_output (%2, %1, %0) (wrmask=x, src_type=uint32, {place.format(1)})""",
        )

    barrier = BARRIER.replace("shared", "shader_out")
    assert isinstance(compare(control(barrier), control(barrier + "; " + barrier)), NoDifference)
    assert compare(control(barrier), control("")).difference.race


@pytest.mark.parametrize(("place", "mode"), [("centroid", "SMOOTH"), ("pixel", "NOPERSPECTIVE")])
def test_another_interpolation_is_not_called_the_same(place, mode):
    def lowered(place, mode):
        return program(
            "shader: MESA_SHADER_FRAGMENT",
            f"""32x2 %1 = @load_barycentric_{place} (interp_mode=INTERP_MODE_{mode})
            32 %2 = @load_interpolated_input (%1, %0) (base=0, component=0, dest_type=float32, io location=VARYING_SLOT_VAR0 slots=1)
            @store_output (%2, %0) {OUTPUT}""",  # noqa: E501
        )

    variable = program(
        "shader: MESA_SHADER_FRAGMENT\ndecl_var shader_in INTERP_MODE_NONE none float v (VARYING_SLOT_VAR0.x, 0, 0)",
        f"32 %1 = deref_var &v (shader_in float); 32 %2 = @load_deref (%1); @store_output (%2, %0) {OUTPUT}",
    )
    assert isinstance(compare(variable, lowered("pixel", "SMOOTH")), NoDifference)
    assert "VARYING_SLOT_VAR0 is smooth in the first" in compare(variable, lowered(place, mode)).reason


def test_another_texture_is_a_difference_unless_a_driver_may_have_renumbered_it():
    first, second = (fragment(SAMPLE.format(f"{unit} (texture), {unit} (sampler)")) for unit in (0, 1))
    assert isinstance(compare(first, second), Different)
    assert isinstance(compare(first, second, allow=Allowances(rebinding=True)), CannotCompare)


def test_an_array_of_samplers_must_be_lowered_to_the_right_element():
    deref = "32 %5 = deref_var &s (uniform sampler2D[2]); 32 %6 = deref_array &(*%5)[0] (uniform sampler2D); "
    before = fragment(deref + SAMPLE.format("%6 (texture_deref), %6 (sampler_deref)"), SAMPLERS)
    for unit, verdict in ((0, NoDifference), (1, Different)):
        after = fragment(SAMPLE.format(f"{unit} (texture), {unit} (sampler)"), SAMPLERS)
        assert isinstance(compare(before, after, allow=Allowances(rebinding=True)), verdict)


def test_a_comparator_or_a_vendors_store_may_not_just_vanish():
    plain = SAMPLE.format("0 (texture), 0 (sampler)")
    shadow = SAMPLE.format("%2 (comparator), 0 (texture), 0 (sampler)")
    assert isinstance(compare(fragment(shadow), fragment(plain)), Different)
    assert isinstance(compare(fragment("@store_preamble (%2) (base=0); " + plain), fragment(plain)), Different)


def test_a_loop_that_was_too_long_is_not_waited_for_again(monkeypatch):
    limits = []

    def execute(program, copies, conditions, **more):
        limits.append(conditions.max_steps)
        return execution.execute(program, copies, conditions, **more)

    monkeypatch.setattr(trial, "execute", execute)
    first, second, third = (Prepared(kernel("loop {\n32 %3 = mov %2\n}\n32 %99 = mov %2")) for _ in range(3))
    assert "step-limit" in compare(first, second, max_steps=1000).reason
    assert "step-limit" in compare(second, third).reason
    assert limits[1] < limits[0]


def test_saving_replaces_only_an_earlier_witness(tmp_path):
    witness = compare(fragment("32 %9 = mov %2"), fragment("32 %9 = mov %0"))
    before, after = witness.save(tmp_path)
    assert witness.save(tmp_path) == (before, after)
    before.unlink()
    after.write_text("{}")
    with pytest.raises(InputError, match="another folder"):
        witness.save(tmp_path)
    assert after.read_text() == "{}"
    assert not before.exists()


def test_a_discarded_load_may_stay_out_of_bounds_once_it_is_lowered():
    def selecting(load):
        return fragment(
            f"""32 %3 = load_const (2); 32 %4 = mov %1.x; 1 %5 = ult %4, %3; {load}; 32 %9 = bcsel %5, %8, %2""",
            "decl_var shader_in INTERP_MODE_NONE none float[2] a (VARYING_SLOT_VAR1.x, 1, 0)",
        )

    deref = "32 %6 = deref_var &a (shader_in float[2]); 32 %7 = deref_array &(*%6)[%4] (shader_in float); "
    lowered = "32 %8 = @load_input (%4) (base=1, component=0, dest_type=float32, io location=VARYING_SLOT_VAR1 slots=2)"
    verdict = compare(selecting(deref + "32 %8 = @load_deref (%7)"), selecting(lowered))
    assert isinstance(verdict, NoDifference)
    assert not verdict.dropped


@pytest.mark.parametrize(
    "test",
    [
        "16 %3 = u2u16 %1.x; 16 %4 = load_const (0x1234)",
        "32 %6 = load_const (3); 32 %3 = imul %1.x, %6; 32 %4 = load_const (12345)",
        "32 %6 = load_const (4); 32 %3 = ishl %1.x, %6; 32 %4 = load_const (0x12340)",
        "64 %3 = pack_64_2x32 %1.xy; 64 %4 = load_const (0x12345678abcd)",
    ],
)
def test_a_constant_is_met_through_arithmetic_and_at_any_size(test):
    rare = fragment(f"{test}; 1 %5 = ieq %3, %4; 32 %9 = b2i32 %5")
    assert isinstance(compare(rare, fragment("32 %9 = mov %0")), Different)


def test_outputs_that_share_a_name_are_not_paired_by_mesas_numbering():
    def storing(first, second, declaration=""):
        return program(
            f"shader: MESA_SHADER_VERTEX\n{declaration}",
            f"""32 %1 = load_const (1); 32 %2 = deref_var &{first} (shader_out float); @store_deref (%2, %0) (wrmask=x)
            32 %3 = deref_var &{second} (shader_out float); @store_deref (%3, %1) (wrmask=x)""",
        )

    placed = "decl_var shader_out INTERP_MODE_NONE none float a (VARYING_SLOT_VAR0.x, 0, 0)"
    assert "several variables are named a" in compare(storing("a", "a#6"), storing("a#6", "a", placed)).reason
