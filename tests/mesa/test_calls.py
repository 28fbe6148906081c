"""Calls of a made-up pass, whose types are read from the compiler's debug information as Mesa's are."""

import subprocess
from pathlib import Path

import pytest

from irval.mesa.build import Unit
from irval.mesa.calls import ARGUMENTS, Call, arguments_struct, caller_with_arguments, number, split_passes
from irval.mesa.debug_info import read_declarations
from irval.mesa.definitions import Definition, find_definitions
from irval.mesa.errors import BadCall

SOURCE = """\
#include <stdbool.h>
#include <stdio.h>
typedef struct nir_shader nir_shader;
typedef enum { move_copies = 1, move_loads = 4 } moves;
typedef struct {
   unsigned small : 3, wide : 9;
   union { float scale; int steps; };
   unsigned char lanes[2][2];
   int (*width)(void *);
} settings;
bool
lower(nir_shader *shader, moves what, bool twice, const settings *given, void *data)
{
   return printf("%d %d %d %d %g %d %d", what, twice, given->small, given->wide, given->scale, given->lanes[1][0],
                 given->width(data));
}
"""


@pytest.fixture(scope="module")
def made_up(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pass")
    (source := folder / "pass.c").write_text(SOURCE)
    definition = find_definitions([Unit(source, "", "")])["lower"]
    head = f"{SOURCE}{arguments_struct(definition)}\n"
    probe = f"{head}struct {ARGUMENTS} probe;\n"
    subprocess.run([program("cc"), "-g", "-c", "-xc", "-", "-o", folder / "probe.o"], input=probe.encode(), check=True)
    declared = read_declarations(folder / "probe.o")
    return declared, lambda text: head + caller_with_arguments("call", definition, Call.parse(text), declared)


def test_lists_are_split_outside_brackets():
    assert split_passes("a, b(1, {c=2, d=3}),e") == ["a", "b(1, {c=2, d=3})", "e"]


def test_fields_are_placed_to_the_bit(made_up):
    declared, _ = made_up
    paths = ("small", "wide", "steps", "lanes[1][0]")
    assert [declared.field("settings", path)[:2] for path in paths] == [(0, 3), (3, 9), (32, 32), (80, 8)]
    assert declared.find("settings", "lanes[2]") is None


@pytest.mark.parametrize(
    ("text", "value"), [("~0u", 2**32 - 1), ("UINT32_MAX", 2**32 - 1), ("~0ull", -1), ("1u << 4 | 0x1UL", 17)]
)
def test_a_number_may_be_spelled_as_in_mesas_calls(made_up, text, value):
    declared, _ = made_up
    assert number(text, "steps", declared.field("settings", "steps").type, 64, declared) == value


def test_an_array_parameter_with_no_length_is_a_pointer():
    definition = Definition("lower", "bool", "const int rows[][2], int pair[2]", Unit(Path(), "", ""))
    assert "{ const int (*rows)[2]; int pair[2]; }" in arguments_struct(definition)


def test_arguments_reach_the_pass(made_up, tmp_path):
    call = "lower(move_copies | move_loads, given={~0, .wide=0x100, scale=-1.5, lanes={{1}, {2}}, width=4}, twice=true)"
    source = made_up[1](call) + "int main(void) { call(NULL); }\n"
    subprocess.run(["cc", "-w", "-xc", "-", "-o", tmp_path / "run"], input=source.encode(), check=True)
    assert subprocess.check_output([tmp_path / "run"]) == b"5 1 7 256 -1.5 2 4"


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("lower", r"give `what` \(move_copies \| move_loads\), `twice` \(true or false\), `given`"),
        ("lower(move_load, true, NULL)", "no value of `what`; did you mean move_loads"),
        ("lower(0, 2, NULL)", "`twice` cannot hold 2"),
        ("lower(0, twise=true)", "no parameter `twise`; did you mean twice"),
        ("lower(0, what=0)", "`what` is given twice"),
        ("lower(0, true, NULL, NULL, 1)", "no parameter for '1'"),
        ("lower(0, true, {})", "give the field `width`"),
        ("lower(0, true, {small=8, width=NULL})", "`small` cannot hold 8"),
        ("lower(0, true, {lanes={{}, {}, {}}, width=NULL})", "holds only 2 values"),
        ("lower(0, true, 3)", "`given` takes"),
        ('lower(0, true, {width=system("x")})', "`width` takes"),
        ("lower(0", "no call of a pass"),
    ],
)
def test_a_missing_or_wrong_argument_is_refused_by_name(made_up, call, reason):
    with pytest.raises(BadCall, match=reason):
        made_up[1](call)
