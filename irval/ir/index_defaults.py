"""What an index means when it is left out, as it is by older Mesa and in text that people write."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from irval.ir import ops
from irval.ir.index_values import AluType, IndexValue, XfbRanges, typed_index
from irval.ir.nodes import Def, Intrinsic

_AT_ANY_SIZE: dict[str, IndexValue] = {
    "access": "none",
    "src_access": "none",
    "dst_access": "none",
    "atomic_op": "iadd",
    "reduction_op": "iadd",
    "range": 0xFFFFFFFF,
    "image_dim": "2D",
    "image_array": False,
    "format": "none",
    "execution_scope": "WORKGROUP",
    "memory_scope": "WORKGROUP",
    "memory_semantics": "ACQ|REL",
    "memory_modes": "ssbo|shared",
    "divergent": 1,
    "bit_size": 32,
    "num_components": 1,
    **dict.fromkeys(("base", "range_base", "component", "align_offset", "cluster_size", "num_array_elems"), 0),
    **dict.fromkeys(("legacy_fabs", "legacy_fneg", "legacy_fsat", "param_idx"), 0),
}
_ZEROS = (0, XfbRanges(()))  # Mesa clears every index of a new instruction.


@lru_cache
def default_indices(bit_size: int, num_components: int) -> Mapping[str, IndexValue]:
    """The indices that have an obvious value, for an intrinsic that loads or stores data of this size."""
    defaults = {
        **_AT_ANY_SIZE,
        "write_mask": (1 << num_components) - 1,
        "align_mul": max(bit_size // 8, 1),
        "src_type": AluType("float", bit_size),
        "dest_type": AluType("float", bit_size),
    }
    return {name: typed_index(name, value) for name, value in defaults.items()}


def telling_indices(instr: Intrinsic) -> dict[str, IndexValue]:
    """The indices that say more than leaving them out would."""
    data = _data(instr)
    defaults = default_indices(data.bit_size, data.num_components)
    known = {name for signature in ops.intrinsic(instr.op).signatures for name in signature.indices}

    def is_default(name: str, value: IndexValue) -> bool:
        if (name, value) == ("range", -1):  # Mesa prints the largest range as a signed number.
            return True
        return value == defaults[name] if name in defaults else value in _ZEROS

    typed = {name: typed_index(name, value) for name, value in instr.indices.items()}
    return {name: value for name, value in typed.items() if not (name in known and is_default(name, value))}


def _data(instr: Intrinsic) -> Def:
    """The result, or else the source that sets the instruction's width."""
    if instr.dest is not None:
        return instr.dest
    for signature in ops.intrinsic(instr.op).signatures:
        if len(signature.srcs) == len(instr.srcs) and 0 in signature.srcs:
            return instr.srcs[signature.srcs.index(0)].value
    return Def(32)
