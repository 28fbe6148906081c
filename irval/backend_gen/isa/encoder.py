"""Instructions to bytes. What has no encoding is an `EncodeError`; whether the rest is legal is for `legality`."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

import attrs
from attrs import evolve

from irval.backend_gen.isa.errors import EncodeError
from irval.backend_gen.isa.fields import Fields
from irval.backend_gen.isa.instruction import Instruction
from irval.backend_gen.isa.layouts import (
    ARF,
    COMPACT_BIT,
    DOUBLE_SWIZZLES,
    FILE_SHIFT,
    GRF,
    IMMEDIATE,
    NATIVE_SIZE,
    OPCODE_MASK,
    OPTION_NAMES,
    RETURN_REGION,
    NativeFormat,
    native_format,
)
from irval.backend_gen.isa.opcodes import Form, Op
from irval.backend_gen.isa.operands import ARCHITECTURE_FILES, NO_MME, SCALAR, File, Imm, Operand, Reg, Type, arf
from irval.backend_gen.isa.targets import Target
from irval.errors import require_type
from irval.text import plural

_IP = arf(File.IP)
_NULL = arf(File.NULL)
_NULL_DWORD = arf(File.NULL, type=Type.D)
_DESCRIPTOR = arf(File.A)
_DWORD, _WORD = Imm(0, Type.D), Imm(0, Type.W)
_WORD_JUMPS = {Op.IF, Op.ELSE, Op.ENDIF, Op.WHILE}  # With word jumps, these give src1 the type :w, and the others :d.
_TERNARY_CODES = {op.code for op in Op if op.form is Form.TERNARY}
_BREAKPOINT_BIT = 1 << 30
_COMPACT_BREAKPOINT_BIT = 1 << 7  # A compacted three-source instruction keeps the native bit.


def encode(instruction: Instruction, target: Target) -> bytes:
    """The 16 bytes of the instruction's native form, or an `EncodeError` that names the field at fault."""
    require_type("instruction", instruction, Instruction, "an Instruction")
    require_type("target", target, Target, "a Target")
    return encode_word(instruction, native_format(target)).to_bytes(NATIVE_SIZE, "little")


def set_breakpoint(code: bytearray, offset: int, enabled: bool = True) -> None:
    """Sets or clears the breakpoint bit of the instruction at `offset`, native or compacted."""
    require_type("code", code, bytearray, "a bytearray")
    word = int.from_bytes(code[offset : offset + 4], "little")
    is_ternary = word & OPCODE_MASK in _TERNARY_CODES
    bit = _COMPACT_BREAKPOINT_BIT if word & COMPACT_BIT and not is_ternary else _BREAKPOINT_BIT
    code[offset : offset + 4] = (word | bit if enabled else word & ~bit).to_bytes(4, "little")


def encode_word(inst: Instruction, native: NativeFormat) -> int:
    """The native form, as one number."""
    op = inst.op
    if native.opcodes.get(op.code) is not op:
        raise EncodeError(f"{native.target} has no {op.mnemonic}")
    if op.form is Form.TERNARY and inst.exec_size == 1 and not inst.align16:
        inst = _scalar_ternary(inst)
    absent, read_absent, defaults = _absent_options(native.target, op.form)
    if read_absent(inst) != defaults:
        name = next(name for name, default in zip(absent, defaults, strict=True) if getattr(inst, name) != default)
        raise EncodeError(f"{op.mnemonic} has no {name.replace('_', ' ')} on {native.target}")
    word = op.code
    for name, field in native.options[op.form].items():
        value = getattr(inst, name)
        if value or name in ("math", "exec_size"):  # For the others, a false value is code 0.
            word |= field.put(value)
    if op.form is Form.NULLARY:
        return word

    is_macro = inst.is_macro
    if is_macro and not native.target.has_math_macros:
        raise EncodeError(f"{native.target} has no math macros")
    align16 = inst.align16 or is_macro or op.form is Form.TERNARY
    header = native.header
    word |= header["align16"].put(align16) | header["pred16" if align16 else "pred1"].put(inst.pred)
    if inst.pred or inst.cond or (is_macro and op is Op.MATH):
        if op is Op.DIM:
            raise EncodeError("the immediate of dim leaves no room to name a flag")
        word |= header["ternary_flag" if op.form is Form.TERNARY else "flag"].put(inst.flag)
    return word | _OPERANDS[op.form](_Writer(native, align16, is_macro), inst)


