"""Message descriptors: to and from their bits, and in words."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from attrs import field, frozen

from irval.backend_gen.isa.instruction import Instruction
from irval.backend_gen.isa.message_kinds import (
    BTI_SLM,
    BTI_STATELESS,
    BTI_STATELESS_NON_COHERENT,
    HAS_SURFACE,
    LENGTHS,
    SURFACE,
    TYPE_FIELDS,
    AtomicOp,
    Fields,
    Msg,
)
from irval.backend_gen.isa.opcodes import Op, Sfid
from irval.backend_gen.isa.operands import Reg, null
from irval.backend_gen.isa.targets import DecodeError, EncodeError, Target
from irval.text import plural

_DATA_LENGTH_SHIFT = 6


@frozen
class Message:
    """A descriptor. `mlen` and `rlen` count the registers sent and returned; each kind uses only some of the rest."""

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
    """The shared function and the descriptor."""
    kind = message.kind
    if kind is None or kind.first > target.gen:
        raise EncodeError(f"{target} has no {kind.title if kind else 'unnamed'} message")
    desc = TYPE_FIELDS[kind.sfid].put(kind.type) | kind.always
    try:
        for key, bits in (LENGTHS | kind.fields(target)).items():
            desc |= bits.put(_value(message, key))
    except EncodeError as error:
        raise EncodeError(f"{kind.title}: {error}") from None
    return kind.sfid, desc


def _value(message: Message, key: str) -> Any:
    return tuple(getattr(message, name) for name in key.split()) if " " in key else getattr(message, key)


@lru_cache(maxsize=4096)
def decode_message(sfid: int, desc: int, target: Target) -> Message:
    """What a descriptor says. Its kind is None if the type has no name here, or a field holds a reserved code."""
    type = TYPE_FIELDS[sfid].get(desc) if sfid in TYPE_FIELDS else 0
    problem = ""
    for kind in _kinds(sfid, type, target):
        if desc & kind.always == kind.always:
            try:
                return Message(kind, type=type, **_read(LENGTHS | kind.fields(target), desc))
            except DecodeError as error:
                problem = f"{kind.title} whose {error}"
                break
    return Message(
        None, type=type, problem=problem, **_read(LENGTHS | SURFACE if sfid in HAS_SURFACE else LENGTHS, desc)
    )


@cache
def _kinds(sfid: int, type: int, target: Target) -> list[Msg]:
    def matches(kind: Msg) -> bool:
        # A scratch message keeps two of its fields, and a reserved bit, in the low bits of the type.
        return kind.type == (type & ~7 if kind in (Msg.SCRATCH_READ, Msg.SCRATCH_WRITE) else type)

    return [kind for kind in Msg if kind.sfid == sfid and kind.first <= target.gen and matches(kind)]


def _read(fields: Fields, desc: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, bits in fields.items():
        value = bits.get(desc)
        found.update(zip(key.split(), value, strict=True) if " " in key else [(key, value)])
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
    sfid, desc = encode_message(message, target)
    op, srcs = (Op.SEND, (payload,)) if data is None else (Op.SENDS, (payload, data))
    ex_desc = data_length << _DATA_LENGTH_SHIFT
    return Instruction(op, exec_size, dst or null(), srcs, sfid=sfid, desc=desc, ex_desc=ex_desc, **options)


def data_length(instruction: Instruction) -> int | None:
    """The registers in the second part of a send's payload, or None if only a register knows."""
    return None if isinstance(instruction.ex_desc, Reg) else instruction.ex_desc >> _DATA_LENGTH_SHIFT & 0xF


_UNITS = {sfid.value: sfid.name.lower().replace("_", " ") for sfid in Sfid} | {
    Sfid.NULL: "null function",
    Sfid.SPAWNER: "thread spawner",
    Sfid.URB: "URB",
    Sfid.VME: "video motion estimation",
    Sfid.CRE: "check and refinement engine",
}
_SURFACES = {
    BTI_SLM: " (shared local memory)",
    BTI_STATELESS: " (stateless)",
    BTI_STATELESS_NON_COHERENT: " (stateless, non-coherent)",
}
_RENDER_TARGET_FORMS = ("SIMD16", "SIMD16 replicated", "SIMD8 dual source low", "SIMD8 dual source high", "SIMD8")
_ELEMENTS = {1: "byte", 2: "word", 4: "dword", 8: "qword"}


def _when(text: str) -> Callable[[Any], str]:
    return lambda is_set: text if is_set else ""


# How each attribute reads, in the order in which they are told.
_WORDING: dict[str, Callable[[Any], str]] = {
    "atomic": lambda op: op.name.lower(),
    "returns": _when("with return"),
    "bti": lambda bti: f"bti {bti}{_SURFACES.get(bti, '')}",
    "sampler": "sampler {}".format,
    "channels": lambda mask: "channel mask " + "".join(name for bit, name in enumerate("xyzw") if mask >> bit & 1),
    "simd": lambda simd: "SIMD4x2" if simd == 4 else f"SIMD{simd}",
    "subtype": lambda form: _RENDER_TARGET_FORMS[form] if form < len(_RENDER_TARGET_FORMS) else f"subtype {form}",
    "slot_group": _when("high slots"),
    "element_size": lambda size: f"{_ELEMENTS[size]} elements",
    "elements": lambda count: f"{count} per channel" if count > 1 else "",
    "owords": lambda count: plural(count, "oword"),
    "high_oword": _when("high half"),
    "unaligned": _when("unaligned"),
    "registers": lambda count: plural(count, "register"),
    "offset": "at offset {:#x}".format,
    "dword_channels": _when("dword channels"),
    "invalidate": _when("invalidate after read"),
    "commit": _when("commit"),
    "flush": lambda caches: f"flush {caches:#x}" if caches else "",
    "last": _when("last render target"),
    "acknowledge": _when("acknowledge"),
    "notify": _when("notify"),
}


def explain_send(instruction: Instruction, target: Target) -> str:
    """A send in words: `data cache 1: untyped surface read, bti 2, channel mask x, SIMD16; mlen 2, rlen 2`."""
    unit = _UNITS.get(instruction.sfid, f"shared function {instruction.sfid}")
    second = data_length(instruction)
    if isinstance(instruction.ex_desc, Reg) and not instruction.sfid:
        unit = f"the shared function in a0.{instruction.ex_desc.subreg}"
    if isinstance(instruction.desc, Reg):
        return f"{unit}: the descriptor is in a0.0"
    message = decode_message(instruction.sfid, instruction.desc, target)
    more = "+?" if second is None else f"+{second}" if len(instruction.srcs) == 2 else ""
    lengths = f"mlen {message.mlen}{more}, rlen {message.rlen}{', header' * message.header}"
    if second is None and not instruction.sfid:
        return f"{unit}; {lengths}"
    if message.kind is None:
        what = f"type {message.type}" if instruction.sfid in TYPE_FIELDS else f"control {instruction.desc & 0x7FFFF:#x}"
        title = f"{what} ({message.problem})" if message.problem else what
        names = set(SURFACE if instruction.sfid in HAS_SURFACE else ())
    else:
        title = message.kind.title
        if message.kind is Msg.RENDER_TYPED_WRITE and target is Target.SKL:
            title += " (Gen9 takes this type as a render target read)"
        names = {name for key in message.kind.fields(target) for name in key.split()}
    details = (wording(getattr(message, name)) for name, wording in _WORDING.items() if name in names)
    return f"{unit}: {', '.join([title, *filter(None, details)])}; {lengths}"
