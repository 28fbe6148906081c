"""What only fragment shaders do: discard, and interpolate.

A pixel has one sample, at its centre. So an input has the same value at the centroid and at any sample.
"""

from __future__ import annotations

import numpy as np

from irval.interp.alu.bits import unsigned
from irval.interp.batch import Batch, Handler
from irval.interp.intrinsics.subgroups import QUAD
from irval.interp.operands import result_of
from irval.ir import Intrinsic
from irval.launch.model import Array

DISCARDS = ("terminate", "terminate_if", "demote", "demote_if")
_PIXEL = np.float32(1 / 16)
"""How much a barycentric coordinate grows from one pixel of a quad to the next."""
_CORNER = np.float32(1 / 4)


def barycentrics(batch: Batch, offset: Array | None = None) -> Array:
    """The bits of two coordinates for each active lane, `offset` pixels from its centre."""
    corner = batch.active % QUAD
    position = np.array([corner % 2, corner // 2], np.float32)
    if offset is not None:
        position += offset.view(f"f{offset.itemsize}")
    return unsigned(_CORNER + _PIXEL * position)


def interpolated(batch: Batch, value: Array, coordinates: Array) -> Array:
    """An input at these barycentric coordinates, from its value at the centre.

    In a made-up launch it slopes, so that a wrong offset shows. A launch of the user's own gives the only value.
    """
    if not batch.run.launch.is_made_up or coordinates.itemsize != 4 or len(coordinates) != 2:
        return value
    x, y = (coordinates.view(np.float32) - barycentrics(batch).view(np.float32)) / _PIXEL
    rise = x + 2 * y
    numbers = value.view(f"f{value.itemsize}")
    return np.where(rise == 0, value, unsigned((numbers + rise).astype(numbers.dtype)))


def _barycentric(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    first_two = barycentrics(batch, batch.read(instr.srcs[0]) if instr.op.endswith("offset") else None).view(np.float32)
    return unsigned(np.vstack([first_two, 1 - first_two.sum(axis=0)]).astype(f"f{max(dest.bit_size // 8, 2)}"))


def _discard(batch: Batch, instr: Intrinsic) -> None:
    """A demoted fragment runs on as a helper; a terminated one stops."""
    chosen = batch.mask & (batch.activation.values[instr.srcs[0].value][0] != 0) if instr.srcs else batch.mask
    batch.discarded = chosen if batch.discarded is None else batch.discarded | chosen
    if not instr.op.startswith("demote"):
        batch.alive = batch.alive & ~chosen
        batch.select(batch.mask & ~chosen)


def _is_helper(batch: Batch, instr: Intrinsic) -> Array:
    return np.zeros((1, 1), bool) if batch.discarded is None else batch.discarded[None, batch.active]


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(DISCARDS, _discard),
    "is_helper_invocation": _is_helper,
    **{
        f"load_barycentric_{kind}{where}": _barycentric
        for kind in ("", "coord_")
        for where in ("pixel", "centroid", "sample", "at_offset", "at_sample")
    },
}