@cache
def _absent_options(target: Target, form: Form) -> tuple[list[str], Callable[[Instruction], Any], tuple[Any, ...]]:
    """The options that other forms have and this one lacks, a way to read them all, and their defaults."""
    names = sorted(OPTION_NAMES - native_format(target).options[form].keys())
    return names, attrgetter(*names), tuple(attrs.fields_dict(Instruction)[name].default for name in names)


def _scalar_ternary(inst: Instruction) -> Instruction:
    """Align16 has no single channel, so run a whole row and let the write mask keep one element."""
    if inst.dst is None:
        return inst
    is_double = inst.dst.type.size == 8
    exec_size = inst.dst.type.align16_row
    channel = inst.dst.subreg % exec_size
    if channel and (inst.pred or inst.cond or not inst.no_mask):
        raise EncodeError(f"a scalar {inst.op.mnemonic} into this subregister needs NoMask and cannot use a flag")
    offset = inst.dst.offset - channel * inst.dst.type.size
    writemask = 0b11 << 2 * channel if is_double else 1 << channel
    dst = evolve(inst.dst, offset=offset, region=SCALAR, writemask=writemask)
    sources = tuple(evolve(src, region=SCALAR) if isinstance(src, Reg) else src for src in inst.srcs)
    return evolve(inst, exec_size=exec_size, dst=dst, srcs=sources, align16=True)


class _Writer:
    """Gives the bits of one instruction's operands."""

    def __init__(self, native: NativeFormat, align16: bool, is_macro: bool) -> None:
        self.native = native
        self.align16 = align16
        self.is_macro = is_macro

    def payload(self, name: str, value: object) -> int:
        return self.native.payload[name].put(value)

    def register(self, fields: Fields, reg: Reg, aligned: bool) -> int:
        """Which register it is. An `aligned` one has no bits for offsets below 16 bytes."""
        is_general = reg.file is File.GRF
        word = fields["type"].put(reg.type) if "type" in fields else 0
        if "bank" in fields:
            word |= fields["bank"].put(GRF if is_general else ARF)
        elif not is_general:
            raise EncodeError(f"{_operand_name(fields)} must be a general register")
        if reg.indirect is not None:
            if "is_indirect" not in fields or not is_general:
                raise EncodeError(f"{_operand_name(fields)} cannot be indirect")
            offset = fields["address_offset16" if aligned else "address_offset"].put(reg.indirect.offset)
            return word | fields["is_indirect"].put(True) | fields["address_subreg"].put(reg.indirect.subreg) | offset
        if not is_general and not 0 <= reg.nr < ARCHITECTURE_FILES[reg.file].registers:
            raise EncodeError(f"there is no {reg.file.name.lower()}{reg.nr}")
        word |= fields["nr"].put(reg.nr if is_general else reg.file << FILE_SHIFT | reg.nr)
        if not reg.offset:
            return word
        field = fields.get("offset16" if aligned else "offset")
        if field is None:
            raise EncodeError(f"{_operand_name(fields)} must start a register")
        return word | field.put(reg.offset)

    def dst(self, reg: Reg) -> int:
        fields = self.native.dst
        word = self.register(fields, reg, self.align16) | fields["stride"].put(reg.region.dst_stride)
        return word | self._writemask(fields, reg)

    def source(self, index: int, operand: Operand) -> int:
        fields = self.native.sources[index]
        if isinstance(operand, Imm):
            return self._immediate(fields, operand, index)
        vstride, width, hstride = operand.region
        if vstride is None and (self.align16 or operand.indirect is None):
            raise EncodeError("one address per row needs Align1 indirect addressing")
        word = self.register(fields, operand, self.align16) | self._modifiers(fields, operand)
        if not self.align16:
            return word | fields["vstride"].put(vstride) | fields["width"].put(width) | fields["hstride"].put(hstride)
        row = operand.type.align16_row
        if (width, hstride) != (row, 1):
            _require_packed(operand, index)
            vstride = row
        return word | fields["vstride"].put(vstride) | self._swizzle(fields, operand)

    def ternary_dst(self, reg: Reg) -> int:
        fields = self.native.ternary_dst
        return self.register(fields, reg, aligned=False) | self._writemask(fields, reg)

    def ternary_source(self, index: int, inst: Instruction) -> int:
        fields, reg, shared = self.native.ternary_sources[index], inst.srcs[index], inst.srcs[0].type
        if not isinstance(reg, Reg):
            raise EncodeError(f"{inst.op.mnemonic} takes no immediate")
        word = self._modifiers(fields, reg)
        if "is_half" in fields and {shared, reg.type} <= {Type.F, Type.HF}:
            word |= fields["is_half"].put(reg.type is Type.HF)
            reg = reg.retype(shared)
        if reg.type is not shared:
            raise EncodeError(f"the sources of {inst.op.mnemonic} share one type")
        if not reg.region.is_scalar:
            _require_packed(reg, index)
        elif reg.type is not Type.DF:
            word |= fields["replicate"].put(True)
        elif inst.exec_size <= 2:
            # Replication copies 32 bits, so a double is picked from its row by a swizzle.
            in_row = reg.offset & Type.DF.size
            reg = evolve(reg, offset=reg.offset - in_row, swizzle=DOUBLE_SWIZZLES[in_row])
        else:
            raise EncodeError(f"{inst.op.mnemonic} cannot broadcast a double to {inst.exec_size} channels")
        return word | self.register(fields, reg, aligned=False) | self._swizzle(fields, reg)

    def _immediate(self, fields: Fields, operand: Imm, index: int) -> int:
        bits, size = operand.bits, operand.type.immediate_bits
        if bits >> size:
            raise EncodeError(f"{bits:#x} is not the bits of a :{operand.type.suffix}")
        if size == 64 and index == 1:
            raise EncodeError("a 64-bit immediate must be the only source")
        word = fields["bank"].put(IMMEDIATE) | fields["immediate_type"].put(operand.type)
        if size == 16:
            bits |= bits << 16  # The hardware wants a word in both halves of the field.
        return word | self.payload("immediate64" if size == 64 else "immediate32", bits)

    @staticmethod
    def _modifiers(fields: Fields, reg: Reg) -> int:
        return (fields["negate"].mask if reg.negate else 0) | (fields["absolute"].mask if reg.absolute else 0)

    def _swizzle(self, fields: Fields, reg: Reg) -> int:
        return _mme(fields, reg) if self.is_macro else fields["swizzle"].put(reg.swizzle)

    def _writemask(self, fields: Fields, reg: Reg) -> int:
        if reg.negate or reg.absolute:
            raise EncodeError("a destination takes no source modifier")
        if not self.align16:
            return 0
        if reg.region.dst_stride != 1:
            raise EncodeError("an Align16 destination must be packed")
        return _mme(fields, reg) if self.is_macro else fields["writemask"].put(reg.writemask)


