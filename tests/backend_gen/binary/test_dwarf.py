"""DWARF: what is written reads back, other tools read it too, and locations evaluate for each lane."""

import contextlib
import io
import subprocess

import attrs
import pytest
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.backend_gen.binary import Binary, Kernel, Section, write_zebin
from irval.backend_gen.binary.dwarf import constant, in_scratch, in_shared, read_dwarf, read_lines, write_dwarf
from irval.backend_gen.binary.dwarf.expressions import (
    FIRST_GRF,
    LANE_REGISTER,
    SCRATCH_TAG,
    SHARED_TAG,
    Computed,
    InMemory,
    LocationError,
    evaluate,
    in_private,
)
from irval.backend_gen.binary.dwarf.lines import row_at
from irval.backend_gen.binary.dwarf.model import (
    ArrayType,
    BaseType,
    DebugInfo,
    Encoding,
    EnumType,
    LineRow,
    Location,
    Member,
    PointerType,
    Scope,
    StructType,
    Typedef,
    Variable,
)
from irval.backend_gen.binary.model import text_section
from irval.backend_gen.binary.reader import read_zebin
from irval.backend_gen.binary.sources import source_text
from irval.errors import InputError

FLOAT = BaseType("float32", 4, Encoding.FLOAT)
PAIR = StructType("Pair", 20, (Member("v", ArrayType(FLOAT, 3, True), 0), Member("a", ArrayType(FLOAT, 2), 12)))
CALLEE = Scope(
    "inlined",
    "callee",
    ((16, 32), (48, 64)),
    (Variable("%1", FLOAT, (Location(constant(b"\0\0\x80?"), ((16, 32),)),), 21, is_temporary=True),),
    file="k.nir",
    line=20,
    call_file="k.nir",
    call_line=5,
)
VARIABLES = (
    Variable("pair", Typedef("Both", PAIR), (Location(in_scratch(64, 128)),), 3),
    Variable("tile", ArrayType(FLOAT, 8), (Location(in_shared(32)),), 3, address_class=1),
    Variable("%0", FLOAT, (Location(in_scratch(0), ((8, 16), (32, 48))), Location(in_scratch(4), ((64, 80),))), 4),
    Variable("lost", EnumType("Sign", 4, (("MINUS", -1), ("ZERO", 0))), (), 4, is_parameter=True),
)
ROWS = tuple(LineRow(at, "k.nir", line, 0, line > 0) for at, line in ((0, 0), (8, 4), (16, 300), (32, 6)))
INFO = DebugInfo("k.nir", "", 80, ROWS, (Scope("function", "main", ((0, 80),), VARIABLES, (CALLEE,), "k.nir", 2),))
BINARY = Binary("skl", (Kernel("main", text_section("main", b"\1" * 80), 8),), debug=write_dwarf(INFO))


def read_back(info):
    binary = read_zebin(write_zebin(attrs.evolve(BINARY, debug=write_dwarf(info))))
    return read_dwarf(binary, binary.kernel())


@pytest.mark.parametrize("optimized", [False, True])
def test_what_is_written_reads_back_the_same(optimized):
    info = attrs.evolve(INFO, optimized=optimized)
    assert read_back(info) == info


def test_a_structure_may_point_to_itself():
    pointer = PointerType(None)
    pointer.target = StructType("Node", 8, (Member("next", pointer, 0),))
    (variable,) = read_back(attrs.evolve(INFO, globals=(Variable("head", pointer.target),))).globals
    assert variable.type.members[0].type.target is variable.type


def test_scopes_nest_deeper_than_the_python_stack():
    scope = Scope("block", "", ((0, 8),))
    for _ in range(1500):
        scope = Scope("block", "", ((0, 8),), children=(scope,))
    info = read_back(attrs.evolve(INFO, functions=(Scope("function", "main", ((0, 80),), children=(scope,)),)))
    assert sum(1 for _ in info.functions[0].walk()) == 1502


