"""Rules about messages: their registers, their headers and their lengths."""

from collections.abc import Callable

from irval.backend_gen.isa.legality.rule import SENDS, Problems, Subject, rule
from irval.backend_gen.isa.message_kinds import BTI_SLM, BTI_STATELESS, BTI_STATELESS_NON_COHERENT, Msg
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
_BLOCKS = {kind for kind in Msg if "BLOCK" in kind.name} | {Msg.SCRATCH_READ, Msg.SCRATCH_WRITE}


def _by_channel_mask(message: Message) -> int:
    return message.channels.bit_count() * message.simd // 8


def _by_lane(message: Message) -> int:
    return message.simd // 8


def _by_element(message: Message) -> int:
    """Bytes are gathered into one dword for each channel; wider elements have a register row each."""
    return (1 if message.element_size == 1 else message.elements * message.element_size // 4) * message.simd // 8


def _by_owords(message: Message) -> int:
    return (message.owords + 1) // 2


def _by_registers(message: Message) -> int:
    return message.registers


# How many registers of data a message moves: in its response if it reads, and in its payload if it writes.
_DATA: dict[Msg, Callable[[Message], int]] = {
    kind: size
    for size, kinds in {
        _by_channel_mask: (Msg.UNTYPED_READ, Msg.A64_UNTYPED_READ, Msg.TYPED_READ, Msg.TYPED_WRITE, *_UNTYPED_WRITES),
        _by_lane: (
            *(Msg.BYTE_SCATTERED_READ, Msg.BYTE_SCATTERED_WRITE, Msg.CONSTANT_DWORD_SCATTERED_READ),
            *(Msg.DWORD_SCATTERED_READ, Msg.DWORD_SCATTERED_WRITE),
        ),
        _by_element: (Msg.A64_SCATTERED_READ, Msg.A64_SCATTERED_WRITE),
        _by_owords: [kind for kind in Msg if kind.title.endswith(("oword block read", "oword block write"))],
        _by_registers: (Msg.SCRATCH_READ, Msg.SCRATCH_WRITE, Msg.A64_HWORD_BLOCK_READ, Msg.A64_HWORD_BLOCK_WRITE),
    }.items()
    for kind in kinds
}
_ATOMICS = {Msg.UNTYPED_ATOMIC, Msg.UNTYPED_FLOAT_ATOMIC, Msg.TYPED_ATOMIC, Msg.A64_ATOMIC, Msg.A64_FLOAT_ATOMIC}
_PER_CHANNEL = (_DATA.keys() | _ATOMICS | {kind for kind in Msg if kind.sfid is Sfid.SAMPLER}) - _BLOCKS


def _message(it: Subject) -> Message | None:
    """The message, unless a register holds a part of its description."""
    inst = it.inst
    if isinstance(inst.desc, Reg) or isinstance(inst.ex_desc, Reg):
        return None
    return decode_message(inst.sfid, inst.desc, it.target)


def _named(it: Subject) -> list[tuple[Message, Msg]]:
    """The message and its kind, if both are known, as a list to loop over."""
    message = _message(it)
    return [(message, message.kind)] if message and message.kind else []


def _extents(it: Subject) -> dict[str, range]:
    """The general registers of each operand, as far as they are known."""
    message = _message(it)
    lengths = {"dst": message.rlen, "src0": message.mlen, "src1": data_length(it.inst) or 0} if message else {}
    return {
        name: range(reg.nr, reg.nr + lengths.get(name, 1))
        for name, reg in it.registers
        if reg.file is File.GRF and not reg.indirect
    }


def _overlap(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


@rule(SENDS)
def send_operand(it: Subject) -> Problems:
    """A payload is whole general registers, directly addressed, and a response has registers to go to."""
    message = _message(it)
    may_be_null = {"dst": not (message and message.rlen), "src0": False, "src1": not data_length(it.inst)}
    for name, reg in it.registers:
        if reg.file is not File.GRF and not (reg.file is File.NULL and may_be_null[name]):
            yield f"{name} must be a general register"
        elif reg.offset or (reg.indirect and name != "dst"):
            yield f"{name} must name the start of a register"


@rule(SENDS, reads_numbers=True)
def send_registers(it: Subject) -> Problems:
    """Payloads and response lie within the 128 registers, and clear of each other where they must."""
    extents = _extents(it)
    for name, extent in extents.items():
        if extent.stop > GRF_COUNT:
            yield f"{name} reaches r{extent.stop - 1}"
    dst, first, second = (extents.get(name, range(0)) for name in ("dst", "src0", "src1"))
    if _overlap(first, second):
        yield "the two payloads overlap"
    if it.target.gen >= 8 and dst.stop == GRF_COUNT and _overlap(dst, first):
        yield "a response that includes r127 cannot overlap the payload"


@rule(SENDS, reads_numbers=True)
def end_of_thread(it: Subject) -> Problems:
    """A thread's last message comes from r112 or above, has no response, and goes to a unit that can end threads."""
    inst, message = it.inst, _message(it)
    if not inst.eot:
        return
    for name, extent in _extents(it).items():
        if name != "dst" and extent and extent.start < _FIRST_EOT_REGISTER:
            yield f"{name} is r{extent.start}, below r{_FIRST_EOT_REGISTER}"
    if message and message.rlen:
        yield "the thread has ended before the response comes"
    if message and inst.sfid not in _ENDS_THREADS:
        yield f"shared function {inst.sfid} cannot end a thread"


@rule(SENDS, last=8)
def send_thread_control(it: Subject) -> Problems:
    """Before Gen9 a send has no thread control."""
    if it.inst.thread_control:
        yield f"a send cannot have {{{it.inst.thread_control.name.title()}}} on {it.target}"


@rule(SENDS)
def message_unknown(it: Subject) -> Problems:
    """The target has the message, and none of its fields holds a reserved code."""
    message, sfid = _message(it), it.inst.sfid
    if sfid not in set(Sfid):
        yield f"there is no shared function {sfid}"
    elif message and message.kind is None and sfid in _NAMED_UNITS:
        yield message.problem or f"shared function {sfid} has no message of type {message.type} on {it.target}"


@rule(SENDS)
def message_header(it: Subject) -> Problems:
    """Block messages, fences and, before Gen9, typed messages have a header. Other A64 messages have none."""
    for message, kind in _named(it):
        if kind in _BLOCKS or kind is Msg.MEMORY_FENCE or (kind in _TYPED and it.target.gen < 9):
            if not message.header:
                yield f"{kind.title} needs a header"
        elif message.header and (kind.is_a64 or kind.sfid in (Sfid.GATEWAY, Sfid.SPAWNER)):
            yield f"{kind.title} cannot have a header"


@rule(SENDS)
def message_surface(it: Subject) -> Problems:
    """A64 messages are stateless. Typed and sampler messages name a real surface."""
    for message, kind in _named(it):
        is_stateless = message.bti in (BTI_STATELESS, BTI_STATELESS_NON_COHERENT)
        if kind.is_a64 and not is_stateless:
            yield f"{kind.title} needs index {BTI_STATELESS} or {BTI_STATELESS_NON_COHERENT}, not {message.bti}"
        elif (kind in _TYPED or kind.sfid is Sfid.SAMPLER) and (is_stateless or message.bti == BTI_SLM):
            yield f"{kind.title} needs a surface state, and index {message.bti} has none"


@rule(SENDS)
def message_channels(it: Subject) -> Problems:
    """A message has a slot for each channel, and an untyped write's mask is x, xy, xyz or xyzw."""
    for message, kind in _named(it):
        if kind in _PER_CHANNEL and it.inst.exec_size > max(message.simd, 8):
            yield f"the execution size is {it.inst.exec_size}, and the message is SIMD{message.simd}"
        if kind in _UNTYPED_WRITES and message.channels & (message.channels + 1):
            yield f"{kind.title} cannot skip a channel, as mask {message.channels:#06b} does"
        if kind in (Msg.A64_UNTYPED_READ, Msg.A64_UNTYPED_WRITE) and message.simd == 16 and it.target.gen == 8:
            yield f"{kind.title} is SIMD8 only on {it.target}"


def _lengths(message: Message, kind: Msg) -> tuple[range, range] | None:
    """The registers that the payload may have after its header, and that the response may have."""
    if message.simd == 4:
        return None
    lanes = message.simd // 8
    if kind.sfid is Sfid.SAMPLER:
        return range(0, _MAX_SAMPLER_PAYLOAD + 1 - message.header, lanes), range(_MAX_RESPONSE + 1)
    if kind in _ATOMICS and message.atomic is not None:
        row = lanes * message.element_size // 4
        sent, returned = message.atomic.operands * row, message.returns * row * (2 if message.atomic == 0 else 1)
    elif kind in _DATA:
        data = _DATA[kind](message)
        sent, returned = (data, 0) if kind.title.endswith("write") else (0, data)
    elif kind is Msg.MEMORY_FENCE:
        return range(1), range(message.commit, message.commit + 1)
    elif kind in (Msg.BARRIER, Msg.END_OF_THREAD):
        return range(1, 2), range(1)
    else:
        return None
    addresses = 0 if kind in _BLOCKS else 2 * lanes if kind.is_a64 else lanes
    choices = _MAX_COORDINATES if kind in _TYPED else 1
    return range(sent + addresses, sent + addresses + choices), range(returned, returned + 1)


def _amount(lengths: range) -> str:
    if len(lengths) == 1:
        return str(lengths[0])
    return f"{lengths[0]} to {lengths[-1]}" + (f" in steps of {lengths.step}" if lengths.step > 1 else "")


@rule(SENDS)
def message_length(it: Subject) -> Problems:
    """The payload and the response are as long as the message's other fields make them."""
    message = _message(it)
    if message is None:
        return
    if not message.mlen or message.rlen > _MAX_RESPONSE:
        yield f"mlen is {message.mlen} and rlen {message.rlen}; they range from 1 to 15 and from 0 to {_MAX_RESPONSE}"
    elif message.kind and (lengths := _lengths(message, message.kind)):
        body = message.mlen + (data_length(it.inst) or 0) - message.header
        if body not in lengths[0]:
            yield f"{message.kind.title} sends {plural(body, 'register')} besides any header, not {_amount(lengths[0])}"
        if message.rlen not in lengths[1]:
            yield f"{message.kind.title} asks for {plural(message.rlen, 'register')}, not {_amount(lengths[1])}"
