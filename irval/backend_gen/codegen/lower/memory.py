"""Loading and storing numbers of any size and alignment, with the accesses that the scalar form has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve

from irval.backend_gen.binary.model import PushKind
from irval.backend_gen.codegen.lower.context import Context
from irval.backend_gen.codegen.lower.conversions import b2b, u2u
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import bcsel, ieq, umin
from irval.backend_gen.codegen.lower.subgroups import first_live_lane
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import (
    ALL_ONES,
    DWORD_BYTES,
    MAX_DWORDS,
    Access,
    Part,
    PushedDword,
    Space,
    Surface,
    Value,
    low_bits,
    signed,
)
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.ir.indices import mask_channels
from irval.ir.layout import bytes_of, round_up

ALL_CHANNELS = -1
_MAX_ADDRESS_DEPTH = 4


class Place(NamedTuple):
    """An address. `alignment` is a power of two that divides it, and `flags` are those of NIR's `access`."""

    space: Space
    address: Number
    binding: Number | None = None
    alignment: int = DWORD_BYTES
    flags: frozenset[str] = frozenset()

    def plus(self, offset: Number | int) -> Place:
        return self._replace(address=self.address + offset)


def binding_of(source: Vector) -> Number:
    """In 32 bits. A wider one that does not fit stays out of reach."""
    number = source[0]
    return u2u(umin(number, ALL_ONES) if number.bits == 64 else number, 32)


def send(ctx: Context, op: str, args: Sequence[Value], access: Access, binding: Number | None) -> list[Number]:
    """One message, and the dwords that it returns. A binding that is not constant takes a round for each value."""
    builder = ctx.builder
    known_binding = 0 if binding is None else binding.value.constant
    access = evolve(access, surface=access.surface._replace(binding=known_binding))
    if binding is None or known_binding is not None:
        return [ctx.alu.number(word) for word in _message(builder, op, args, access)]
    with builder.loop():
        chosen = builder.add("broadcast", binding.value, first_live_lane(ctx).value, bits=32)
        with builder.when(builder.op("ieq", binding.value, chosen)):
            cells = [builder.cell(word) for word in _message(builder, op, [*args, chosen], access)]
            builder.control(Value("break"))
    return [ctx.alu.get(cell) for cell in cells]


def _message(builder: Builder, op: str, args: Sequence[Value], access: Access) -> list[Value]:
    if access.atomic is not None:
        return [builder.add(op, *args, bits=32, payload=access)]
    message = builder.add(op, *args, payload=access)
    offsets = range(access.offset, access.end, DWORD_BYTES) if op.endswith("load") else ()
    return [builder.add("part", message, bits=32, payload=Part(offset)) for offset in offsets]


def _base_and_offset(builder: Builder, address: Value, depth: int = 0) -> tuple[Value, int]:
    """An address as a base and a constant, so that neighbouring accesses share the base."""
    if address.constant is not None:
        return builder.const(0), address.constant
    if depth == _MAX_ADDRESS_DEPTH:
        return address, 0
    if address.op == "iadd":
        left, left_offset = _base_and_offset(builder, address.args[0], depth + 1)
        right, right_offset = _base_and_offset(builder, address.args[1], depth + 1)
        if left_offset or right_offset:
            return builder.op("iadd", left, right), left_offset + right_offset
    if address.op in ("ishl", "imul") and (factor := address.args[1].constant):
        base, offset = _base_and_offset(builder, address.args[0], depth + 1)
        if offset:
            scaled_offset = offset << factor if address.op == "ishl" else offset * factor
            return builder.op(address.op, base, factor), scaled_offset
    return address, 0


def _access(
    ctx: Context,
    op: str,
    place: Place,
    offset: int,
    data: Sequence[Value] = (),
    *,
    dwords: int = 1,
    scattered_bytes: int = 0,
    atomic: AtomicOp | None = None,
) -> list[Number]:
    base, constant = _base_and_offset(ctx.builder, place.address.value)
    if place.space == "private" and ctx.private_base:
        base = ctx.builder.op("iadd", base, ctx.private_base)
    access = Access(
        Surface(place.space),
        signed((constant + offset) & ALL_ONES),
        dwords,
        scattered_bytes,
        atomic,
        volatile=bool(place.flags & {"volatile", "coherent"}),
        reorderable=place.space == "ubo" or "reorderable" in place.flags,
    )
    return send(ctx, op, [base, *data], access, place.binding)


