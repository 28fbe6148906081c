"""What a header's `float_controls_execution_mode` asks of floats. Mesa has moved its bits more than once."""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from attrs import frozen

from irval.errors import InputError
from irval.ir.info import BitMask, ShaderInfo

_KEY = "float_controls_execution_mode"
_BIT_SIZES = (16, 32, 64)

_Layout: TypeAlias = tuple[str, ...]
"""The meaning of each three bits, from the lowest. They are for halves, singles and doubles."""
_MESA_22: _Layout = ("keep", "flush", "specials", "nearest", "toward_zero")
_MESA_25: _Layout = ("specials", "specials", "specials", "keep", "flush", "nearest", "toward_zero")
_MESA_26: _Layout = ("keep", "flush", "nearest", "toward_zero")
_MESA_22_DIGITS = 4
_BELOW_ROUNDING_MODES = (1 << 3 * _MESA_25.index("nearest")) - 1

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


def float_controls(info: ShaderInfo) -> FloatControls:
    """The header's requests. Raises `InputError` if it does not show what they are."""
    mask = info.get(_KEY, BitMask(0))
    if not isinstance(mask, BitMask):
        raise InputError(f"`{_KEY}` must be a hexadecimal number, such as 0x00000010")
    for layout in _layouts(info, mask):
        if controls := _decoded(mask.bits, layout):
            return controls
    raise InputError(f"`{_KEY}: {mask}` contradicts itself, or has a bit that this header's Mesa does not")


def _layouts(info: ShaderInfo, mask: BitMask) -> tuple[_Layout, ...]:
    """Those that the header's other keys allow, the likeliest first."""
    if "source_sha1" in info and mask.digits <= _MESA_22_DIGITS:
        return (_MESA_22,)
    if "source_sha1" in info and mask.bits & _BELOW_ROUNDING_MODES:
        raise InputError(
            f"irval cannot tell what `{_KEY}: {mask}` asks for, since its bits moved in the Mesa versions that print "
            "this header; delete the `source_sha1` line, and write the bits as Mesa 25.0 numbers them"
        )
    # Later headers have `min_subgroup_size` in its place.
    return (_MESA_25,) if "subgroup_size" in info else (_MESA_26, _MESA_25)


def _decoded(bits: int, layout: _Layout) -> FloatControls | None:
    """None if Mesa could not have written these bits in this layout."""
    sizes: dict[str, frozenset[int]] = defaultdict(frozenset)
    for request in layout:
        sizes[request] |= {size for position, size in enumerate(_BIT_SIZES) if bits >> position & 1}
        bits >>= len(_BIT_SIZES)
    controls = FloatControls(**sizes)
    return None if bits or controls.keep & controls.flush or controls.nearest & controls.toward_zero else controls
