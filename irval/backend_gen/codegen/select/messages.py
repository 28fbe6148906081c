"""Instruction selection for what takes a message: memory, images, fences and barriers.

A payload is a list of virtual registers that the allocator keeps side by side, so a value is computed where the
message wants it. It is copied only if another message has already claimed it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from attrs import evolve

from irval.backend_gen.binary.checks import CHECK_BTI
from irval.backend_gen.codegen.machine import REGISTER_LANES, Pseudo, View, VReg
from irval.backend_gen.codegen.scalar.form import ALL_ONES, DWORD_BYTES, Constant, Part, Value, low_bits
from irval.backend_gen.codegen.select.selector import Selector
from irval.backend_gen.isa import Message, Msg, Op, Type
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.backend_gen.isa.operands import File, Imm, arf
from irval.backend_gen.isa.targets import GRF_BYTES

_COORDINATES = 2
_PIXEL_MASK_DWORD = 7  # Of a surface message's header.
_BARRIER_ID_DWORD = 2  # Of r0.
# The dwords and bits in which r0, and a stateless message's header, give the size and place of the thread's scratch.
_SCRATCH_FIELDS = {3: 0xF, 5: 0xFFFF_FC00}


class _Lanes(NamedTuple):
    """The lanes that a message is sent for."""

    width: int
    first: int = 0
    no_mask: bool = False


_WHOLE_THREAD = _Lanes(1, no_mask=True)


def _bundle(selector: Selector, regs: Sequence[VReg], sent_too: Sequence[VReg] = ()) -> list[VReg]:
    """Registers that can lie side by side: these, or copies of those that already have other neighbours."""
    bundle: list[VReg] = []
    for reg in regs:
        if reg in sent_too or (reg.bundled and len(regs) > 1):
            reg = selector.copy(View(VReg(reg.size)), View(reg)).reg
        if len(regs) > 1:
            reg.bundled = True
        bundle.append(reg)
    return bundle


def _payloads(selector: Selector, head: list[VReg], data: list[VReg]) -> tuple[list[VReg], ...]:
    if data and selector.target.has_split_sends:
        head = _bundle(selector, head)
        return head, _bundle(selector, data, sent_too=head)
    return (_bundle(selector, head + data),)


def _send(
    selector: Selector,
    value: Value,
    message: Message,
    lanes: _Lanes,
    head: list[VReg],
    data: list[VReg],
    results: Sequence[VReg] = (),
) -> None:
    """`head` is the header and the addresses. The message gets its surface and atomic operation from `value`."""
    surface = value.access.surface
    if surface.space == "private":
        message, head, data = evolve(message, header=True), [_scratch_header(selector)], head + data
    payloads = _payloads(selector, head, data)
    for reg in results:
        reg.bundled = len(results) > 1
    bindings = [selector.register(value.args[-1])] if surface.binding is None else []
    message = evolve(message, bti=selector.interface.table_index(surface), atomic=value.access.atomic)
    send = selector.emit(Op.SEND, None, *bindings, width=lanes.width, no_mask=lanes.no_mask, first_lane=lanes.first)
    send.message, send.payloads, send.results = message, payloads, tuple(results)


def _scratch_header(selector: Selector) -> VReg:
    """Only a split send can take the header from where it is. Any other needs a copy, next to the rest."""
    if selector.target.has_split_sends:
        return selector.scratch_header
    header = VReg(GRF_BYTES)
    selector.emit(Op.MOV, View(header), View(selector.scratch_header), width=REGISTER_LANES, no_mask=True)
    return header


def _arguments(value: Value) -> tuple[Value, ...]:
    """Without the binding, if that is computed."""
    return value.args[:-1] if value.access.surface.binding is None else value.args


def _message_register(selector: Selector, scalar: bool) -> View:
    """Even a scalar needs a whole register in a message."""
    return View(VReg(GRF_BYTES, scalar=True), stride=0) if scalar else selector.vector_temporary()


def _address(selector: Selector, value: Value, scalar: bool = False) -> VReg:
    base, offset = value.args[0], value.access.offset & ALL_ONES
    key = base, offset, scalar
    known = selector.available.get(key)
    data_follows = value.op != "load" and not selector.target.has_split_sends
    if known and not (known.reg.bundled and data_follows):
        return known.reg
    address = _message_register(selector, scalar)
    if base.constant is not None:
        selector.emit(Op.MOV, address, Imm((base.constant + offset) & ALL_ONES))
    elif offset:
        selector.emit(Op.ADD, address, selector.register(base), Imm(offset))
    elif scalar:
        selector.copy(address, selector.register(base))
    else:
        return selector.vector(base).reg
    # An address is kept for the store that may follow a load, but no longer: it costs less to add than to spill.
    if value.op == "load" and not known:
        selector.available.add(key, address)
    return address.reg


def _define_parts(selector: Selector, load: Value, scalar: bool) -> tuple[int, list[View]]:
    """Give a register to each channel of a load that is used. Returns the mask of those, and their registers."""
    registers: dict[int, View] = {}
    for part in selector.parts.get(load, ()):
        channel = (part.payload_as(Part).offset - load.access.offset) // DWORD_BYTES
        if channel not in registers:
            registers[channel] = _message_register(selector, scalar)
        selector.homes[part] = registers[channel]
    return sum(1 << channel for channel in registers), [registers[channel] for channel in sorted(registers)]


def _load(selector: Selector, value: Value) -> None:
    """A uniform load runs in lane 0 alone, and each channel comes back at the start of a register."""
    scalar, size = value.uniform, value.access.scattered_bytes
    channels, results = _define_parts(selector, value, scalar)
    kind = Msg.BYTE_SCATTERED_READ if size else Msg.UNTYPED_READ
    simd, lanes = (REGISTER_LANES, _WHOLE_THREAD) if scalar else (selector.simd, _Lanes(selector.simd))
    message = Message(kind, simd=simd, channels=channels, element_size=size or DWORD_BYTES)
    _send(selector, value, message, lanes, [_address(selector, value, scalar)], [], [view.reg for view in results])


def _data(selector: Selector, value: Value) -> list[VReg]:
    return [selector.vector(arg).reg for arg in _arguments(value)[1:]]


def _store(selector: Selector, value: Value) -> None:
    data, size = _data(selector, value), value.access.scattered_bytes
    kind = Msg.BYTE_SCATTERED_WRITE if size else Msg.UNTYPED_WRITE
    message = Message(kind, simd=selector.simd, channels=low_bits(len(data)), element_size=size or DWORD_BYTES)
    _send(selector, value, message, _Lanes(selector.simd), [_address(selector, value)], data)


def _atomic(selector: Selector, value: Value) -> None:
    data = _data(selector, value)
    results = [selector.define(value).reg] if value.uses else []
    message = Message(Msg.UNTYPED_ATOMIC, simd=selector.simd, returns=bool(results))
    _send(selector, value, message, _Lanes(selector.simd), [_address(selector, value)], data, results)


def _check(selector: Selector, value: Value) -> None:
    """The payload is copied, so that the values in it stay free for the access that follows."""
    failed, *fields = value.args
    port, *data = [selector.copy(selector.vector_temporary(), selector.source(field)).reg for field in fields]
    payloads = _payloads(selector, [port], data)
    sense, flag = selector.predicate(failed)
    message = Message(Msg.UNTYPED_ATOMIC, simd=selector.simd, bti=CHECK_BTI, atomic=AtomicOp.CMPWR, returns=False)
    selector.emit(Op.SEND, predicate=sense, flag=flag, message=message, payloads=payloads)


def _image_load(selector: Selector, value: Value) -> None:
    channels, outputs = _define_parts(selector, value, scalar=False)
    _send_typed(selector, value, Message(Msg.TYPED_READ, channels=channels), outputs)


def _image_store(selector: Selector, value: Value) -> None:
    channels = low_bits(len(_arguments(value)) - _COORDINATES)
    _send_typed(selector, value, Message(Msg.TYPED_WRITE, channels=channels), [])


def _image_atomic(selector: Selector, value: Value) -> None:
    outputs = [selector.define(value)] if value.uses else []
    _send_typed(selector, value, Message(Msg.TYPED_ATOMIC, returns=bool(outputs)), outputs)


def _send_typed(selector: Selector, value: Value, message: Message, outputs: list[View]) -> None:
    """A typed message has eight lanes, so a wider kernel sends one for each half."""
    is_halved = selector.simd > REGISTER_LANES
    for half, first_lane in enumerate(range(0, selector.simd, REGISTER_LANES)):
        lanes = _Lanes(REGISTER_LANES, first_lane)
        header = [_fill_header(selector, VReg(GRF_BYTES))] if selector.target.typed_messages_need_header else []
        args = [
            _half_of(selector, arg, first_lane) if is_halved else selector.vector(arg).reg for arg in _arguments(value)
        ]
        results = [VReg(GRF_BYTES) if is_halved else output.reg for output in outputs]
        message = evolve(message, header=bool(header), slot_group=half)
        _send(selector, value, message, lanes, header + args[:_COORDINATES], args[_COORDINATES:], results)
        if is_halved:
            for output, result in zip(outputs, results, strict=True):
                dst = output._replace(offset=DWORD_BYTES * first_lane)
                selector.emit(Op.MOV, dst, View(result), width=REGISTER_LANES, first_lane=first_lane, partial=half > 0)


def _fill_header(selector: Selector, header: VReg) -> VReg:
    """With zeros, but for a pixel mask that lets all lanes through."""
    selector.emit(Op.MOV, View(header), Imm(0), width=REGISTER_LANES, no_mask=True)
    selector.emit(Op.MOV, View(header, offset=DWORD_BYTES * _PIXEL_MASK_DWORD), Imm(0xFFFF), scalar=True, partial=True)
    return header


def _half_of(selector: Selector, value: Value, first_lane: int) -> VReg:
    source, half = selector.source(value), VReg(GRF_BYTES)
    if isinstance(source, View):
        source = source._replace(offset=source.offset + DWORD_BYTES * first_lane * source.stride)
    selector.emit(Op.MOV, View(half), source, width=REGISTER_LANES, first_lane=first_lane)
    return half


def _fence(selector: Selector, _: Value) -> None:
    message = Message(Msg.MEMORY_FENCE, header=True, commit=True)
    send = selector.emit(Op.SEND, scalar=True, message=message, payloads=([selector.interface.header],))
    send.results = (_message_register(selector, scalar=True).reg,)


def _barrier(selector: Selector, _: Value) -> None:
    payload, barrier_id = View(VReg(GRF_BYTES)), selector.interface.header_dword(_BARRIER_ID_DWORD)
    selector.emit(Op.AND, payload, barrier_id, Imm(selector.target.barrier_id_mask), width=REGISTER_LANES, no_mask=True)
    selector.emit(Op.SEND, scalar=True, message=Message(Msg.BARRIER), payloads=([payload.reg],))
    selector.emit(Op.WAIT, None, arf(File.N), scalar=True)


def _private_base(selector: Selector, value: Value) -> None:
    """The arguments are the lane's number, and how many bytes each lane has."""
    lane, size = selector.register(value.args[0]), value.args[1].payload_as(Constant).pattern
    header, offset = _fill_header(selector, selector.scratch_header), selector.vector_temporary()
    for dword, bits in _SCRATCH_FIELDS.items():
        field = View(header, offset=DWORD_BYTES * dword)
        selector.emit(Op.AND, field, selector.interface.header_dword(dword), Imm(bits), scalar=True, partial=True)
    if size <= 0xFFFF:
        selector.emit(Op.MUL, offset, lane, Imm(size, Type.UW))
    else:
        selector.emit(Op.MUL, offset, selector.copy(selector.scalar_temporary(), Imm(size)), lane.field(Type.UW, 0))
    selector.emit(Pseudo.PAST_SPILLS, selector.define(value), offset)


RULES: dict[str, Callable[[Selector, Value], object]] = {
    "load": _load,
    "part": lambda *_: None,  # Its load defines it.
    "store": _store,
    "atomic": _atomic,
    "check": _check,
    "image_load": _image_load,
    "image_store": _image_store,
    "image_atomic": _image_atomic,
    "fence": _fence,
    "barrier": _barrier,
    "order": lambda *_: None,
    "private_base": _private_base,
}
