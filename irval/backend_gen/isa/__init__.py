"""The instruction set of Haswell, Broadwell and Skylake GPUs.

Names load on first use, because many commands need only `Target`.
"""

from typing import TYPE_CHECKING

from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.backend_gen.isa.assembler import assemble
    from irval.backend_gen.isa.decoder import decode, decode_all
    from irval.backend_gen.isa.encoder import encode, set_breakpoint
    from irval.backend_gen.isa.errors import DecodeError, EncodeError
    from irval.backend_gen.isa.explain import explain_send
    from irval.backend_gen.isa.instruction import Decoded, Instruction, Label, Undecodable
    from irval.backend_gen.isa.legality.checker import Violation, check, check_workarounds
    from irval.backend_gen.isa.listing import disassemble
    from irval.backend_gen.isa.message_kinds import Msg
    from irval.backend_gen.isa.messages import Message, decode_message, encode_message, send
    from irval.backend_gen.isa.opcodes import Cond, Op, Pred
    from irval.backend_gen.isa.operands import Type, grf, imm, null
    from irval.backend_gen.isa.syntax import format_instruction
    from irval.backend_gen.isa.targets import Target

__all__ = [
    "Cond",
    "DecodeError",
    "Decoded",
    "EncodeError",
    "Instruction",
    "Label",
    "Message",
    "Msg",
    "Op",
    "Pred",
    "Target",
    "Type",
    "Undecodable",
    "Violation",
    "assemble",
    "check",
    "check_workarounds",
    "decode",
    "decode_all",
    "decode_message",
    "disassemble",
    "encode",
    "encode_message",
    "explain_send",
    "format_instruction",
    "grf",
    "imm",
    "null",
    "send",
    "set_breakpoint",
]

__getattr__ = lazy_names(
    __name__,
    {
        "assembler": ["assemble"],
        "decoder": ["decode", "decode_all"],
        "encoder": ["encode", "set_breakpoint"],
        "errors": ["DecodeError", "EncodeError"],
        "explain": ["explain_send"],
        "instruction": ["Decoded", "Instruction", "Label", "Undecodable"],
        "legality.checker": ["Violation", "check", "check_workarounds"],
        "listing": ["disassemble"],
        "message_kinds": ["Msg"],
        "messages": ["Message", "decode_message", "encode_message", "send"],
        "opcodes": ["Cond", "Op", "Pred"],
        "operands": ["Type", "grf", "imm", "null"],
        "syntax": ["format_instruction"],
        "targets": ["Target"],
    },
)
