"""Rules about messages: their registers, their headers and their lengths."""

from collections.abc import Callable

from irval.backend_gen.isa.legality.rule import SENDS, Problems, Subject, rule
from irval.backend_gen.isa.message_kinds import BTI_SLM, BTI_STATELESS, BTI_STATELESS_NON_COHERENT, AtomicOp, Msg
from irval.backend_gen.isa.messages import Message, data_length, decode_message
from irval.backend_gen.isa.opcodes import Sfid
from irval.backend_gen.isa.operands import File, Reg
from irval.backend_gen.isa.targets import GRF_COUNT
from irval.text import plural

_FIRST_EOT_REGISTER = 112
_MAX_RESPONSE = 16
_MAX_SAMPLER_PAYLOAD = 11
_MAX_COORDINATES = 4  # u, v, r and the level of detail.
_NAMED_UNITS = {kind.sfid for kind in Msg}
_ENDS_THREADS = {Sfid.SPAWNER, Sfid.RENDER_CACHE, Sfid.URB, Sfid.SAMPLER}

_TYPED = {Msg.TYPED_READ, Msg.TYPED_WRITE, Msg.TYPED_ATOMIC}
_UNTYPED_WRITES = {Msg.UNTYPED_WRITE, Msg.A64_UNTYPED_WRITE}


def _by_channel_mask(message: Message) -> int:
    return message.channels.bit_count() * _by_lane(message)


def _by_lane(message: Message) -> int:
    """The registers that hold a dword for each lane."""
    return message.simd // 8


def _by_element(message: Message) -> int:
    """Bytes are gathered into one dword for each channel; wider elements have a register row each."""
    dwords = 1 if message.element_size == 1 else message.elements * message.element_size // 4
    return dwords * _by_lane(message)


def _by_owords(message: Message) -> int:
    return (message.owords + 1) // 2


def _by_registers(message: Message) -> int:
    return message.registers


# How many registers of data a message moves: in its response if it reads, and in its payload if it writes.
_DATA: dict[Msg, Callable[[Message], int]] = {
    Msg.UNTYPED_READ: _by_channel_mask,
    Msg.UNTYPED_WRITE: _by_channel_mask,
    Msg.A64_UNTYPED_READ: _by_channel_mask,
    Msg.A64_UNTYPED_WRITE: _by_channel_mask,
    Msg.TYPED_READ: _by_channel_mask,
    Msg.TYPED_WRITE: _by_channel_mask,
    Msg.BYTE_SCATTERED_READ: _by_lane,
    Msg.BYTE_SCATTERED_WRITE: _by_lane,
    Msg.DWORD_SCATTERED_READ: _by_lane,
    Msg.DWORD_SCATTERED_WRITE: _by_lane,
    Msg.CONSTANT_DWORD_SCATTERED_READ: _by_lane,
    Msg.A64_SCATTERED_READ: _by_element,
    Msg.A64_SCATTERED_WRITE: _by_element,
    Msg.OWORD_BLOCK_READ: _by_owords,
    Msg.OWORD_BLOCK_WRITE: _by_owords,
    Msg.UNALIGNED_OWORD_BLOCK_READ: _by_owords,
    Msg.A64_BLOCK_READ: _by_owords,
    Msg.A64_BLOCK_WRITE: _by_owords,
    Msg.CONSTANT_OWORD_BLOCK_READ: _by_owords,
    Msg.CONSTANT_UNALIGNED_OWORD_BLOCK_READ: _by_owords,
    Msg.SCRATCH_READ: _by_registers,
    Msg.SCRATCH_WRITE: _by_registers,
    Msg.A64_HWORD_BLOCK_READ: _by_registers,
    Msg.A64_HWORD_BLOCK_WRITE: _by_registers,
}
_ATOMICS = {Msg.UNTYPED_ATOMIC, Msg.UNTYPED_FLOAT_ATOMIC, Msg.TYPED_ATOMIC, Msg.A64_ATOMIC, Msg.A64_FLOAT_ATOMIC}
_PER_CHANNEL = {kind for kind in Msg if kind.sfid is Sfid.SAMPLER or (kind in _DATA and not kind.is_block)} | _ATOMICS


