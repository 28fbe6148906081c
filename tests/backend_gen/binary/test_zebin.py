"""Reading and writing the container, and refusing files that are not whole."""

import contextlib
import struct
import subprocess
import sys

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.backend_gen.binary import Binary, Kernel, Section, load_zebin, write_zebin, writer
from irval.backend_gen.binary.model import (
    MemoryBuffer,
    NirInterface,
    NirPush,
    NirSurface,
    Parameter,
    PayloadArgument,
    Relocation,
    RelocationKind,
    Symbol,
    text_section,
)
from irval.backend_gen.binary.reader import read_zebin
from irval.errors import InputError

KERNEL = Kernel(
    "main",
    Section(".text.main", bytes(range(1, 49)), (Relocation(8, RelocationKind.ADDRESS, ".data.const", 6, "table"),)),
    16,
    slm_size=512,
    barrier_count=1,
    required_work_group_size=(4, 4, 2),
    payload_arguments=(PayloadArgument("group_count", 0, 12),),
    per_thread_payload_arguments=(PayloadArgument("local_id", 0, 96),),
    per_thread_memory_buffers=(MemoryBuffer("scratch", "single_space", 1024),),
    parameters=(Parameter(0, "no", type_name="int*;8"), Parameter(1, "0x10")),
    nir=NirInterface((NirSurface("image", 3, 1, True, "r32ui"),), (NirPush("ubo_range", 1, 32, 40, 64),)),
)
BINARY = Binary("skl", (KERNEL,), data=(Section(".data.const", b"constant", symbols=(Symbol("table", 4, 4),)),))
FILE = write_zebin(BINARY)


def with_ze_info(monkeypatch, text):
    monkeypatch.setattr(writer, "write_ze_info", lambda _: text.encode())
    return write_zebin(BINARY)


@pytest.mark.parametrize("target", ["hsw", "bdw", "skl"])
def test_what_is_written_reads_back_the_same(target):
    binary = attrs.evolve(BINARY, target=target, build_options="-g", library=(text_section("shared", b"\1" * 16),))
    assert read_zebin(write_zebin(binary)) == binary
    assert (KERNEL.cross_thread_size, KERNEL.per_thread_size) == (96, 96)


def test_the_bytes_do_not_depend_on_the_process():
    script = "from irval.backend_gen.binary import *; open(1, 'wb').write(write_zebin(load_zebin('/dev/stdin')))"
    assert subprocess.run([sys.executable, "-c", script], input=FILE, capture_output=True, check=True).stdout == FILE


@pytest.mark.parametrize("target", ["bdw", "skl"])
def test_intels_validator_accepts_it(program, tmp_path, target):
    (tmp_path / "k.zebin").write_bytes(
        write_zebin(attrs.evolve(BINARY, target=target, kernels=(attrs.evolve(KERNEL, parameters=()),)))
    )
    said = subprocess.run([program("ocloc"), "validate", "-file", tmp_path / "k.zebin"], capture_output=True, text=True)
    assert "is VALID" in said.stdout


def test_what_intels_compiler_writes_is_read(program, tmp_path):
    (tmp_path / "k.cl").write_text(
        "__constant int T[64] = {5, 6, 9, 2, 8};\n__kernel void k(__global int *on, short n) { on[0] = T[n]; }\n"
    )
    command = [program("ocloc"), "compile", "-q", "-file", "k.cl", "-device", "bdw", "--format", "zebin"]
    subprocess.run([*command, "-output", "k.zebin", "-output_no_suffix"], cwd=tmp_path, check=True)
    binary = load_zebin(tmp_path / "k.zebin")
    kernel = binary.kernel()
    assert (binary.target, kernel.name, kernel.nir) == ("bdw", "k", None)
    assert [(each.name, each.type_name) for each in kernel.parameters] == [("on", "int*;8"), ("n", "short;2")]
    assert binary.data[0].data.startswith(struct.pack("<ii", 5, 6))
    assert [each.section for each in kernel.text.relocations] == [".data.const"]


