"""Float controls in a build's own terms. Mesa has moved them from the header to each ALU instruction, in two steps."""

from __future__ import annotations

from irval.ir import Alu, ops
from irval.ir.float_controls import SPECIALS, Requests
from irval.mesa import spellings
from irval.mesa.errors import Refused
from irval.mesa.spellings import Fields, Value, Version

_SPECIALS_ARE_APART = (23, 3)
_HAS_FP_FAST_MATH = (24, 2)
_HAS_FP_MATH_CTRL = (26, 0)
_NAMES = {
    "keep": "DENORM_PRESERVE",
    "flush": "DENORM_FLUSH_TO_ZERO",
    "nearest": "ROUNDING_MODE_RTE",
    "toward_zero": "ROUNDING_MODE_RTZ",
    "sz": "SIGNED_ZERO_PRESERVE",
    "inf": "INF_PRESERVE",
    "nan": "NAN_PRESERVE",
}
_WRAP_FLAGS = {"nsw": "no_signed_wrap", "nuw": "no_unsigned_wrap"}


def execution_mode(requests: Requests, version: Version) -> Value:
    """The header's `float_controls_execution_mode`."""
    names = _NAMES
    if version < _SPECIALS_ARE_APART:
        names = _NAMES | dict.fromkeys(SPECIALS, "SIGNED_ZERO_INF_NAN_PRESERVE")
    if version >= _HAS_FP_MATH_CTRL:
        requests = frozenset((request, size) for request, size in requests if request not in SPECIALS)
    return spellings.any_of(sorted({f"FLOAT_CONTROLS_{names[request]}_FP{size}" for request, size in requests}))


def alu_fields(alu: Alu, requests: Requests, version: Version) -> Fields:
    """The flags of a `nir_alu_instr`. It preserves what the header asks, as Mesa's SPIR-V reader has it."""
    fields: Fields = {field: 1 for flag, field in _WRAP_FLAGS.items() if flag in alu.flags}
    if not (requests or alu.fp_math or alu.exact):
        return fields
    if version >= _HAS_FP_MATH_CTRL:
        fields["fp_math_ctrl"] = spellings.fp_math(_math_control(alu, requests))
    else:
        fields["exact"] = int(alu.exact or bool(alu.fp_math.restrictions))
        own = {(special, size) for special in alu.fp_math.preserved for size in (16, 32, 64) if special in SPECIALS}
        if version >= _HAS_FP_FAST_MATH:
            specials = frozenset(request for request in requests | own if request[0] in SPECIALS)
            fields["fp_fast_math"] = execution_mode(specials, version)
        elif own and not alu.exact:
            raise Refused(f"this Mesa cannot ask `{alu.fp_math}` of one instruction", alu.line)
    return {name: value for name, value in fields.items() if value}


def _math_control(alu: Alu, requests: Requests) -> list[str]:
    sizes = {alu.dest.bit_size, *(src.value.bit_size for src in alu.srcs)}
    implied = {request for request, size in requests if size in sizes and request in SPECIALS}
    if "exact" in alu.flags:  # The older mark also kept signed zeros, infinities and NaNs.
        implied |= {"exact", *SPECIALS}
    allowed = ops.alu(alu.op).fp_math
    if allowed is not None:
        implied.intersection_update(allowed)
    return sorted(implied.union(alu.fp_math.restrictions, alu.fp_math.preserved))
