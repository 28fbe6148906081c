"""What a line looks like at a glance, before any parsing. Each pattern takes a line without its log prefix."""

import re

Row = tuple[int, str]
"""A line of the user's file, after its number."""

_DIVERGENCE = r"(?:(?:con|div)\s+)?"
_VALUE = r"(?:%[0-9A-Za-z_]|ssa_[0-9])"
_OPERAND = rf"(?:{_VALUE}|\br[0-9]+\b)"

# The opening of an `if`, `else`, `loop`, `continue` or `impl`.
OPENS = re.compile(
    rf"\s*(?:if\b\W{{0,8}}?{_OPERAND}|{_DIVERGENCE}loop\s*(?:\{{|/[/*]|$)|(?:else|continue)\s*\{{|impl\s+\S+\s*\{{)"
)
# A closing brace that opens nothing.
CLOSES = re.compile(r"\s*\}(?!\s*(?:else|continue)\b)")
BLOCK = re.compile(rf"\s*{_DIVERGENCE}block\s+(?:b|block_)[0-9]")
JUMP = re.compile(r"\s*(?:(?:break|continue|return|halt|abort)\s*(?:/[/*]|\(pass_flags|error:|$)|goto\s+b)")
DECLARATION = re.compile(r"\s*decl_\w")
FUNCTION = re.compile(r"\s*decl_(?:function|overload)\b")
IMPL = re.compile(r"(?<![a-zA-Z_])impl\s+([^\s{]+)\s*\{\s*(?:/[/*]|$)")
# An instruction with a result.
RESULT = re.compile(
    rf"\s*{_DIVERGENCE}(?:[0-9]+(?:x[0-9?]+)?\s*|(?:vec[0-9]+|error)\s+[0-9]+\s+{_DIVERGENCE}(?:/\*[^*]*\*/\s*)?){_VALUE}"
)
EFFECT = re.compile(r"\s*(?:@|intrinsic\s+)[a-z]\w*\s*(?:\(|/[/*]|$)")
"""An intrinsic with no result."""
COMMENT = re.compile(r"\s*(?://|/\*)")
_PLAIN_COMMENT = re.compile(r"/\*[^*]*+\*/")
EDGES = re.compile(r"\s*/[/*]\s*(?:preds|succs)\s*:")

STATEMENT = re.compile(
    "|".join(
        [
            *(each.pattern for each in (RESULT, EFFECT, EDGES, OPENS, BLOCK, JUMP, DECLARATION)),
            r"\s*\}\s*(?:else\b|continue\b|/[/*]|$)",
            rf"\s*(?:(?:cmat_)?call\w*|preamble)\s++\S++\s*+(?:/[/*]|$|.*{_OPERAND})",
            r"\s*(?:r[0-9]+\b[^\s=+]*+\s*+[=+]|\*%\w)",
        ]
    )
)
"""Starts as a statement of NIR does."""
MENTIONS_VALUE = re.compile(r"(?:(?<![\w%])%|ssa_)[0-9]")

# These two are spelled exactly as Mesa prints them, so that a search can tell where a prefix ends.
LABEL = re.compile(r"\b(?:con |div )?block (?:b|block_)([0-9]{1,10}):")
INSTRUCTION = re.compile(
    r"(?<![\w.])(?:(?:con |div )?(?:[0-9]{1,2}(?:x[0-9?]+)? +%|vec[0-9]+ +[0-9]+ (?:con |div )?ssa_)"
    r"([0-9]{1,10})(?: = | =$|$)"
    r"|(?:@|intrinsic )[a-z]\w* \()"
)

HEADER_FIELD = re.compile(r"\s*([a-z][a-z0-9_-]*(?: [a-z]+){0,2})\s*:\s*(.*)")

_DOTS = r"(?:\.(?: ?\.){1,200}+|…)"
_LEFT_OUT = r"\b(?i:snip(?:ped)?|omitted|skipped|elided|trimmed|truncated|cut|removed|more lines)\b"
ELISION = re.compile(
    rf"\s*+(?:(?://|/\*)\s*+{_DOTS}\s*+(?:\*/)?$|[\[(<]?\s*+{_DOTS}(?:\s*+[\])>]?$|.{{0,80}}(?:\.\.|…)\s*[\])>]?$)"
    rf"|(?:[\[(<.…]|--)[^=%]{{0,60}}?{_LEFT_OUT}[^=%]{{0,60}}?(?:[\])>]|--|lines)$|snip$)"
)
"""Stands for lines that someone left out: `...`, `/* ... */`, `[40 lines omitted]`, `--- snip ---`."""
CUT = re.compile(r"\.\.\.|…")
"""Inside a line, stands for text that someone left out."""


def is_nir(line: str) -> bool:
    """Whether a line that does not parse is faulty NIR, rather than some other program's output."""
    return bool(STATEMENT.match(line) or MENTIONS_VALUE.search(line))


def code_of(line: str) -> str:
    """A line without its indentation and without its comments."""
    code = line.partition("//")[0].strip()
    if "/*" in code:
        code = _PLAIN_COMMENT.sub("", code).strip()
    return code.rpartition("/*")[0].rstrip() if code.endswith("*/") else code
