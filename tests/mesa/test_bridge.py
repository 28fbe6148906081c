import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from irval import parse, to_text
from irval.cli import main
from irval.ir.compare import first_difference
from irval.mesa.bridge import Mesa
from irval.mesa.errors import BadCall, MesaFailure, Refused
from irval.testing.generator import generate

FAULTS = Path(__file__).with_name("faults.c")
FILTERS = ("asserts", "crashes", "hangs", "corrupts", "hides", "counts")
HEAD = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 1, 1, 1\nnum_ssbos: 1\n"
SQUARE = f"""{HEAD}impl main {{
    32 %0 = load_const (0x00000000)
    32x2 %1 = @load_ssbo (%0, %0) (access=none, align_mul=4, align_offset=0)
    32x2 %2 = iadd %1, %1
    32x2 %3 = imul %2, %2
    32x2 %4 = ixor %3, %1
    32 %5 = fsat %1.x
    @store_ssbo (%4, %0, %0) (wrmask=xy, access=none, align_mul=4, align_offset=0)
}}
"""
IMUL_LINE = 8
CONSTANT = SQUARE.replace("impl", "constants: 8\nimpl").replace(
    "@load_ssbo (%0, %0) (access=none,", "@load_constant (%0) (base=0, range=8,"
)
PLACING = "nir_assign_var_locations(nir_var_uniform, {0}, type_size_vec4)"
DECLARATIONS = """\
shader: MESA_SHADER_FRAGMENT
name: two words
inputs_read: 1,32-34
textures_used: 0x00000000'00000000'00000001'00000002
origin_upper_left: true
decl_var uniform INTERP_MODE_NONE none sampler2DArray layers (0, 0, 3)
decl_var uniform INTERP_MODE_NONE none mat2[1] turns (1, 0, 0) = { { 1.000000, 2.000000, 3.000000, 4.500000 } }
decl_var centroid shader_in INTERP_MODE_SMOOTH none vec2 uv (VARYING_SLOT_VAR0.zw, 1, 0)
decl_var shader_out INTERP_MODE_NONE none vec4 colour (FRAG_RESULT_DATA0.xyzw, 0, 0)
decl_function helper (32x2 at)

impl helper {
    32x2 %0 = @load_param (param_idx=0)
}

decl_function main () (entrypoint)

impl main {
    decl_var  INTERP_MODE_NONE none S local
    32 %0 = deref_var &uv (shader_in vec2)
    32x2 %1 = @load_deref (%0) (access=none)
    call helper %1
    32 %2 = deref_var &local (function_temp S)
    32 %3 = deref_struct &%2->list (function_temp vec2[3])
    32 %4 = load_const (0x00000002)
    32 %5 = deref_array &(*%3)[2] (function_temp vec2)
    @store_deref (%5, %1) (wrmask=y, access=none)
}
"""


@pytest.fixture(scope="module")
def mesa(mesa_build):
    with Mesa(mesa_build, callbacks=[FAULTS]) as mesa:
        yield mesa


@pytest.fixture(scope="module")
def filtered(mesa):
    """Runs a filter of faults.c on SQUARE."""
    mesa.check_passes([f"nir_lower_alu_to_scalar({name})" for name in FILTERS])
    return lambda name: mesa.run(parse(SQUARE, "in.nir"), ["nir_opt_cse", f"nir_lower_alu_to_scalar({name})"])


def failure_of(filtered, name):
    with pytest.raises(MesaFailure) as caught:
        filtered(name)
    assert caught.value.pass_name == "nir_lower_alu_to_scalar"
    return caught.value


def test_declarations_calls_and_header_come_back(mesa):
    if mesa.release != "25.0":
        pytest.skip("other versions print other fields")
    shader = parse(DECLARATIONS)
    result = mesa.run(shader).shader
    assert result.info.pop("subgroup_size") == 0
    assert first_difference(shader, result) is None


@pytest.mark.parametrize("stage", ["compute", "vertex", "fragment"])
def test_mesas_print_of_a_generated_shader_is_a_fixed_point(mesa, stage):
    generated = generate(1, stage=stage, without=[] if "decl_reg" in mesa.shim.intrinsics else ["registers"]).shader
    once = mesa.run(generated)
    assert len(list(once.shader.entrypoint.instructions())) >= len(list(generated.entrypoint.instructions()))
    assert mesa.run(once.shader).text == once.text


