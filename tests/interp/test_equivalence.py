import numpy as np
import pytest

from irval.interp import Allowances, CannotCompare, Different, NoDifference, compare, load_launch, make_launch, run
from irval.interp.equivalence import execution, shadows, trial
from irval.interp.equivalence.prepared import Prepared
from tests.interp.shaders import MEMORY, kernel, line_of, shader

OUTPUT = "(base=0, wrmask=x, component=0, src_type=float32, io location=FRAG_RESULT_DATA0 slots=1)"
BARRIER = "@barrier (execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)"


def fragment(body, header=""):
    """`%1` holds four uniforms, and `%2` an input. `%9` is the output."""
    return shader(f"""shader: MESA_SHADER_FRAGMENT
{header}
impl main {{
    32 %0 = load_const (0)
    32x4 %1 = @load_ubo (%0, %0) (access=none, align_mul=16, align_offset=0, range_base=0, range=16)
    32 %2 = @load_input (%0) (base=0, component=0, dest_type=float32, io location=VARYING_SLOT_VAR0 slots=1)
    {body.replace(";", chr(10))}
    @store_output (%9, %0) {OUTPUT}
}}""")


FUSED = "32 %9 = ffma %1.x, %1.y, %1.z"
UNFUSED = "32 %3 = fmul %1.x, %1.y; 32 %9 = fadd %3, %1.z"
QUOTIENT, PRODUCT = "32 %4 = fdiv %1.x, %1.y; ", "32 %3 = frcp %1.y; 32 %4 = fmul %1.x, %3; "
BRANCH = "1 %5 = feq %4, %1.z; if %5 {; @terminate; }; 32 %9 = mov %0"
TINY = "32 %3 = load_const (0.5); 32 %4 = load_const (-127); 32 %9 = {}"
SMALL_AND_LARGE = "32 %3 = load_const (0x0d000000); 32 %4 = load_const (0x71000000); "
ALLOWED = {
    "fusing": (UNFUSED, FUSED),
    "cancellation": ("32 %3 = fadd %1.x, %1.y; 32 %9 = fsub %3, %1.y", "32 %9 = mov %1.x"),
    "reassociating in place": (
        "32 %3 = fadd %1.x, %1.y; 32 %9 = fadd %3, %1.z",
        "32 %3 = fadd %1.x, %1.z; 32 %9 = fadd %3, %1.y",
    ),
    "times zero": ("32 %9 = fmul %1.x, %0", "32 %9 = mov %0"),
    "a NaN test": (
        "1 %3 = flt %1.x, %1.y; 1 %4 = inot %3; 32 %9 = b2f32 %4",
        "1 %4 = fge %1.x, %1.y; 32 %9 = b2f32 %4",
    ),
    "floor on the edge": (QUOTIENT + "32 %9 = ffloor %4", PRODUCT + "32 %9 = ffloor %4"),
    "a branch on the edge": (QUOTIENT + BRANCH, PRODUCT + BRANCH),
    "an exact division": ("32 %9 = fdiv! %1.x, %1.y", "32 %3 = frcp! %1.y; 32 %9 = fmul! %1.x, %3"),
    "pow": ("32 %9 = fpow %1.x, %1.y", "32 %3 = flog2 %1.x; 32 %4 = fmul %3, %1.y; 32 %9 = fexp2 %4"),
    "a zero's sign that `exact` alone does not keep": ("32 %9 = fadd %1.x, %0 // exact", "32 %9 = mov %1.x"),
    "a denormal from ldexp": (TINY.format("ldexp %3, %4"), TINY.format("load_const (0x00200000)")),
    "a product that underflows in one order": (
        SMALL_AND_LARGE + "32 %5 = fmul %3, %3; 32 %9 = fmul %5, %4",
        SMALL_AND_LARGE + "32 %5 = fmul %3, %4; 32 %9 = fmul %5, %3",
    ),
    "a round trip through a half that underflows": ("16 %3 = f2f16 %1.x; 32 %9 = f2f32 %3", "32 %9 = mov %1.x"),
    "a test of one bit of a wider value": (
        "64 %3 = pack_64_2x32 %1.xy; 1 %4 = bitz %3, %1.z; 32 %9 = b2i32 %4",
        "64 %3 = pack_64_2x32 %1.xy; 1 %5 = bitnz %3, %1.z; 1 %4 = inot %5; 32 %9 = b2i32 %4",
    ),
    "undefined": ("32 %3 = undefined; 1 %4 = ieq %3, %1.x; 32 %9 = b2i32 %4", "32 %9 = mov %1.y"),
    "division by zero": ("32 %9 = udiv %1.x, %1.x", "32 %9 = load_const (1)"),
}
GRADED = "; 1 %5 = ieq %4, %1.z; 32 %9 = b2f32 %5"
WRONG = {
    "fusing what is exact": ("32 %3 = fmul! %1.x, %1.y; 32 %9 = fadd! %3, %1.z", FUSED),
    "the last bit of an operand": (
        "32 %3 = load_const (1); 32 %4 = ior %2, %3; 32 %9 = fmul %4, %4",
        "32 %9 = fmul %2, %2",
    ),
    "a zero's sign that is preserved": ("32 %9 = fadd %1.x, %0 // exact, preserve:sz", "32 %9 = mov %1.x"),
    "a zero's sign under the old mark": ("32 %9 = fadd! %1.x, %0", "32 %9 = mov %1.x"),
    "a normal number from ldexp": (TINY.format("ldexp %3, %4"), TINY.format("load_const (0x01800000)")),
    "a lost sign": (FUSED, "32 %3 = fmul %1.x, %1.y; 32 %9 = fsub %3, %1.z"),
    "ties": ("32 %9 = fround_even %1.x", "32 %3 = load_const (0.5); 32 %4 = fadd %1.x, %3; 32 %9 = ffloor %4"),
    "a new NaN": ("32 %3 = fabs %1.x; 32 %9 = fsqrt %3", "32 %9 = fsqrt %1.x"),
    "a new undefined value": ("32 %9 = mov %0", "32 %9 = undefined"),
    "a new division by zero": ("32 %9 = load_const (1)", "32 %9 = udiv %1.x, %1.x"),
    "behind a test against an input": (
        "32 %4 = ishl %1.x, %1.y" + GRADED,
        "32 %6 = load_const (15); 32 %3 = iand %1.y, %6; 32 %4 = ishl %1.x, %3" + GRADED,
    ),
}


