"""Lowering the intrinsics that reach buffers, shared memory and scratch by an offset, and barriers."""

from __future__ import annotations

from functools import partial

from irval.backend_gen.codegen.lower import memory
from irval.backend_gen.codegen.lower.atomics import atomic
from irval.backend_gen.codegen.lower.context import Context, Lowering, Sources, by_role, result_of
from irval.backend_gen.codegen.lower.conversions import u2u
from irval.backend_gen.codegen.lower.memory import ALL_CHANNELS, Place, pushed_size
from irval.backend_gen.codegen.lower.number import Vector
from irval.backend_gen.codegen.lower.opcodes import umin
from irval.backend_gen.codegen.scalar.form import ALL_ONES, DWORD_BYTES, Space
from irval.ir import Intrinsic, ops
from irval.ir.indices import flags_index, int_index, name_index
from irval.ir.layout import bytes_of

_SPACES: dict[str | None, Space] = {"ssbo": "ssbo", "ubo": "ubo", "shared": "shared", "scratch": "private"}


def _place(ctx: Context, instr: Intrinsic, sources: Sources) -> Place:
    named = by_role(instr, sources)
    binding = u2u(named["buffer"][0], 32) if "buffer" in named else None
    address = (u2u(named["offset"][0], 32) << int_index(instr, "offset_shift")) + int_index(instr, "base")
    return Place(
        _SPACES[ops.intrinsic(instr.op).memory], address, binding, _alignment(instr), flags_index(instr, "access")
    )


def _alignment(instr: Intrinsic) -> int:
    """The lowest bit that is set in `align_mul` or `align_offset`."""
    either = int_index(instr, "align_mul") | int_index(instr, "align_offset")
    return (either & -either) or DWORD_BYTES


def _load(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest, place = result_of(instr), _place(ctx, instr, sources)
    size = bytes_of(dest.bit_size) * dest.num_components
    if instr in ctx.guarded_loads and not memory.push(ctx, place, size):
        place = _in_bounds(ctx, instr, place, size)
    return memory.load(ctx, place, dest.bit_size, dest.num_components)


def _in_bounds(ctx: Context, instr: Intrinsic, place: Place, size: int) -> Place:
    """The shader throws away what it reads out of bounds, so the load must not fault: it reads the last element."""
    range_end = int_index(instr, "range_base") + (int_index(instr, "range") & ALL_ONES)
    if place.binding is None:
        arena = ctx.shared if place.space == "shared" else ctx.private
        limit = ctx.alu.constant(arena.size)
    elif place.space == "ubo" and size <= range_end < ALL_ONES:
        limit = ctx.alu.constant(range_end)
    else:
        limit = pushed_size(ctx, "ubo_size" if place.space == "ubo" else "ssbo_size", place.space, place.binding)
    last = (limit - size) & -min(place.alignment, DWORD_BYTES)
    return place._replace(address=umin(place.address, last))


def _store(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    write_mask = int_index(instr, "write_mask", ALL_CHANNELS)
    memory.store(ctx, _place(ctx, instr, sources), by_role(instr, sources)["value"], write_mask)


def _atomic(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    return atomic(ctx, instr, sources, partial(memory.native_atomic, ctx, _place(ctx, instr, sources)))


def _barrier(ctx: Context, instr: Intrinsic, _: Sources) -> None:
    if flags_index(instr, "memory_modes"):
        ctx.builder.add("fence")
    waits = name_index(instr, "execution_scope", "NONE").upper() not in ("NONE", "INVOCATION", "SUBGROUP")
    # Within one thread nothing need wait, but accesses must still stay on their side.
    ctx.builder.add("barrier" if waits and (ctx.invocations > ctx.simd or ctx.keeps_barriers) else "order")


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("load_ssbo", "load_ubo", "load_shared", "load_scratch"), _load),
    **dict.fromkeys(("store_ssbo", "store_shared", "store_scratch"), _store),
    **dict.fromkeys(("ssbo_atomic", "ssbo_atomic_swap", "shared_atomic", "shared_atomic_swap"), _atomic),
    "get_ssbo_size": lambda ctx, _, sources: [pushed_size(ctx, "ssbo_size", "ssbo", sources[0][0])],
    "get_ubo_size": lambda ctx, _, sources: [pushed_size(ctx, "ubo_size", "ubo", sources[0][0])],
    "barrier": _barrier,
    "nop": lambda *_: None,
}