def test_passes_run_in_order_and_report_their_progress(mesa):
    shader = parse(SQUARE)
    before = to_text(shader)
    result = mesa.run(shader, ["nir_opt_cse", "nir_opt_dce", "nir_opt_dce"])
    assert result.progress == result.changed == (False, True, False)
    assert "fsat" not in result.text
    assert to_text(shader) == before


def test_a_compiler_option_reaches_the_pass(mesa, mesa_build):
    assert "fsat" in mesa.run(parse(SQUARE), ["nir_opt_algebraic"]).text
    with Mesa(mesa_build, options=["lower_fdiv,lower_fsat"]) as lowering:
        assert "fmin" in lowering.run(parse(SQUARE), ["nir_opt_algebraic"]).text
    with pytest.raises(BadCall, match="did you mean lower_fsat"):
        Mesa(mesa_build, options=["lower_fsatt"])


def test_an_assertion_is_placed_on_the_users_line(filtered):
    failure = failure_of(filtered, "asserts")
    assert failure.kind == "assertion"
    assert "op != nir_op_imul" in failure.message
    assert f"in.nir:{IMUL_LINE}: 32x2 %3 = imul %2, %2" in str(failure)


def test_the_validators_error_is_placed_on_the_users_line(filtered):
    failure = failure_of(filtered, "corrupts")
    assert failure.kind == "invalid"
    assert [line for line, _ in failure.errors] == [IMUL_LINE]
    assert "ieq" in str(failure)


def test_a_crash_names_its_function_and_the_child_lives_on(filtered, mesa):
    failure = failure_of(filtered, "crashes")
    assert (failure.kind, "in crashes" in failure.message) == ("crash", True)
    assert mesa.validate(parse(SQUARE)) is None


def test_a_hang_is_a_result(filtered, mesa, monkeypatch):
    monkeypatch.setattr(mesa, "timeout", 0.3)
    assert failure_of(filtered, "hangs").kind == "hang"


def test_hidden_progress_is_a_failure(filtered):
    failure = failure_of(filtered, "hides")
    assert (failure.kind, "imul.nsw" in str(failure)) == ("progress", True)


def test_no_state_is_left_for_the_next_shader(filtered):
    assert filtered("counts").output == filtered("counts").output == "call 1\ncall 2\ncall 3\n"


def test_an_invalid_shader_reaches_mesas_validator(mesa):
    failure = mesa.validate(parse(SQUARE.replace("32x2 %3", "16x2 %3")))
    assert (failure.kind, failure.pass_name) == ("invalid", None)
    assert IMUL_LINE in [line for line, _ in failure.errors]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("imul", "imul_of_mine", f"in.nir:{IMUL_LINE}: Mesa .* has no opcode `imul_of_mine`"),
        ("@load_ssbo", "@load_of_mine", "has no intrinsic @load_of_mine"),
        ("wrmask=xy,", "wrmask=xy, mine=3,", "has no index `mine` in @store_ssbo"),
        ("num_ssbos: 1", "num_ssbos: 4000", "bits for `info.num_ssbos`"),
        ("num_ssbos: 1", "num_mine: 1", "in.nir:3: .* `num_mine: 1`"),
        ("imul %2, %2", "imul %2, %9", "%9 is not defined"),
        ("impl", "decl_var  INTERP_MODE_NONE none float f = { 1e-9 }\nimpl", "six decimals"),
    ],
)
def test_what_mesa_cannot_hold_is_refused_by_name(mesa, old, new, reason):
    with pytest.raises(Refused, match=reason):
        mesa.run(parse(SQUARE.replace(old, new), "in.nir"))


def test_constant_data_is_refused_only_where_a_pass_reads_it(mesa):
    assert "load_constant" in mesa.run(parse(CONSTANT), ["nir_opt_dce"]).text
    with pytest.raises(Refused, match="constant data"):
        mesa.run(parse(CONSTANT), ["nir_opt_constant_folding"])


def test_constant_data_can_be_stated_but_not_guessed(mesa_build):
    shader, folding = parse(CONSTANT), ["nir_opt_constant_folding"]
    with Mesa(mesa_build, state=["constants = 01 00 00 00 02000000"]) as mesa:
        result = mesa.run(shader, folding)
        assert "load_const (0x00000005, 0x00000012)" in result.text
        assert mesa.has_own_constant_data(shader, result.shader)
        assert not mesa.has_own_constant_data(parse(SQUARE), parse(SQUARE))
    for statement, reason in [("constants = 01", "8 bytes .* gives 1"), ("guess", "state it, as in --state 'const")]:
        with Mesa(mesa_build, state=[statement]) as mesa, pytest.raises(Refused, match=reason):
            mesa.run(shader, folding)


