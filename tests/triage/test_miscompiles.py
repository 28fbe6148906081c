"""`irval blame --run`."""

import json
import shlex
from pathlib import Path

import pytest

from irval.triage import meaning
from tests.triage.logs import irval, irval_process

EXAMPLE = Path(__file__).parents[2] / "examples/miscompile.log"
DOUBLE, SHIFT, SQUARE = "iadd %1, %1", "ishl %1, %2", "imul %1, %1"


def dump(label, operation, stage="FRAGMENT", reads="VAR0", writes=("FRAG_RESULT_DATA0",), name=None, more=()):
    """A shader that computes one number from one input."""
    source = f"VARYING_SLOT_{reads}" if stage == "FRAGMENT" else "VERT_ATTRIB_GENERIC0"
    lines = [
        label,
        f"shader: MESA_SHADER_{stage}",
        f"source_blake3: {{0x{len(stage):08x}}}",
        *([f"name: {name}"] if name else []),
        "impl main {",
        "32 %0 = load_const (0x00000000)",
        f"32 %1 = @load_input (%0) (base=0, component=0, dest_type=int32, io location={source} slots=1)",
        "32 %2 = load_const (0x00000001)",
        f"32 %3 = {operation}",
        *more,
        *(f"@store_output (%3, %0) (wrmask=x, src_type=int32, io location={slot} slots=1)" for slot in writes),
        "}",
    ]
    return "\n".join(lines) + "\n\n"


@pytest.fixture
def blame(save):
    def run(*dumps):
        done = irval("blame", "--run", "--format", "json", save("".join(dumps)))
        report = json.loads(done.stdout)
        return done.exit_code, [found["pass"] for found in report["broken"]], report

    return run


def reasons(report):
    return " ".join(each["reason"] for each in report["not_compared"])


def test_the_example_names_the_pass_and_shows_the_change_and_the_values():
    done = irval("blame", "--run", EXAMPLE)
    assert done.exit_code == 1
    assert done.stdout.splitlines()[0].endswith(
        "demo_opt_invert_compares changed the meaning of the fragment shader GLSL3"
    )
    assert "1000" in done.stdout.partition("---")[0]
    assert done.stdout.endswith("4 dumps: 1 miscompile; compared 3 of 3 steps\n")
    assert irval("blame", EXAMPLE).exit_code == 0


def test_the_command_that_it_prints_saves_a_witness(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = irval("blame", "--run", EXAMPLE).stdout.partition("launch file: ")[2].splitlines()[0]
    assert irval(*shlex.split(command)[1:]).exit_code == 1
    assert (tmp_path / "witness/after/launch.json").exists()


def test_a_sound_rewrite_is_compared_and_a_repeated_dump_is_no_step(blame):
    status, passes, report = blame(dump("nir_a", DOUBLE), dump("nir_b", SHIFT), dump("nir_c", SHIFT))
    assert (status, passes, report["steps"]) == (0, [], {"compared": 1, "not_compared": 0})


def test_a_log_in_which_nothing_was_compared_says_so(save):
    unnamed = irval("blame", "--run", save(dump("nir_a", DOUBLE) + dump("", SQUARE)))
    assert unnamed.stdout.endswith("but no meaning was checked; compared 0 of 1 step\n")
    single = irval("blame", "--run", save(dump("nir_a", DOUBLE)))
    assert (single.exit_code, "NIR_DEBUG=print" in single.stdout) == (0, True)


def test_stages_that_take_turns_are_each_compared_with_their_own(blame):
    vertex = {"stage": "VERTEX", "writes": ["VARYING_SLOT_POS"]}
    first = dump("nir_a", DOUBLE), dump("nir_a", SQUARE, **vertex)
    _, passes, report = blame(*first, dump("nir_b", SHIFT), dump("nir_c", SHIFT, **vertex))
    assert (passes, report["broken"][0]["stage"]) == (["nir_c"], "vertex")


def test_breaks_and_miscompiles_come_in_file_order(blame):
    _, passes, report = blame(dump("nir_a", DOUBLE), dump("nir_b", SQUARE), dump("nir_c", "iadd %1, %9"))
    assert passes == ["nir_b", "nir_c"]
    assert "invalid" in reasons(report)


def test_an_output_that_linking_may_have_removed_is_left_out_and_that_is_said(save):
    both, one = ["VARYING_SLOT_POS", "VARYING_SLOT_VAR0"], ["VARYING_SLOT_POS"]
    log = save(dump("nir_a", DOUBLE, "VERTEX", writes=both) + dump("nir_opt_dce", DOUBLE, "VERTEX", writes=one))
    done = irval("blame", "--run", log)
    assert done.exit_code == 0
    assert "without the outputs that linking may have removed: 1 step" in done.stdout


def test_once_linking_is_over_a_lost_output_is_blamed(blame):
    both, one = ["VARYING_SLOT_POS", "VARYING_SLOT_VAR0"], ["VARYING_SLOT_POS"]
    named = {"stage": "VERTEX", "name": "GLSL1"}
    first = dump("nir_a", DOUBLE, "VERTEX", writes=both), dump("nir_b", DOUBLE, writes=both, **named)
    assert blame(*first, dump("nir_opt_dce", DOUBLE, writes=one, **named))[1] == ["nir_opt_dce"]


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        (dump("nir_opt_dce", "iadd %2, %2").replace("32 %1 = @load_input", "// "), "linking"),
        (dump("nir_lower_clamp_color_outputs", "imin %1, %2"), "is there to apply fixed-function state"),
        (dump("", SQUARE), "no pass is named"),
    ],
    ids=["a constant for an input", "meant", "unnamed"],
)
def test_a_difference_that_the_text_cannot_settle_is_not_blamed(blame, second, reason):
    status, passes, report = blame(dump("nir_a", DOUBLE), second)
    assert (status, passes, report["steps"]) == (0, [], {"compared": 0, "not_compared": 1})
    assert reason in reasons(report)


