"""The language server, through the protocol."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from irval.cli import main
from tests.lsp.client import Client, Refused

EXAMPLES = Path(__file__).parents[2] / "examples"
SHADER = """\
shader: MESA_SHADER_COMPUTE
name: größe 😀\x0c\u2028 x
workgroup_size: 8, 1, 1
decl_var shared INTERP_MODE_NONE none uint[8] tile
decl_function helper ()

impl helper {
    decl_var uint tile
    32 %1 = load_const (2)
    32 %2 = deref_var &tile (function_temp uint)
}

decl_function main () (entrypoint)

impl main {
    block b0:  // preds:
    32 %1 = @load_local_invocation_index  // %1 is the lane
    32 %eight = load_const (8)
    1 %10 = ult /* 😀 */ %1, %eight
    32 %2 = deref_var &tile (shared uint[8])
    32 %3 = deref_array &(*%2)[%1] (shared uint)  // &tile[%1]
    call helper
    // succs: b1 b2
    if %10 {
        block b1:  // preds: b0
        32 %4 = iadd %1, %1
    } else {
        block b2:
    }
    block b3:
    32 %5 = phi b1: %4, b2: %eight
}
"""
OLD = """\
impl main {
\tdecl_reg vec1 32 r0
\tblock block_0:
\t/* preds: */
\tvec1 32 ssa_5 = load_const (0x00000000 /* 0.000000 */)
\tvec1 32 ssa_6 = fadd ssa_5, ssa_5 /* twice */
\tr0 = mov ssa_6
\t/* succs: block_1 */
\tblock block_1:
}
"""
COUNTING_RULE = """\
import os
from irval.ir import Phi

def count(state, node):
    if isinstance(node, Phi):
        os.write(1, b"This must not get into the protocol.")
        with open("calls", "a") as calls:
            calls.write(".")
