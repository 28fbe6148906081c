import json
from pathlib import Path

import pytest

from tests.triage.logs import BAD, GOOD, dump, irval

EXAMPLE = Path(__file__).parents[2] / "examples/passes.log"
HASH_1, HASH_2 = "source_blake3: {0x00000001}", "source_blake3: {0x00000002}"


@pytest.fixture
def blamed(save):
    """For each break: the guilty pass, and the pass of the last good dump."""

    def run(*dumps):
        done = irval("blame", "--format", "json", save("".join(dumps)))
        broken = json.loads(done.stdout)["broken"]
        assert done.exit_code == int(bool(broken))
        return [(one["pass"], one["last_good"] and one["last_good"]["pass"]) for one in broken]

    return run


def test_the_example_shows_the_pass_its_errors_and_what_it_changed():
    done = irval("blame", EXAMPLE)
    lines = done.stdout.splitlines()
    assert done.exit_code == 1
    assert lines[0].endswith(": demo_opt_reuse_products broke the fragment shader GLSL3")
    assert "error[" in done.stdout
    changed = [" ".join(line.split()) for line in lines if line.startswith(("- ", "+ "))]
    assert changed == ["- 32 %old7 = fmul %1, %1 // replaced by %4"]
    assert lines[-1] == "5 dumps: 1 break"


def test_json_gives_the_line_of_the_first_error(save):
    log = save(dump() + "nir_opt_idle\n" + dump(BAD, "nir_opt_b") + dump(BAD, "nir_opt_c", constant=2))
    (found,) = json.loads(irval("blame", "--format", "json", log).stdout)["broken"]
    assert (found["pass"], found["line"], found["dump_line"]) == ("nir_opt_b", 20, 14)
    assert found["last_good"] == {"pass": "nir_opt_a", "dump_line": 2}
    assert "iadd %0 (0x1), %7" in found["diff"]


def test_nothing_broken(blamed):
    assert blamed(dump(), dump(constant=2)) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"stage": "VERTEX"}, {"stage": "FRAGMENT"}),
        ({"header": ["name: A"]}, {"header": ["name: B"]}),
        ({"header": [HASH_1, "name: A"]}, {"header": [HASH_2, "name: A"]}),
        (
            {"header": ["name: A"], "more": [f"32 %{n + 10} = load_const (0x{n:08x})" for n in range(9)]},
            {"header": ["name: A"], "more": [f"16 %{n + 10} = load_const (0x{n:04x})" for n in range(9)]},
        ),
    ],
    ids=["stage", "name", "hash", "contents"],
)
def test_interleaved_shaders_are_followed_apart(blamed, one, other):
    steps = [(GOOD, one), (GOOD, other), (BAD, one), (GOOD, other), (BAD, one), (BAD, other), (BAD, one)]
    dumps = [dump(line, f"pass_{n}", **shader) for n, (line, shader) in enumerate(steps)]
    assert blamed(*dumps) == [("pass_2", "pass_0"), ("pass_5", "pass_3")]


def test_a_shader_is_followed_as_it_gains_a_hash_and_a_name(blamed):
    headers = [["source_sha1: {0x00000000}"], [HASH_1], [HASH_1, "name: A"], [HASH_1, "name: A-1f"]]
    dumps = [dump(BAD if n else GOOD, f"pass_{n}", header=header) for n, header in enumerate(headers)]
    assert blamed(*dumps) == [("pass_1", "pass_0")]


def test_a_front_end_starts_a_new_shader(blamed):
    assert blamed(dump(), dump(BAD, "glsl_to_nir"), dump(BAD)) == [("glsl_to_nir", None)]


def test_a_shader_that_is_invalid_from_the_start_blames_no_pass(save):
    shown = irval("blame", save(dump(BAD))).stdout
    assert "already invalid in its first dump, after nir_opt_a" in shown
    assert "broke" not in shown


def test_a_shader_that_heals_and_breaks_again(blamed):
    dumps = [dump(line, f"pass_{n}") for n, line in enumerate([GOOD, BAD, BAD, GOOD, BAD])]
    assert blamed(*dumps) == [("pass_1", "pass_0")]
    shown = irval("blame", "a.log").stdout
    assert "is valid again after pass_3" in shown
    assert "it may be the shader that was already invalid at line 24" in shown  # The valid dump may be its twin's.


def test_a_healed_shader_that_breaks_in_another_way(blamed):
    dumps = [dump(line, f"pass_{n}") for n, line in enumerate([GOOD, BAD, GOOD, "16 %2 = iadd %0, %1"])]
    assert blamed(*dumps) == [("pass_1", "pass_0"), ("pass_3", "pass_2")]


@pytest.mark.parametrize("annotation", [["error: instr->block == state->block (nir_validate.c:9)"], []])
def test_mesas_own_failure_counts_even_where_the_text_shows_no_fault(blamed, annotation):
    banner = "NIR validation failed after nir_opt_b in ../src/a.c\n1 errors:"
    assert blamed(dump(), dump(label=banner, more=annotation)) == [("nir_opt_b", "nir_opt_a")]


def test_a_cut_dump_is_neither_good_nor_broken(save, blamed):
    cut = dump(label="nir_opt_cut").partition("    block b1")[0]
    assert blamed(dump(), cut, dump(BAD, "nir_opt_b")) == [("nir_opt_b", "nir_opt_a")]
    assert "nir_opt_b or nir_opt_cut broke" in irval("blame", "a.log").stdout
    done = irval("blame", save(dump() + cut))
    assert done.exit_code == 2
    assert "1 cut short or unreadable" in done.stdout


def test_an_unreadable_log(save):
    done = irval("blame", save(""))
    assert (done.exit_code, done.output) == (2, "irval: a.log: the file is empty\n")
