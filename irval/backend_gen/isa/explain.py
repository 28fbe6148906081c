"""A send in words, for the comments of a listing."""

from collections.abc import Callable
from typing import Any

from irval.backend_gen.isa.fields import Field
from irval.backend_gen.isa.instruction import Instruction
from irval.backend_gen.isa.message_kinds import (
    BTI_SLM,
    BTI_STATELESS,
    BTI_STATELESS_NON_COHERENT,
    HAS_SURFACE,
    SURFACE,
    TYPE_FIELDS,
    Msg,
)
from irval.backend_gen.isa.messages import Message, data_length, decode_message
from irval.backend_gen.isa.opcodes import Sfid
from irval.backend_gen.isa.operands import Reg, channel_letters
from irval.backend_gen.isa.targets import Target
from irval.errors import require_type
from irval.text import plural

_FUNCTION_CONTROL = Field("function control", "18:0")  # All of a descriptor but its lengths and header bit.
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
    "channels": lambda mask: f"channel mask {channel_letters(mask)}",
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
    require_type("instruction", instruction, Instruction, "an Instruction")
    require_type("target", target, Target, "a Target")
    unit = _UNITS.get(instruction.sfid, f"shared function {instruction.sfid}")
    if isinstance(instruction.ex_desc, Reg) and not instruction.sfid:
        unit = f"the shared function in a0.{instruction.ex_desc.subreg}"
    if isinstance(instruction.desc, Reg):
        return f"{unit}: the descriptor is in a0.0"
    message = decode_message(instruction.sfid, instruction.desc, target)
    lengths = _explain_lengths(instruction, message)
    if isinstance(instruction.ex_desc, Reg) and not instruction.sfid:
        return f"{unit}; {lengths}"
    if message.kind is None:
        control = _FUNCTION_CONTROL.code(instruction.desc)
        what = f"type {message.type}" if instruction.sfid in TYPE_FIELDS else f"control {control:#x}"
        title = f"{what} ({message.problem})" if message.problem else what
        names = set(SURFACE if instruction.sfid in HAS_SURFACE else ())
    else:
        title = message.kind.title
        if message.kind is Msg.RENDER_TYPED_WRITE and target.has_render_target_read:
            title += " (Gen9 takes this type as a render target read)"
        names = {name for key in message.kind.fields(target) for name in key.split()}
    details = (wording(getattr(message, name)) for name, wording in _WORDING.items() if name in names)
    return f"{unit}: {', '.join([title, *filter(None, details)])}; {lengths}"


def _explain_lengths(instruction: Instruction, message: Message) -> str:
    sent = str(message.mlen)
    second_part = data_length(instruction)
    if second_part is None:
        sent += "+?"
    elif len(instruction.srcs) == 2:
        sent += f"+{second_part}"
    header = ", header" if message.header else ""
    return f"mlen {sent}, rlen {message.rlen}{header}"
