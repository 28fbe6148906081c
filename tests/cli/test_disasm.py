import pytest
from attrs import evolve
from click.testing import CliRunner

from irval.backend_gen.binary import Binary, Kernel, Section, write_zebin
from irval.backend_gen.binary.dwarf import write_dwarf
from irval.backend_gen.binary.dwarf.model import DebugInfo, LineRow
from irval.backend_gen.binary.model import Relocation, RelocationKind, Symbol, text_section
from irval.backend_gen.binary.sources import UNVERIFIED
from irval.backend_gen.isa import Instruction, Message, Msg, Op, Target, assemble, grf, imm, send
from irval.cli import main

END = send(Message(Msg.END_OF_THREAD), Target.SKL, 8, None, grf(127), eot=True)
CODE = assemble([Instruction(Op.MOV, 8, grf(2), (imm(n),)) for n in range(3)] + [END], Target.SKL).code
FIRST = Kernel("first", text_section("first", CODE), 8)
SECOND = Kernel("second", text_section("second", CODE[16:]), 16)


@pytest.fixture
def disasm(tmp_path):
    def run(content, *arguments):
        path = tmp_path / "code"
        path.write_bytes(write_zebin(content) if isinstance(content, Binary) else content)
        return CliRunner().invoke(main, ["disasm", str(path), *arguments], catch_exceptions=False)

    return run


def comments(result):
    assert result.exit_code == 0
    return [line for line in result.stdout.splitlines() if line.startswith("//")]


def test_every_kernel_is_listed_unless_one_is_named(disasm):
    binary = Binary("skl", (FIRST, SECOND))
    titles = ["// kernel first: skl, SIMD8, 64 bytes", "// kernel second: skl, SIMD16, 48 bytes"]
    assert comments(disasm(binary)) == titles
    result = disasm(binary, "--kernel", "second")
    assert comments(result) == titles[1:]
    assert result.stdout.count("mov (8|M0)") == 2
    assert result.stdout.endswith("{EOT}  // thread spawner: end of thread; mlen 1, rlen 0\n")


def test_raw_code_from_a_file_or_a_pipe(disasm):
    result = disasm(CODE + b"\xff" * 8, "--target", "skl")
    assert result.exit_code == 0
    assert "undecodable bytes ff ff" in result.stdout.splitlines()[4]
    assert CliRunner().invoke(main, ["disasm", "-", "--target", "skl"], CODE + b"\xff" * 8).stdout == result.stdout


def test_source_lines_are_interleaved_and_stay_text(disasm, tmp_path):
    (tmp_path / "k.cl").write_text("a = 0;\n  b = '\x1b[2J';\n")
    rows = (LineRow(0, "k.cl", 1), LineRow(16, "k.cl", 1, column=3), LineRow(32, "k.cl", 2), LineRow(48, "gone.h", 9))
    binary = Binary("skl", (FIRST,), debug=write_dwarf(DebugInfo("k.cl", "", len(CODE), rows, ())))
    assert len(comments(disasm(binary))) == 1
    lines = disasm(binary, "--source").stdout.splitlines()[1:]
    assert [line if line.startswith("//") else line[:10] for line in lines] == [
        f"// the binary does not carry the text of k.cl; these lines are from {UNVERIFIED}",
        *("// k.cl:1: a = 0;", "/* 0000 */", "/* 0010 */"),
        *("// k.cl:2: b = '\\x1b[2J';", "/* 0020 */"),
        *("// gone.h:9: (source not found, or changed)", "/* 0030 */"),
    ]


def test_asking_for_source_without_dwarf_says_what_to_do(disasm):
    assert "build it with -g" in comments(disasm(Binary("skl", (FIRST,)), "-S"))[1]


def test_functions_and_relocations_are_noted(disasm):
    relocation = Relocation(28, RelocationKind.ADDRESS_LOW, ".data.const", 8)
    text = evolve(FIRST.text, relocations=(relocation,), symbols=(Symbol("helper", 32, 32),))
    result = disasm(Binary("skl", (evolve(FIRST, text=text),), data=(Section(".data.const", bytes(16)),)))
    lines = result.stdout.splitlines()
    assert lines[2] == "// the loader puts the address of .data.const+0x8 in the next instruction"
    assert lines[4] == "// function helper"


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"", ["--target", "hsw"], "is empty"),
        (CODE, [], "name its GPU with --target"),
        (CODE, ["--target", "skl", "--kernel", "k"], "has no kernel names"),
        (CODE, ["--target", "skl", "-S"], "has no source lines"),
        (CODE, ["--target", "icl"], "'icl' is not one of"),
        (bytes(9 << 20), ["--target", "skl"], "the limit is 8 MiB"),
        (Binary("skl", (FIRST,)), ["--target", "bdw"], "built for skl, not bdw"),
        (Binary("skl", (FIRST,)), ["--kernel", "other"], "has no kernel `other`; it holds: first"),
        (write_zebin(Binary("skl", (FIRST,)))[:100], [], "code: "),
    ],
    ids=range(9),
)
def test_unusable_input(disasm, content, arguments, message):
    result = disasm(content, *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
