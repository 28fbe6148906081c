"""Machine code before registers are allocated: Gen instructions at the kernel's full width, on virtual registers."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from attrs import Factory, define

from irval.backend_gen.codegen.scalar.form import FloatMode
from irval.backend_gen.isa import Cond, Label, Message, Op, Type
from irval.backend_gen.isa.instruction import Flag
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import File, Imm, Reg
from irval.backend_gen.isa.targets import GRF_BYTES

SCALAR_BYTES = 4
REGISTER_LANES = GRF_BYTES // SCALAR_BYTES
"""How many lanes' dwords one register holds."""
FLAGS = tuple(Flag(register, half) for register in range(2) for half in range(2))
"""The 16-bit flag registers."""


class Pseudo(Enum):
    """What is expanded, or dropped, once registers are known."""

    DO = auto()  # The top of a loop.
    STATEMENT = auto()  # The code of a line of NIR starts here.
    LABEL = auto()
    MUL_HIGH = auto()
    INDIRECT = auto()  # Each lane reads src0 at the byte offset in src1.
    PAST_SPILLS = auto()  # Adds the size of the spills, which come first in the thread's scratch space.

    __hash__ = object.__hash__  # Enum's own hash is slow, and every instruction is looked up in `FLOW`.


FLOW = frozenset({Op.IF, Op.ELSE, Op.ENDIF, Pseudo.DO, Op.BREAK, Op.CONT, Op.WHILE})


@define(eq=False, weakref_slot=False)
class VReg:
    """`size` bytes: whole registers, or a dword that shares a register with others.

    A `scalar` holds one value for the thread, and is written without the execution mask.
    """

    size: int
    scalar: bool = False
    address: int | None = None
    """Its first byte in the register file, once it has one."""
    fixed: bool = False
    """Whether it is part of the payload that the thread starts with."""
    bundled: bool = False
    """Whether a message needs it to lie next to others."""
    spillable: bool = True

    @property
    def natural_stride(self) -> int:
        return 0 if self.scalar else 1


class View(NamedTuple):
    """An operand: lane n has the element at `offset + n * stride` elements."""

    reg: VReg
    type: Type = Type.UD
    offset: int = 0
    """In bytes."""
    stride: int = 1
    negate: bool = False
    absolute: bool = False

    def as_type(self, type: Type) -> View:
        return self if type is self.type else View(self.reg, type, *self[2:])

    def field(self, type: Type, index: int) -> View:
        """A narrower part of each element."""
        return View(self.reg, type, self.offset + index * type.size, self.stride * self.type.size // type.size)

    @property
    def is_whole(self) -> bool:
        """Whether it is just what its register holds."""
        is_modified = self.offset or self.negate or self.absolute
        return self.stride == self.reg.natural_stride and not (is_modified or self.reg.fixed)


Source = View | Imm | Reg


@define(eq=False, weakref_slot=False)
class Inst:
    op: Op | Pseudo
    width: int = 1
    dst: View | Reg | None = None
    srcs: list[Source] = Factory(list)
    no_mask: bool = False
    line: int = 0
    first_lane: int = 0
    predicate: int = 0
    """1 to run where the flag is set, -1 where it is clear."""
    cond: Cond | None = None
    flag: int = 0
    """An index into `FLAGS`."""
    saturate: bool = False
    math: MathFn | None = None
    float_mode: FloatMode | None = None
    partial: bool = False
    """Whether it adds to what earlier instructions put in its destination."""
    flag_is_read: bool = False
    """Whether a later instruction needs the flag that this one sets."""
    is_copy: bool = False
    """Whether it moves a whole register to another of the same layout, so that the two might be merged."""
    uniform: bool = False
    """Of an `if` or a `do`: whether all lanes go the same way."""
    label: Label | None = None
    message: Message | None = None
    """With no lengths yet. If there is a source, it is added to the binding table index."""
    payloads: tuple[list[VReg], ...] = ()
    results: tuple[VReg, ...] = ()

    def reads(self) -> list[VReg]:
        found = [src.reg for src in self.srcs if isinstance(src, View)]
        for payload in self.payloads:
            found += payload
        return found

    def writes(self) -> tuple[VReg, ...]:
        return (self.dst.reg,) if isinstance(self.dst, View) else self.results

    def rename(self, names: dict[VReg, VReg]) -> None:
        if isinstance(self.dst, View) and self.dst.reg in names:
            self.dst = View(names[self.dst.reg], *self.dst[1:])
        for position, src in enumerate(self.srcs):
            if isinstance(src, View) and src.reg in names:
                self.srcs[position] = View(names[src.reg], *src[1:])
        if self.message:
            self.payloads = tuple([names.get(reg, reg) for reg in payload] for payload in self.payloads)
            self.results = tuple(names.get(reg, reg) for reg in self.results)

    @property
    def sets_flag(self) -> bool:
        return (self.cond is not None and self.op is not Op.SEL) or _is_flag(self.dst)

    @property
    def reads_flag(self) -> bool:
        return self.predicate != 0 or any(map(_is_flag, self.srcs))


def _is_flag(operand: Source | None) -> bool:
    return isinstance(operand, Reg) and operand.file is File.F


def machine_listing(code: Iterable[Inst]) -> str:
    """The code as text: `v` names a vector, `s` a scalar, and `r` a register that has been chosen."""
    printer = _Printer()
    return "".join(f"{printer.inst(inst):<80} // line {inst.line}\n" for inst in code if inst.op is not Pseudo.LABEL)


class _Printer:
    def __init__(self) -> None:
        self._numbers: dict[VReg, int] = {}

    def inst(self, inst: Inst) -> str:
        flag = "f{}.{}".format(*divmod(inst.flag, 2))
        guards = ["W"] if inst.no_mask else []
        if inst.predicate:
            guards.append(flag if inst.predicate > 0 else f"~{flag}")
        guard = f"({'&'.join(guards)})" if guards else ""
        mnemonic = [inst.op.name]
        if inst.math:
            mnemonic.append(inst.math.name)
        if inst.saturate:
            mnemonic.append("sat")
        if inst.cond:
            mnemonic += [inst.cond.name, flag] if inst.sets_flag else [inst.cond.name]
        words = [self._operand(operand) for operand in (inst.dst, *inst.srcs) if operand is not None]
        if inst.message and inst.message.kind:
            groups = [f"[{' '.join(map(self._name, group))}]" for group in (inst.results, *inst.payloads)]
            words = [*groups, *words, inst.message.kind.title]
        return f"{guard:<10}{'.'.join(mnemonic).lower()} ({inst.width}|M{inst.first_lane})  {', '.join(words)}"

    def _name(self, reg: VReg) -> str:
        if reg.address is None:
            return f"{'s' if reg.scalar else 'v'}{self._numbers.setdefault(reg, len(self._numbers))}"
        number, offset = divmod(reg.address, GRF_BYTES)
        return f"r{number}.{offset // SCALAR_BYTES}" if offset else f"r{number}"

    def _operand(self, operand: Source) -> str:
        if isinstance(operand, Imm):
            return f"{operand.value if operand.type.is_float else hex(operand.bits)}:{operand.type.suffix}"
        if isinstance(operand, Reg):
            return operand.file.name.lower()
        text = self._name(operand.reg)
        if operand.offset:
            text += f"+{operand.offset}"
        if operand.stride != operand.reg.natural_stride:
            text += f"<{operand.stride}>"
        if operand.absolute:
            text = f"|{text}|"
        return f"{'-' if operand.negate else ''}{text}:{operand.type.suffix}"
