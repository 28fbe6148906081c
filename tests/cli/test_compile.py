"""`irval compile`."""

import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from irval.backend_gen.binary import load_zebin
from irval.cli import main
from irval.print.printer import to_text
from irval.testing import generate

HEADER = "shader: MESA_SHADER_COMPUTE\nworkgroup_size: 16, 1, 1\ndecl_function main () (entrypoint)\n"
BODY = """\
impl main {
    32 %0 = @load_local_invocation_index
    32 %1 = load_const (0x00000000)
    32 %2 = iadd %0, %0
    @store_ssbo (%2, %1, %1) (wrmask=x, access=none, align_mul=4, align_offset=0)
}
"""


@pytest.fixture
def compile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments):
        (tmp_path / "k.nir").write_text(text)
        return CliRunner().invoke(main, ["compile", "k.nir", *arguments], catch_exceptions=False)

    return run


def test_writes_the_zebin_the_raw_code_and_the_counts(compile, tmp_path):
    result = compile(HEADER + BODY, "--target", "bdw", "--simd", "8", "-o", "k.zebin", "--raw", "k.bin", "--stats")
    binary = load_zebin(tmp_path / "k.zebin")
    assert (binary.target, binary.kernel().simd_size) == ("bdw", 8)
    assert binary.kernel().code == (tmp_path / "k.bin").read_bytes()
    assert re.fullmatch(
        r"bdw SIMD8: \d+ instructions, \d+ bytes, 2 sends, 0 spills, 0 fills, \d+ registers\n", result.stdout
    )


def test_dumps_each_stage(compile):
    stages = re.findall(r"(?m)^// ---- ([a-z ]+)(?:,| -)", compile(HEADER + BODY, "--dump-stages").stdout)
    assert stages == [
        "nir",
        "scalar form",
        "optimised",
        "uniformity",
        "selection",
        "coalescing",
        "allocation",
        "assembly",
    ]


def test_an_invalid_shader_is_annotated_and_the_old_output_stays(compile, tmp_path):
    (tmp_path / "k.zebin").write_bytes(b"old")
    result = compile(HEADER + BODY.replace("%0, %0", "%0, %9"), "-o", "k.zebin", "--raw", "k.bin")
    assert result.exit_code == 1
    assert "k.nir:7" in result.stderr
    assert (tmp_path / "k.zebin").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.nir", "k.zebin"]


def test_all_that_is_unsupported_is_reported_at_once_in_place(compile):
    body = BODY.replace("@load_local_invocation_index", "@load_vertex_id").replace("iadd %0, %0", "fsin_amd %0")
    result = compile(HEADER.replace("COMPUTE", "VERTEX") + body, "-o", "k.zebin")
    assert result.exit_code == 1
    assert "only compute shaders can be compiled, and this is a vertex shader" in result.stderr
    assert re.search(
        r"@load_vertex_id\n.*error\[unsupported\] k.nir:5: @load_vertex_id is not supported", result.stderr
    )
    assert "k.nir:7: `fsin_amd` on 32-bit values has no Gen code" in result.stderr


@pytest.mark.parametrize(
    ("header", "arguments", "message"),
    [
        ("", (), "the header must give a fixed size"),
        (HEADER.replace("16, 1", "1024, 1"), ("--simd", "8"), "at most 512 invocations at SIMD8"),
        (HEADER.replace("decl_", "shared_size: 70000\ndecl_"), (), "70,000 bytes of shared memory"),
        (HEADER.replace("decl_", "scratch: 9999999\ndecl_"), (), "bytes of scratch space"),
    ],
)
def test_limits(compile, header, arguments, message):
    result = compile(header + BODY, "-o", "k.zebin", *arguments)
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give -o"),
        (("-o", "k.nir"), "it is also the shader"),
        (("-o", "k.zebin", "--raw", "k.zebin"), "it is also the other output"),
        (("-o", "k.zebin", "--raw", "missing/k.bin"), "there is no such directory"),
    ],
)
def test_bad_outputs_are_refused_before_anything_is_written(compile, tmp_path, arguments, message):
    result = compile(HEADER + BODY, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [HEADER + BODY]


def test_neither_output_is_replaced_unless_both_can_be_written(compile, tmp_path):
    (tmp_path / "k.zebin").write_bytes(b"old")
    result = compile(HEADER + BODY, "-o", "k.zebin", "--raw", "/dev/full")
    assert (result.exit_code, "cannot write" in result.stderr) == (2, True)
    assert (tmp_path / "k.zebin").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.nir", "k.zebin"]


def test_a_link_to_itself_is_an_input_error(tmp_path):
    (link := tmp_path / "loop").symlink_to("loop")
    result = CliRunner().invoke(main, ["compile", str(link), "--stats"], catch_exceptions=False)
    assert (result.exit_code, "symbolic links" in result.stderr) == (2, True)


def test_other_processes_make_the_same_bytes(tmp_path):
    (tmp_path / "k.nir").write_text(to_text(generate(3, size=40).shader))
    for seed in "12":
        command = [sys.executable, "-m", "irval", "compile", "k.nir", "--registers", "32", "-o", seed]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, check=True)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_illegal_code_is_our_bug(compile, tmp_path, monkeypatch):
    monkeypatch.setattr("irval.backend_gen.isa.check", lambda *_: ["a planted violation"])
    result = compile(HEADER + BODY, "-o", "k.zebin")
    assert result.exit_code == 70
    assert "the compiler made code that skl cannot run: a planted violation" in result.output
    assert not (tmp_path / "k.zebin").exists()
