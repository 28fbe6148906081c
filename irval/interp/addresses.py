"""Which sources of an intrinsic say where it reads or writes."""

from __future__ import annotations

from irval.interp.intrinsics import images
from irval.ir import Intrinsic, ops

COPIES = ("copy_deref", "memcpy_deref")
_COORDINATES = {"1D": 1, "Buf": 1, "Buffer": 1, "3D": 3, "Cube": 3}
"""Any other kind of image has two."""


def address_parts(instr: Intrinsic) -> dict[int, int]:
    """The position of each such source, and how many of its components count.

    Mesa gives `undef` for the coordinates and the sample that an image has no use for.
    """
    record = ops.intrinsic(instr.op)
    parts = {
        position: src.value.num_components
        for position, src in enumerate(instr.srcs)
        if position in record.address_sources or instr.op in COPIES
    }
    if (coordinate := record.position("coord")) is not None:
        dim, is_array = images.shape_of(instr)
        parts[coordinate] = min(_COORDINATES.get(dim, 2) + is_array, 3)
        if "MS" not in dim and "sample" in record.roles:
            parts.pop(record.roles.index("sample"), None)
    return parts
