"""What has no model: vendor operations, descriptors, loaded pointers, structs in buffers and textures."""

import numpy as np
import pytest
from attrs import evolve

from irval.interp import Fault, make_launch, run
from irval.interp.opaque import mismatch, needs_memory
from irval.interp.program import Program
from irval.interp.runner import run_program
from tests.interp.shaders import MEMORY, kernel, shader, words

POOL = np.arange(64 * 251, dtype=np.uint32) * 7 + 1000
DATA = np.array([0, 1, 2, 3, 0, 1, 2, 3], np.uint32)


def made_up(**arrays):
    launch = make_launch(groups=(1, 1, 1), **{"ssbo": {0: DATA}, "global_memory": {0: POOL}, **arrays})
    return evolve(launch, is_made_up=True)


def fragment(body, declarations="", stage="FRAGMENT"):
    """`%1` is a vector of four inputs, and `%9` is the output."""
    return shader(f"""shader: MESA_SHADER_{stage}
{declarations}
impl main {{
    32 %0 = load_const (0)
    32x4 %1 = @load_input (%0) (base=0, component=0, dest_type=float32, io location=VARYING_SLOT_VAR0 slots=1)
    {body}
    @store_output (%9, %0) (base=0, wrmask=xyzw, component=0, src_type=float32, io location=VARYING_SLOT_VAR1 slots=1)
}}""")


def shade(program):
    rows = np.random.default_rng(1).uniform(0.1, 2, (8, 4)).astype(np.float32)
    return run(program, make_launch(inputs={"VARYING_SLOT_VAR0": rows}))["out:VARYING_SLOT_VAR1"]


@pytest.mark.parametrize(
    ("body", "name"),
    [("32 %99 = @mbcnt_amd (%2, %1)", "@mbcnt_amd"), ("32 %99 = imad24_ir3 %2, %101, %1", "imad24_ir3")],
)
def test_a_vendors_operation_is_a_function_of_its_sources_and_only_on_a_made_up_launch(body, name):
    program = kernel(body)
    results = run(program, made_up())
    values = results["ssbo0"].tolist()
    assert values[:4] == values[4:]
    assert len(set(values)) == 4
    assert results.opaque == {name}
    assert needs_memory(Program(program))
    with pytest.raises(Fault, match="is not supported"):
        words(program)


def test_an_opaque_opcode_gives_the_same_when_split_or_commuted():
    whole = kernel("32x2 %3 = vec2 %0, %2\n32x2 %4 = imad24_ir3 %3, %0.xx, %3\n32 %99 = mov %4.y")
    part = kernel("32 %99 = imad24_ir3 %0, %2, %2")
    assert run(whole, made_up())["ssbo0"].tolist() == run(part, made_up())["ssbo0"].tolist()
    assert mismatch(Program(whole), Program(part)) is None


def test_a_side_effect_is_an_output_each_time_that_it_happens():
    send = "@sendmsg_amd ({}) (base=3)"
    body = f"1 %3 = ieq %2, %1\nif %3 {{\n{send.format('%0')}\n}}\n{send.format('%2')}\n32 %99 = mov %2"
    results = run(kernel(body), made_up())
    first, second = (results[f"out:@sendmsg_amd(base=3)[1]#{time}"].tolist() for time in (0, 1))
    assert first == [[1, value] for value in (0, 1, 2, 3, 4, 1, 2, 3)]
    assert second == [[1, 0], [0, 0], [0, 0], [0, 0]] * 2


def test_a_lowered_opaque_operation_cannot_be_compared():
    opaque, lowered = Program(kernel("32 %99 = imad24_ir3 %2, %2, %1")), Program(kernel("32 %99 = imul %2, %2"))
    assert "only the first shader has imad24_ir3" in mismatch(opaque, lowered)
    assert "only the second shader has imad24_ir3" in mismatch(lowered, opaque)


def test_made_up_memory_answers_at_any_address_and_keeps_what_is_stored():
    body = f"""64 %3 = pack_64_2x32_split %102, %101
    32 %4 = @load_global (%3) ({MEMORY})
    32 %5 = iadd %4, %2
    @store_global (%5, %3) (wrmask=x, {MEMORY})
    32 %99 = @load_global (%3) ({MEMORY})"""
    first = (4 << 32) % POOL.nbytes // 4
    assert run(kernel(body), made_up())["ssbo0"].tolist() == (POOL[first : first + 8] + DATA).tolist()
    with pytest.raises(Fault, match="out-of-bounds"):
        words(kernel(body), launch={"global_memory": {0: POOL}})


