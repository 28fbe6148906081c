"""Lowering loads, stores and atomics on 2D images.

The first source of each intrinsic is the image's binding, whether that is an index or comes from a deref.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower import checks, pointers
from irval.backend_gen.codegen.lower.atomics import atomic
from irval.backend_gen.codegen.lower.checks import Tests
from irval.backend_gen.codegen.lower.context import Context, Lowering, Sources, by_role, result_of
from irval.backend_gen.codegen.lower.conversions import i2i, u2u
from irval.backend_gen.codegen.lower.memory import binding_of, pushed_size, send
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import ieq, ine, uge
from irval.backend_gen.codegen.lower.recipes.bits import extract_signed, extract_unsigned
from irval.backend_gen.codegen.lower.recipes.packing import unpack_half_2x16, unpack_snorm, unpack_unorm
from irval.backend_gen.codegen.scalar.form import Access, Surface
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.ir import Deref, Intrinsic
from irval.ir.accesses import deref_chain
from irval.ir.indices import bool_index, name_index

_CHANNELS = 4
_DWORD_VIEW = Surface("image", view="r32ui")
_FORMAT = re.compile(r"(?P<channels>([rgba](?P<bits>8|16|32))+)_(?P<kind>unorm|snorm|uint|sint|float)")


class _Format(NamedTuple):
    """A format whose channels all have one size."""

    channels: int
    bits: int
    kind: str

    @property
    def dwords(self) -> int:
        return self.channels * self.bits // 32


def _format_name(instr: Intrinsic) -> str:
    name, deref = name_index(instr, "format", "none"), instr.srcs[0].value.instr
    return deref.var.image_format if name == "none" and isinstance(deref, Deref) and deref.var else name


def _format(instr: Intrinsic) -> _Format | None:
    match = _FORMAT.fullmatch(_format_name(instr))
    return _Format(match["channels"].count(match["bits"]), int(match["bits"]), match["kind"]) if match else None


def _require_2d(instr: Intrinsic) -> None:
    if name_index(instr, "image_dim", "2D") not in ("2D", "Rect") or bool_index(instr, "image_array"):
        raise UnsupportedError("only 2D images that are not arrays are supported")


def _require_32_bits(texel_bits: int) -> None:
    if texel_bits != 32:
        raise UnsupportedError("only 32-bit texels are supported")


def _check_image(ctx: Context, instr: Intrinsic, sources: Sources) -> Tests:
    """Test the way to the image, and give the tests of what lies in it."""
    _require_2d(instr)
    chain, binding = deref_chain(instr.srcs[0].value), binding_of(sources[0])
    if any(link.kind == "struct" for link in chain):
        raise UnsupportedError("the text does not show the binding of an image inside a struct")
    tests = Tests.of(ctx, instr, checks.surface_number(ctx, "image", binding))
    if chain:
        checks.report(ctx, pointers.subscript_failures(tests, pointers.pointer_of(ctx, chain[0])))
    checks.report(ctx, checks.binding_failures(tests, "image", binding))
    if level := by_role(instr, sources).get("lod"):
        checks.report(ctx, [tests.fails_if(ine(level[0], 0), "level", u2u(level[0], 32))])
    return tests


def _sides(ctx: Context, binding: Number) -> list[Number]:
    return [pushed_size(ctx, kind, "image", binding) for kind in ("image_width", "image_height")]


def _coordinates(ctx: Context, instr: Intrinsic, sources: Sources, is_scaled: bool = False) -> list[Number]:
    """The device tests them, but cannot see that one which `is_scaled` has wrapped."""
    tests = _check_image(ctx, instr, sources)
    x, y = [i2i(number, 32) for number in by_role(instr, sources)["coord"][:2]]
    if ctx.checks_all or is_scaled:
        width, height = _sides(ctx, binding_of(sources[0]))
        checks.report(ctx, [tests.fails_if(uge(x, width), "column", x), tests.fails_if(uge(y, height), "row", y)])
    return [x, y]


def _send(ctx: Context, op: str, args: Vector, access: Access, sources: Sources) -> list[Number]:
    return send(ctx, op, [number.value for number in args], access, binding=binding_of(sources[0]))


def _load(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest, format = result_of(instr), _format(instr)
    _require_32_bits(dest.bit_size)
    if format is None or not _needs_unpacking(ctx, format):
        x, y = _coordinates(ctx, instr, sources)
        texel = _send(ctx, "image_load", [x, y], Access(Surface("image"), dwords=_CHANNELS), sources)
        return texel[: dest.num_components]
    x, y = _coordinates(ctx, instr, sources, is_scaled=format.dwords > 1)
    texel = []
    for index in range(format.dwords):
        (word,) = _send(ctx, "image_load", [x * format.dwords + index, y], Access(_DWORD_VIEW), sources)
        texel += _unpacked(word, format)
    opaque = 1 if format.kind.endswith("int") else 1.0
    texel += [ctx.alu.constant(default) for default in (0, 0, 0, opaque)[format.channels :]]
    return texel[: dest.num_components]


def _needs_unpacking(ctx: Context, format: _Format) -> bool:
    """Whether the image must be read as plain dwords, because a typed read cannot convert its format."""
    if not format.dwords or (format.channels, format.bits) == (1, 32):
        return False
    return format.kind.endswith("norm") or not ctx.target.typed_reads_convert_formats


def _unpacked(word: Number, format: _Format) -> Vector:
    """The channels that one dword of a texel holds."""
    if format.bits == 32:
        return [word]
    if format.kind == "unorm":
        return unpack_unorm(word, format.bits)
    if format.kind == "snorm":
        return unpack_snorm(word, format.bits)
    if format.kind == "float":
        return unpack_half_2x16(word)
    extract = extract_signed if format.kind == "sint" else extract_unsigned
    return [extract(word, index, format.bits) for index in range(32 // format.bits)]


def _store(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    texel, format = by_role(instr, sources)["value"], _format(instr)
    _require_32_bits(texel[0].bits)
    data = texel[: format.channels if format else _CHANNELS]
    coordinates = _coordinates(ctx, instr, sources)
    _send(ctx, "image_store", [*coordinates, *data], Access(Surface("image"), dwords=len(data)), sources)


def _atomic(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    coordinates = _coordinates(ctx, instr, sources)
    surface = _DWORD_VIEW if _format_name(instr).endswith("float") else Surface("image")

    def perform(op: AtomicOp, data: Vector) -> Number:
        return _send(ctx, "image_atomic", [*coordinates, *data], Access(surface, atomic=op), sources)[0]

    return atomic(ctx, instr, sources, perform)


def _size(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest, one, tests = result_of(instr), ctx.alu.constant(1), _check_image(ctx, instr, sources)
    width, height = _sides(ctx, binding_of(sources[0]))
    if ctx.checks_all or binding_of(sources[0]).value.constant is None:
        checks.report(ctx, [tests.fails_if(ieq(width, 0), "column", width)])  # Only an unbound image has no width.
    return [u2u(size, dest.bit_size) for size in (width, height, one, one)[: dest.num_components]]


_BY_SUFFIX: dict[str, Lowering] = {
    "load": _load,
    "store": _store,
    "size": _size,
    "atomic": _atomic,
    "atomic_swap": _atomic,
}
LOWERINGS = {
    f"{prefix}_{suffix}": lowering for prefix in ("image", "image_deref") for suffix, lowering in _BY_SUFFIX.items()
}
