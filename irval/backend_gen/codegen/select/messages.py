"""Instruction selection for what takes a message: memory, images, fences and barriers.

A payload is a list of virtual registers that the allocator keeps side by side, so a value is computed where the
message wants it. It is copied only if another message has already claimed it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from irval.backend_gen.codegen.machine import Pseudo, View, VReg
from irval.backend_gen.codegen.scalar.form import MASK, Access, Value
from irval.backend_gen.codegen.select.operands import Operands
from irval.backend_gen.isa import GRF_BYTES, Cond, File, Imm, Message, Msg, Op, Type, arf

_HALF = 8
_BARRIER_ID_BITS = {7: 0x0F000000, 8: 0x0F000000, 9: 0x8F000000}
_PIXEL_MASK_DWORD = 7


def _bundle(s: Operands, regs: Sequence[VReg], sent_too: Sequence[VReg] = ()) -> list[VReg]:
    bundle: list[VReg] = []
    for reg in regs:
        if reg in sent_too or (reg.bundled and len(regs) > 1):
            reg = s.copy(View(VReg(reg.size)), View(reg)).reg
        reg.bundled |= len(regs) > 1
        bundle.append(reg)
    return bundle


def _send(
    s: Operands, value: Value, kind: Msg, head: list[VReg], data: list[VReg], results: Sequence[VReg], **fields: Any
) -> None:
    """From Gen9 on, the data need not follow the addresses."""
    access: Access = value.attr
    options = {name: fields.pop(name) for name in ("width", "group", "scalar") if name in fields}
    if data and s.gen >= 9:
        payloads: tuple[list[VReg], ...] = (first := _bundle(s, head), _bundle(s, data, first))
    else:
        payloads = (_bundle(s, head + data),)
    for reg in results:
        reg.bundled = len(results) > 1
    bindings = []
    if access.surface.binding is None:
        bindings.append(s.temporary(True))
        last = Imm(s.interface.binding_counts[access.surface.space] - 1)
        s.emit(Op.SEL, bindings[0], s.register(value.args[-1]), last, cond=Cond.LT)
    message = Message(kind, bti=s.interface.table_index(access.surface), atomic=access.atomic, **fields)
    s.emit(Op.SEND, None, *bindings, message=message, payloads=payloads, results=tuple(results), **options)


def _arguments(value: Value) -> tuple[Value, ...]:
    return value.args[:-1] if value.attr.surface.binding is None else value.args


def _address(s: Operands, value: Value, scalar: bool = False) -> VReg:
    base, offset = value.args[0], value.attr.offset & MASK
    key = base, offset, scalar
    known = s.available.get(key)
    if known and not (known.reg.bundled and value.op != "load" and s.gen < 9):
        return known.reg
    address = View(VReg(GRF_BYTES, True), stride=0) if scalar else s.temporary(False)
    if base.op == "const":
        s.emit(Op.MOV, address, Imm(base.attr + offset & MASK))
    elif offset:
        s.emit(Op.ADD, address, s.register(base), Imm(offset))
    elif scalar:
        s.copy(address, s.register(base))
    else:
        return s.vector(base).reg
    # An address is kept for the store that may follow a load, but no longer: it costs less to add than to spill.
    if value.op == "load" and not known:
        s.available.add(key, address)
    return address.reg


def _parts(s: Operands, load: Value) -> dict[int, list[Value]]:
    """The values that take each channel of a load."""
    channels: dict[int, list[Value]] = {}
    for part in sorted(s.parts.get(load, ()), key=lambda part: part.attr):
        channels.setdefault((part.attr - load.attr.offset) // 4, []).append(part)
    return channels


def _load(s: Operands, value: Value) -> None:
    """A uniform load runs in lane 0 alone, and each channel comes back at the start of a register."""
    access, scalar, channels = value.attr, value.uniform, _parts(s, value)
    results = [View(VReg(GRF_BYTES, True), stride=0) if scalar else s.temporary(False) for _ in channels]
    for result, parts in zip(results, channels.values(), strict=True):
        s.homes.update(dict.fromkeys(parts, result))
    kind = Msg.BYTE_SCATTERED_READ if access.scattered else Msg.UNTYPED_READ
    fields = {"channels": sum(1 << channel for channel in channels), "element_size": access.scattered or 4}
    simd, regs = _HALF if scalar else s.simd, [result.reg for result in results]
    _send(s, value, kind, [_address(s, value, scalar)], [], regs, simd=simd, scalar=scalar, **fields)


def _store(s: Operands, value: Value) -> None:
    access, data = value.attr, [s.vector(arg).reg for arg in _arguments(value)[1:]]
    kind = Msg.BYTE_SCATTERED_WRITE if access.scattered else Msg.UNTYPED_WRITE
    fields = {"channels": (1 << len(data)) - 1, "element_size": access.scattered or 4}
    _send(s, value, kind, [_address(s, value)], data, (), simd=s.simd, **fields)


def _atomic(s: Operands, value: Value) -> None:
    data, results = [s.vector(arg).reg for arg in _arguments(value)[1:]], [s.define(value).reg] * bool(value.uses)
    _send(s, value, Msg.UNTYPED_ATOMIC, [_address(s, value)], data, results, simd=s.simd, returns=bool(results))


def _half_of(s: Operands, value: Value, group: int) -> VReg:
    if s.simd == _HALF:
        return s.vector(value).reg
    source, half = s.source(value), VReg(GRF_BYTES)
    if isinstance(source, View):
        source = source._replace(offset=source.offset + 4 * group * source.stride)
    s.emit(Op.MOV, View(half), source, width=_HALF, group=group)
    return half


def _typed(s: Operands, value: Value) -> None:
    """Typed messages have eight lanes. Before Gen9 they need a header, whose mask lets all lanes through."""
    args = _arguments(value)
    if value.op == "image_load":
        channels = _parts(s, value)
        outputs = [s.temporary(False) for _ in channels]
        for output, parts in zip(outputs, channels.values(), strict=True):
            s.homes.update(dict.fromkeys(parts, output))
        kind, fields = Msg.TYPED_READ, {"channels": sum(1 << channel for channel in channels)}
    elif value.op == "image_store":
        kind, outputs, fields = Msg.TYPED_WRITE, [], {"channels": (1 << len(args) - 2) - 1}
    else:
        kind, outputs, fields = Msg.TYPED_ATOMIC, [s.define(value)] * bool(value.uses), {"returns": bool(value.uses)}
    for group in range(0, s.simd, _HALF):
        header = [VReg(GRF_BYTES)] * (s.gen < 9)
        for reg in header:
            s.emit(Op.MOV, View(reg), Imm(0), width=_HALF, no_mask=True)
            s.emit(Op.MOV, View(reg, offset=4 * _PIXEL_MASK_DWORD), Imm(0xFFFF), scalar=True, partial=True)
        halves = [_half_of(s, arg, group) for arg in args]
        results = [output.reg if s.simd == _HALF else VReg(GRF_BYTES) for output in outputs]
        how = {"header": bool(header), "slot_group": group // _HALF, "width": _HALF, "group": group}
        _send(s, value, kind, header + halves[:2], halves[2:], results, **how, **fields)
        for output, result in zip(outputs, results, strict=True) if s.simd > _HALF else ():
            s.emit(Op.MOV, output._replace(offset=4 * group), View(result), width=_HALF, group=group, partial=group > 0)


def _fence(s: Operands, _: Value) -> None:
    s.emit(Op.SEND, scalar=True, message=Message(Msg.MEMORY_FENCE, header=True), payloads=([s.interface.header],))


def _barrier(s: Operands, _: Value) -> None:
    payload = View(VReg(GRF_BYTES))
    s.emit(Op.AND, payload, s.interface.header_dword(2), Imm(_BARRIER_ID_BITS[s.gen]), width=_HALF, no_mask=True)
    s.emit(Op.SEND, scalar=True, message=Message(Msg.BARRIER), payloads=([payload.reg],))
    s.emit(Op.WAIT, None, arf(File.N), scalar=True)


def _private_base(s: Operands, value: Value) -> None:
    """Lane after lane, each has `value.attr` bytes."""
    base, offset, lane = s.temporary(True), s.temporary(False), s.register(value.args[0])
    s.emit(Pseudo.SCRATCH_BASE, base, s.interface.header_dword(5))
    if value.attr <= 0xFFFF:
        s.emit(Op.MUL, offset, lane, Imm(value.attr, Type.UW))
    else:
        s.emit(Op.MUL, offset, s.copy(s.temporary(True), Imm(value.attr)), lane.field(Type.UW, 0))
    s.emit(Op.ADD, s.define(value), offset, base)


SELECTORS: dict[str, Callable[[Operands, Value], object]] = {
    "load": _load,
    **dict.fromkeys(("part", "order"), lambda *_: None),
    "store": _store,
    "atomic": _atomic,
    **dict.fromkeys(("image_load", "image_store", "image_atomic"), _typed),
    "fence": _fence,
    "barrier": _barrier,
    "private_base": _private_base,
}
