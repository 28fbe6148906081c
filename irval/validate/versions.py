"""Which Mesa printed a dump, as far as the text tells, and the rules that this Mesa would not have enforced."""

from __future__ import annotations

import re

from irval.ir import Shader
from irval.ir.ops.records import Version

RAW_INDICES: Version = (21, 2)
"""Stands for Mesa 19 to 21."""
REGISTERS: Version = (22, 3)
"""Mesa 22 to 23.1."""
NEW_SYNTAX: Version = (23, 3)
"""Mesa 23.2 to 24."""
REFERENCE: Version = (25, 0)
"""The Mesa whose validator the rules follow. Hand-written text and shaders built in memory count as its."""
LATER: Version = (26, 2)
"""Mesa 25.3 and on."""

_OLD_SPELLING = r"vec\d+ |decl_reg |block block_"
_NEW_SPELLING = r"[a-z ]{0,4}block b\d|[^=/:%]*+%\d"
_SPELLING = re.compile(rf"\s*+(?:(?P<old>{_OLD_SPELLING})|{_NEW_SPELLING})")

# The earliest of the versions above that is known to enforce a rule.
_SINCE = {
    "alu-find-msb-size": NEW_SYNTAX,
    "goto-block-order": REFERENCE,
    "io-output-type": REFERENCE,
    "io-flag-stage": REFERENCE,
    "barycentric-interp-mode": REFERENCE,
    "buffer-format-mask": NEW_SYNTAX,
    "tex-src-forbidden": REGISTERS,
    "deref-cast-mode": REGISTERS,
    "image-atomic-format": REGISTERS,
    "image-atomic-bit-size": REGISTERS,
    "tex-dest-type": REGISTERS,
    "tex-deref-type": REGISTERS,
    "memory-bit-size": REGISTERS,
    "var-initializer": REGISTERS,
    "alu-src-count": REGISTERS,
    "intrinsic-src-count": REGISTERS,
}
# Later versions may give an operation operands that our tables have not seen.
_UNTIL = {"alu-src-count": REFERENCE, "intrinsic-src-count": REFERENCE}


def dump_version(shader: Shader) -> Version:
    """One of the five versions above."""
    info = shader.info
    if _has_old_syntax(shader):
        return REGISTERS if "source_sha1" in info or not info else RAW_INDICES
    if "max_subgroup_size" in info or "min_subgroup_size" in info:
        return LATER
    return NEW_SYNTAX if "stage" in info or "source_sha1" in info else REFERENCE


def _has_old_syntax(shader: Shader) -> bool:
    """Judged by how the first result, or the first block's label, is spelled."""
    source = shader.source
    if source is None:
        return False
    for line in source.lines:
        if "decl_var" not in line and (found := _SPELLING.match(line)):
            return found["old"] is not None
    return False


def version_caveat(rule: str, version: Version) -> str:
    """Words to add to a failure that the dump's own Mesa may have accepted; empty if it would not have."""
    if version < _SINCE.get(rule, ()):
        return " (a Mesa as old as this dump's may allow it)"
    if version > _UNTIL.get(rule, version):
        return " (a Mesa as new as this dump's may allow it)"
    return ""