def test_a_descriptor_picks_a_buffer_whether_or_not_it_is_constant():
    load = f"32 %99 = @load_ubo (%3, %102) ({MEMORY}, range_base=0, range=-1)"
    folded = kernel(f"32x2 %3 = load_const (0, 4)\n{load}")
    computed = kernel(f"32 %4 = isub %2, %2\n32x2 %3 = vec2 %4, %101\n{load}")
    (index,) = [index for key, index in Program(folded).bindings if key == "ubo"]
    launch = made_up(ubo={index: POOL[:8]})
    assert run(folded, launch)["ssbo0"].tolist() == run(computed, launch)["ssbo0"].tolist() == POOL[:8].tolist()
    with pytest.raises(Fault, match="descriptor"):
        words(folded)


def test_two_shaders_agree_on_a_struct_in_a_buffer_though_one_names_fewer_members():
    def program(*members):
        derefs = "\n".join(f"32 %{10 + ord(name)} = deref_struct &%3->{name} (ssbo uint)" for name in members)
        body = f"32 %3 = deref_var &b (ssbo Block)\n{derefs}\n32 %99 = @load_deref (%{10 + ord('y')}) (access=none)"
        return Program(kernel(body, size=1, header="decl_var ssbo INTERP_MODE_NONE none Block b (0, 0, 1)"))

    before, after, launch = program("x", "y"), program("y"), made_up(ssbo={0: DATA, 1: POOL})
    for side in (before.laid_out_with(after), after.laid_out_with(before)):
        results = run_program(side, launch, None, 100, False)
        assert (results["ssbo0"][0], results.opaque) == (POOL[1], {"the layout of Block"})


UNITS = "3 (texture), 3 (sampler)"
UV = "32x2 %2 = mov %1.xy\n"
OFFSET = "32x2 %3 = load_const (1, 2)\n"
WITH_OFFSET = f"{UV}{OFFSET}32x4 %9 = (float32)tex %2 (coord), %3 (offset), {UNITS}"
SCALED = f"""{UV}{OFFSET}32x2 %4 = (int32)txs %0 (lod), 3 (texture)
32x2 %5 = i2f32 %4\n32x2 %6 = i2f32 %3\n32x2 %7 = fdiv %6, %5\n32x2 %8 = fadd %2, %7
32x4 %9 = (float32)tex %8 (coord), {UNITS}"""
PROJECTED = f"{UV}32 %3 = mov %1.w\n32x4 %9 = (float32)tex %2 (coord), %3 (projector), {UNITS}"
PLAIN = f"{UV}32x4 %9 = (float32)tex %2 (coord), {UNITS}"
DIRECTION = "32x3 %2 = mov %1.xyz\n32x4 %9 = (float32)tex %2 (coord), " + UNITS
LOWERINGS = {
    "offset": ("2D", WITH_OFFSET, SCALED),
    "rect offset": (
        "2DRect",
        WITH_OFFSET,
        SCALED.replace("fdiv %6, %5", "mov %6").replace("(int32)txs %0 (lod), 3 (texture)", "mov %3"),
    ),
    "projector": ("2D", PROJECTED, PLAIN.replace("mov %1.xy", "fdiv %1.xy, %1.ww")),
    "bias": ("2D", PLAIN.replace("tex %2 (coord)", "txb %2 (coord), %0 (bias)"), PLAIN),
    "cube": ("Cube", DIRECTION, DIRECTION.replace("mov %1.xyz", "fmul %1.xyz, %1.www")),
    "deref": (
        "2D",
        f"{UV}32 %3 = deref_var &s (uniform sampler2D)\n"
        "32x4 %9 = (float32)tex %3 (texture_deref), %3 (sampler_deref), %2 (coord)",
        PLAIN,
    ),
}


@pytest.mark.parametrize("name", LOWERINGS)
def test_a_texture_survives_lowering(name):
    dim, *bodies = LOWERINGS[name]
    declaration = f"decl_var uniform INTERP_MODE_NONE none sampler{dim} s (0, 0, 3)"
    before, after = (fragment(body, declaration) for body in bodies)
    assert np.allclose(shade(before), shade(after), atol=1e-5)
    assert mismatch(Program(before), Program(after)) is None


@pytest.mark.parametrize("body", [WITH_OFFSET, PROJECTED])
def test_a_dropped_operand_of_a_texture_is_a_difference_to_trust(body):
    before, after = fragment(body), fragment(PLAIN)
    assert not np.allclose(shade(before), shade(after), atol=1e-2)
    assert mismatch(Program(before), Program(after)) is None


def test_sampling_in_another_way_cannot_be_compared():
    explicit = fragment(PLAIN.replace("tex %2 (coord)", "txd %2 (coord), %2 (ddx), %2 (ddy)"))
    assert "only the second shader has txd" in mismatch(Program(fragment(PLAIN)), Program(explicit))
