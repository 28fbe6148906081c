"""A Pygments lexer for NIR, in both the `%5` and the `ssa_5` syntax. Pygments finds it as `nir`."""

import re
from collections.abc import Callable
from typing import Any, ClassVar

from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, Punctuation, Text, Whitespace

_groups: Callable[..., object] = bygroups  # Pygments' stubs leave it untyped.
_CONTROL = "if|else|loop|block|break|continue|return|halt|goto|call|preamble"
_TYPES = (
    r"(?:u?int|float)(?:8|16|32|64)?(?:_t)?|bool(?:1|8|16|32)?|double|void|atomic_uint"
    r"|(?:[bdiu]|[fiu](?:8|16|64))?(?:vec\d+|mat[234](?:x[234])?)"
    r"|(?:[iuv]|[iu]64)?(?:sampler|texture|image)(?:[123]D|Cube|Buffer)\w*"
)
_SWIZZLE = r"(\.[a-pw-z]+\b)?"

TOKEN_RULES: list[tuple[str, Any]] = [
    (r"^error: .*|//[ ^]*error\[.*", Generic.Error),
    (r"//.*", Comment.Single),
    (r"/\*.*?(?:\*/|$)", Comment.Multiline),
    (r"^([A-Za-z][\w.-]*)(:)", (Name.Attribute, Punctuation)),
    (r"\n|[^\S\n]+", Whitespace),
    (r"(impl|decl_function)([ \t]+)([^\s({]+)", (Keyword.Declaration, Whitespace, Name.Function)),
    (r"decl_(?:var|reg)\b", Keyword.Declaration),
    (
        r"(?:(=)([ \t]+))?(intrinsic)([ \t]+)(\w+)",
        (Operator, Whitespace, Keyword, Whitespace, Name.Builtin),
    ),
    (r"@[A-Za-z_]\w*", Name.Builtin),
    (r"(=)([ \t]+)(?!true|false|null|inf\b|nan\b)([a-z]\w*)", (Operator, Whitespace, Operator.Word)),
    (r"\d+(?:x(?:\d+|\?\?))?(?=[ \t]+(?:(?:con|div) )?(?:%\w|(?:ssa_|r)\d))", Keyword.Type),
    (r"(%\w+|ssa_\d+|r\d+\b)" + _SWIZZLE, (Name.Variable, Name.Property)),
    (r"(?:b|block_)\d+\b", Name.Label),
    (rf"(?:{_CONTROL})\b", Keyword),
    (r"(?:con|div)\b", Keyword.Pseudo),
    (r"(?:true|false|none|null|inf|nan)\b", Keyword.Constant),
    (rf"(?:{_TYPES})\b", Keyword.Type),
    (r"0x[0-9a-fA-F]+", Number.Hex),
    (r"-?\d+\.\d+(?:e[+-]?\d+)?", Number.Float),
    (r"-?\d+", Number.Integer),
    (r"\w+(?==)", Name.Attribute),
    (r"[A-Z][A-Z0-9_]+\b", Name.Constant),
    (r"\w+(?:#\d+)?|[#@]\d+", Name),
    (r"->|[=&*!|+~-]", Operator),
    (r"[(){}\[\],.:]", Punctuation),
    (r".", Text),
]
"""Each pattern, with the kind of its token or of each of its groups.

The page of `irval view` runs these too, so a pattern must mean the same in JavaScript.
"""


class NirLexer(RegexLexer):
    """Mesa's NIR, as `nir_print_shader` writes it. Any other text of a log is left plain."""

    name = "NIR"
    url = "https://docs.mesa3d.org/nir/"
    aliases = ("nir",)
    filenames = ("*.nir",)
    mimetypes = ("text/x-nir",)

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [(pattern, _groups(*kind) if type(kind) is tuple else kind) for pattern, kind in TOKEN_RULES]
    }

    @staticmethod
    def analyse_text(text: str) -> float:
        return 1.0 if re.search(r"(?m)^shader: MESA_SHADER_", text) else 0.0