def test_a_relocation_in_data_adds_to_the_offset_that_is_there():
    relocation = Relocation(0, RelocationKind.ADDRESS, ".data.const", 4)
    table = Section(".data.const", (12).to_bytes(8, "little"), (relocation,))
    assert int.from_bytes(table.linked({".data.const": 1 << 33}), "little") == (1 << 33) + 16


def test_relocations_are_filled_in():
    kinds = RelocationKind.ADDRESS, RelocationKind.ADDRESS_LOW, RelocationKind.ADDRESS_HIGH
    relocations = tuple(Relocation(at, kind, ".data", 4) for at, kind in zip((0, 8, 12), kinds, strict=True))
    section = Section(".text.k", b"\xff" * 16, relocations)
    assert struct.unpack("<QII", section.linked({".data": 7 << 32})) == (7 << 32 | 4, 4, 7)
    with pytest.raises(InputError, match="does not define"):
        section.linked({})


def test_a_kernel_is_found_by_name():
    binary = attrs.evolve(BINARY, kernels=(KERNEL, attrs.evolve(KERNEL, name="other")))
    assert binary.kernel("other").name == "other"
    with pytest.raises(InputError, match="several kernels, so name one: main, other"):
        binary.kernel()
    with pytest.raises(InputError, match="no kernel `third`"):
        binary.kernel("third")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the file is empty"),
        (b"shader: MESA_SHADER_COMPUTE", "not a zebin"),
        (FILE[:40], "cut short"),
        (FILE[:-1], "cut short"),
        (FILE[:18] + b"\x3e\0" + FILE[20:], "ELF file for machine 62"),
        (FILE[:16] + b"\x04\xff" + FILE[18:], "--format zebin"),
        (FILE.replace(b"IntelGT\0\x12", b"IntelGT\0\x21"), "product family 33"),
        (FILE.replace(b".ze_info", b".xx_info"), "no .ze_info section"),
        (FILE.replace(b"simd_size: 16", b"simd_size: 17"), "SIMD size of 17"),
        (FILE.replace(b"simd_size: 16", b"simd_size: ab"), r"execution_env.simd_size cannot be 'ab'"),
        (FILE.replace(b"'1.20'", b"'2.20'"), "version 2.20"),
        (FILE.replace(b"version: 1\n", b"version: 2\n"), ".misc.irval has version 2; this irval reads version 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_reason(data, message):
    with pytest.raises(InputError, match=f"^k.zebin: .*{message}"):
        read_zebin(data, "k.zebin")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: &a [x, x]\nb: [*a, *a]\n", "aliases"),
        ("[" * 100, "deep nesting"),
        ("version: !!python/name:os.system\n", "tags"),
        ("a: [", "not YAML"),
        ("version: '1.0'\nkernels: [{name: main, execution_env: {simd_size: 8, slm_size: 4000000000}}]", "64 KiB"),
        ("version: '1.0'\nkernels: [{name: lost, execution_env: {simd_size: 8}}]", "`lost` has no code"),
        ("version: '1.0'\nkernels: [{name: main}]", "has no `execution_env`"),
    ],
    ids=lambda value: value[:12],
)
def test_metadata_that_no_compiler_writes_is_refused(monkeypatch, text, message):
    with pytest.raises(InputError, match=message):
        read_zebin(with_ze_info(monkeypatch, text))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.zebin: cannot read"):
        load_zebin(tmp_path / "gone.zebin")


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, len(FILE) - 8), st.binary(min_size=1, max_size=8)), min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused(edits):
    data = bytearray(FILE)
    for at, patch in edits:
        data[at : at + len(patch)] = patch
    with contextlib.suppress(InputError):
        assert read_zebin(bytes(data)).kernels[0].code


@given(st.integers(0, len(FILE) - 1))
def test_a_file_cut_anywhere_is_refused(size):
    with pytest.raises(InputError):
        read_zebin(FILE[:size])