@pytest.mark.parametrize("name", ALLOWED)
def test_a_refinement_is_no_difference(name):
    verdict = compare(*map(fragment, ALLOWED[name]))
    assert isinstance(verdict, NoDifference), verdict


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_rewrite_has_a_witness(name):
    assert isinstance(compare(*map(fragment, WRONG[name])), Different)


def test_float_controls_and_the_caller_can_forbid_inexact_rewrites():
    header = "float_controls_execution_mode: 0x00000010"
    assert isinstance(compare(fragment(UNFUSED, header), fragment(FUSED, header)), Different)
    assert isinstance(compare(fragment(UNFUSED), fragment(FUSED), allow=Allowances(inexact=False)), Different)


@pytest.mark.parametrize("is_lowered", [False, True])
def test_an_output_of_halves_keeps_its_radius(is_lowered):
    def half(body):
        store = "32 %7 = deref_var &c (shader_out float16_t); @store_deref (%7, %6) (wrmask=x)"
        if is_lowered:
            store = "@store_output (%6, %0) " + OUTPUT.replace("float32", "float16").replace("DATA0", "DATA1")
        header = "decl_var shader_out INTERP_MODE_NONE none float16_t c (FRAG_RESULT_DATA1.x, 1, 0)"
        return fragment(f"16x4 %3 = f2f16 %1; {body}; {store}; 32 %9 = mov %0", header)

    fused, unfused = half("16 %6 = ffma %3.x, %3.y, %3.z"), "16 %4 = fmul %3.x, %3.y; 16 %6 = {} %4, %3.z"
    assert isinstance(compare(fused, half(unfused.format("fadd"))), NoDifference)
    assert isinstance(compare(fused, half(unfused.format("fsub"))), Different)


