"""What only a recent Mesa prints. The release notes of 26.0 and 26.1 say which of them brought each sign."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irval.ir.ops.records import Version

MESA_26_0: Version = (26, 0)
MESA_26_1: Version = (26, 1)
"""The latest Mesa whose validator the rules follow."""

_LONGEST_LINE = 1000  # The patterns take quadratic time on a line that is made to be slow.
_DIMENSIONS = "[123]D|Cube|Rect|Buf|External|Subpass"
# Each sign is a word to look for, and what a line that holds the word must have. Names can hold any word.
_SIGNS: dict[Version, dict[str, str]] = {
    MESA_26_1: {
        "preserve:": r"(// |\(|, )preserve:(sz|inf|nan)\b",
        "no-": r"= .*(// |\(|, )no-(contract|reassoc|transform)\b",
        "fp-fast-math": r"@\w+ .*fp-fast-math\)",
        "no_signed_zero": r"io location=[^,)]* no_signed_zero\b",
        "_heap": r"decl_var (resource|sampler)_heap |@image_heap_|@load_heap_descriptor |_heap_offset\)",
        "per_vertex ": r"decl_var (\w+ )*per_vertex \w+ INTERP_MODE_",
        "_intel ": r"\)(resinfo|sparse_residency|sparse_residency_txf)_intel ",
        "_qcom ": r"\)(sample_weighted|box_filter|block_match_s[as]d)_qcom ",
        "@load_buffer_amd": r"@load_buffer_amd .*dest_type=",
    },
    MESA_26_0: {
        "// exact": r"= \w+[^/]*// exact$",
        "printfs: ": r"^printfs: [0-9]+$",
        "(in bounds)": r"= deref_\w+ .*\(in bounds\)",
        "pixel_local": r"decl_var pixel_local\w* |@\w+_pixel_local ",
        " = (": rf"= \(\w+\)\w+ .*, ({_DIMENSIONS})\b",
    },
}


def latest_sign(lines: Sequence[str]) -> Version | None:
    """The first release that prints all that the lines hold; None if they have no sign of 26.0 or later."""
    text = "\n".join(lines)
    for version, signs in _SIGNS.items():
        for word, pattern in signs.items():
            if word in text and any(re.search(pattern, line[:_LONGEST_LINE]) for line in lines if word in line):
                return version
    return None
