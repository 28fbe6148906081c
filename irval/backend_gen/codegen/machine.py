"""Machine code before registers are allocated: Gen instructions at the kernel's full width, on virtual registers."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from attrs import Factory, define

from irval.backend_gen.isa import GRF_BYTES, Cond, File, Imm, Label, MathFn, Message, Op, Reg, Type

SCALAR_BYTES = 4


class Pseudo(Enum):
    """What is expanded, or dropped, once registers are known."""

    DO = auto()  # The top of a loop.
    STATEMENT = auto()  # The code of a line of NIR starts here.
    LABEL = auto()
    MUL_HIGH = auto()
    INDIRECT = auto()  # Each lane reads src0 at the byte offset in src1.
    SCRATCH_BASE = auto()  # The address of the thread's scratch space, past the spills.

    __hash__ = object.__hash__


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


class View(NamedTuple):
    """An operand: lane n has the element at `offset + n * stride` elements."""

    reg: VReg
    type: Type = Type.UD
    offset: int = 0
    """In bytes."""
    stride: int = 1
    negate: bool = False
    absolute: bool = False

    def as_(self, type: Type) -> View:
        return self if type is self.type else View(self.reg, type, *self[2:])

    def field(self, type: Type, index: int) -> View:
        """A narrower part of each element."""
        return View(self.reg, type, self.offset + index * type.size, self.stride * self.type.size // type.size)

    @property
    def is_whole(self) -> bool:
        """Whether it is just what its register holds."""
        return not (self.offset or self.negate or self.absolute or self.reg.fixed) and self.stride != self.reg.scalar


Source = View | Imm | Reg


@define(eq=False, weakref_slot=False)
class Inst:
    op: Op | Pseudo
    width: int = 1
    dst: View | Reg | None = None
    srcs: list[Source] = Factory(list)
    no_mask: bool = False
    line: int = 0
    group: int = 0
    """The first lane."""
    predicate: int = 0
    """1 to run where the flag is set, -1 where it is clear."""
    cond: Cond | None = None
    flag: int = 0
    """Which of the four 16-bit flag registers."""
    saturate: bool = False
    math: MathFn | None = None
    partial: bool = False
    """Whether it adds to what earlier instructions put in its destination."""
    flag_is_read: bool = False
    is_copy: bool = False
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


def listing(code: Iterable[Inst]) -> str:
    """The code as text: `v` names a vector, `s` a scalar, and `r` a register that has been chosen."""
    numbers: dict[VReg, int] = {}

    def name(reg: VReg) -> str:
        if reg.address is not None:
            return f"r{reg.address // GRF_BYTES}.{reg.address % GRF_BYTES // 4}".removesuffix(".0")
        return f"{'s' if reg.scalar else 'v'}{numbers.setdefault(reg, len(numbers))}"

    def operand(it: Source) -> str:
        if isinstance(it, Imm):
            return f"{it.value if it.type.is_float else hex(it.bits)}:{it.type.suffix}"
        if isinstance(it, Reg):
            return it.file.name.lower()
        text = name(it.reg) + f"+{it.offset}" * bool(it.offset) + f"<{it.stride}>" * (it.stride == it.reg.scalar)
        text += f"<{it.stride}>" * (it.stride > 1 and not it.reg.scalar)
        return "-" * it.negate + (f"|{text}|" if it.absolute else text) + f":{it.type.suffix}"

    lines = []
    for inst in code:
        if inst.op is Pseudo.LABEL:
            continue
        flag = f"f{inst.flag // 2}.{inst.flag % 2}"
        guards = ["W"] * inst.no_mask + [f"{'~' * (inst.predicate < 0)}{flag}"] * abs(inst.predicate)
        op = inst.op.name.lower() + (f".{inst.math.name.lower()}" if inst.math else "") + ".sat" * inst.saturate
        op += f".{inst.cond.name.lower()}" + f".{flag}" * inst.sets_flag if inst.cond else ""
        words = [operand(it) for it in (inst.dst, *inst.srcs) if it is not None]
        if inst.message and inst.message.kind:
            groups = ["[" + " ".join(map(name, group)) + "]" for group in (inst.results, *inst.payloads)]
            words = [*groups, *words, inst.message.kind.title]
        guard = f"({'&'.join(guards)})" if guards else ""
        lines.append(f"{guard:<10}{op} ({inst.width}|M{inst.group})  {', '.join(words)}".ljust(80))
        lines.append(f" // line {inst.line}\n")
    return "".join(lines)