def test_an_initializer_is_only_known_to_six_places():
    load = "32 %3 = deref_var &half_pi (shader_temp float); 32 %4 = @load_deref (%3); 32 %9 = fmul %4, %2"
    initialized = fragment(load, "decl_var shader_temp INTERP_MODE_NONE none float half_pi = { 1.570796 }")
    right, wrong = (fragment(f"32 %4 = load_const ({bits}); 32 %9 = fmul %4, %2") for bits in (0x3FC90FDB, 0x3FC91000))
    assert isinstance(compare(initialized, right), NoDifference)
    assert isinstance(compare(right, initialized), NoDifference)
    assert isinstance(compare(initialized, wrong), Different)


def test_the_search_gets_past_nested_rare_conditions():
    def nested(op):
        return fragment(f"""32 %3 = load_const (0x1234567); 32 %4 = iadd %1.x, %3; 1 %5 = ieq %4, %0; 32 %9 = mov %0
        if %5 {{; 32 %6 = imul %4, %1.x; 32 %7 = ixor %1.y, %3; 32 %10 = load_const (77); 1 %8 = ieq %7, %10
        if %8 {{; 32 %11 = {op} %1.z, %3; @store_ssbo (%11, %0, %0) (wrmask=x, {MEMORY}); }}; }}""")

    assert isinstance(compare(nested("iadd"), nested("isub")), Different)


def test_no_difference_says_what_never_ran():
    dead = fragment("1 %3 = ine %1.x, %1.x; if %3 {; @terminate; }; 32 %9 = mov %2")
    verdict = compare(dead, fragment("32 %9 = mov %2"))
    assert [instr.op for instr in verdict.before.unreached] == ["terminate"]
    assert not verdict.after.unreached
    assert f"never ran in the first: line {line_of(dead, '@terminate')}" in str(verdict)


def test_a_texture_may_not_sink_into_divergent_control_flow():
    sample = "32x2 %3 = mov %2.xx; 32x4 %4 = (float32)tex %3 (coord), 0 (texture), 0 (sampler); "
    test = "1 %5 = flt %0, %2; 32 %9 = mov %0; if %5 {; "
    use = "32 %6 = mov %4.x; @store_output (%6, %0) " + OUTPUT.replace("DATA0", "DATA1") + "; }"
    above, inside = fragment(sample + test + use), fragment(test + sample + use)
    assert compare(above, inside).difference.after.is_undefined
    assert "tex" in compare(inside, above).opaque


def test_a_witness_names_the_first_value_that_parts_and_can_be_run_again(tmp_path):
    before, after = map(fragment, WRONG["behind a test against an input"])
    witness = compare(before, after)
    heading = witness.explain().split("\n\n")[0]
    assert f"before: line {line_of(before, 'ishl')}: " in heading
    assert f"after:  line {line_of(after, 'ishl')}: " in heading
    results = [run(each, load_launch(path)) for each, path in zip((before, after), witness.save(tmp_path), strict=True)]
    values = [each["out:FRAG_RESULT_DATA0"].view(np.uint32)[witness.difference.index] for each in results]
    assert values == [witness.difference.before.value, witness.difference.after.value]


def exchange(barrier, op="mov"):
    return kernel(
        f"""@store_shared (%2, %102) (base=0, wrmask=x, {MEMORY})
        {barrier}
        32 %3 = ixor %102, %101
        32 %4 = @load_shared (%3) (base=0, {MEMORY})
        32 %99 = {op} %4""".replace("%102", "%5").replace("@store_shared", "32 %5 = imul %0, %101\n@store_shared"),
        header="shared_size: 32",
    )


def test_a_race_is_a_difference_only_if_the_first_shader_has_none():
    assert compare(exchange(BARRIER), exchange("")).difference.race.kind == "data-race"
    assert isinstance(compare(exchange(""), exchange(BARRIER)), NoDifference)
    assert "data race that the first shader has too" in compare(exchange(""), exchange("", "ineg")).reason


