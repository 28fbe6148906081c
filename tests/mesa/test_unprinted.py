"""Supplying what the text lacks, and spelling what it has."""

import pytest

import irval
from irval.errors import InputError
from irval.ir import Alu, Intrinsic, Tex, Type
from irval.mesa import spellings
from irval.mesa.bridge import Mesa
from irval.mesa.errors import Refused
from irval.mesa.facts import Facts
from irval.mesa.unprinted.array_indices import index_holders
from irval.mesa.unprinted.reading import Reading

MESA_25, MESA_26 = (25, 0), (26, 1)


def parse(*lines, above=""):
    body = "".join(f"    {line}\n" for line in lines)
    return irval.parse(f"shader: MESA_SHADER_FRAGMENT\n{above}\ndecl_function main ()\nimpl main {{\n{body}}}\n")


def last(shader, kind):
    return [instr for instr in shader.entrypoint.instructions() if isinstance(instr, kind)][-1]


def sampling(*sources, above="", result="32x4"):
    values = "32 %1 = undefined", "32x2 %2 = undefined", "32x3 %3 = undefined"
    return parse(*values, f"{result} %7 = (float32)tex {', '.join(sources)}, 1 (texture), 1 (sampler)", above=above)


COPY = parse(
    "32 %0 = deref_var &a (shader_temp S)",
    "32 %1 = deref_var &b (shader_temp S)",
    "32 %2 = deref_struct &%0->x (shader_temp float)",
    "@copy_deref (%0, %1) (dst_access=0, src_access=0)",
    above="decl_var  INTERP_MODE_NONE none S a\ndecl_var  INTERP_MODE_NONE none S b",
)


@pytest.mark.parametrize(
    ("shader", "state", "expected", "is_guess"),
    [
        (sampling("%3 (coord)"), [], ("2D", 1), True),
        (sampling("%3 (coord)"), ["texture 1 = Cube"], ("CUBE", 0), False),
        (sampling("%3 (coord)"), ["texture * = Cube", "texture %7 = 3D"], ("3D", 0), False),
        (sampling("%3 (coord)", "%3 (offset)"), [], ("3D", 0), False),
        (sampling("%3 (coord)", above="name: GLSL1\ndecl_var uniform samplerCube s (0, 0, 0)"), [], ("CUBE", 0), False),
    ],
)
def test_the_shape_of_a_texture_is_stated_inferred_or_guessed(shader, state, expected, is_guess):
    reading = Reading(shader, Facts.parse(state), MESA_25)
    fields = reading.tex_fields(last(shader, Tex))
    assert (fields["sampler_dim"].removeprefix("GLSL_SAMPLER_DIM_"), fields.get("is_array", 0)) == expected
    assert bool(reading.gaps) == is_guess


def test_a_comparator_with_one_result_is_a_new_style_shadow():
    shader = sampling("%2 (coord)", "%1 (comparator)", result="32")
    assert {"is_shadow", "is_new_style_shadow"} <= set(Reading(shader, Facts(), MESA_25).tex_fields(last(shader, Tex)))


def test_a_guess_is_refused_only_where_the_outcome_depends_on_it():
    def members(reading):
        return [member.name for member in reading.type(Type.named("S")).members]

    reading = Reading(COPY, Facts(), MESA_25)
    assert members(reading) == ["x"]
    reading.refuse_observed_guesses(lambda other: "x" not in members(other))
    with pytest.raises(Refused, match=r"the members of `S`.*--state 'struct S \{ float x; \}'"):
        reading.refuse_observed_guesses(lambda other: members(other) != ["x"])


def test_mesa_splits_a_copy_only_of_a_struct_whose_members_are_stated(mesa_build):
    with Mesa(mesa_build) as mesa:
        assert "copy_deref" in mesa.run(COPY, ["nir_opt_cse"]).text
        with pytest.raises(Refused, match="the members of `S`"):
            mesa.run(COPY, ["nir_split_var_copies"])
    with Mesa(mesa_build, state=["struct S { vec2 first; float x; }"]) as mesa:
        assert mesa.run(COPY, ["nir_split_var_copies"]).text.count("copy_deref") == 2


