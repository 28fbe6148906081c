"""Message descriptors, to and from their bits."""

from functools import cache, lru_cache
from typing import Any

from attrs import field, frozen

from irval.backend_gen.isa.errors import DecodeError, EncodeError
from irval.backend_gen.isa.fields import Field, Fields
from irval.backend_gen.isa.instruction import Instruction
from irval.backend_gen.isa.message_kinds import (
    BTI_STATELESS,
    HAS_SURFACE,
    LENGTHS,
    SURFACE,
    TYPE_FIELDS,
    AtomicOp,
    Msg,
)
from irval.backend_gen.isa.opcodes import Op, Sfid
from irval.backend_gen.isa.operands import Reg, null
from irval.backend_gen.isa.targets import Target
from irval.errors import require_type

_DATA_LENGTH = Field("data length", "9:6")  # In the extended descriptor.


@frozen
class Message:
    """What a send's descriptor says, in natural units.

    `mlen` and `rlen` count the registers sent and returned. Each kind of message uses only some of the keywords.
    """

    kind: Msg | None
    mlen: int = 1
    rlen: int = 0
    header: bool = False

    bti: int = field(default=BTI_STATELESS, kw_only=True)
    simd: int = field(default=8, kw_only=True)  # 4 stands for SIMD4x2.
    slot_group: int = field(default=0, kw_only=True)  # 1: a SIMD8 message works on channels 8 to 15.
    channels: int = field(default=1, kw_only=True)  # Those that are enabled; x is bit 0.
    element_size: int = field(default=4, kw_only=True)
    elements: int = field(default=1, kw_only=True)
    owords: int = field(default=2, kw_only=True)
    high_oword: bool = field(default=False, kw_only=True)  # A single oword, in the upper half of its register.
    unaligned: bool = field(default=False, kw_only=True)
    registers: int = field(default=1, kw_only=True)
    offset: int = field(default=0, kw_only=True)  # Bytes into the thread's scratch space.
    dword_channels: bool = field(default=False, kw_only=True)
    invalidate: bool = field(default=False, kw_only=True)
    atomic: AtomicOp | None = field(default=None, kw_only=True)
    returns: bool = field(default=False, kw_only=True)
    commit: bool = field(default=False, kw_only=True)
    flush: int = field(default=0, kw_only=True)
    sampler: int = field(default=0, kw_only=True)
    subtype: int = field(default=0, kw_only=True)
    last: bool = field(default=False, kw_only=True)
    acknowledge: bool = field(default=False, kw_only=True)
    notify: int = field(default=0, kw_only=True)
    keep_urb: bool = field(default=True, kw_only=True)

    # Set by decoding alone. With no kind, `problem` may say which field of a known type is reserved.
    type: int = field(default=0, kw_only=True, eq=False)
    problem: str = field(default="", kw_only=True, eq=False)


def encode_message(message: Message, target: Target) -> tuple[Sfid, int]:
    """The shared function and the descriptor that send `message`, or an `EncodeError`."""
    require_type("message", message, Message, "a Message")
    require_type("target", target, Target, "a Target")
    kind = message.kind
    if kind is None or target not in kind.targets:
        raise EncodeError(f"{target} has no {kind.title if kind else 'unnamed'} message")
    desc = TYPE_FIELDS[kind.sfid].put(kind.type) | kind.always
    try:
        for key, bits in (LENGTHS | kind.fields(target)).items():
            desc |= bits.put(_value(message, key))
    except EncodeError as error:
        raise EncodeError(f"{kind.title}: {error}") from None
    return kind.sfid, desc


def _value(message: Message, key: str) -> Any:
    """The attribute that a field's key names, or a tuple of them if it names several."""
    return tuple(getattr(message, name) for name in key.split()) if " " in key else getattr(message, key)


@lru_cache(maxsize=4096)
def decode_message(sfid: int, desc: int, target: Target) -> Message:
    """What a descriptor says. Its kind is None if the type has no name here, or a field holds a reserved code."""
    require_type("target", target, Target, "a Target")
    type = TYPE_FIELDS[sfid].get(desc) if sfid in TYPE_FIELDS else 0
    problem = ""
    for kind in _kinds(sfid, type, target):
        if desc & kind.always == kind.always:
            try:
                return Message(kind, type=type, **_read(LENGTHS | kind.fields(target), desc))
            except DecodeError as error:
                problem = f"{kind.title} whose {error}"
                break
    known_fields = LENGTHS | SURFACE if sfid in HAS_SURFACE else LENGTHS
    return Message(None, type=type, problem=problem, **_read(known_fields, desc))


@cache
def _kinds(sfid: int, type: int, target: Target) -> list[Msg]:
    def matches(kind: Msg) -> bool:
        # A scratch message keeps two of its fields, and a reserved bit, in the low bits of the type.
        return kind.type == (type & ~0b111 if kind.is_scratch else type)

    return [kind for kind in Msg if kind.sfid == sfid and target in kind.targets and matches(kind)]


def _read(fields: Fields, desc: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, bits in fields.items():
        value = bits.get(desc)
        if " " in key:
            found.update(zip(key.split(), value, strict=True))
        else:
            found[key] = value
    return found


def send(
    message: Message,
    target: Target,
    exec_size: int,
    dst: Reg | None,
    payload: Reg,
    data: Reg | None = None,
    data_length: int = 0,
    **options: Any,
) -> Instruction:
    """The instruction that sends `message`: a `sends`, if `data` holds a second part of `data_length` registers."""
    require_type("message", message, Message, "a Message")
    require_type("target", target, Target, "a Target")
    require_type("payload", payload, Reg, "a Reg")
    sfid, desc = encode_message(message, target)
    op, srcs = (Op.SEND, (payload,)) if data is None else (Op.SENDS, (payload, data))
    ex_desc = _DATA_LENGTH.put(data_length)
    return Instruction(op, exec_size, dst or null(), srcs, sfid=sfid, desc=desc, ex_desc=ex_desc, **options)


def data_length(instruction: Instruction) -> int | None:
    """The registers in the second part of a send's payload, or None if only a register knows."""
    return None if isinstance(instruction.ex_desc, Reg) else _DATA_LENGTH.code(instruction.ex_desc)
