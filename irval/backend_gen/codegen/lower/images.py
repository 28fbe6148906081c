"""Lowering loads, stores and atomics on 2D images."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irval.backend_gen.codegen.lower import memory
from irval.backend_gen.codegen.lower.context import Context, Lowering, Vector, result_of
from irval.backend_gen.codegen.scalar.form import Access, Number, Surface, UnsupportedError, Value
from irval.backend_gen.isa import AtomicOp
from irval.ir import Deref, Intrinsic

_FORMAT = re.compile(r"((?:[rgba](8|16|32))+)_(unorm|snorm|uint|sint|float)")
# How a field of a dword becomes a channel, for the formats that a typed read cannot convert.
_UNPACK = {
    ("unorm", 8): "unpack_unorm_4x8",
    ("snorm", 8): "unpack_snorm_4x8",
    ("unorm", 16): "unpack_unorm_2x16",
    ("snorm", 16): "unpack_snorm_2x16",
    ("float", 16): "unpack_half_2x16",
}


def _coordinates(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> list[Value]:
    _require_2d(instr)
    return [c.alu("i2i32", number).value for number in sources[1][:2]]


def _require_2d(instr: Intrinsic) -> None:
    if instr.indices.get("image_dim", "2D") not in ("2D", "Rect") or instr.indices.get("image_array") == "true":
        raise UnsupportedError("only 2D images that are not arrays are supported")


def _format(instr: Intrinsic) -> str:
    name, deref = str(instr.indices.get("format", "none")), instr.srcs[0].value.instr
    return deref.var.image_format if name == "none" and isinstance(deref, Deref) and deref.var else name


def _load(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    """Before Gen9 a typed read takes only dwords as they are; Gen9 still converts no normalised format."""
    dest, (x, y), binding = result_of(instr), _coordinates(c, instr, sources), sources[0][0].value
    if dest.bit_size != 32:
        raise UnsupportedError("only 32-bit texels are supported")
    match = _FORMAT.fullmatch(_format(instr))
    channels, bits, kind = (match[1].count(match[2]), int(match[2]), match[3]) if match else (0, 0, "")
    dwords = channels * bits // 32
    if not dwords or (channels, bits) == (1, 32) or (c.gen >= 9 and not kind.endswith("norm")):
        words = memory.send(c, "image_load", [x, y], Access(Surface("image"), dwords=4), binding)
        return [Number(word) for word in words[: dest.num_components]]
    texel: list[Number] = []
    for n in range(dwords):
        column = c.b.op("iadd", c.b.op("imul", x, dwords), n)
        word = Number(memory.send(c, "image_load", [column, y], Access(Surface("image", view="r32ui")), binding)[0])
        if (kind, bits) in _UNPACK:
            texel += c.alu.apply(_UNPACK[kind, bits], [word])
        elif bits < 32:
            texel += [c.alu(f"extract_{'i' if kind == 'sint' else 'u'}{bits}", word, at) for at in range(32 // bits)]
        else:
            texel.append(word)
    defaults = [c.alu.constant(number) for number in (0, 0, 0, 1 if kind.endswith("int") else 1.0)]
    return [*texel, *defaults[channels:]][: dest.num_components]


def _store(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> None:
    if sources[3][0].bits != 32:
        raise UnsupportedError("only 32-bit texels are supported")
    match = _FORMAT.fullmatch(_format(instr))
    data = [number.value for number in sources[3][: match[1].count(match[2]) if match else 4]]
    access = Access(Surface("image"), dwords=len(data))
    memory.send(c, "image_store", [*_coordinates(c, instr, sources), *data], access, sources[0][0].value)


def _atomic(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    coordinates = _coordinates(c, instr, sources)
    surface = Surface("image", view="r32ui" if _format(instr).endswith("float") else None)

    def perform(op: AtomicOp, data: list[Value]) -> Value:
        return memory.send(c, "image_atomic", [*coordinates, *data], Access(surface, atomic=op), sources[0][0].value)[0]

    return memory.atomic(c, instr, sources[3:], perform)


def _size(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    _require_2d(instr)
    dest = result_of(instr)
    sizes = [memory.pushed_size(c, kind, sources[0][0]) for kind in ("image_width", "image_height")]
    sizes += [c.alu.constant(1)] * 2
    return [c.alu(f"u2u{dest.bit_size}", size) for size in sizes[: dest.num_components]]


# A deref of an image has the image's binding as its value, so both spellings lower alike.
LOWERINGS: dict[str, Lowering] = {
    name: lowering
    for prefix in ("image", "image_deref")
    for name, lowering in (
        (f"{prefix}_load", _load),
        (f"{prefix}_store", _store),
        (f"{prefix}_size", _size),
        *((name, _atomic) for name in memory.atomic_names(prefix)),
    )
}
