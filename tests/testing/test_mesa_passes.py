"""Mesa's passes under `check_pass`, `irval fuzz` and `irval replay`."""

from contextlib import closing
from pathlib import Path
from unittest import SkipTest

import pytest
from click.testing import CliRunner

import irval
from irval.cli import main
from irval.mesa.bridge import Mesa
from irval.mesa.errors import MesaFailure
from irval.testing import CheckFailed, PassChecker, PassFailed, generate, mesa_pass
from irval.testing.fuzz.findings import reproduction
from irval.testing.pass_failure import Symptom
from irval.testing.trial import Trial

FOLD = "nir_opt_constant_folding"
SATURATING = """shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
num_ssbos: 1
decl_function main () (entrypoint)

impl main {
    32 %0 = load_const (0x00000000)
    8  %1 = load_const (0xfb)
    8  %2 = load_const (0x34)
    8  %3 = uadd_sat %1, %2
    32 %4 = u2u32 %3
    32 %5 = @load_ssbo (%0, %0) (access=none, align_mul=4, align_offset=0)
    32 %6 = iadd %4, %5
    @store_ssbo (%6, %0, %0) (wrmask=x, access=none, align_mul=4, align_offset=0)
}
"""
SOUND = SATURATING.replace("uadd_sat", "umax")


@pytest.fixture(scope="module")
def faulty(mesa_build):
    """A build whose constant folder lets an 8-bit `uadd_sat` wrap."""
    with Mesa(mesa_build) as mesa:
        if mesa.release != "25.0":
            pytest.skip("the bug is known to be in Mesa 25.0")
    return str(mesa_build)


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)))


def log_of(before, after, folder):
    path = folder / "a.log"
    path.write_text(f"nir_opt_dce\n{before}\n{FOLD}\n{after}\n")
    return path


def test_without_a_build_the_test_is_skipped():
    with pytest.raises(SkipTest, match="--mesa"):
        PassChecker()(mesa_pass("nir_opt_dce"), SOUND)


def test_one_file_of_callbacks_needs_no_list_and_options_are_no_dict():
    assert mesa_pass(FOLD, callbacks="a.c") == mesa_pass(FOLD, callbacks=["a.c"])
    with pytest.raises(TypeError, match="`options` must be"):
        mesa_pass(FOLD, options={"lower_fsat": False})


def test_a_wrong_pass_is_named_among_others_and_shrunk(check_pass, faulty):
    with pytest.raises(PassFailed, match=f"^{FOLD} changed what the shader computes") as caught:
        check_pass(["cse", mesa_pass(f"nir_opt_cse,{FOLD}"), "dce"], SATURATING)
    small = caught.value.shrink()
    assert small.instructions <= 5
    assert "uadd_sat" in irval.to_text(small.shader)


def test_only_the_code_that_mesa_changed_must_run(check_pass, mesa_pass):
    def with_dead(code):
        return SOUND.replace("    @store", f"1 %7 = ult %5, %0\nif %7 {{\n{code}\n}}\n@store")

    check_pass(mesa_pass(FOLD), with_dead("@store_ssbo (%5, %0, %0) (wrmask=x)"), progress=True)
    with pytest.raises(CheckFailed, match="changed code that never ran"):
        check_pass(mesa_pass(FOLD), with_dead("32 %8 = inot %0\n@store_ssbo (%8, %0, %0) (wrmask=x)"))


def test_a_fault_on_the_way_to_mesa_is_not_the_passes(check_pass, mesa_pass, monkeypatch):
    real = Mesa.run
    monkeypatch.setattr(
        Mesa, "run", lambda self, _, *rest: real(self, irval.parse(SOUND.replace("iadd", "isub")), *rest)
    )
    with pytest.raises(CheckFailed, match="bug in irval") as caught:
        check_pass(mesa_pass(FOLD), SOUND)
    assert not isinstance(caught.value, PassFailed)


def test_a_mark_that_an_older_mesa_does_not_print_is_nobodys_bug(check_pass, faulty):
    marked = SOUND.replace("iadd %4, %5", "fadd %4, %5 // preserve:inf,nan")
    with pytest.raises(CheckFailed, match="does not print `// preserve:`"):
        check_pass(mesa_pass(FOLD), marked)


def test_the_command_for_a_hang_has_the_limit(mesa_build):
    with Mesa(mesa_build, timeout=3) as mesa:
        failure = PassFailed("", Symptom("hang", FOLD), Trial([(FOLD, mesa)]), irval.parse(SOUND))
        assert "--mesa-timeout 3 " in reproduction(failure, "a.nir")


def test_only_the_first_hang_of_a_test_is_waited_for(mesa_build, monkeypatch):
    waits = []

    def hang(mesa, *_):
        waits.append(mesa.timeout)
        raise MesaFailure("hung", "hang", FOLD, "it ran out of time")

    monkeypatch.setattr(Mesa, "run", hang)
    with closing(PassChecker(mesa_build=mesa_build)) as check:
        for seed in range(2):
            with pytest.raises(PassFailed, match="hung"):
                check(mesa_pass(FOLD), generate(seed, size=3))
    assert waits == [20, 1]


def test_replay_reduces_the_step_that_blame_names(faulty, tmp_path):
    wrapped = SATURATING.replace("uadd_sat %1, %2", "load_const (0x2f)")
    result = run(
        "replay", log_of(SATURATING, wrapped, tmp_path), "--run", "--mesa", faulty, "-o", tmp_path / "small.nir"
    )
    assert result.exit_code == 0, result.output
    assert f"reproduced: {FOLD} changes what the shader computes" in result.stderr
    small = (tmp_path / "small.nir").read_text()
    assert "uadd_sat" in small
    assert "load_ssbo" not in small


@pytest.mark.parametrize(
    ("wrong", "message"),
    [("load_const (0x01)", "no difference was found"), ("umax %1, %9", "gives a valid shader")],
)
def test_replay_says_when_the_build_is_innocent(mesa_build, tmp_path, wrong, message):
    log = log_of(SOUND, SOUND.replace("umax %1, %2", wrong), tmp_path)
    result = run("replay", log, "--run", "--mesa", mesa_build)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "does not reproduce the failure" in result.stderr
    assert message in result.stderr


def test_replay_does_not_clear_a_pass_that_never_ran(mesa_build, tmp_path):
    log = log_of(SOUND, SOUND.replace("umax %1, %2", "umax %1, %9"), tmp_path)
    log.write_text(log.read_text().replace(FOLD, "nir_opt_idiv_const"))
    result = run("replay", log, "--mesa", mesa_build)
    assert result.exit_code == 2
    assert "cannot tell whether" in result.stderr
    assert "give `min_bit_size`" in result.stderr


def test_workers_fuzz_dumps_with_a_mesa_of_their_own(faulty, tmp_path):
    for name, text in (("a.nir", SOUND), ("b.nir", SATURATING)):
        (tmp_path / name).write_text(text)
    result = run("fuzz", "--mesa", faulty, "-p", f"nir_opt_cse,{FOLD}", "-j2", "-o", tmp_path / "out", tmp_path)
    assert result.exit_code == 1, result.output
    (report,) = Path(tmp_path, "out").glob("*/report.txt")
    assert report.read_text().startswith(f"{FOLD} changes what the shader computes (uadd_sat)")