def test_a_variable_is_not_placed_by_a_guess(mesa):
    """Where `after` lies depends on the size of `S`."""
    if mesa.version >= (26,):
        pytest.skip("it has no such pass")
    declarations = "".join(f"decl_var uniform INTERP_MODE_NONE none {it} (0, 0, 0)\n" for it in ("S s", "vec4 after"))
    with pytest.raises(Refused, match="the members of `S`"):
        mesa.run(parse(SQUARE.replace("impl", declarations + "impl")), [PLACING])


def test_a_shader_that_cannot_be_built_is_no_fault_of_a_pass(mesa):
    with pytest.raises(Refused, match=r"in\.nir:\d+: Mesa stopped while irval was building the shader"):
        mesa.run(parse(SQUARE.replace("}", "    break\n}"), "in.nir"), ["nir_opt_dce"])


def test_the_name_of_a_lowered_input_comes_back(mesa):
    if mesa.release == "22.3":
        pytest.skip("its intrinsics have no names")
    indices = "base=0, range=1, component=0, dest_type=float32, io location=VARYING_SLOT_VAR0 slots=1"
    body = f"32 %0 = load_const (0x00000000)\n32 %1 = @load_input (%0) ({indices})  // heat"
    assert "// heat" in mesa.run(parse(f"shader: MESA_SHADER_FRAGMENT\nimpl main {{\n{body}\n}}\n")).text


def test_no_field_of_the_header_comes_back_twice_or_is_lost(mesa):
    fields = ["tcs_same_invocation_inputs_read: 0,32", "printfs: 1"]
    text = mesa.run(parse("\n".join(["shader: MESA_SHADER_TESS_CTRL", *fields, "impl main {", "}"]))).text
    assert [text.count(field) for field in fields] == [1, 1]


def test_a_function_parameter_is_the_entry_point(mesa):
    assert mesa.run(parse(SQUARE), ["nir_shader_gather_info"]).progress == (None,)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("nir_opt_dcee", "did you mean nir_opt_dce"),
        ("nir_opt_dce(1)", "takes no arguments"),
        ("nir_opt_sink", "give `options`"),
    ],
)
def test_a_wrong_call_is_refused_by_name(mesa, call, reason):
    with pytest.raises(BadCall, match=reason):
        mesa.check_passes([call])


def test_opt_prints_the_result_and_the_progress(mesa_build, tmp_path):
    (path := tmp_path / "in.nir").write_text(SQUARE)
    result = CliRunner().invoke(main, ["opt", str(path), "--mesa", str(mesa_build), "-p", "nir_opt_dce"])
    assert (result.exit_code, result.stderr) == (0, "nir_opt_dce: progress\n")
    assert len(list(parse(result.stdout).entrypoint.instructions())) == 6


def test_opt_tells_of_hidden_progress(mesa_build, tmp_path):
    (path := tmp_path / "in.nir").write_text(SQUARE)
    words = ["--mesa", str(mesa_build), "--callbacks", str(FAULTS), "-p", "nir_lower_alu_to_scalar(hides)"]
    result = CliRunner().invoke(main, ["opt", str(path), *words])
    assert (result.exit_code, "but it changed the shader" in result.stderr) == (0, True)


def test_opt_without_a_build_says_how_to_name_one():
    result = CliRunner().invoke(main, ["opt", "-", "-p", "nir_opt_dce"])
    assert (result.exit_code, "--mesa BUILD" in result.stderr) == (2, True)


@pytest.mark.slow
def test_a_hung_pass_does_not_outlive_irval(mesa_build, tmp_path):
    """The pass opens a FIFO, whose reader sees its end only when every process that has it open is gone."""
    os.mkfifo(fifo := tmp_path / "alive")
    (source := tmp_path / "stay.c").write_text(
        f'bool stay(const nir_instr *i, const void *d) {{ fopen("{fifo}", "w"); while (true) continue; }}\n'
    )
    (shader := tmp_path / "in.nir").write_text(SQUARE)
    words = ["--mesa", mesa_build, "--callbacks", source, "--mesa-timeout=9999", "-pnir_lower_alu_to_scalar(stay)"]
    with subprocess.Popen([sys.executable, "-m", "irval", "opt", shader, *words]) as irval, fifo.open() as alive:
        irval.send_signal(signal.SIGKILL)
        assert alive.read() == ""