def native_atomic(ctx: Context, place: Place, op: AtomicOp, data: Vector) -> Number:
    """An atomic operation that the hardware has. Returns what the memory held before."""
    return _access(ctx, "atomic", place, 0, [number.value for number in data], atomic=op)[0]


def push(ctx: Context, place: Place, size: int) -> list[Number]:
    """Have the payload hold these bytes of a UBO in place of a load. Returns their dwords, or none if it cannot."""
    start = place.address.value.constant
    binding = None if place.binding is None else place.binding.value.constant
    if place.space != "ubo" or binding is None or start is None or start % min(size, DWORD_BYTES):
        return []
    indices = range(start // DWORD_BYTES, round_up(start + size, DWORD_BYTES) // DWORD_BYTES)
    dwords = [PushedDword("ubo_range", binding, index) for index in indices]
    if len(ctx.pushed_dwords.union(dwords)) > ctx.push_limit:
        return []
    ctx.pushed_dwords.update(dwords)
    return [ctx.pushed(dword) for dword in dwords]


def pushed_size(ctx: Context, kind: PushKind, space: Space, binding: Number) -> Number:
    """The size of a buffer, or of an image along one axis, which the runtime puts in the payload."""
    if binding.value.constant is not None:
        return ctx.pushed(PushedDword(kind, binding.value.constant))
    ctx.computed.add(space)
    size = ctx.alu.constant(0)
    for candidate in range(ctx.binding_counts[space]):
        size = bcsel(ieq(binding, candidate), ctx.pushed(PushedDword(kind, candidate)), size)
    return size


def load(ctx: Context, place: Place, bits: int, count: int) -> list[Number]:
    size = bytes_of(bits)
    if size < DWORD_BYTES:
        return [u2u(word, bits) for word in _load_narrow(ctx, place, size, count)]
    step = size // DWORD_BYTES
    words = push(ctx, place, size * count)
    while len(words) < step * count:
        offset = DWORD_BYTES * len(words)
        if place.alignment >= DWORD_BYTES:
            words += _access(ctx, "load", place, offset, dwords=min(step * count - len(words), MAX_DWORDS))
        else:
            words += _access(ctx, "load", place, offset, scattered_bytes=DWORD_BYTES)
    if bits == 1:
        return [b2b(word, 1) for word in words]
    values = [word.value for word in words]
    return [ctx.alu.from_words(values[start : start + step], bits) for start in range(0, step * count, step)]


def _load_narrow(ctx: Context, place: Place, size: int, count: int) -> list[Number]:
    """A dword for each number of `size` bytes, with the number in its low bits."""
    address = place.address.value.constant
    if address is not None and address % size == 0 and (words := push(ctx, place, size * count)):
        positions = [divmod(address % DWORD_BYTES + index * size, DWORD_BYTES) for index in range(count)]
        return [words[dword] >> (8 * byte) for dword, byte in positions]
    return [_access(ctx, "load", place, index * size, scattered_bytes=size)[0] for index in range(count)]


class _Run(NamedTuple):
    """Neighbouring dwords that one message stores."""

    offset: int
    words: list[Value]

    def can_take(self, offset: int) -> bool:
        return len(self.words) < MAX_DWORDS and offset == self.offset + DWORD_BYTES * len(self.words)


def store(ctx: Context, place: Place, data: Vector, write_mask: int = ALL_CHANNELS) -> None:
    size = bytes_of(data[0].bits)
    runs: list[_Run] = []
    for channel in mask_channels(write_mask & low_bits(len(data))):
        for index, word in enumerate(data[channel].words()):
            offset = channel * size + DWORD_BYTES * index
            if min(size, place.alignment) < DWORD_BYTES:
                _access(ctx, "store", place, offset, [word], scattered_bytes=min(size, DWORD_BYTES))
            elif runs and runs[-1].can_take(offset):
                runs[-1].words.append(word)
            else:
                runs.append(_Run(offset, [word]))
    for run in runs:
        _access(ctx, "store", place, run.offset, run.words, dwords=len(run.words))