def _message(subject: Subject) -> Message | None:
    """The message, unless a register holds a part of its description."""
    inst = subject.inst
    if isinstance(inst.desc, Reg) or isinstance(inst.ex_desc, Reg):
        return None
    return decode_message(inst.sfid, inst.desc, subject.target)


def _extents(subject: Subject) -> dict[str, range]:
    """The general registers of each operand, as far as they are known."""
    message = _message(subject)
    lengths = {"dst": message.rlen, "src0": message.mlen, "src1": data_length(subject.inst) or 0} if message else {}
    return {
        name: range(reg.nr, reg.nr + lengths.get(name, 1))
        for name, reg in subject.registers
        if reg.file is File.GRF and not reg.indirect
    }


def _overlap(first: range, second: range) -> bool:
    return max(first.start, second.start) < min(first.stop, second.stop)


@rule(SENDS)
def send_operand(subject: Subject) -> Problems:
    """A payload is whole general registers, directly addressed, and a response has registers to go to."""
    message = _message(subject)
    may_be_null = {"dst": not (message and message.rlen), "src0": False, "src1": not data_length(subject.inst)}
    for name, reg in subject.registers:
        if reg.file is not File.GRF and not (reg.file is File.NULL and may_be_null[name]):
            yield f"{name} must be a general register"
        elif reg.offset or (reg.indirect and name != "dst"):
            yield f"{name} must name the start of a register"


@rule(SENDS, reads_numbers=True)
def send_registers(subject: Subject) -> Problems:
    """Payloads and response lie within the 128 registers, and clear of each other where they must."""
    extents = _extents(subject)
    for name, extent in extents.items():
        if extent.stop > GRF_COUNT:
            yield f"{name} reaches r{extent.stop - 1}"
    dst, first, second = (extents.get(name, range(0)) for name in ("dst", "src0", "src1"))
    if _overlap(first, second):
        yield "the two payloads overlap"
    if subject.target.has_last_register_send_hazard and dst.stop == GRF_COUNT and _overlap(dst, first):
        yield "a response that includes r127 cannot overlap the payload"


@rule(SENDS, reads_numbers=True)
def end_of_thread(subject: Subject) -> Problems:
    """A thread's last message comes from r112 or above, has no response, and goes to a unit that can end threads."""
    inst, message = subject.inst, _message(subject)
    if not inst.eot:
        return
    for name, extent in _extents(subject).items():
        if name != "dst" and extent and extent.start < _FIRST_EOT_REGISTER:
            yield f"{name} is r{extent.start}, below r{_FIRST_EOT_REGISTER}"
    if message and message.rlen:
        yield "the thread has ended before the response comes"
    if message and inst.sfid not in _ENDS_THREADS:
        yield f"shared function {inst.sfid} cannot end a thread"


@rule(SENDS, only_if=lambda target: not target.has_send_thread_control)
def send_thread_control(subject: Subject) -> Problems:
    """Before Gen9 a send has no thread control."""
    if subject.inst.thread_control:
        yield f"a send cannot have {{{subject.inst.thread_control.name.title()}}} on {subject.target}"


@rule(SENDS)
def message_unknown(subject: Subject) -> Problems:
    """The target has the message, and none of its fields holds a reserved code."""
    message, sfid = _message(subject), subject.inst.sfid
    if sfid not in set(Sfid):
        yield f"there is no shared function {sfid}"
    elif message and message.kind is None and sfid in _NAMED_UNITS:
        yield message.problem or f"shared function {sfid} has no message of type {message.type} on {subject.target}"


@rule(SENDS)
def message_header(subject: Subject) -> Problems:
    """Block messages, fences and, before Gen9, typed messages have a header. Other A64 messages have none."""
    message = _message(subject)
    if message and (kind := message.kind):
        if kind.is_block or kind is Msg.MEMORY_FENCE or (kind in _TYPED and subject.target.typed_messages_need_header):
            if not message.header:
                yield f"{kind.title} needs a header"
        elif message.header and (kind.is_a64 or kind.sfid in (Sfid.GATEWAY, Sfid.SPAWNER)):
            yield f"{kind.title} cannot have a header"


@rule(SENDS, only_if=lambda target: target.fence_needs_commit)
def fence_commit(subject: Subject) -> Problems:
    """A fence asks for a commit, which is the reply that says that it is done."""
    message = _message(subject)
    if message and message.kind is Msg.MEMORY_FENCE and not message.commit:
        yield f"a fence needs its commit bit on {subject.target}"