def test_atomics_may_be_reached_in_another_order():
    def counting(op):
        atomic = "@ssbo_atomic (%101, %1, %101) (access=none, atomic_op=iadd)"
        return kernel(f"""1 %3 = {op} %0, %101
        if %3 {{\nblock b1:\n32 %4 = {atomic}\n}} else {{\nblock b2:\n32 %5 = {atomic}\n}}
        block b3:\n32 %99 = phi b1: %4, b2: %5""")

    assert "order of atomics" in compare(counting("ult"), counting("uge")).reason


def test_a_false_alignment_is_a_difference():
    load = "32 %99 = @load_ssbo (%101, %102) (access=none, align_mul={}, align_offset=0)"
    assert compare(kernel(load.format(4)), kernel(load.format(8))).difference.fault.kind == "misaligned"


def test_buffers_may_alias_and_grids_have_three_axes():
    load, store = f"32 %99 = @load_ssbo (%1, %102) ({MEMORY})", f"@store_ssbo (%0, %101, %102) (wrmask=x, {MEMORY})"
    assert isinstance(compare(kernel(f"{store}\n{load}"), kernel(f"{load}\n{store}")), Different)

    def storing(axis):
        return kernel(f"""32 %3 = @load_global_invocation_index\n32 %4 = imul %3, %101\n32 %99 = mov %2
        32 %5 = mov %100.{axis}\n@store_ssbo (%5, %101, %4) (wrmask=x, {MEMORY})""")

    assert isinstance(compare(storing("y"), storing("z")), Different)


def test_an_endless_loop_is_a_difference_only_in_the_second_shader():
    ends, endless = kernel("32 %99 = mov %2"), kernel("loop {\n32 %3 = mov %2\n}\n32 %99 = mov %2")
    assert compare(ends, endless, max_steps=50).difference.fault.kind == "step-limit"
    verdict = compare(endless, ends, max_steps=50)
    assert isinstance(verdict, CannotCompare)
    assert "step-limit" in verdict.reason


def test_an_invocation_that_branches_on_an_undefined_value_does_not_hide_the_others():
    def branching(op):
        return kernel(
            f"""32 %3 = undefined\n1 %4 = ieq %0, %1\n32 %5 = bcsel %4, %3, %1\n1 %6 = ine %5, %1
        if %6 {{\nreturn\n}}\n32 %99 = {op} %2""",
            size=2,
        )

    launch = make_launch(ssbo={0: np.array([5, 6], np.uint32)})
    difference = compare(branching("ineg"), kernel("32 %99 = inot %2", 2), launch=launch).difference
    assert (difference.index, difference.count) == ((1,), 1)


def test_a_prepared_shader_runs_once_for_two_comparisons(monkeypatch):
    runs = []
    monkeypatch.setattr(trial, "execute", lambda *given, **more: runs.append(0) or execution.execute(*given, **more))
    first, second, third = (Prepared(fragment(UNFUSED)) for _ in range(3))
    assert isinstance(compare(first, second), NoDifference)
    assert isinstance(compare(second, third), NoDifference)
    assert len(runs) == 3


@pytest.mark.parametrize("size", shadows.FLOAT_SIZES)
def test_a_shadow_covers_its_radius_and_does_not_grow(size):
    radii = np.array([0, 5e-324, 1e-30, 0.3, 1e30, np.inf])
    with np.errstate(over="ignore"):
        once = shadows.decode(shadows.encode(radii, size, is_float=True))
        assert ((radii <= once) & (once <= 1.11 * radii)).all()
        assert np.array_equal(shadows.decode(shadows.encode(once, size, is_float=True)), once)


def test_a_value_that_the_header_settles_may_change_with_it():
    def evaluation(mode):
        return shader(f"""shader: MESA_SHADER_TESS_EVAL\nprimitive_mode: {mode}\nimpl main {{
        32 %0 = load_const (0)\n32x3 %1 = @load_tess_coord\n32 %2 = mov %1.z
        @store_output (%2, %0) {OUTPUT.replace("FRAG_RESULT_DATA0", "VARYING_SLOT_VAR0")}\n}}""")

    assert "`primitive_mode`" in compare(evaluation(0), evaluation(1)).reason