@pytest.mark.parametrize(("user", "holder"), [("%0", 1), ("%1", 0)])
def test_a_constant_index_is_held_by_a_constant_that_has_no_other_use(user, holder):
    shader = parse(
        *(f"32 %{number} = load_const (0x00000001)" for number in range(2)),
        "32 %2 = deref_var &a (shader_temp float[2])",
        "32 %3 = deref_array &(*%2)[1] (shader_temp float)",
        f"32 %4 = ineg {user}",
        above="decl_var  INTERP_MODE_NONE none float[2] a",
    )
    assert [value.index for value in index_holders(shader.entrypoint).values()] == [holder]


def test_an_array_that_is_marked_as_a_twin_has_another_stride():
    reading = Reading(parse(), Facts(), MESA_26)
    assert [reading.type(Type.named(name)).stride for name in ("uint[4]", "uint[4]#0")] == [0, 4]
    assert [gap.what for gap in reading.gaps] == ["the stride of `uint[4]#0`"]


def test_the_initializer_of_a_struct_needs_its_members():
    shader = parse(above="decl_var uniform INTERP_MODE_NONE none S s (0, 0, 0) = { { 1.000000, 0.500000 }, { 0x07 } }")
    with pytest.raises(Refused, match="needs the members of `S`"):
        Reading(shader, Facts(), MESA_25).initializer(shader.variables[0])
    stated = Reading(shader, Facts.parse(["struct S { vec2 a; uint8_t b; }"]), MESA_25)
    first, second = stated.initializer(shader.variables[0]).elements
    assert (first.values, second.values, second.bit_size) == ((0x3F800000, 0x3F000000), (7,), 8)


def test_float_controls_move_between_the_header_and_the_instructions():
    header = "float_controls_execution_mode: 0x00002002 (Mesa 25.0)"
    shader = parse("32 %0 = undefined", "32 %1 = fadd %0, %0", above=header)
    old, new = Reading(shader, Facts(), MESA_25), Reading(shader, Facts(), MESA_26)
    assert old.alu_fields(last(shader, Alu)) == {"fp_fast_math": "FLOAT_CONTROLS_SIGNED_ZERO_PRESERVE_FP32"}
    assert new.alu_fields(last(shader, Alu)) == {"fp_math_ctrl": "nir_fp_preserve_signed_zero"}
    assert new.float_controls == "FLOAT_CONTROLS_DENORM_FLUSH_TO_ZERO_FP32"


def test_the_old_exact_mark_keeps_all_specials_in_a_newer_mesa():
    shader = parse("32 %0 = undefined", "32 %1 = fadd! %0, %0")
    control = Reading(shader, Facts(), MESA_26).alu_fields(last(shader, Alu))["fp_math_ctrl"]
    assert all(name in control for name in ("exact", "signed_zero", "inf", "nan"))


def test_transform_feedback_is_in_the_indices_that_the_version_has():
    indices = "io location=VARYING_SLOT_POS slots=1 mediump, xfb(), xfb2(components=2..3 buffer=1 offset=8)"
    store = last(parse("32 %0 = undefined", f"@store_output (%0, %0) ({indices})"), Intrinsic)
    old, new = (spellings.index_values(store, version) for version in (MESA_25, MESA_26))
    assert old["io_xfb2"] == {"out[0].num_components": 2, "out[0].buffer": 1, "out[0].offset": 2}
    assert new["io_xfb"]["out[2].offset"] == 2
    assert new["io_semantics"] == {"location": "VARYING_SLOT_POS", "num_slots": 1, "medium_precision": 1}


@pytest.mark.parametrize("statement", ["", "texture 1 = 4D", "struct S { x; }", "stride float = 4", "constants = 123"])
def test_a_bad_statement_is_an_input_error(statement):
    with pytest.raises(InputError):
        Facts.parse([statement])
