"""Two forms of one shader get the same data: a right lowering shows no difference, and a wrong one does."""

import pytest

from irval import parse
from irval.interp.equivalence.comparison import compare
from irval.interp.equivalence.rules import Allowances
from irval.interp.equivalence.verdicts import CannotCompare, NoDifference
from irval.interp.equivalence.witness import Different


def shader(stage, head, body):
    """`head` has the header's fields and the declarations. `%0`, `%1` and `%2` are those numbers."""
    lines = [
        f"decl_var {line}" if line.endswith((")", "compact")) else line for line in map(str.strip, head.split(";"))
    ]
    constants = "".join(f"32 %{number} = load_const ({number})\n" for number in range(3))
    text = "\n".join([f"shader: MESA_SHADER_{stage}", *lines, "decl_function main () (entrypoint)"])
    return parse(f"{text}\nimpl main {{\n{constants}{body}\n}}")


def var(mode, type, name, place):
    return f"{mode} INTERP_MODE_NONE none {type} {name} ({place})"


def io(location, component=0, slots=1):
    return f"base=0, component={component}, io location={location} slots={slots}"


def load_input(dest, location, component=0):
    return f"{dest} = @load_input (%0) ({io(location, component)}, dest_type=float32)"


def store_output(value, location, mask="x", component=0):
    return f"@store_output ({value}, %0) (wrmask={mask}, src_type=float32, {io(location, component)})"


def result(value="%9"):
    return store_output(value, "VARYING_SLOT_PSIZ")


def judge(stage, before, after, right, wrong):
    """`after` has a `?` that `right` or `wrong` fills."""
    first = shader(stage, *before)
    good, bad = (shader(stage, *(part.replace("?", filling) for part in after)) for filling in (right, wrong))
    assert isinstance(verdict := compare(first, good), NoDifference), verdict
    assert isinstance(verdict := compare(first, bad), Different), verdict


MATRICES = var("uniform", "mat2[2]", "m", "0, ?, 0")
READ_MATRIX = f"""
    32 %3 = deref_var &m (uniform mat2[2])
    32 %4 = deref_array &(*%3)[1] (uniform mat2)
    32 %5 = deref_array &(*%4)[1] (uniform vec2)
    32x2 %6 = @load_deref (%5) (access=none)
    32 %9 = mov %6.y
    {result()}"""


@pytest.mark.parametrize(("size", "right", "wrong"), [(4, "3", "2"), (8, "6", "3"), (32, "24", "16"), (64, "48", "32")])
def test_a_uniform_variable_lowered_in_any_unit(size, right, wrong):
    lowered = f"""
        32 %3 = load_const (?)
        32x2 %6 = @load_uniform (%3) (base=16, range={size}, dest_type=float32)
        32 %9 = mov %6.y
        {result()}"""
    judge("VERTEX", (MATRICES.replace("?", "0"), READ_MATRIX), (MATRICES.replace("?", "16"), lowered), right, wrong)


def test_uniforms_move_to_ubo_0_and_the_other_buffers_move_up():
    def body(uniform, index):
        load = f"32 %4 = @load_ubo ({index}, %0) (access=none, align_mul=4, align_offset=0, range_base=0, range=-1)"
        return f"{uniform}\n{load}\n32 %9 = fsub %3, %4\n{result()}"

    before = body("32 %3 = @load_uniform (%0) (base=2, range=1, dest_type=float32)", "%0")
    uniform = "32 %5 = load_const (32)\n32 %3 = @load_ubo (%0, %5) (access=none, align_mul=4, align_offset=0)"
    judge("VERTEX", ("", before), ("first_ubo_is_default_ubo: true", body(uniform, "?")), "%1", "%0")


def test_a_boolean_in_a_buffer_is_all_ones_or_zero():
    load = "32 %3 = @load_ubo (%0, %0) (access=none, align_mul=4, align_offset=0)\n"
    before = f"{load}1 %4 = b2b1 %3\n32 %9 = b2f32 %4\n{result()}"
    after = f"{load}32 %4 = load_const (?)\n32 %9 = iand %3, %4\n{result()}"
    judge("VERTEX", ("", before), ("", after), "0x3f800000", "1")


