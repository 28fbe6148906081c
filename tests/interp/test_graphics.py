import numpy as np
import pytest

from irval.interp import Fault, first_difference, make_launch, run, seeded_launch
from irval.launch.model import LaunchError
from tests.interp.shaders import shader

VERTEX = """shader: MESA_SHADER_VERTEX
decl_var shader_in INTERP_MODE_NONE none vec2 position (VERT_ATTRIB_GENERIC0.xy, 0, 0)
decl_var shader_out INTERP_MODE_NONE none vec2 moved (VARYING_SLOT_VAR0.xy, 0, 0)
decl_var uniform INTERP_MODE_NONE none vec2 shift (0, 1, 0)
impl main {
    32 %0 = deref_var &position (shader_in vec2)
    32 %1 = deref_var &shift (uniform vec2)
    32 %2 = deref_var &moved (shader_out vec2)
    32x2 %3 = @load_deref (%0) (access=none)
    32x2 %4 = @load_deref (%1) (access=none)
    32x2 %5 = fadd %3, %4
    @store_deref (%2, %5) (wrmask=xy, access=none)
}"""


def fragment(body):
    return shader(f"""shader: MESA_SHADER_FRAGMENT
impl main {{
    32 %0 = load_const (0x00000000)
    32 %1 = @load_input (%0) (base=0, component=1, dest_type=float32, io location=VARYING_SLOT_VAR0 slots=1)
    {body}
    @store_output (%9, %0) (base=0, wrmask=x, component=2, src_type=float32, io location=FRAG_RESULT_DATA0 slots=1)
}}""")


def shade(body, values):
    results = run(fragment(body), make_launch(inputs={"VARYING_SLOT_VAR0": np.array([[0.0, v] for v in values])}))
    return results["out:FRAG_RESULT_DATA0"][:, 2].tolist(), results["out:discarded"].tolist()


@pytest.mark.parametrize(
    "uniforms", [{"uniforms": {"shift": np.array([10, 20])}}, {"ubo": {0: np.array([0, 10, 20], np.float32)}}]
)
def test_variables_are_given_by_name(uniforms):
    launch = make_launch(inputs={"position": np.array([[1.0, 2], [3, 4], [5, 6]])}, **uniforms)
    assert run(shader(VERTEX), launch)["out:moved"].tolist() == [[11, 22], [13, 24], [15, 26]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"invocations": 3}, "inputs.position: is missing"),
        ({"inputs": {"position": np.zeros((3, 2))}}, "uniforms.shift: is missing"),
        ({"inputs": {"position": np.zeros((3, 4))}}, r"inputs.position: expected float32 of shape \(3, 2\)"),
        ({"invocations": 4, "inputs": {"position": np.zeros((3, 2))}}, "inputs.position: needs a row for each of 4"),
        ({}, "invocations: is missing"),
    ],
)
def test_a_launch_that_does_not_fit_names_the_key(keys, message):
    with pytest.raises(LaunchError, match=message):
        run(shader(VERTEX), make_launch(**keys))


@pytest.mark.parametrize(
    ("code", "want"), [("@ddx_fine (%1)", [1, 1, 4, 4]), ("@ddy (%1)", [3] * 4), ("fddy_fine %1", [3, 6, 3, 6])]
)
def test_derivatives_span_a_quad(code, want):
    assert shade(f"32 %9 = {code}", [1, 2, 4, 8])[0] == want


@pytest.mark.parametrize(("verb", "slope"), [("demote_if", 3), ("terminate_if", 2)])
def test_a_demoted_fragment_still_helps_its_neighbour_but_has_no_output(verb, slope):
    outputs, discarded = shade(f"1 %2 = flt %1, %0\n@{verb} (%2)\n32 %9 = @ddx_fine (%1)", [-1, 2, 4, 8])
    assert (outputs, discarded) == ([0, slope, 4, 4], [True, False, False, False])


def test_a_texture_is_a_pure_function_of_its_number_and_operands():
    fetch = "32x4 %2 = (float32)tex %1 (coord), {0} (texture), {0} (sampler)\n32 %9 = mov %2.y"
    first, _ = shade(fetch.format(0), [0.25, 0.5, 0.25])
    assert first[0] == first[2] != first[1]
    sweep, _ = shade(fetch.format(0), np.linspace(0, 8, 32).tolist())
    assert -1 <= min(sweep) < 0
    assert 1 < max(sweep) <= 2
    assert shade(fetch.format(1), [0.25])[0] != first[:1]


def test_shaders_on_either_side_of_lowering_are_refused_rather_than_called_different():
    before = shader(VERTEX)
    with pytest.raises(Fault, match="uses shader_in where the other uses load_input"):
        first_difference(before, fragment("32 %9 = mov %1"), seeded_launch(before))


def test_a_differing_output_names_its_invocation_and_line():
    before, after = shader(VERTEX), shader(VERTEX.replace("fadd %3, %4", "fadd %3.yx, %4"))
    difference = first_difference(before, after, seeded_launch(before, 2))
    assert (difference.name, difference.invocation.index, difference.after.line) == (
        "out:moved",
        difference.index[0],
        12,
    )


def test_a_vector_of_doubles_runs_on_into_the_next_slot_in_every_batch():
    program = shader("""shader: MESA_SHADER_VERTEX
impl main {
    32 %0 = load_const (0x00000000)
    64x3 %1 = @load_input (%0) (base=0, component=0, dest_type=float64, io location=VERT_ATTRIB_GENERIC0 slots=2)
    64x3 %2 = fneg %1.zyx
    @store_output (%2, %0) (base=0, wrmask=xyz, component=0, src_type=float64, io location=VARYING_SLOT_VAR0 slots=2)
}""")
    rows = np.arange(4.0 * 20_001).reshape(-1, 4)
    inputs = {"VERT_ATTRIB_GENERIC0": rows.view(np.uint32)[:, :4], "VERT_ATTRIB_GENERIC1": rows.view(np.uint32)[:, 4:]}
    results = run(program, make_launch(inputs=inputs))
    got = np.hstack([results["out:VARYING_SLOT_VAR0"], results["out:VARYING_SLOT_VAR1"]]).view(np.float64)
    assert np.array_equal(got[:, :3], -rows[:, 2::-1])
