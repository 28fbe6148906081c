import pytest
from hypothesis import given
from hypothesis import strategies as st
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Error, Generic, Keyword, Name, Number, Operator

from irval.print.lexer import NirLexer


def test_pygments_finds_it_through_the_entry_point():
    assert isinstance(get_lexer_by_name("nir"), NirLexer)
    assert isinstance(get_lexer_for_filename("shader.nir"), NirLexer)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("32x4  %2 = fadd %1.xxyy, %0", {"32x4": Keyword.Type, "%2": Name.Variable, "fadd": Operator.Word}),
        ("@store_ssbo (%1 (0x4)) (wrmask=x)", {"@store_ssbo": Name.Builtin, "0x4": Number.Hex, "x": Name}),
        ("vec1 32 ssa_5 = intrinsic load_ubo ()", {"ssa_5": Name.Variable, "load_ubo": Name.Builtin}),
        ("block b1:  // preds: b0", {"block": Keyword, "b1": Name.Label, "// preds: b0": Comment.Single}),
        ("/* succs: block_1 */", {"/* succs: block_1 */": Comment.Multiline}),
        ("impl main {", {"impl": Keyword.Declaration, "main": Name.Function}),
        ("shader: MESA_SHADER_VERTEX", {"shader": Name.Attribute, "MESA_SHADER_VERTEX": Name.Constant}),
        ("// ^^ error[a-rule] f:1: no", {"// ^^ error[a-rule] f:1: no": Generic.Error}),
    ],
)
def test_tokens(line, expected):
    found = {text: kind for kind, text in NirLexer().get_tokens(line)}
    assert {text: found.get(text) for text in expected} == expected


@given(st.lists(st.sampled_from(["%1", " ", "=", "intrinsic", "/*", "\n", "32", "x", "@", "é", "\x00", ".", "impl"])))
def test_any_text_comes_through_whole(pieces):
    tokens = list(NirLexer().get_tokens_unprocessed("".join(pieces)))
    assert "".join(text for _, _, text in tokens) == "".join(pieces)
    assert Error not in {kind for _, kind, _ in tokens}