@pytest.mark.parametrize(("stride", "type"), [("4", "int[]"), ("16", "int[4]"), ("16", "int[]")])
def test_a_storage_variable_lowered_by_either_rule(stride, type):
    head = "workgroup_size: 1, 1, 1;" + var("ssbo", type, "v", "0, ?, 3")
    before = f"""
        32 %3 = deref_var &v (ssbo {type})
        32 %4 = deref_array &(*%3)[2] (ssbo int)
        32 %5 = deref_array &(*%3)[1] (ssbo int)
        32 %6 = @load_deref (%4) (access=none)
        @store_deref (%5, %6) (wrmask=x, access=none)"""
    after = f"""
        32x2 %3 = load_const (1, 0)
        32 %4 = load_const ({stride})
        32 %5 = imul %4, ?
        32 %6 = @load_ssbo (%1, %5) (access=none, align_mul=4, align_offset=0)
        @store_ssbo (%6, %1, %4) (wrmask=x, access=none, align_mul=4, align_offset=0)"""
    judge("COMPUTE", (head.replace("?", "0"), before), (head.replace("?", "1"), after), "%2", "%0")


def test_a_buffer_whose_last_store_is_removed_is_still_compared():
    store = "@store_ssbo (%2, %0, %0) (wrmask=x, access=none, align_mul=4, align_offset=0)"
    judge("COMPUTE", ("workgroup_size: 1, 1, 1", store), ("workgroup_size: 1, 1, 1", "?"), store, "")


def test_varyings_by_location_and_component():
    head = var("shader_in", "vec2[2]", "a", "VERT_ATTRIB_GENERIC1.zw, 0, 0")
    head += ";" + var("shader_out", "float[6]", "clip", "VARYING_SLOT_CLIP_DIST0.x, 0, 0") + " compact"
    before = """
        32 %3 = deref_var &a (shader_in vec2[2])
        32 %4 = deref_array &(*%3)[1] (shader_in vec2)
        32x2 %5 = @load_deref (%4) (access=none)
        32 %6 = deref_var &clip (shader_out float[6])
        32 %7 = deref_array &(*%6)[5] (shader_out float)
        32 %9 = mov %5.y
        @store_deref (%7, %9) (wrmask=x, access=none)"""
    after = (
        load_input("32 %9", "VERT_ATTRIB_GENERIC2", "?") + "\n" + store_output("%9", "VARYING_SLOT_CLIP_DIST1", "x", 1)
    )
    judge("VERTEX", (head, before), ("", after), "3", "2")


def test_the_second_half_of_a_wide_attribute():
    before = f"""
        32 %3 = deref_var &a (shader_in dvec4)
        64x4 %4 = @load_deref (%3) (access=none)
        32 %9 = f2f32 %4.z
        {result()}"""
    after = f"""
        32x4 %3 = @load_input (%0) ({io("VERT_ATTRIB_GENERIC0")} high_dvec2, dest_type=uint32)
        64 %4 = pack_64_2x32 %3.?
        32 %9 = f2f32 %4
        {result()}"""
    judge(
        "VERTEX", (var("shader_in", "dvec4", "a", "VERT_ATTRIB_GENERIC0.xyzw, 0, 0"), before), ("", after), "xy", "zw"
    )


def read_input(name, type="float", size="32", swizzle=""):
    load = f"32 %3 = deref_var &{name} (shader_in {type})\n{size} %4 = @load_deref (%3) (access=none)"
    return f"{load}\n32 %9 = mov %4{swizzle}\n{store_output('%9', 'FRAG_RESULT_DEPTH')}"


