"""Texture instructions, as a fixed pure function of the texture's number and the operands.

No launch holds a texture: the aim is that two versions of a shader agree only if they sample alike. The function is
smooth, so that a coordinate that is rounded differently gives a result that is close.
"""

from __future__ import annotations

import zlib

import numpy as np

from irval.interp.alu.bits import signed, unsigned
from irval.interp.batch import Batch
from irval.interp.intrinsics.derefs import element_number
from irval.ir import Intrinsic, Tex, TexSrc
from irval.launch.model import Array

_QUERIES = ("txs", "query_levels", "texture_samples")
_FLOAT_OPERANDS = ("coord", "projector", "comparator", "bias", "lod", "min_lod", "ddx", "ddy")
_LARGEST = 1e6


def sample(batch: Batch, instr: Tex) -> Array:
    """Floats lie in [-1, 2], or [0, 1] from a comparison; integers in 0 to 255; the answer to a query in 1 to 16."""
    dest = instr.dest
    angle = np.full(batch.count, _weight(instr.op, instr.indices.get("gather_component"), instr.gather_offsets))
    for unit in ("texture", "sampler"):
        angle += _weight(unit, 0) * (instr.indices.get(unit, 0) & 0xFFFFFFFF)
    for src in sorted(instr.srcs, key=lambda src: src.kind):
        kind = src.kind.partition("_deref")[0].removesuffix("_offset")
        for channel, numbers in enumerate(_operand(batch, instr, src)):
            angle += _weight(kind, channel) * np.nan_to_num(numbers).clip(-_LARGEST, _LARGEST)
    wave: Array = (1 + np.sin(angle + np.arange(dest.num_components)[:, None])) / 2
    if instr.op in _QUERIES:
        return 1 + (wave * 15).astype(np.int64)
    is_integer = instr.result_type is not None and instr.result_type.base in ("int", "uint", "bool")
    if is_integer or dest.bit_size < 16:
        return (wave * 255).astype(np.int64)
    if all(src.kind != "comparator" for src in instr.srcs):
        wave = 3 * wave - 1  # Past both ends of [0, 1], so that a pass that drops an `fsat` or an `fabs` shows.
    return unsigned(wave.astype(f"float{dest.bit_size}"))


def _operand(batch: Batch, instr: Tex, src: TexSrc) -> Array:
    if "_deref" in src.kind:
        wrapper = src.value.instr  # Mesa's linker hides the deref in `@deref_texture_src`.
        pointer = wrapper.srcs[0].value if isinstance(wrapper, Intrinsic) and wrapper.srcs else src.value
        return (element_number(batch, pointer) + (batch.program.roots[pointer].binding or 0))[None].astype(float)
    bits = batch.read(src)
    is_float = src.kind in _FLOAT_OPERANDS and not instr.op.startswith(("txf", "txs", "samples_", "fragment_"))
    return (bits.view(f"f{bits.itemsize}") if is_float and bits.itemsize > 1 else signed(bits)).astype(float)


def _weight(*key: object) -> float:
    """An arbitrary number from 1 to 3 that depends only on the key."""
    return 1 + zlib.crc32(repr(key).encode()) / 2**31
