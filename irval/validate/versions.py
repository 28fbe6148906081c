"""Which Mesa printed a dump, as the user states or the text tells, and the rules that depend on that."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from irval.errors import InputError
from irval.ir import Shader
from irval.ir.ops.records import Version
from irval.validate.signs import MESA_26_0, MESA_26_1, latest_sign

# The first version of each period that the text can tell apart.
RAW_INDICES: Version = (19, 0)
NAMED_INDICES: Version = (22, 0)
NEW_SYNTAX: Version = (23, 2)
REFERENCE: Version = (25, 0)
"""Hand-written text and shaders built in memory count as this Mesa's."""
SUBGROUP_RANGE: Version = (25, 3)
"""From here on the header has `max_subgroup_size`, and only the signs of `signs.py` tell later versions apart."""
_FUTURE: Version = (1000, 0)

_OLD_SPELLING = r"vec\d+ |decl_reg |block block_"
_NEW_SPELLING = r"[a-z ]{0,4}block b\d|[^=/:%]*+%\d|[a-z ]{0,4}[\dx]+ +%\w"
_SPELLING = re.compile(rf"\s*+(?:(?P<old>{_OLD_SPELLING})|{_NEW_SPELLING})")
_BEFORE_22 = re.compile(r"/\* \w+=|load_const \(0x[ 0-9a-f]+ /\*")
_RELEASE = re.compile(r"([0-9]{2})\.([0-9])(?:[.-][\w.-]+)?")

# Rules that Mesa made up at some time. Breaking one did no harm before, so they are checked only from that version on.
_CONVENTIONS = {
    "alu-find-msb-size": NEW_SYNTAX,
    "goto-block-order": REFERENCE,
    "alu-fp-math": MESA_26_1,
    "continue-without-construct": MESA_26_1,
    "io-indirect-offset": MESA_26_0,
    "io-load-flag": SUBGROUP_RANGE,
}
# Rules whose failure is probably a fault in any Mesa, though the drivers of an earlier one may have coped with it.
_DOUBTFUL_BEFORE = {
    "tex-src-forbidden": NAMED_INDICES,
    "tex-dest-type": NAMED_INDICES,
    "tex-deref-type": NAMED_INDICES,
    "deref-cast-mode": NAMED_INDICES,
    "image-atomic-format": NAMED_INDICES,
    "memory-bit-size": NAMED_INDICES,
    "io-output-type": REFERENCE,
    "io-flag-stage": REFERENCE,
    "barycentric-interp-mode": REFERENCE,
    "io-slot-overflow": SUBGROUP_RANGE,
    "io-load-flag": MESA_26_0,
}
# Certain faults that Mesa's validator misses in all versions before the one given.
_MISSED_BEFORE = {
    "condition-dominance": (25, 1),
    "ssa-bit-size": _FUTURE,
    "alu-dest-components": _FUTURE,
    "intrinsic-src-bit-size": _FUTURE,
    "tex-src-missing": _FUTURE,
    "call-undeclared": _FUTURE,
}


class Mesa(NamedTuple):
    """The versions of Mesa that may have printed a dump."""

    oldest: Version
    newest: Version

    @property
    def is_exact(self) -> bool:
        return self.oldest == self.newest

    @property
    def is_reference(self) -> bool:
        """Whether the rules hold that Mesa 25.0 had and 26.1 has dropped."""
        return self.oldest == REFERENCE and self.newest < SUBGROUP_RANGE

    def overlaps(self, since: Version, until: Version) -> bool:
        return since <= self.newest and self.oldest <= until

    def has_rule(self, rule: str) -> bool:
        return self.oldest >= _CONVENTIONS.get(rule, ())

    def may_allow(self, rule: str) -> bool:
        """Whether a sound Mesa of this age might break the rule."""
        return self.oldest < _DOUBTFUL_BEFORE.get(rule, ())

    def remark(self, rule: str) -> str:
        """What to add to an error that this Mesa's validator may not report."""
        missed_before = _MISSED_BEFORE.get(rule, ())
        if self.oldest >= missed_before:
            return ""
        if missed_before == _FUTURE:
            return " (Mesa's validator lets this pass)"
        return f" (before {_text(missed_before)}, Mesa's validator may let this pass)"

    def __str__(self) -> str:
        if self.is_exact:
            return _text(self.oldest)
        return _text(self.oldest) + (" or later" if self.newest == _FUTURE else f" to {_text(self.newest)}")


def _text(version: Version) -> str:
    return ".".join(map(str, version))


def parse_version(text: str) -> Version:
    """The release that `26.1`, `26.1.6` or `26.1.0-devel` belongs to."""
    found = _RELEASE.fullmatch(text.strip())
    if found is None or (version := (int(found[1]), int(found[2]))) < RAW_INDICES:
        raise InputError(f"`{text}` is not a version of Mesa from {_text(RAW_INDICES)} on, such as 26.1")
    return version


def assumed_mesa(shader: Shader, stated: str | None = None) -> Mesa:
    """The version that is stated, unless the text shows that another printed it; else the period of the text."""
    shown = _period_shown(shader)
    if stated is not None:
        version = parse_version(stated)
        if shown is None or shown.overlaps(version, version):
            return Mesa(version, version)
    # A function or an excerpt alone may be from any recent Mesa. A header with no sign of its age is hand-written.
    period = shown or Mesa(REFERENCE, _FUTURE if shader.stage is None else (25, 2))
    may_be_26 = period.newest == _FUTURE and (shown is not None or not shader.info)  # Its header has a subgroup range.
    if may_be_26 and shader.source is not None and (sign := latest_sign(shader.source.lines)):
        return Mesa(sign, _FUTURE)
    return period


def _period_shown(shader: Shader) -> Mesa | None:
    """None for current syntax under a header that gives no sign of its age."""
    info = shader.info.data
    if has_old_syntax(shader):
        return Mesa(NAMED_INDICES, (23, 1)) if _is_from_22(shader) else Mesa(RAW_INDICES, (21, 3))
    if "max_subgroup_size" in info or "min_subgroup_size" in info:
        return Mesa(SUBGROUP_RANGE, _FUTURE)
    if "stage" in info or "source_sha1" in info:
        return Mesa(NEW_SYNTAX, (24, 3))
    return Mesa(REFERENCE, (25, 2)) if "source_blake3" in info and "subgroup_size" in info else None


def _is_from_22(shader: Shader) -> bool:
    """Of a dump in the old syntax. Without a header, how its indices and constants are spelled decides."""
    if shader.info or shader.source is None:
        return "source_sha1" in shader.info
    return not any(map(_BEFORE_22.search, shader.source.lines))


def has_old_syntax(shader: Shader) -> bool:
    """Judged by how the first result, or the first block's label, is spelled."""
    source = shader.source
    if source is None:
        return False
    return next(filter(None, map(_spelling, source.lines)), None) == "old"


@lru_cache(maxsize=4096)  # The dumps of a log repeat their headers and declarations.
def _spelling(line: str) -> str | None:
    if "decl_var" in line or not (found := _SPELLING.match(line)):
        return None
    return "old" if found["old"] else "new"
