"""What a header's `float_controls_execution_mode` asks of floats. Mesa has moved its bits more than once."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import product
from typing import NamedTuple, TypeAlias

from attrs import evolve, frozen

from irval.errors import InputError
from irval.ir.info import BitMask
from irval.ir.nodes import Shader

_KEY = "float_controls_execution_mode"
_BIT_SIZES = (16, 32, 64)


class _Layout(NamedTuple):
    """One numbering of `enum float_controls`, in Mesa's shader_enums.h."""

    since: tuple[int, int]
    releases: str
    requests: tuple[str, ...]
    """The meaning of each three bits, from the lowest. They are for halves, singles and doubles."""


SPECIALS = ("sz", "inf", "nan")
"""The requests to preserve signed zeros, infinities and NaNs. The oldest layout has one bit for all three."""
_OLDEST = _Layout((0, 0), "23.2 and before", ("keep", "flush", "specials", "nearest", "toward_zero"))
_SPLIT = _Layout((23, 3), "23.3 to 24.1", ("keep", "flush", *SPECIALS, "nearest", "toward_zero"))
_REORDERED = _Layout((24, 2), "24.2 to 25.3", (*SPECIALS, "keep", "flush", "nearest", "toward_zero"))
_CURRENT = _Layout((26, 0), "26.0 and later", ("keep", "flush", "nearest", "toward_zero"))
_LAYOUTS = (_OLDEST, _SPLIT, _REORDERED, _CURRENT)

_OLDEST_DIGITS = 4  # Later versions print eight.
_KEYS_OF_DUMPS = ("source_blake3", "stage", "next_stage", "internal", "bit_sizes_float")
_PRINTED_FROM_26 = re.compile(r" = .*// (exact|preserve:)")

UNFUSED = {"fmad": "fmul", "fmadz": "fmulz"}
"""Each of these is that product and then an `fadd`, and the controls apply to both steps."""
FLUSHING_FORMS = {
    f"unpack_half_2x16{part}": f"unpack_half_2x16{part}_flush_to_zero" for part in ("", "_split_x", "_split_y")
}
"""These take halves as integers, and become those opcodes where halves are flushed."""


@frozen(cache_hash=True)
class FloatControls:
    """For each request, the bit sizes that it is made for."""

    keep: frozenset[int] = frozenset()
    """Denormals must be kept."""
    flush: frozenset[int] = frozenset()
    """A denormal operand or result becomes a zero of its sign."""
    specials: frozenset[int] = frozenset()
    """Signed zeros, infinities or NaNs must be preserved."""
    nearest: frozenset[int] = frozenset()
    toward_zero: frozenset[int] = frozenset()

    @property
    def strict(self) -> frozenset[int]:
        """The sizes at which an optimisation may not change a result."""
        return self.keep | self.flush | self.specials | self.toward_zero


NO_CONTROLS = FloatControls()
Requests: TypeAlias = frozenset[tuple[str, int]]
"""Pairs such as `("flush", 32)` and `("nan", 16)`."""


def float_controls(shader: Shader) -> FloatControls:
    """The header's requests. Raises `InputError` if the shader does not show what they are."""
    requests = float_requests(shader)
    return _controls(requests) if requests else NO_CONTROLS


def float_requests(shader: Shader) -> Requests:
    """The same as `float_controls`, with each of the `SPECIALS` apart."""
    mask = shader.info.get(_KEY)
    if mask is None:
        return frozenset()
    if not isinstance(mask, BitMask):
        raise InputError(f"`{_KEY}` must be a hexadecimal number, such as `0x00000010` or `0x00000010 (Mesa 26.1)`")
    decoded = {layout: _decoded(mask.bits, layout) for layout in _layouts(shader, mask)}
    readings = {layout: requests for layout, requests in decoded.items() if requests is not None}
    if not readings:
        raise InputError(f"`{_KEY}: {mask}` contradicts itself, or has a bit that this header's Mesa does not")
    if len(set(map(_controls, readings.values()))) > 1:
        meanings = ", and another in ".join(layout.releases for layout in readings)
        raise InputError(
            f"`{_KEY}: {mask}` means one thing in Mesa {meanings}; "
            f"add the version to that line, as in `{evolve(mask, mesa=max(readings).since)}`"
        )
    return readings.popitem()[1]


def _layouts(shader: Shader, mask: BitMask) -> tuple[_Layout, ...]:
    """Those of the versions that could have printed the shader."""
    keys = shader.info.keys()
    if mask.mesa:
        return (max(layout for layout in _LAYOUTS if layout.since <= mask.mesa),)
    if "source_sha1" in keys:
        return (_OLDEST,) if mask.digits <= _OLDEST_DIGITS else (_SPLIT,)
    is_dump = not keys.isdisjoint(_KEYS_OF_DUMPS)
    if "subgroup_size" in keys:  # 25.3 replaced this key, but people write it too.
        return (_REORDERED,) if is_dump else (_REORDERED, _CURRENT)
    if is_dump or "min_subgroup_size" in keys or "max_subgroup_size" in keys:
        lines = shader.source.lines if shader.source else ()
        return (_CURRENT,) if any(map(_PRINTED_FROM_26.search, lines)) else (_REORDERED, _CURRENT)
    # The header is hand-written. Bits that today's Mesa lacks were copied from an older one.
    if mask.bits < 1 << len(_BIT_SIZES) * len(_CURRENT.requests):
        return (_CURRENT,)
    return (_OLDEST, _SPLIT, _REORDERED) if mask.digits <= _OLDEST_DIGITS else (_SPLIT, _REORDERED)


def _decoded(bits: int, layout: _Layout) -> Requests | None:
    """None if Mesa could not have written these bits in this layout."""
    meanings = list(product(layout.requests, _BIT_SIZES))
    requests = frozenset(
        (part, size)
        for position, (request, size) in enumerate(meanings)
        if bits >> position & 1
        for part in (SPECIALS if request == "specials" else (request,))
    )
    controls = _controls(requests)
    contradicts = controls.keep & controls.flush or controls.nearest & controls.toward_zero
    return None if bits >> len(meanings) or contradicts else requests


def _controls(requests: Requests) -> FloatControls:
    sizes: dict[str, frozenset[int]] = defaultdict(frozenset)
    for request, size in requests:
        sizes["specials" if request in SPECIALS else request] |= {size}
    return FloatControls(**sizes)