def test_pyelftools_reads_it_with_no_help():
    dwarf = ELFFile(io.BytesIO(write_zebin(BINARY))).get_dwarf_info()
    entries = {
        each.attributes["DW_AT_name"].value: each
        for each in next(dwarf.iter_CUs()).iter_DIEs()
        if "DW_AT_name" in each.attributes
    }
    operations = DWARFExprParser(dwarf.structs).parse_expr(entries[b"pair"].attributes["DW_AT_location"].value)
    assert [each.op_name for each in operations][-2:] == ["DW_OP_plus_uconst", "DW_OP_form_tls_address"]


@pytest.mark.parametrize("command", [["readelf", "-w"], ["llvm-dwarfdump", "--all"]])
def test_standard_tools_read_it_without_complaint(program, tmp_path, command):
    (tmp_path / "k.zebin").write_bytes(write_zebin(BINARY))
    done = subprocess.run([program(command[0]), *command[1:], tmp_path / "k.zebin"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "DW_OP_form_tls_address" in done.stdout
    assert "DW_TAG_inlined_subroutine" in done.stdout
    assert not any(word in done.stdout.lower() for word in ("unknown op", "user defined", "decoding error", "corrupt"))


def test_an_address_has_the_line_of_the_row_before_it():
    rows = read_lines(BINARY, BINARY.kernel())
    assert [row and row.line for row in (row_at(rows, at) for at in (0, 8, 15, 16, 79))] == [None, 4, 4, 300, 6]
    assert read_lines(attrs.evolve(BINARY, debug=()), BINARY.kernel()) == ()


def test_source_is_numbered_as_a_compiler_numbers_it(tmp_path):
    (tmp_path / "k.cl").write_bytes(b"\xef\xbb\xbfone\r\ntwo\x0c\xff\n")
    binary = attrs.evolve(BINARY, path=str(tmp_path / "k.zebin"))
    assert source_text(binary, "/src/k.cl").lines == {1: "one", 2: "two\x0c\ufffd"}
    assert source_text(binary, "/src/other.cl") is None


class Lane5:
    """Each word of the register file holds its own offset, and memory holds 0x1234."""

    def register(self, number):
        words = range((number - FIRST_GRF) * 32, (number - FIRST_GRF + 1) * 32, 8)
        return b"\5" if number == LANE_REGISTER else b"".join((word % 2**64).to_bytes(8, "little") for word in words)

    def read(self, address, size):
        return (0x1234).to_bytes(size, "little")


@pytest.mark.parametrize(
    ("expression", "place"),
    [
        (in_scratch(64, 128), InMemory(SCRATCH_TAG + 64 + 5 * 128)),
        (in_shared(32), InMemory(SHARED_TAG + 32)),
        (in_private(16, 4, 4080), InMemory(4080 + 16 + 5 * 4)),
        (constant(b"abcd"), Computed(b"abcd")),
        # Intel's three forms: an address in a register pair, relative to the frame pointer, and spilled.
        (bytes.fromhex("ed 32 25 23 2a eb ed 33 1a 08 40 1e 08 40 ec"), InMemory(26 * 32 + 5 * 8)),
        (bytes.fromhex("90 8f 01 08 80 08 40 ec 23 10 ed 34 1e 22 23 20"), InMemory(4080 + 16 + 5 * 4 + 32)),
        (bytes.fromhex("0e 40 00 00 00 00 00 00 09 ed 33 24 22 06"), InMemory(0x1234)),
    ],
)
def test_a_location_is_found_for_the_lane(expression, place):
    assert evaluate(expression, Lane5()) == place


@given(st.binary(max_size=12))
def test_any_expression_has_a_place_or_a_message(expression):
    with contextlib.suppress(LocationError):
        assert (evaluate(expression, Lane5()) is None) == (expression == b"")


@settings(max_examples=200)
@given(st.integers(0, len(BINARY.debug) - 1), st.integers(0, 400), st.binary(min_size=1, max_size=4), st.booleans())
def test_damaged_debug_information_is_read_or_refused(index, at, patch, cut):
    section = BINARY.debug[index]
    at %= len(section.data)
    damaged = Section(section.name, section.data[:at] + patch + (b"" if cut else section.data[at + len(patch) :]))
    binary = attrs.evolve(BINARY, debug=(*BINARY.debug[:index], damaged, *BINARY.debug[index + 1 :]))
    with contextlib.suppress(InputError):
        info = read_dwarf(binary, binary.kernel())
        assert info is None or all(row.address >= 0 for row in info.rows)
