"""What a line that is not good NIR was meant to be: a statement, prose, or another program's output.

To skip a statement changes the shader, so where there is doubt a line counts as one.
"""

from __future__ import annotations

import re
from functools import lru_cache

from irval.read.log import line_patterns

_SEARCHED_LENGTH = 300
# NIR's own, and those that people bring from the languages that it resembles.
_KEYWORDS = """
    if else loop break continue return halt abort goto call block impl intrinsic decl_var decl_reg decl_function
    while endif endloop discard demote terminate barrier
    """.split()  # noqa: SIM905
_LIKE_A_KEYWORD = 0.75
_FIRST_WORD = re.compile(r"[A-Za-z_][^\s(;{]*+")
_MARKED_WORD = re.compile(r"[^\w\[(]*+([a-z]++)(?:[^\w]*+| \w++)")
"""Such as `+return`, `return:` or `#if 0`."""
_LIKE_CODE = re.compile(
    r"""
      [@%{}] | /\* | \*/           # starts as only code does
    | .*[;{]$                      # ends so
    | \w+$ | [a-z]\w*\ [a-z0-9]\w*$  # one word, or two in lower case
    | [a-z][\w\ ]*\ (?:b[0-9]+|\w+(?:,\ \w+)+)$  # a jump or an operation, as in assembly
    | b(?:lock_)?[0-9]+:$          # a label
    | (?:1|8|16|32|64)(?:x[0-9]+)?\ +\S+\ (?:=|[@a-z]\w*\ ?\()  # a result
    | \w+\ ?\(.*\)$                # a call
    | \(\w+=                       # an intrinsic's indices
    | [a-z]+_\w+\ +[^\s:]          # an operation and its operands
    | [\w.\ ]{1,40}\ =\ (?:[@a-z]|\S+$)  # an assignment
    | .*\bINTERP_MODE_             # a variable
    | [a-z\ ]*\b(?:u?int|float|double|bool|[iud]?(?:vec|mat)[2-4])\S*\ \w+$  # one written by hand
    | (?i:scratch)\ ?[:=]\ *[0-9]+$  # the one size whose key has no underscore
    | \S{0,12}\s*MESA_SHADER_\w+$  # the first line of a header
    | \S*_\S*\ ?[:=]?\ *(?:[0-9][\w,\ -]*|true|false)$  # a field
    """,
    re.VERBOSE,
)
_ENGLISH = re.compile(
    r"(?<!\S)(?i:the|this|that|these|those|is|are|was|were|has|have|of|for|and|but|not|only|with|by|from|my|to|which|"
    r"when|should|here|lines?|at|see|looks?|seems?|gets?)(?=\s|[,.:]\s|[.:]?$)"
)
_PRINTED_DECLARATION = re.compile(r"\s*decl_(?:function\s+\S+\s+\(|var\s[^=]{0,200}?(?:INTERP_|=|, [0-9]+\)$))")
_TAGGED_MESSAGE = re.compile(r"(?:warning|info|debug|note):|(?!error:|preds:|succs:)[a-z]++: [A-Za-z]\S*+ ++\S")
"""Such as `radv: cache hit`. No field of Mesa's has several words for its value."""
_FREE_TEXT_FIELDS = ("name", "label")


def starts_like_keyword(line: str) -> bool:
    """Whether a line's first word is a keyword, or a slip of the hand away from one."""
    word = _FIRST_WORD.match(line[:_SEARCHED_LENGTH].lstrip())
    return word is not None and not word[0].endswith(":") and _is_like_keyword(word[0].lower())


@lru_cache(maxsize=256)  # A progress bar repeats its words many times over.
def _is_like_keyword(word: str) -> bool:
    from difflib import get_close_matches  # Only text with a bad line pays for loading it.

    return bool(get_close_matches(word, _KEYWORDS, n=1, cutoff=_LIKE_A_KEYWORD))


def starts_like_statement(line: str) -> bool:
    """The test for a line that lacks its dump's prefix. The rest of such a line may hold anything."""
    return bool(line_patterns.STATEMENT.match(line)) or line.startswith(("(", "@", "%")) or starts_like_keyword(line)


def could_be_statement(line: str) -> bool:
    """Whether a line may be meant as part of the shader. If not, it is plainly another program's."""
    if line_patterns.is_nir(line):
        return True
    code = line_patterns.code_of(line)[:_SEARCHED_LENGTH]
    if _LIKE_CODE.match(code):
        return True
    if code[:1].isupper() and has_english(code):  # A sentence may open with `If` or `Returning`.
        return False
    marked = _MARKED_WORD.fullmatch(code)
    return starts_like_keyword(marked[1] if marked else code)


def has_english(text: str) -> bool:
    return _ENGLISH.search(text[:_SEARCHED_LENGTH]) is not None


def is_prose(line: str) -> bool:
    """Whether a line that starts as a header field or a declaration does is really a sentence."""
    code = line_patterns.code_of(line)
    if line_patterns.DECLARATION.match(code):
        without_name = code.rpartition(" ")[0]
        return not _PRINTED_DECLARATION.match(code) and has_english(without_name)
    field = line_patterns.HEADER_FIELD.fullmatch(code)
    if field is None or field[1] in _FREE_TEXT_FIELDS:
        return False
    return has_english(field[2]) or (_TAGGED_MESSAGE.match(code) is not None and not line_patterns.is_nir(code))