@rule(SENDS)
def message_surface(subject: Subject) -> Problems:
    """A64 messages are stateless. Typed and sampler messages name a real surface."""
    message = _message(subject)
    if message and (kind := message.kind):
        is_stateless = message.bti in (BTI_STATELESS, BTI_STATELESS_NON_COHERENT)
        if kind.is_a64 and not is_stateless:
            yield f"{kind.title} needs index {BTI_STATELESS} or {BTI_STATELESS_NON_COHERENT}, not {message.bti}"
        elif (kind in _TYPED or kind.sfid is Sfid.SAMPLER) and (is_stateless or message.bti == BTI_SLM):
            yield f"{kind.title} needs a surface state, and index {message.bti} has none"


@rule(SENDS)
def message_channels(subject: Subject) -> Problems:
    """A message has a slot for each channel, and an untyped write's mask is x, xy, xyz or xyzw."""
    message = _message(subject)
    if message and (kind := message.kind):
        if kind in _PER_CHANNEL and subject.inst.exec_size > max(message.simd, 8):
            yield f"the execution size is {subject.inst.exec_size}, and the message is SIMD{message.simd}"
        if kind in _UNTYPED_WRITES and message.channels & (message.channels + 1):
            yield f"{kind.title} cannot skip a channel, as mask {message.channels:#06b} does"
        is_a64_untyped = kind in (Msg.A64_UNTYPED_READ, Msg.A64_UNTYPED_WRITE)
        if is_a64_untyped and message.simd == 16 and not subject.target.has_simd16_a64_untyped:
            yield f"{kind.title} is SIMD8 only on {subject.target}"


def _header_length(message: Message) -> int:
    return 1 if message.header else 0


def _exactly(count: int) -> range:
    return range(count, count + 1)


def _lengths(message: Message, kind: Msg) -> tuple[range, range] | None:
    """The registers that the payload may have after its header, and that the response may have. None if not known."""
    if message.simd == 4:
        return None
    per_dword = _by_lane(message)
    if kind.sfid is Sfid.SAMPLER:
        most = _MAX_SAMPLER_PAYLOAD - _header_length(message)
        return range(0, most + 1, per_dword), range(_MAX_RESPONSE + 1)
    if kind in _ATOMICS and message.atomic is not None:
        per_operand = per_dword * message.element_size // 4
        results = 2 if message.atomic is AtomicOp.CMPWR_DOUBLE else 1
        sent = message.atomic.operands * per_operand
        returned = results * per_operand if message.returns else 0
    elif kind in _DATA:
        data = _DATA[kind](message)
        sent, returned = (data, 0) if kind.is_write else (0, data)
    elif kind is Msg.MEMORY_FENCE:
        return _exactly(0), _exactly(1 if message.commit else 0)
    elif kind in (Msg.BARRIER, Msg.END_OF_THREAD):
        return _exactly(1), _exactly(0)
    else:
        return None
    if not kind.is_block:
        sent += 2 * per_dword if kind.is_a64 else per_dword  # The addresses, or a typed message's first coordinate.
    payload = range(sent, sent + _MAX_COORDINATES) if kind in _TYPED else _exactly(sent)
    return payload, _exactly(returned)


def _amount(lengths: range) -> str:
    if len(lengths) == 1:
        return str(lengths[0])
    return f"{lengths[0]} to {lengths[-1]}" + (f" in steps of {lengths.step}" if lengths.step > 1 else "")


@rule(SENDS)
def message_length(subject: Subject) -> Problems:
    """The payload and the response are as long as the message's other fields make them."""
    message = _message(subject)
    if message is None:
        return
    if not message.mlen or message.rlen > _MAX_RESPONSE:
        yield f"mlen is {message.mlen} and rlen {message.rlen}; they range from 1 to 15 and from 0 to {_MAX_RESPONSE}"
    elif message.kind and (lengths := _lengths(message, message.kind)):
        body = message.mlen + (data_length(subject.inst) or 0) - _header_length(message)
        sent, returned = lengths
        if body not in sent:
            yield f"{message.kind.title} sends {plural(body, 'register')} besides any header, not {_amount(sent)}"
        if message.rlen not in returned:
            yield f"{message.kind.title} asks for {plural(message.rlen, 'register')}, not {_amount(returned)}"
