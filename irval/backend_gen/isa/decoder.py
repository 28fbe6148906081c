"""Bytes to instructions."""

from collections.abc import Callable
from typing import Any

from attrs import evolve

from irval.backend_gen.isa.compaction import expand
from irval.backend_gen.isa.errors import DecodeError
from irval.backend_gen.isa.fields import Fields
from irval.backend_gen.isa.instruction import Decoded, Instruction, Undecodable
from irval.backend_gen.isa.layouts import (
    COMPACT_BIT,
    COMPACT_SIZE,
    DOUBLE_SWIZZLES,
    FILE_SHIFT,
    GRF,
    IMMEDIATE,
    NATIVE_SIZE,
    OPCODE_MASK,
    RETURN_REGION,
    NativeFormat,
    native_format,
)
from irval.backend_gen.isa.opcodes import Form, Op
from irval.backend_gen.isa.operands import (
    ARCHITECTURE_FILES,
    SCALAR,
    XYZW,
    File,
    Imm,
    Indirect,
    Operand,
    Reg,
    Region,
    Type,
    arf,
)
from irval.backend_gen.isa.targets import Target
from irval.errors import require_type

Code = bytes | bytearray | memoryview
_Attributes = dict[str, Any]  # Keywords for an `Instruction` or a `Reg`.

_ARCHITECTURE_REGISTERS = {
    file << FILE_SHIFT | nr: (file, nr) for file, extent in ARCHITECTURE_FILES.items() for nr in range(extent.registers)
}
_DOUBLE_OFFSETS = {swizzle: offset for offset, swizzle in DOUBLE_SWIZZLES.items()}


def decode(code: Code, offset: int, target: Target) -> Decoded:
    """The instruction at `offset`, or a `DecodeError` that says why there is none."""
    require_type("code", code, Code, "bytes, a bytearray or a memoryview")
    require_type("target", target, Target, "a Target")
    size = _size_at(code, offset)
    if offset < 0 or offset + size > len(code):
        raise DecodeError("the code ends inside this instruction" if 0 <= offset < len(code) else "outside the code")
    word = int.from_bytes(code[offset : offset + size], "little")
    if size == COMPACT_SIZE:
        word = expand(word, target)
    return Decoded(offset, size, _instruction(word, size, native_format(target)))


def decode_all(code: Code, target: Target) -> list[Decoded | Undecodable]:
    """All of `code`, in order: a `Decoded` for each instruction, and an `Undecodable` for bytes that are none."""
    require_type("code", code, Code, "bytes, a bytearray or a memoryview")
    require_type("target", target, Target, "a Target")
    items: list[Decoded | Undecodable] = []
    offset = 0
    while offset < len(code):
        try:
            items.append(decode(code, offset, target))
        except DecodeError as error:
            items.append(Undecodable(offset, min(_size_at(code, offset), len(code) - offset), str(error)))
        offset += items[-1].size
    return items


def _size_at(code: Code, offset: int) -> int:
    return COMPACT_SIZE if int.from_bytes(code[offset : offset + 4], "little") & COMPACT_BIT else NATIVE_SIZE


def _instruction(word: int, size: int, native: NativeFormat) -> Instruction:
    op = native.opcodes.get(word & OPCODE_MASK)
    if op is None:
        raise DecodeError(f"{native.target} has no opcode {word & OPCODE_MASK:#04x}")
    found = {name: field.get(word) for name, field in native.options[op.form].items()}
    if op.form is Form.NULLARY:
        if op is Op.ILLEGAL and word & ~native.options[op.form]["breakpoint"].mask:
            raise DecodeError("opcode 0 with other bits set")
        return Instruction(op, **found)

    header = native.header
    found["align16"] = header["align16"].get(word)
    found["pred"] = header["pred16" if found["align16"] else "pred1"].get(word)
    is_macro = op is Op.MADM or (op is Op.MATH and found["math"].is_macro)
    if is_macro and not (found["align16"] and native.target.has_math_macros):
        raise DecodeError("a math macro needs Align16, on a target that has macros")
    if found["pred"] or found.get("cond") or (is_macro and op is Op.MATH):
        found["flag"] = header["ternary_flag" if op.form is Form.TERNARY else "flag"].get(word)
    found |= _OPERANDS[op.form](_Reader(word, native, op, found["align16"], is_macro), found)
    if op is Op.JMPI and "jip" in found:
        found["jip"] += size  # The hardware counts a jmpi from the instruction after it.
    return Instruction(op, **found)