def test_a_packed_varying_by_the_names_that_it_lists():
    head = var("shader_in", "float", "a", "VARYING_SLOT_VAR3.x, 0, 0")
    packed = var("shader_in", "vec3", "packed:b.yz,a", "VARYING_SLOT_VAR0.xyz, 0, 0")
    other = var("shader_in", "float", "packed:b.x", "VARYING_SLOT_VAR1.x, 0, 0")
    both = head + ";" + var("shader_in", "vec3", "b", "VARYING_SLOT_VAR2.xyz, 0, 0")
    after = read_input("packed:b.yz,a", "vec3", "32x3", ".?")
    judge("FRAGMENT", (both, read_input("a")), (f"{packed};{other}", after), "z", "y")


def test_a_varying_that_moves_is_the_same_only_for_a_linker():
    before, after = (
        shader("FRAGMENT", var("shader_in", "float", "a", f"VARYING_SLOT_VAR{slot}.x, 0, 0"), read_input("a"))
        for slot in (3, 0)
    )
    assert isinstance(compare(before, after), Different)
    assert isinstance(compare(before, after, allow=Allowances(linking=True)), NoDifference)


@pytest.mark.parametrize(
    ("stage", "whole", "parts", "right", "wrong"),
    [
        (
            "VERTEX",
            "32 %9 = @load_vertex_id",
            "32 %3 = @load_vertex_id_zero_base\n32 %4 = @load_?\n32 %9 = iadd %3, %4",
            "first_vertex",
            "base_instance",
        ),
        (
            "VERTEX",
            "32 %9 = @load_base_vertex",
            "32 %3 = @load_is_indexed_draw\n32 %4 = @load_first_vertex\n32 %9 = ? %3, %4",
            "iand",
            "ior",
        ),
        (
            "FRAGMENT",
            "32x4 %3 = @load_frag_coord\n32 %9 = ffloor %3.y",
            "16x2 %3 = @load_pixel_coord\n32 %9 = u2f32 %3.?",
            "y",
            "x",
        ),
        (
            "FRAGMENT",
            load_input("32 %9", "VARYING_SLOT_POS", 1),
            "32x4 %3 = @load_frag_coord\n32 %9 = mov %3.?",
            "y",
            "x",
        ),
        (
            "FRAGMENT",
            "32 %9 = @load_front_face_fsign",
            "1 %3 = @load_front_face\n32 %4 = load_const (?)\n32 %5 = fneg %4\n32 %9 = bcsel %3, %4, %5",
            "0x3f800000",
            "0xbf800000",
        ),
        (
            "TESS_EVAL",
            "32x3 %3 = @load_tess_coord\n32 %9 = mov %3.y",
            "32x2 %3 = @load_tess_coord_xy\n32 %9 = mov %3.?",
            "y",
            "x",
        ),
    ],
)
def test_system_values_agree_however_they_are_derived(stage, whole, parts, right, wrong):
    store = "\n" + store_output("%9", "FRAG_RESULT_DEPTH" if stage == "FRAGMENT" else "VARYING_SLOT_PSIZ")
    judge(stage, ("", whole + store), ("", parts + store), right, wrong)


GEOMETRY = "vertices_in: 3; vertices_out: 4; output_primitive: LINE_STRIP"
CORNERS = var("shader_in", "float[3]", "a", "VARYING_SLOT_VAR0.x, 0, 0")
EMIT, END = "@emit_vertex (stream_id=0)", "@end_primitive (stream_id=0)"


@pytest.mark.parametrize(
    "wrong", [f"{EMIT}\n{EMIT}", f"{END}\n{EMIT}\n{EMIT}\n{END}", f"{EMIT}\n{END}", f"{EMIT}\n{END}\n{EMIT}\n{EMIT}"]
)
def test_emitted_vertices_and_their_strips(wrong):
    head = f"{GEOMETRY};{CORNERS};" + var("shader_out", "float", "size", "VARYING_SLOT_PSIZ.x, 0, 0")
    before = f"""
        32 %3 = deref_var &a (shader_in float[3])
        32 %4 = deref_array &(*%3)[2] (shader_in float)
        32 %9 = @load_deref (%4) (access=none)
        32 %5 = deref_var &size (shader_out float)
        @store_deref (%5, %9) (wrmask=x, access=none)
        {EMIT}\n{END}\n{EMIT}"""
    after = f"32 %9 = @load_per_vertex_input (%2, %0) ({io('VARYING_SLOT_VAR0')}, dest_type=float32)\n{result()}\n?"
    judge("GEOMETRY", (head, before), (GEOMETRY, after), f"{EMIT}\n{END}\n{EMIT}\n{END}", wrong)