"""


def stamped(text):
    return "".join(f"[{number}.5] é: {line}\n" for number, line in enumerate(text.split("\n")[:-1]))


def lines_of(places):
    return [place["range"]["start"]["line"] for place in places]


@pytest.fixture(scope="module")
def editor():
    client = Client()
    yield client
    assert client.close() == 0


@pytest.mark.parametrize("dress", [str, stamped, lambda text: text.replace("\n", "\r\n")])
@pytest.mark.parametrize("name", ["broken.nir", "passes.log"])
def test_diagnostics_are_those_of_check(editor, tmp_path, name, dress):
    text = dress((EXAMPLES / name).read_text()) * 2
    (tmp_path / name).write_bytes(text.encode())
    report = CliRunner().invoke(main, ["check", "--format", "line", str(tmp_path / name)]).stdout
    expected = re.findall(r":(\d+):(\d+): \w+\[(.*?)\]: (.*)", report)
    starts = [(each["range"]["start"], each) for each in editor.open(text)]
    found = [(str(at["line"] + 1), str(at["character"] + 1), each["code"], each["message"]) for at, each in starts]
    assert found == expected != []


@pytest.mark.parametrize(
    "dress",
    [
        str,
        stamped,
        lambda text: text.replace("\n", "\r"),
        lambda text: "a<br>b\n" + text.replace("ult", "\x1b[31mult\x1b[0m").replace("&", "&amp;"),
    ],
)
def test_an_edit_after_odd_characters_lands_in_its_place(editor, dress):
    assert editor.open(dress(SHADER)) == []
    editor.replace("%1, %eight", "%1, %nine")
    assert [editor.under(each["range"]) for each in editor.diagnostics()] == ["%nine"]
    assert editor.renamed("%1|0 =", "small") == editor.text.replace("%10", "%small")


def test_every_request_is_answered_while_a_line_is_typed(editor):
    editor.open(SHADER.replace("    call", "    ¶\n    call"))
    typed = "¶"
    for character in "32 %6 = @load_shared (%1) (base=0, align_mul=4, align_offset=0)":
        editor.replace(f"    {typed}\n", f"    {(typed := typed.strip('¶') + character)}\n")
        for method in ("hover", "completion", "definition"):
            editor.ask(method, f"    {typed}|\n")
        assert lines_of([editor.ask("definition", "iadd %|1")]) == [16]
    editor.replace("%6", "%7")
    assert editor.diagnostics() == []


def test_a_burst_of_edits_ends_with_the_last_one_checked(editor):
    editor.open(SHADER)
    for number in range(1, 60):
        editor.replace(f"iadd %{number},", f"iadd %{number + 1},")
    assert [editor.under(each["range"]) for each in editor.diagnostics()] == ["%60"]


def test_an_edit_in_a_log_checks_only_its_own_dump(tmp_path, monkeypatch):
    (tmp_path / "counting.py").write_text(COUNTING_RULE)
    monkeypatch.chdir(tmp_path)
    client = Client("--rules", "counting:count", name="Neovim")
    client.open("10%\r20%\n" + "".join(SHADER.replace("(8)", f"({number})") for number in range(20, 25)))
    client.text = client.text.replace("\r", " ")  # Neovim does not count it as the end of a line.
    client.replace("(22)", "(32)")
    assert client.diagnostics() == []
    assert client.close() == 0
    assert (tmp_path / "calls").read_text() == "." * 6


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        ("%1, %ei|ght", "32 %eight = load_const (8)\n```\n\n`32`: 1 component of 32 bits. Defined on line 18."),
        ("u|lt", "ult(uint, uint) -> bool1"),
        ("@load_l|ocal", "@load_local_invocation_index () -> 1"),
        ("&ti|le (shared", "uint[8] tile"),
        ("iadd %1, %|10", "**alu-"),
    ],
)
def test_hover(editor, at, expected):
    editor.open(SHADER.replace("iadd %1, %1", "iadd %1, %10"))
    assert expected in editor.ask("hover", at)["contents"]["value"]


@pytest.mark.parametrize(
    ("at", "definition", "references"),
    [
        ("iadd %|1", 16, [16, 18, 20, 25, 25]),
        ("%|1 = load_const", 8, [8]),
        ("b2: %eight|", 17, [17, 18, 30]),
        ("phi b|1", 24, [22, 24, 30]),
        ("&t|ile (shared", 3, [3, 19]),
        ("&t|ile (function", 7, [7, 9]),
        ("call h|elper", 6, [4, 6, 21]),
    ],
)
def test_a_name_is_looked_up_in_its_own_function_and_dump(editor, at, definition, references):
    editor.open(stamped(SHADER * 2))
    assert lines_of([editor.ask("definition", at)]) == [definition]
    assert lines_of(editor.ask("references", at, context={"includeDeclaration": True})) == references


@pytest.mark.parametrize(
    ("text", "at", "name", "pattern", "replacement"),
    [
        (SHADER, "iadd %|1", "lane", r"%1\b(?! = load_const| is)", "%lane"),
        (SHADER, "%e|ight", "7", "%eight", "%7"),
        (SHADER, "phi b|1", "b9", r"\bb1\b", "b9"),
        (SHADER, "[8] t|ile", "größe", r"(?<=\] )tile|tile(?= \(shared|\[)", "größe"),
        (SHADER, "call h|elper", "aid", "helper", "aid"),
        (SHADER.replace("iadd %1, %1", "iadd %eight,"), "%e|ight", "n", "%eight", "%n"),
        (SHADER.replace("call helper", "call helper %1,"), "impl h|elper", "aid", "helper", "aid"),
        (OLD, "fadd ssa|_5", "9", "ssa_5", "ssa_9"),
        (OLD, "fadd ssa|_5", "zero", "ssa_5", "%zero"),
        (OLD, "block block|_1", "4", "block_1", "block_4"),
        (OLD, "r|0 =", "r3", "r0", "r3"),
    ],
)
def test_rename(editor, text, at, name, pattern, replacement):
    editor.open(text)
    assert editor.renamed(at, name) == re.sub(pattern, replacement, text)


@pytest.mark.parametrize(
    ("at", "name", "reason"),
    [
        ("iadd %|1", "eight", "in use on line 18"),
        ("iadd %|1", "ssa_04", "in use"),
        ("iadd %|1", "a b", "cannot name a value"),
        ("iadd %|1", "%99999999999", "would not read"),
        ("phi b|1", "then", "cannot name a block"),
        ("phi b|1", "block_2", "in use"),
        ("call h|elper", "main", "in use"),
        ("[8] t|ile", "a(b", "cannot name a variable"),
        ("ia|dd", "isub", "only a value"),
    ],
)
def test_a_harmful_rename_is_refused(editor, at, name, reason):
    editor.open(SHADER)
    with pytest.raises(Refused, match=reason):
        editor.renamed(at, name)


@pytest.mark.parametrize(
    ("typed", "offered", "withheld"),
    [
        ("32 %6 = fa", "fadd", "load_ssbo"),
        ("vec1 32 ssa_6 = intrinsic load_", "load_ssbo", "fadd"),
        ("@sto", "store_ssbo", "fadd"),
        ("@store_shared (%1 (0x1), %1) (base=0, ", "wrmask=", "base="),
        ("32 %6 = iadd %e", "%eight", "%6"),
        ("32 %6 = deref_var &", "tile", "fadd"),
        ("32x2 %6 = tx", "(int32)txs", "txs"),
        ("32x4 %6 = (float32)tx", "txl", "fadd"),
        ("32x4 %6 = (float32)txl %1 (coord), %eight (0x8) (", "lod", "coord"),
    ],
)
def test_completion(editor, typed, offered, withheld):
    editor.open(SHADER.replace("call helper", typed))
    texts = [item["textEdit"]["newText"] for item in editor.ask("completion", f"{typed}|\n")["items"]]
    assert offered in texts
    assert withheld not in texts


@pytest.mark.parametrize("line", ["(float32)t|xl %1 (coord), %1 (lod)", "t|xl %1 (coord)", "(float32)t|xl %1 (co"])
def test_hover_on_a_texture_operation(editor, line):
    editor.open(SHADER.replace("call helper", "32x4 %6 = " + line.replace("|", "")))
    said = editor.ask("hover", line)["contents"]["value"]
    assert "txl (coord), (lod), ... -> texel x1 or x4\n```\n\nSamples at a given level" in said


@pytest.mark.parametrize(
    ("encoding", "uri"), [("utf-8", "untitled:Untitled-1"), ("utf-32", "file:///c%3A/%C3%A9%20.nir")]
)
def test_a_minimal_client_gets_plain_answers_in_its_own_units(encoding, uri):
    client = Client(abilities={"general": {"positionEncodings": [encoding]}})
    assert client.capabilities["positionEncoding"] == encoding
    client.open(SHADER, uri)
    client.replace("%1, %eight", "%1, %nine")
    assert [client.under(each["range"]) for each in client.diagnostics()] == ["%nine"]
    assert client.renamed("%ni|ne", "ten") == client.text.replace("%nine", "%ten")
    said = client.ask("hover", "u|lt")["contents"]
    assert (said["kind"], said["value"].split("\n")[0]) == ("plaintext", "ult(uint, uint) -> bool1")
    assert ("b1", "main") in [(each["name"], each.get("containerName")) for each in client.ask("documentSymbol")]
    assert client.close() == 0


def test_no_request_goes_unanswered():
    client = Client()
    client.open(SHADER)
    client.notify("$/cancelRequest", {"id": 1_000})
    with pytest.raises(Refused, match="Invalid Params"):
        client.ask("hover")
    client.notify("textDocument/didClose", {"textDocument": {"uri": client.uri}})
    with pytest.raises(Refused, match="not open"):
        client.ask("foldingRange")
    client.request("shutdown", None)
    with pytest.raises(Refused, match="shut down"):
        client.ask("foldingRange")
    client.notify("exit", None)
    client.process.communicate()
    assert client.process.returncode == 0


def test_the_server_ends_when_its_client_dies():
    client = Client()
    client.process.communicate(b"Content-Length: 99\r\n\r\n{")
    assert client.process.returncode == 1


def test_formatting_keeps_each_comment_on_its_line(editor):
    ends = {"} else {": "otherwise", "call helper": "& main", "    }": "end if", "&tile[%1]": "mine"}
    text = SHADER
    for end, comment in ends.items():
        text = text.replace(f"{end}\n", f"{end}  // {comment}\n")
    editor.open(text)
    formatted = editor.formatted()
    assert editor.shown == []
    assert [end for end, comment in ends.items() if f"{end}  // {comment}\n" not in formatted] == []


def test_outline_and_folds(editor):
    editor.open(SHADER)
    names = {
        each["name"]: [inner["name"] for inner in each.get("children", [])] for each in editor.ask("documentSymbol")
    }
    assert names == {"tile": [], "helper": ["tile"], "main": ["b0", "b1", "b2", "b3"]}
    folds = [(each["startLine"], each["endLine"]) for each in editor.ask("foldingRange")]
    assert folds == [(6, 9), (14, 30), (15, 22), (23, 25), (24, 25), (26, 27), (29, 30)]
    editor.open(f"nir_opt_dce\n{SHADER}nir_opt_cse\n{SHADER}")
    assert [each["name"] for each in editor.ask("documentSymbol")] == ["@1 nir_opt_dce", "@2 nir_opt_cse"]


def test_highlighting(editor):
    editor.open("> impl main {\n>  32 /* 😀 */ %0 = undefined\n> }\n")
    legend = editor.capabilities["semanticTokensProvider"]["legend"]["tokenTypes"]
    data = editor.ask("semanticTokens/full")["data"]
    tokens = [(*data[at : at + 3], legend[data[at + 3]]) for at in range(0, len(data), 5)]
    assert tokens[:2] == [(0, 2, 4, "keyword"), (0, 5, 4, "function")]
    assert tokens[3:5] == [(0, 3, 8, "comment"), (0, 9, 2, "variable")]


def test_formatting_is_that_of_fmt_and_keeps_the_rest(editor):
    valid = (EXAMPLES / "valid.nir").read_text()
    printed = CliRunner().invoke(main, ["fmt", str(EXAMPLES / "valid.nir")]).stdout
    editor.open(f"before\n{valid.replace('    ', ' ')}after\n".replace("\n", "\r\n"))
    assert editor.formatted() == f"before\n{printed}after\n".replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (SHADER, ["%1 is the lane", "// 😀", "%eight"]),
        (SHADER.replace("&tile[%1]", "&tile[%1] is its slot"), ["is its slot"]),
        (OLD, ["twice"]),
        (re.sub("(?m)^(?=.)", "> ", OLD), ["> }"]),
    ],
)
def test_formatting_keeps_comments_and_names_and_settles(editor, text, kept):
    editor.open(text)
    once = editor.formatted()
    assert once != text
    assert all(each in once for each in kept)
    assert editor.open(once) == []
    assert editor.formatted() == once


@pytest.mark.parametrize(
    "text",
    [
        SHADER.replace("iadd %1, %1", "iadd %1,"),
        SHADER.replace("    call", "Compiling the next file\n    call"),
        SHADER.replace("&tile[%1]", "&tile at the lane[%1]"),
        "impl main {\n 32 %1 = undefined\n block b4: // preds: b9\n}\n",
        SHADER[:-20],
        stamped(SHADER),
    ],
)
def test_formatting_leaves_a_dump_that_would_lose_something(editor, text):
    editor.open(text)
    assert editor.formatted() == text
    assert "left as it is" in editor.shown[0]


def test_without_pygls_the_command_says_what_to_install():
    program = "import sys; sys.modules['pygls'] = None; from irval.cli import main; main(['lsp'])"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "pip install '.[lsp]'" in result.stderr