def _operand_name(fields: Fields) -> str:
    """`dst`, `src0` and so on, which starts the name of each of the operand's fields."""
    return fields["nr"].name.split()[0]


def _mme(fields: Fields, reg: Reg) -> int:
    return fields["mme"].put(NO_MME if reg.mme is None else reg.mme)


def _require_packed(reg: Reg, index: int) -> None:
    vstride, width, hstride = reg.region
    if vstride != width or (hstride != 1 and width != 1):
        raise EncodeError(f"src{index}'s region {reg.region} has no Align16 form")


def _operands(inst: Instruction, count: int) -> tuple[Reg, tuple[Operand, ...]]:
    if inst.dst is None or len(inst.srcs) != count:
        raise EncodeError(f"{inst.op.mnemonic} takes a destination and {plural(count, 'source')}")
    return inst.dst, inst.srcs


def _only_register(inst: Instruction) -> Reg:
    if len(inst.srcs) != 1 or not isinstance(inst.srcs[0], Reg):
        alternative = ", or a jip" if inst.op.is_branch else ""
        raise EncodeError(f"{inst.op.mnemonic} takes one register source{alternative}")
    return inst.srcs[0]


def _basic(writer: _Writer, inst: Instruction) -> int:
    dst, srcs = _operands(inst, inst.op.source_count(inst.math))
    if len(srcs) == 2:
        if isinstance(srcs[0], Imm):
            raise EncodeError("only the last source can be an immediate")
        return writer.dst(dst) | writer.source(0, srcs[0]) | writer.source(1, srcs[1])
    if inst.op is not Op.DIM:
        return writer.dst(dst) | writer.source(0, srcs[0])
    if not isinstance(srcs[0], Imm) or srcs[0].type is not Type.DF:
        raise EncodeError("dim takes a :df immediate")
    return writer.dst(dst) | writer.source(0, Imm(0, Type.F)) | writer.payload("immediate64", srcs[0].bits)