@pytest.mark.parametrize(
    ("stage", "head", "index"),
    [
        ("TESS_CTRL", "tcs_vertices_out: 3", "invocation_id"),
        ("MESH", "workgroup_size: 3, 1, 1; max_vertices_out: 3; max_primitives_out: 1", "local_invocation_index"),
    ],
)
def test_outputs_that_a_group_writes_together(stage, head, index):
    start = f"32 %3 = @load_{index}\n32 %9 = u2f32 %3\n32 %8 = isub %2, %3\n"
    before = f"""{start}
        32 %4 = deref_var &a (shader_out float[3])
        32 %5 = deref_array &(*%4)[%3] (shader_out float)
        @store_deref (%5, %9) (wrmask=x, access=none)"""
    after = f"{start}@store_per_vertex_output (%9, ?, %0) (wrmask=x, src_type=float32, {io('VARYING_SLOT_VAR0')})"
    judge(stage, (f"{head};{CORNERS.replace('shader_in', 'shader_out')}", before), (head, after), "%3", "%8")


def test_interpolation_at_an_offset():
    start = "32x2 %5 = load_const (0x3e800000, 0x00000000)\n"
    before = read_input("a").replace("@load_deref (%3) (access=none)", "@interp_deref_at_offset (%3, %5)")
    after = f"""{start}
        32x2 %6 = mov %5.?
        32x2 %7 = @load_barycentric_at_offset (%6) (interp_mode=INTERP_MODE_SMOOTH)
        32 %9 = @load_interpolated_input (%7, %0) ({io("VARYING_SLOT_VAR0")}, dest_type=float32)
        {store_output("%9", "FRAG_RESULT_DEPTH")}"""
    head = var("shader_in", "float", "a", "VARYING_SLOT_VAR0.x, 0, 0")
    judge("FRAGMENT", (head, start + before), ("", after), "xy", "yx")


def test_a_framebuffer_fetch_reads_an_input():
    head = "fb_fetch_output " + var("shader_out", "vec4", "last", "FRAG_RESULT_DATA0.xyzw, 0, 0")
    after = f"""
        32 %9 = @load_output (%0) ({io("FRAG_RESULT_DATA0", "?")} fbfetch, dest_type=float32)
        {store_output("%9", "FRAG_RESULT_DEPTH")}"""
    before = read_input("last", "vec4", "32x4", ".z").replace("shader_in", "shader_out")
    judge("FRAGMENT", (head, before), ("", after), "2", "1")


def test_atomic_counters_become_a_storage_buffer():
    size = "workgroup_size: 1, 1, 1;"
    before = "32 %3 = load_const (4)\n32 %4 = @atomic_counter_inc (%3) (base=2, range_base=0)"
    after = "32 %3 = load_const (4)\n32 %4 = @ssbo_atomic (%1, %3, ?) (access=none, atomic_op=iadd)"
    judge("COMPUTE", (size, before), (size + var("ssbo", "uint[]", "counter2", "0, 0, 1"), after), "%1", "%2")


def test_a_layout_that_the_text_does_not_show_is_never_guessed():
    head = var("uniform", "Light", "light", "0, 0, 0")
    before = f"""
        32 %3 = deref_var &light (uniform Light)
        32 %4 = deref_struct &%3->range (uniform float)
        32 %9 = @load_deref (%4) (access=none)
        {result()}"""
    after = f"32 %9 = @load_uniform (%2) (base=0, range=3, dest_type=float32)\n{result()}"
    verdict = compare(shader("VERTEX", head, before), shader("VERTEX", head, after))
    assert isinstance(verdict, CannotCompare)
    assert "where the uniform light lies" in verdict.reason