def test_an_input_that_went_with_its_users_is_no_sign_of_linking(blame):
    discarding = dump("nir_a", "iadd %2, %2", more=["1 %4 = ilt %1, %2", "@terminate_if (%4)"])
    without = dump("nir_opt_dce", "iadd %2, %2").replace("32 %1 = @load_input", "// ")
    assert blame(discarding, without)[1] == ["nir_opt_dce"]


def test_arithmetic_that_moved_to_the_stage_before_is_not_blamed(blame):
    vertex = {"stage": "VERTEX", "writes": ["VARYING_SLOT_VAR0"]}
    grown = dump("nir_opt_cse", DOUBLE, more=["32 %4 = ineg %3"], **vertex).replace("_output (%3", "_output (%4")
    _, passes, report = blame(dump("nir_a", DOUBLE, **vertex), grown)
    assert passes == []
    assert "linking" in reasons(report)


def test_another_variant_is_not_taken_for_the_next_step(blame):
    dead = [f"32 %{10 + n} = {op} %1" for n, op in enumerate(["ineg", "iabs", "inot", "isign", "bit_count"])]
    kept = [f"32 %{n} = load_const ({n})" for n in range(20, 40)]
    base, variant = kept + dead, dump("nir_lower_alpha_test", SQUARE, more=kept)
    status, passes, report = blame(dump("nir_a", DOUBLE, more=base), variant, dump("nir_b", SHIFT, more=base))
    assert (status, passes) == (0, [])
    assert "another variant" in reasons(report)


@pytest.mark.parametrize("restart", [DOUBLE, SHIFT], ids=["the log twice", "another variant"])
def test_going_back_to_an_earlier_meaning_is_not_blamed(blame, restart):
    clamped = dump("nir_lower_clamp_color_outputs", "imin %1, %2")
    _, passes, report = blame(dump("nir_a", DOUBLE), clamped, dump("nir_b", restart))
    assert passes == []
    assert "another variant" in reasons(report)


def test_a_miscompile_after_a_change_that_was_meant_is_blamed(blame):
    clamped = dump("nir_lower_clamp_color_outputs", "imin %1, %2")
    assert blame(dump("nir_a", DOUBLE), clamped, dump("nir_b", "imax %1, %2"))[1] == ["nir_b"]


def test_an_ignored_fault_that_stops_the_interpreter_is_no_bug_of_ours(save):
    log = save(EXAMPLE.read_text().replace("ilt %9, %2", "ilt %99, %2"))
    done = irval("blame", "--run", "--ignore", "ssa-undefined", log)
    assert "one of the two dumps is invalid" in done.stdout
    assert "irval has a bug" not in done.stdout


def test_one_dump_is_no_log():
    done = irval("blame", f"{EXAMPLE}@3")
    assert done.exit_code == 2
    assert "whole log" in done.stderr


def test_the_command_that_it_prints_takes_no_log_for_an_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("-a.log").write_text(EXAMPLE.read_text())
    assert "irval equiv ./-a.log:25 ./-a.log:48" in irval("blame", "--run", "--", "-a.log").stdout


def test_a_shader_that_never_ends_spoils_only_its_own_step(blame):
    endless = {"stage": "VERTEX", "more": ["loop {", "}"], "writes": []}
    looping = dump("nir_a", DOUBLE, **endless), dump("nir_b", SHIFT, **endless)
    _, passes, report = blame(*looping, dump("nir_a", DOUBLE), dump("nir_c", SQUARE))
    assert (passes, report["steps"]) == (["nir_c"], {"compared": 1, "not_compared": 1})


def test_a_bug_of_ours_is_no_verdict(blame, monkeypatch):
    monkeypatch.setattr(meaning, "compare", lambda *_, **__: 1 / 0)
    status, passes, report = blame(dump("nir_a", DOUBLE), dump("nir_b", SQUARE))
    assert (status, passes) == (70, [])
    assert "irval has a bug" in reasons(report)


def test_workers_give_the_same_report(save):
    operations = [SQUARE if n == 15 else (DOUBLE, SHIFT)[n % 2] for n in range(20)]
    padding = ["// Long dumps fill several batches."] * 200
    log = save("".join(dump(f"pass_{n}", operation, more=padding) for n, operation in enumerate(operations)))
    alone, shared = irval("blame", "--run", "-j", 1, log), irval_process("blame", "--run", "-j", 2, log)
    assert "pass_15 changed the meaning" in alone.stdout
    assert (shared.returncode, shared.stdout) == (1, alone.stdout)