def _ternary(writer: _Writer, inst: Instruction) -> int:
    word = writer.ternary_dst(_operands(inst, 3)[0])
    for index in range(3):
        word |= writer.ternary_source(index, inst)
    return word


def _send(writer: _Writer, inst: Instruction) -> int:
    native = writer.native
    dst_fields, *source_fields = native.send_operands[inst.op.form]
    dst, srcs = _operands(inst, len(source_fields))
    word = writer.register(dst_fields, dst, aligned=True)
    for fields, src in zip(source_fields, srcs, strict=True):
        if not isinstance(src, Reg):
            raise EncodeError("a message's payload must be in registers")
        word |= writer.register(fields, src, aligned=True)
    if not isinstance(inst.desc, Reg):
        word |= writer.payload("desc", inst.desc)
    elif (inst.desc.file, inst.desc.address) != (File.A, 0):
        raise EncodeError("the only register that can hold a descriptor is a0.0")

    if inst.op.form is Form.SEND:
        word |= native.dst["stride"].put(1) | writer.payload("ex_desc", inst.ex_desc)
        descriptor = _DESCRIPTOR if isinstance(inst.desc, Reg) else Imm(0)
        return word | _Writer(native, align16=False, is_macro=False).source(1, descriptor)
    word |= writer.payload("desc_in_register", isinstance(inst.desc, Reg))
    if not isinstance(inst.ex_desc, Reg):
        return word | writer.payload("split_ex_desc", inst.ex_desc)
    if inst.ex_desc.file is not File.A:
        raise EncodeError("the only register that can hold an extended descriptor is a0")
    return word | writer.payload("ex_desc_in_register", True) | writer.payload("ex_desc_offset", inst.ex_desc.address)


def _wait(writer: _Writer, inst: Instruction) -> int:
    notification = _only_register(inst)
    return writer.dst(Reg(notification.file, notification.nr, notification.offset)) | writer.source(0, notification)


def _return(writer: _Writer, inst: Instruction) -> int:
    return _implied(writer, _NULL) | writer.source(0, evolve(_only_register(inst), region=RETURN_REGION))


def _implied(writer: _Writer, dst: Reg, *sources: Operand) -> int:
    """The operands that assembly does not show, but whose fields the hardware wants filled."""
    plain = _Writer(writer.native, align16=False, is_macro=False)
    return plain.dst(dst) | sum(plain.source(index, source) for index, source in enumerate(sources))


def _structured(writer: _Writer, inst: Instruction) -> int:
    op, target = inst.op, writer.native.target
    if op in (Op.BRD, Op.BRC):
        if inst.jip is None:
            return _implied(writer, _IP.retype(Type.D)) | writer.source(0, _only_register(inst))
        word = _implied(writer, _IP.retype(Type.D), _WORD if target.has_word_jumps else _DWORD)
    elif target.has_word_jumps:
        word = _implied(writer, _NULL_DWORD, _NULL_DWORD, _WORD if op in _WORD_JUMPS else _DWORD)
    else:
        word = _implied(writer, _NULL, _DWORD) if op.form is Form.JIP_UIP else _implied(writer, _NULL, _NULL, _DWORD)
    word |= writer.payload("jip", inst.jip)
    return word | (writer.payload("uip", inst.uip) if op.has_uip(target) else 0)


def _jump(writer: _Writer, inst: Instruction) -> int:
    if inst.op is Op.JMPI:
        word = _implied(writer, _IP, _IP)
    elif inst.dst is None:
        raise EncodeError(f"{inst.op.mnemonic} takes a destination for its return address")
    else:
        word = writer.dst(inst.dst) | writer.source(0, evolve(_NULL, region=RETURN_REGION))
    if inst.jip is None:
        return word | writer.source(1, _only_register(inst))
    # The hardware counts a jmpi from the instruction after it.
    distance = inst.jip - NATIVE_SIZE if inst.op is Op.JMPI and isinstance(inst.jip, int) else inst.jip
    return word | writer.source(1, _DWORD) | writer.payload("distance", distance)


_OPERANDS: dict[Form, Callable[[_Writer, Instruction], int]] = {
    Form.UNARY: _basic,
    Form.BINARY: _basic,
    Form.MATH: _basic,
    Form.TERNARY: _ternary,
    Form.SEND: _send,
    Form.SPLIT_SEND: _send,
    Form.WAIT: _wait,
    Form.RETURN: _return,
    Form.JIP: _structured,
    Form.JIP_UIP: _structured,
    Form.JMPI: _jump,
    Form.CALL: _jump,
}
