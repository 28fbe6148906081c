"""What stops a valid shader from being run or compiled, because irval does not know what it means.

The validator only warns of an unknown name, since a newer Mesa may have it. An engine cannot go on: to pass over
`wrmsk=x` would be to guess.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import TypeAlias

from irval.ir import ops
from irval.ir.accesses import intrinsics_of
from irval.ir.index_values import BARE, AluType, Flags, IndexValue, typed_index
from irval.ir.indices import MOST_COMPONENTS, PRINTED_NAMES
from irval.ir.nodes import Alu, Instr, Intrinsic, Shader

_Test: TypeAlias = Callable[[IndexValue], bool]

# None of these changes what an access that stays in bounds does on irval's engines.
_ACCESS_FLAGS = """
    coherent restrict volatile readonly writeonly non-uniform reorderable speculatable non-temporal include-helpers
    skip-helpers in-bounds keep-scalar atomic smem-amd cp-ge-coherent-amd is-swizzled-amd uses-format-amd
    fmask-lowered-amd fused-eu-disable-intel istream-pan estream-pan
"""
_OTHER_SPELLINGS = {"type": ("dest_type", "src_type"), "class": ("preamble_class",), "fp-fast-math": ("fp_math_ctrl",)}
"""What some versions of Mesa print for indices that no result here depends on."""
_SIZE_KEYS: dict[str | None, str] = {"shared": "shared_size", "scratch": "scratch"}
_SCOPES = "NONE INVOCATION SUBGROUP SHADER_CALL WORKGROUP QUEUE_FAMILY DEVICE"
# When Mesa turns an image's deref into an index, it may leave the bits of the texel's type in `range_base`.
_LEFT_OVER_TYPES = {base | bits for base in (2, 4, 128) for bits in (16, 32, 64)}


def _number(least: int = -(1 << 31), most: int = (1 << 32) - 1) -> _Test:
    return lambda value: isinstance(value, int) and least <= value <= most


def _flags(known: str) -> _Test:
    words = frozenset(known.split())
    return lambda value: isinstance(value, int) or (isinstance(value, Flags) and value.members <= words)


def _is_scope(value: IndexValue) -> bool:
    return value in range(len(_SCOPES.split())) or str(value).upper().removeprefix("SCOPE_") in _SCOPES.split()


_VALUES: dict[str, _Test] = {
    **dict.fromkeys(("base", "range", "range_base"), _number()),
    **dict.fromkeys(("align_mul", "align_offset", "num_array_elems", "param_idx"), _number(0)),
    **dict.fromkeys(("legacy_fabs", "legacy_fneg", "legacy_fsat", "saturate", "image_array"), _number(0, 1)),
    **dict.fromkeys(("access", "src_access", "dst_access"), _flags(_ACCESS_FLAGS)),
    **dict.fromkeys(("execution_scope", "memory_scope"), _is_scope),
    **dict.fromkeys(("src_type", "dest_type"), lambda value: isinstance(value, AluType | int)),
    "write_mask": _number(0),
    "offset_shift": _number(0, 31),
    "component": _number(0, 3),
    "num_components": _number(1, MOST_COMPONENTS),
    "bit_size": lambda value: value in (1, 8, 16, 32, 64),
    "cluster_size": lambda value: isinstance(value, int) and value >= 0 and value.bit_count() <= 1,
    "rounding_mode": lambda value: value in (0, "undef", "rtne", "ru", "rd", "rtz"),
}
"""The values that the engines model. They refuse an `atomic_op`, a `reduction_op` or an `image_dim` themselves."""


def not_understood(shader: Shader) -> Iterator[tuple[Instr, str]]:
    """Each instruction whose meaning is not known, with the reason."""
    for function in shader.impls:
        for instr in function.instructions():
            if isinstance(instr, Alu) and not ops.alu(instr.op).signatures:
                yield instr, f"`{instr.op}` is not a known ALU opcode"
            elif isinstance(instr, Intrinsic) and (problem := _problem(instr) or _unread_size(shader, instr)):
                yield instr, problem


def descriptor_uses(shader: Shader) -> Iterator[tuple[Instr, str]]:
    """Each access that no launch of the user's can give a buffer to, with the reason."""
    for instr in intrinsics_of(shader):
        buffer = ops.intrinsic(instr.op).position("buffer")
        if buffer is not None and any(src.value.num_components > 1 for src in instr.srcs[buffer : buffer + 1]):
            yield instr, f"@{instr.op} names its buffer by a driver's descriptor, and a launch binds buffers by index"


def _unread_size(shader: Shader, instr: Intrinsic) -> str | None:
    """Memory has a default size if the header gives none, but not if the header tries to and fails."""
    key = _SIZE_KEYS.get(ops.intrinsic(instr.op).memory)
    if key is None or shader.info.number(key) is not None:
        return None
    meant = get_close_matches(key, list(shader.info), n=1, cutoff=0.7)
    return f"the header has `{meant[0]}: {shader.info[meant[0]]}`, where this needs `{key}: BYTES`" if meant else None


def _problem(instr: Intrinsic) -> str | None:
    record = ops.intrinsic(instr.op)
    if not record.signatures:
        return f"`@{instr.op}` is not a known intrinsic"
    for name, given in instr.indices.items():
        value, printed = typed_index(name, given), PRINTED_NAMES.get(name, name)
        spellings = {name, *_OTHER_SPELLINGS.get(name, ())}
        if all(spellings.isdisjoint(signature.indices) for signature in record.signatures):
            return f"@{instr.op} is not known to have the index `{printed}`"
        if value is BARE and name not in _OTHER_SPELLINGS:
            return f"the index `{printed}` of @{instr.op} has no value"
        is_modelled = name not in _VALUES or _VALUES[name](value)
        if name == "range_base" and record.memory == "image":
            is_modelled = value == 0 or value in _LEFT_OVER_TYPES
        if name == "component" and instr.op == "load_ubo_vec4":  # It counts in the result's size.
            is_modelled = _number(0, MOST_COMPONENTS - 1)(value)
        if not is_modelled:
            return f"`{printed}={value}` of @{instr.op} is not supported"
    return None
