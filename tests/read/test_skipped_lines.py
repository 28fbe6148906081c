"""No text is dropped in silence."""

import json

import pytest
from click.testing import CliRunner

from irval.cli import main
from tests.read.samples import CURRENT, SAMPLES, VALID, impl
from tests.read.test_scanner import findings

KERNEL = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 1, 1, 1\n" + impl("32 %0 = undefined", "{}", "32 %1 = fneg %0")
LINE = 5


def problems(text):
    return [(rule, line) for _, rule, line, _ in findings(text)]


@pytest.mark.parametrize(
    "line",
    [
        *("retrun", "return;", "Return", "return 0", "retrun // early", "brake", "discard", "endif", "goto out"),
        *("barrier()", "@barrier;", "store_ssbo a, b", "x = fadd a, b", "i++;", "/* a */ return /* b */;"),
        *("ret void", "jump b3", "b1:", "return:", "`return`", "#if 0", "mov r0, r1", "32 3 load_const (1)", "x = 1"),
    ],
)
@pytest.mark.parametrize("above", ["", "32 %9 = ineg %0  // the longest line, which might have been wrapped\n"])
def test_what_could_be_a_statement_is_a_syntax_error(line, above):
    assert problems(KERNEL.replace("{}", above + line)) == [("syntax", LINE + bool(above))]


@pytest.mark.parametrize("line", ["(gdb) bt", "If this persists, file a bug", "Returning to menu", "[ 50%] Linking"])
def test_what_is_plainly_another_programs_is_skipped(line):
    assert problems(KERNEL.replace("{}", line)) == [("foreign-line", LINE)]


def test_a_message_in_the_header_is_no_field():
    assert problems(KERNEL.replace("{}", "").replace("\nwork", "\nradv: cache hit\nwork")) == [("foreign-line", 2)]


def test_a_carriage_return_hides_no_statement():
    assert problems(KERNEL.replace("{}", "return;\r32 %9 = undefined")) == [("syntax", LINE)]


def test_a_minus_alone_is_taken_for_a_diff_and_named(caplog):
    assert problems(KERNEL.replace("{}", "- return")) == []
    assert caplog.messages == [f"<text>:{LINE}: warning: lines marked `-` are skipped from here, as in a diff"]


def test_a_size_that_is_given_twice():
    assert problems(KERNEL.replace("{}", "").replace("\nimpl", "\nworkgroup_size: 2, 1, 1\nimpl")) == [("syntax", 3)]


@pytest.mark.parametrize("line", ["@store_shared (%0, %0) (base=0)", "decl_var shared uint x", "shared_size: 8"])
def test_nir_beside_a_dump_is_named(line, caplog):
    assert problems(f"{line}\n{VALID}{line}\n") == []
    places = 1, VALID.count("\n") + 2
    assert caplog.messages == [
        f"<text>:{at}: warning: this line is NIR outside any dump, and is skipped" for at in places
    ]


def test_only_the_first_quotations_are_named(caplog):
    assert problems(VALID + "and then\n32 %1 = fneg %0\n" * 50) == []
    assert [message.endswith("so is more below") for message in caplog.messages] == [False] * 5 + [True]


@pytest.mark.parametrize("line", ["retrun", "Loading level", "frame 12 took 3 ms"])
@pytest.mark.parametrize("name", SAMPLES)
def test_no_line_is_taken_for_the_wrapped_end_of_another(name, line):
    lines = SAMPLES[name].splitlines()
    for at in range(1, len(lines)):
        assert [number for _, number in problems("\n".join([*lines[:at], line, *lines[at:]]))] == [at + 1], at


def test_a_mistyped_jump_after_a_brace_too_many():
    assert ("syntax", 4) in problems("impl main {\n32 %0 = undefined\n}\n    return;\n}\n")


@pytest.mark.parametrize(
    ("good", "damaged"),
    [
        ("decl_var uniform", "de]l_var uniform"),
        ("decl_var uniform", "uniform"),
        ("decl_function main", "dcl_function main"),
        ("inputs_read: 32", "inputs_read 32"),
        ("inputs_read: 32", "workgroup_size: 8, 4"),
        ("inputs_read: 32", "scratch: plenty"),
        ("inputs_read: 32", "shared_sze: 4"),
        ("inputs_read: 32", "Scratch: 4"),
        ("inputs_read: 32", "shared uint[64] tile"),
        ("shader: MESA", "shader MESA"),
        ("shader: MESA", "shad]r: MESA"),
    ],
)
def test_a_damaged_line_above_the_impl(good, damaged):
    assert problems(CURRENT.replace(good, damaged)) == [("syntax", CURRENT[: CURRENT.index(good)].count("\n") + 1)]


def test_lines_with_another_prefix_are_reported():
    lines = VALID.splitlines()
    text = "".join(f"I MESA : {line}\nW Audio : x = 3; underrun of %5 frames {{\n" for line in lines)
    assert problems(text) == [("foreign-line", line) for line in range(2, 2 * len(lines), 2)]


@pytest.mark.parametrize(
    "command",
    [
        "fmt k.nir",
        "diff k.nir k.nir",
        "opt k.nir -p dce",
        "blame k.nir",
        "reduce k.nir --test true -o small.nir",
        "compile k.nir --target skl -o k.zebin",
        "run k.nir --launch launch.json",
        "run k.nir --launch launch.json --engine ir",
        "debug --batch -ex run k.nir --launch launch.json",
    ],
)
def test_every_command_says_what_it_skipped(command, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.nir").write_text(KERNEL.replace("{}", "Loading level, please wait"))
    (tmp_path / "launch.json").write_text(json.dumps({"groups": [1, 1, 1]}))
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    assert set(caplog.messages) == {f"k.nir:{LINE}: warning[foreign-line]: this line is not NIR, and was skipped"}


def test_the_files_that_a_folder_passes_over_are_counted(tmp_path):
    for name in ("a.nir", "b.out", "c.png"):
        (tmp_path / name).write_text(VALID)
    assert "1 valid; 2 other files passed over" in CliRunner().invoke(main, ["check", str(tmp_path)]).output