class _Reader:
    """Reads the operands of one native instruction."""

    def __init__(self, word: int, native: NativeFormat, op: Op, align16: bool, is_macro: bool) -> None:
        self.word = word
        self.native = native
        self.op = op
        self.align16 = align16
        self.is_macro = is_macro

    def payload(self, name: str) -> Any:
        return self.native.payload[name].get(self.word)

    def is_immediate(self, index: int) -> bool:
        return bool(self.native.sources[index]["bank"].get(self.word) == IMMEDIATE)

    def register(self, fields: Fields, aligned: bool, **rest: Any) -> Reg:
        """The register that `fields` name. An `aligned` one has no bits for offsets below 16 bytes."""
        word, suffix = self.word, "16" if aligned else ""
        bank = fields["bank"].get(word) if "bank" in fields else GRF
        if bank == IMMEDIATE:
            raise DecodeError("an immediate where a register must be")
        type = fields["type"].get(word) if "type" in fields else Type.UD
        if "is_indirect" in fields and fields["is_indirect"].get(word):
            if bank != GRF:
                raise DecodeError("an architecture register is addressed indirectly")
            address = Indirect(fields["address_subreg"].get(word), fields[f"address_offset{suffix}"].get(word))
            return Reg(File.GRF, type=type, indirect=address, **rest)
        file, nr = File.GRF, fields["nr"].get(word)
        if bank != GRF:
            if nr not in _ARCHITECTURE_REGISTERS:
                raise DecodeError(f"architecture register {nr:#04x} is reserved")
            file, nr = _ARCHITECTURE_REGISTERS[nr]
        offset = fields.get(f"offset{suffix}")
        return Reg(file, nr, offset.get(word) if offset else 0, type, **rest)

    def dst(self) -> Reg:
        fields = self.native.dst
        stride = 1 if self.align16 else fields["stride"].get(self.word)
        region = Region(stride, 1, stride)
        return self.register(fields, self.align16, region=region, **self._channels(fields, "writemask"))

    def source(self, index: int) -> Operand:
        word, fields = self.word, self.native.sources[index]
        if self.is_immediate(index):
            # Haswell has no code for a double immediate; `dim` says :f and holds 64 bits.
            type = Type.DF if self.op is Op.DIM else fields["immediate_type"].get(word)
            if type.size == 8 and index == 1:
                raise DecodeError("a 64-bit immediate as the second source")
            bits = self.payload("immediate64" if type.size == 8 else "immediate32")
            return Imm(bits & ((1 << type.immediate_bits) - 1), type)
        vstride = fields["vstride"].get(word)
        if self.align16:
            region = Region(vstride, fields["type"].get(word).align16_row, 1)
        else:
            region = Region(vstride, fields["width"].get(word), fields["hstride"].get(word))
        if vstride is None and (self.align16 or not fields["is_indirect"].get(word)):
            raise DecodeError("one address per row, without Align1 indirect addressing")
        return self.register(fields, self.align16, region=region, **self._modifiers(fields))

    def ternary_dst(self) -> Reg:
        fields = self.native.ternary_dst
        return self.register(fields, aligned=False, region=Region(1, 1, 1), **self._channels(fields, "writemask"))

    def ternary_source(self, index: int, exec_size: int) -> Reg:
        word, fields = self.word, self.native.ternary_sources[index]
        type, offset, region = fields["type"].get(word), fields["offset"].get(word), Region(4, 4, 1)
        if "is_half" in fields and type in (Type.F, Type.HF):
            type = Type.HF if fields["is_half"].get(word) else Type.F
        rest = self._modifiers(fields)
        if fields["replicate"].get(word):
            region, rest["swizzle"] = SCALAR, XYZW
        elif type is Type.DF and exec_size <= 2 and offset % 16 == 0 and rest.get("swizzle") in _DOUBLE_OFFSETS:
            region, offset = SCALAR, offset + _DOUBLE_OFFSETS[rest.pop("swizzle")]
        return Reg(File.GRF, fields["nr"].get(word), offset, type, region, **rest)

    def _modifiers(self, fields: Fields) -> _Attributes:
        negate, absolute = fields["negate"].get(self.word), fields["absolute"].get(self.word)
        return {"negate": negate, "absolute": absolute, **self._channels(fields, "swizzle")}

    def _channels(self, fields: Fields, name: str) -> _Attributes:
        """An Align16 operand's swizzle or write mask. A macro keeps its accumulator in those bits."""
        name = "mme" if self.is_macro else name
        return {name: fields[name].get(self.word)} if self.align16 else {}


