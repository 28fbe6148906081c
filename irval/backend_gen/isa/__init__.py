"""The instruction set of Haswell, Broadwell and Skylake GPUs."""

from irval.backend_gen.isa.assembler import Assembly, assemble
from irval.backend_gen.isa.decoder import decode, decode_all
from irval.backend_gen.isa.encoder import encode, set_breakpoint
from irval.backend_gen.isa.errors import DecodeError, EncodeError
from irval.backend_gen.isa.explain import explain_send
from irval.backend_gen.isa.instruction import (
    Decoded,
    Flag,
    Instruction,
    Label,
    Undecodable,
    element_offsets,
    written_channels,
)
from irval.backend_gen.isa.legality.checker import Violation, check
from irval.backend_gen.isa.listing import comment, disassemble
from irval.backend_gen.isa.message_kinds import BTI_SLM, BTI_STATELESS, BTI_STATELESS_NON_COHERENT, AtomicOp, Msg
from irval.backend_gen.isa.messages import Message, data_length, decode_message, encode_message, send
from irval.backend_gen.isa.opcodes import LOGIC_OPS, Cond, Form, MathFn, Op, Pred, Sfid, ThreadControl
from irval.backend_gen.isa.operands import (
    PACKED,
    SCALAR,
    File,
    Imm,
    Indirect,
    Operand,
    Reg,
    Region,
    Type,
    acc,
    arf,
    grf,
    imm,
    indirect,
    null,
)
from irval.backend_gen.isa.syntax import format_instruction
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT, Target

__all__ = [
    "BTI_SLM",
    "BTI_STATELESS",
    "BTI_STATELESS_NON_COHERENT",
    "GRF_BYTES",
    "GRF_COUNT",
    "LOGIC_OPS",
    "PACKED",
    "SCALAR",
    "Assembly",
    "AtomicOp",
    "Cond",
    "DecodeError",
    "Decoded",
    "EncodeError",
    "File",
    "Flag",
    "Form",
    "Imm",
    "Indirect",
    "Instruction",
    "Label",
    "MathFn",
    "Message",
    "Msg",
    "Op",
    "Operand",
    "Pred",
    "Reg",
    "Region",
    "Sfid",
    "Target",
    "ThreadControl",
    "Type",
    "Undecodable",
    "Violation",
    "acc",
    "arf",
    "assemble",
    "check",
    "comment",
    "data_length",
    "decode",
    "decode_all",
    "decode_message",
    "disassemble",
    "element_offsets",
    "encode",
    "encode_message",
    "explain_send",
    "format_instruction",
    "grf",
    "imm",
    "indirect",
    "null",
    "send",
    "set_breakpoint",
    "written_channels",
]
