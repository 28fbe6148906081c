"""Lowering the intrinsics that reach buffers, shared memory and scratch by an offset, and barriers."""

from __future__ import annotations

from functools import partial

from irval.backend_gen.binary.model import SurfaceKind
from irval.backend_gen.codegen.lower import checks, memory
from irval.backend_gen.codegen.lower.atomics import atomic
from irval.backend_gen.codegen.lower.checks import GUARDED, Tests
from irval.backend_gen.codegen.lower.context import Context, Failure, Lowering, Sources, by_role, result_of
from irval.backend_gen.codegen.lower.conversions import u2u
from irval.backend_gen.codegen.lower.memory import ALL_CHANNELS, Place, binding_of, pushed_size
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import uge
from irval.backend_gen.codegen.scalar.form import Space
from irval.ir import Intrinsic, ops
from irval.ir.accesses import alignment_of, data_of, orders_memory, promised_offsets, waits_for_work_group
from irval.ir.indices import flags_index, int_index, written_channels
from irval.ir.layout import bytes_of

_SPACES: dict[str | None, Space] = {"ssbo": "ssbo", "ubo": "ubo", "shared": "shared", "scratch": "private"}


def _offset(instr: Intrinsic, sources: Sources) -> Number:
    """In bytes. Adding `base` wraps, and `offset_shift` does not, so the result may have 64 bits."""
    offset, shift = by_role(instr, sources)["offset"][0], int_index(instr, "offset_shift")
    offset = u2u(offset, max(offset.bits, 32)) + int_index(instr, "base")
    return u2u(offset, 64) << shift if shift else offset


def _place(instr: Intrinsic, sources: Sources) -> Place:
    named, space = by_role(instr, sources), _SPACES[ops.intrinsic(instr.op).memory]
    binding = binding_of(named["buffer"]) if "buffer" in named else None
    address = u2u(_offset(instr, sources), 32)
    return Place(space, address, binding, alignment_of(instr).divisor, flags_index(instr, "access"))


def _size(ctx: Context, kind: SurfaceKind, binding: Number) -> Number:
    return pushed_size(ctx, "ubo_size" if kind == "ubo" else "ssbo_size", kind, binding)


def _failures(ctx: Context, instr: Intrinsic, sources: Sources, place: Place) -> list[Failure]:
    """The tests of an access. Unless the build checks all, it leaves to the device what the device can see."""
    offset, skips_first = _offset(instr, sources), not int_index(instr, "write_mask", ALL_CHANNELS) & 1
    tests_bounds = ctx.checks_all or GUARDED in instr.indices or offset.bits == 64 or skips_first
    if place.space == "shared" or place.space == "private":
        arena, name = (ctx.shared, "shared memory") if place.space == "shared" else (ctx.private, "scratch memory")
        tests = Tests.of(ctx, instr, checks.region_number(ctx, name, arena.explicit_size))
        tests_bounds |= place.space == "private" or arena.size > arena.explicit_size
        found = [_bounds(tests, instr, sources, ctx.alu.constant(arena.explicit_size))] if tests_bounds else []
    else:
        assert place.binding is not None
        tests = Tests.of(ctx, instr, checks.surface_number(ctx, place.space, place.binding))
        found = checks.binding_failures(tests, place.space, place.binding)
        if tests_bounds:
            found.append(_bounds(tests, instr, sources, _size(ctx, place.space, place.binding)))
    if ctx.checks_all and (promised := promised_offsets(instr)):
        found.append(tests.fails_if(uge(offset - promised.start, len(promised)), "range", offset))
    if ctx.checks_all or GUARDED in instr.indices or offset.value.constant is not None:
        found.append(tests.alignment(offset, alignment_of(instr)))
    return found


def _bounds(tests: Tests, instr: Intrinsic, sources: Sources, room: Number) -> Failure:
    failure, skipping = tests.bounds(_offset(instr, sources), room), tests.ctx.skipping
    if skipping and data_of(instr).num_components > 1:
        skipping.fallbacks[failure.failed.value] = partial(_components_inside, tests, instr, sources, room)
    return failure


def _components_inside(tests: Tests, instr: Intrinsic, sources: Sources, room: Number) -> Vector | None:
    """Of a vector that is partly out of bounds, the rest is still read or written, as on the interpreter."""
    ctx, data, place = tests.ctx, data_of(instr), _place(instr, sources)
    size, offset, loaded = bytes_of(data.bit_size), _offset(instr, sources), []
    for channel in written_channels(instr, data.num_components):
        outside = tests._replace(size=size * (channel + 1)).overruns(offset, room)
        cells = [ctx.builder.cell(word) for word in ctx.alu.constant(0, data.bit_size).words()] if instr.dest else []
        with ctx.builder.when((~outside).value):
            if instr.dest:
                (number,) = memory.load(ctx, place.plus(size * channel), data.bit_size, 1)
                for cell, word in zip(cells, number.words(), strict=True):
                    ctx.builder.set(cell, word)
            else:
                memory.store(ctx, place.plus(size * channel), [by_role(instr, sources)["value"][channel]])
        if instr.dest:
            loaded.append(ctx.alu.from_words([ctx.builder.get(cell) for cell in cells], data.bit_size))
    return loaded or None


def _load(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest, place = result_of(instr), _place(instr, sources)
    load = partial(memory.load, ctx, place, dest.bit_size, dest.num_components)
    if memory.push(ctx, place, bytes_of(dest.bit_size) * dest.num_components):
        return load()  # The runtime refuses a UBO that is too short for what is pushed.
    return checks.load_checked(ctx, instr, _failures(ctx, instr, sources, place), load)


def _checked_place(ctx: Context, instr: Intrinsic, sources: Sources) -> Place:
    place = _place(instr, sources)
    checks.report(ctx, _failures(ctx, instr, sources, place))
    return place


def _store(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    write_mask = int_index(instr, "write_mask", ALL_CHANNELS)
    if write_mask:
        memory.store(ctx, _checked_place(ctx, instr, sources), by_role(instr, sources)["value"], write_mask)


def _atomic(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    return atomic(ctx, instr, sources, partial(memory.native_atomic, ctx, _checked_place(ctx, instr, sources)))


def _barrier(ctx: Context, instr: Intrinsic, _: Sources) -> None:
    if orders_memory(instr):
        ctx.builder.add("fence")
    # Within one thread nothing need wait, but accesses must still stay on their side.
    waits = waits_for_work_group(instr) and (ctx.invocations > ctx.simd or ctx.keeps_barriers)
    ctx.builder.add("barrier" if waits else "order")


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("load_ssbo", "load_ubo", "load_shared", "load_scratch"), _load),
    **dict.fromkeys(("store_ssbo", "store_shared", "store_scratch"), _store),
    **dict.fromkeys(("ssbo_atomic", "ssbo_atomic_swap", "shared_atomic", "shared_atomic_swap"), _atomic),
    "get_ssbo_size": lambda ctx, _, sources: [_size(ctx, "ssbo", binding_of(sources[0]))],
    "get_ubo_size": lambda ctx, _, sources: [_size(ctx, "ubo", binding_of(sources[0]))],
    "barrier": _barrier,
    **dict.fromkeys(("nop", "use"), lambda *_: None),
}