def _basic(reader: _Reader, found: _Attributes) -> _Attributes:
    count = reader.op.source_count(found.get("math"))
    if count == 2 and reader.is_immediate(0):
        raise DecodeError("an immediate as the first of two sources")
    return {"dst": reader.dst(), "srcs": tuple(reader.source(index) for index in range(count))}


def _ternary(reader: _Reader, found: _Attributes) -> _Attributes:
    if not reader.align16:
        raise DecodeError("a three-source instruction needs Align16")
    sources = tuple(reader.ternary_source(index, found["exec_size"]) for index in range(3))
    return {"dst": reader.ternary_dst(), "srcs": sources}


def _send(reader: _Reader, found: _Attributes) -> _Attributes:
    dst, *sources = (reader.register(fields, aligned=True) for fields in reader.native.send_operands[reader.op.form])
    if reader.op.form is Form.SEND:
        desc_in_register, ex_desc = not reader.is_immediate(1), reader.payload("ex_desc")
    else:
        desc_in_register, ex_desc = reader.payload("desc_in_register"), reader.payload("split_ex_desc")
        if reader.payload("ex_desc_in_register"):
            ex_desc = Reg(File.A, offset=reader.payload("ex_desc_offset"), region=SCALAR)
    desc = arf(File.A) if desc_in_register else reader.payload("desc")
    return {"dst": dst, "srcs": tuple(sources), "desc": desc, "ex_desc": ex_desc}


def _register_source(reader: _Reader, found: _Attributes) -> _Attributes:
    source = reader.source(0)
    if not isinstance(source, Reg):
        raise DecodeError(f"{reader.op.mnemonic} takes a register")
    # Compilers differ in the region that they give a return address.
    return {"srcs": (evolve(source, region=RETURN_REGION) if reader.op is Op.RET else source,)}


def _structured(reader: _Reader, found: _Attributes) -> _Attributes:
    if reader.op in (Op.BRD, Op.BRC) and not reader.is_immediate(0):
        return _register_source(reader, found)
    uip = reader.payload("uip") if reader.op.has_uip(reader.native.target) else None
    return {"jip": reader.payload("jip"), "uip": uip}


def _jump(reader: _Reader, found: _Attributes) -> _Attributes:
    where = {"jip": reader.payload("distance")} if reader.is_immediate(1) else {"srcs": (reader.source(1),)}
    return where | {"dst": reader.dst() if reader.op.form is Form.CALL else None}


_OPERANDS: dict[Form, Callable[[_Reader, _Attributes], _Attributes]] = {
    Form.UNARY: _basic,
    Form.BINARY: _basic,
    Form.MATH: _basic,
    Form.TERNARY: _ternary,
    Form.SEND: _send,
    Form.SPLIT_SEND: _send,
    Form.WAIT: _register_source,
    Form.RETURN: _register_source,
    Form.JIP: _structured,
    Form.JIP_UIP: _structured,
    Form.JMPI: _jump,
    Form.CALL: _jump,
}
