"""Where a log cannot settle which pass broke a shader, `blame` says so."""

import json
import random
import re

import pytest

from tests.triage.logs import BAD, GOOD, dump, irval


@pytest.fixture
def report(save):
    return lambda *dumps: json.loads(irval("blame", "--format", "json", save("".join(dumps))).stdout)


def names(*lines):
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("steps", "suspects"),
    [
        ([(BAD, names("outer_a", "inner_b", "outer_a (finished)"))], ["outer_a"]),
        (
            [(GOOD, names("outer_a", "inner_b", "inner_b (finished)")), (BAD, names("inner_c", "outer_a (finished)"))],
            ["outer_a"],
        ),
        (
            [(BAD, names("outer_a", "inner_b", "inner_b (finished)")), (BAD, "outer_a (finished)")],
            ["inner_b", "outer_a"],
        ),
        ([(BAD, "pass_c"), (BAD, names("outer_a", *["inner_b"] * 30, "outer_a (finished)"))], ["pass_c"]),
        ([(BAD, names("nir_lower_task_shader", "nir_opt_dce"))], ["nir_opt_dce", "nir_lower_task_shader"]),
        ([(BAD, names("nir_lower_task_shader", "nir_opt_if", "nir_opt_dce"))], ["nir_opt_dce"]),
        ([(BAD, names("outer_a", "inner_b", "inner_b (finished)"))], ["inner_b", "the pass that ran it"]),
        (
            [
                (GOOD, names("outer_a", "inner_b", "inner_b (finished)")),
                (BAD, names("inner_c", "NIR validation failed after inner_c in a.c:1")),
            ],
            ["inner_c", "the pass that ran it"],
        ),
        (
            [(BAD, names("optimize", "inner_b", "inner_b (finished)")), (BAD, "optimize (finished)")],
            ["inner_b", "optimize"],
        ),
    ],
    ids=[
        *("outer", "outer after inner", "either", "before the outer", "unmarked", "unmarked and over"),
        *("outer never ends", "abort inside", "outer with a one-word name"),
    ],
)
def test_a_pass_inside_another(report, steps, suspects):
    (found,) = report(dump(), *(dump(*step) for step in steps))["broken"]
    assert (found["suspects"], found["certain"]) == (suspects, len(suspects) == 1)


@pytest.mark.parametrize("distinct_lines", [0, 1, 30])
def test_many_alike_shaders(report, distinct_lines):
    def shader(number, step):
        more = [f"32 %{n + 10} = load_const ({n + 100 * (number + 1) * (n < distinct_lines)})" for n in range(30)]
        return dump(BAD if number == 3 and step >= 2 else GOOD, f"pass_{step}", more=more)

    found = report(*(shader(number, step) for step in range(5) for number in range(40)))
    assert [(one["pass"], one["last_good"] is not None) for one in found["broken"]] == [("pass_2", True)]


def test_two_names_and_then_two_dumps(report):
    other = dump(label="", header=["name: B"])
    (found,) = report(dump(header=["name: A"]), dump(BAD, "pass_a\npass_b", header=["name: A"]), other)["broken"]
    assert found["suspects"] == ["pass_b", "pass_a"]


def thread(name, guilty_step):
    """What one thread prints, cut wherever another could get in."""
    text = ""
    for step in range(8):
        first = 10 + 3 * step + len(name)
        more = [f"32 %{n} = ineg %{n - 1 if n > first else 2}" for n in range(first, first + 20)]
        line = BAD if step >= guilty_step else GOOD
        text += dump(line, f"nir_idle\nnir_{name}_{step}", header=[f"name: {name}"], more=more)
    return re.findall(r" *[^ \n]+\n?|\n", text)


@pytest.mark.parametrize("seed", range(60))
def test_threads_that_mix_their_lines(report, seed):
    rng = random.Random(seed)
    threads, log = [thread("a", guilty_step=rng.choice([4, 99])), thread("bb", guilty_step=99)], []
    while threads := [pieces for pieces in threads if pieces]:
        pieces, count = rng.choice(threads), rng.randrange(1, rng.choice([50, 500]))
        log += pieces[:count]
        del pieces[:count]
    for found in report(*log)["broken"]:
        assert "nir_a_4" in found["suspects"]


def test_a_mixed_log_is_unusable_input(save):
    done = irval("blame", save(dump() + dump(BAD, "nir_opt_b") + dump("32 %2 = iaddnir_opt_c\n %0, %1")))
    assert done.exit_code == 2
    assert "broke " not in done.stdout
    assert "compile on one thread" in done.stdout


def test_threads_that_took_turns_earlier_make_each_name_a_suspect(report):
    turns = dump(stage="VERTEX"), dump(label=names("pass_a", "pass_b")), dump(label="", stage="VERTEX")
    (found,) = report(dump(), *turns, dump(BAD, names("pass_c", "pass_d")))["broken"]
    assert found["suspects"] == ["pass_d", "pass_c"]


def test_a_crash_and_a_later_mesas_opcode_are_no_sign_of_threads(report):
    new = ["32 %3 = from_next_year %0"]
    (found,) = report(dump()[:-25] + "\n", dump(more=new), dump(BAD, "pass_b", more=new))["broken"]
    assert found["suspects"] == ["pass_b"]


def test_the_pass_that_opens_each_shader_is_not_blamed_for_certain(report):
    (found,) = report(dump(label="pass_a"), dump(label="pass_b"), dump(BAD, "pass_a", constant=2))["broken"]
    assert not found["certain"]
