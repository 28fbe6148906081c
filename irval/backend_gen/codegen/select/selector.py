"""The state of instruction selection, and how it finds operands: registers, immediates, modifiers and flags.

A `kind` says how an instruction reads its operands: `i` as signed, `u` as unsigned, or `f` as floats.
"""

from __future__ import annotations

from typing import NamedTuple, TypedDict, Unpack

from irval.backend_gen.codegen.interface import Interface
from irval.backend_gen.codegen.machine import FLAGS, SCALAR_BYTES, Inst, Pseudo, Source, View, VReg
from irval.backend_gen.codegen.scalar.builder import Available
from irval.backend_gen.codegen.scalar.form import COMPARISONS, LEAVES, Axis, Cell, Constant, Value
from irval.backend_gen.isa import Cond, Label, Message, Op, Target, Type, null
from irval.backend_gen.isa.opcodes import MathFn
from irval.backend_gen.isa.operands import Imm, Reg
from irval.backend_gen.isa.targets import GRF_BYTES

FLOAT_MODIFIERS = frozenset({"fneg", "fabs"})
INTEGER_MODIFIERS = frozenset({"ineg", "iabs"})
EXTRACTS = {"extract_u8": Type.UB, "extract_i8": Type.B, "extract_u16": Type.UW, "extract_i16": Type.W}

_CONDITIONS = {"eq": Cond.EQ, "ne": Cond.NE, "neu": Cond.NE, "lt": Cond.LT, "ge": Cond.GE}
_MIRRORED = {Cond.LT: Cond.GT, Cond.GE: Cond.LE}
_KINDS = {"i": Type.D, "u": Type.UD, "f": Type.F}


def _type_of(kind: str, value: Value | Cell) -> Type:
    """All that has 64 bits is moved as a double."""
    return Type.DF if value.bits == 64 else _KINDS[kind]


class Predicate(NamedTuple):
    """`sense` is 1 for the lanes in which the flag is set, and -1 for the others."""

    sense: int
    flag: int


class _InstFields(TypedDict, total=False):
    """The fields of an `Inst` that `Selector.emit` passes on."""

    first_lane: int
    predicate: int
    cond: Cond | None
    flag: int
    saturate: bool
    math: MathFn | None
    partial: bool
    flag_is_read: bool
    is_copy: bool
    uniform: bool
    label: Label
    message: Message
    payloads: tuple[list[VReg], ...]


class Selector:
    def __init__(self, interface: Interface, target: Target, simd: int) -> None:
        self.interface = interface
        self.target = target
        self.simd = simd
        self.code: list[Inst] = []
        self.line = 0
        self.available: Available[View] = Available()
        """Constants and addresses that are in a register."""
        self.homes: dict[Value | Cell, View] = {}
        """The register of each value and cell."""
        self.parts: dict[Value, list[Value]] = {}
        """What is used of each load."""
        self.scratch_header = VReg(GRF_BYTES)
        """What each message to private memory begins with. It is set along with that memory's base."""
        self._flags: dict[tuple[Value, bool], Inst] = {}
        """By a boolean and whether it is wanted as a scalar: the comparison whose flag still holds it."""
        self._next_flag = 0

    def scalar_temporary(self, type: Type = Type.UD) -> View:
        return View(VReg(SCALAR_BYTES if type.size <= SCALAR_BYTES else GRF_BYTES, scalar=True), type, stride=0)

    def vector_temporary(self, type: Type = Type.UD) -> View:
        return View(VReg(self.simd * max(type.size, SCALAR_BYTES)), type)

    def temporary_like(self, value: Value | Cell, type: Type = Type.UD) -> View:
        return self.scalar_temporary(type) if value.uniform else self.vector_temporary(type)

    def define(self, value: Value | Cell, kind: str = "u") -> View:
        type = _type_of(kind, value)
        if value not in self.homes:
            self.homes[value] = self.temporary_like(value, type)
        return self.homes[value].as_type(type)

    def emit(
        self,
        op: Op | Pseudo,
        dst: View | Reg | None = None,
        *srcs: Source,
        scalar: bool = False,
        width: int | None = None,
        no_mask: bool = False,
        **fields: Unpack[_InstFields],
    ) -> Inst:
        """An instruction for all lanes, or once for the thread if it is `scalar` or writes one."""
        scalar = scalar or (isinstance(dst, View) and dst.reg.scalar)
        if width is None:
            width = 1 if scalar else self.simd
        inst = Inst(op, width, dst, list(srcs), no_mask or scalar, self.line, **fields)
        self.code.append(inst)
        return inst

    def copy(self, dst: View, src: Source) -> View:
        is_copy = isinstance(src, View) and src.is_whole and src.reg.scalar == dst.reg.scalar and src.type is dst.type
        self.emit(Op.MOV, dst, src, is_copy=is_copy)
        return dst

    def source(self, value: Value, kind: str = "u", folding: frozenset[str] = frozenset()) -> View | Imm:
        """An operand that may be an immediate. It absorbs those of the operations in `folding` that it can."""
        if value.bits == 32 and value.constant is not None:
            return Imm(value.constant, _KINDS[kind])
        return self.register(value, kind, folding)

    def register(self, value: Value, kind: str = "u", folding: frozenset[str] = frozenset()) -> View:
        """As `source`, but a constant is put in a register."""
        op, type = value.op, _type_of(kind, value)
        if op in folding and not value.escapes:
            return self.folded(value, kind, folding)
        if op == "const":
            found = self.available.get(value)
            if found is None:
                found = self.available.add(value, self.scalar_temporary(type))
                self.emit(Op.MOV, found, Imm(value.payload_as(Constant).pattern, type))
            return found.as_type(type)
        if op in LEAVES:
            return self.interface.scalar(value).as_type(type)
        return self.define(value, kind)

    def folded(self, value: Value, kind: str, folding: frozenset[str]) -> View:
        """An operation as a modifier or a region of its argument."""
        op = value.op
        if op == "local_id":
            return self.interface.local_id(value.payload_as(Axis).index)
        if op in EXTRACTS:
            return self.register(value.args[0]).field(EXTRACTS[op], value.args[1].payload_as(Constant).pattern)
        if op.endswith("abs"):
            return self.register(value.args[0], kind)._replace(absolute=True)
        return self.register(value.args[0], kind, folding & {f"{kind}abs"})._replace(negate=True)

    def vector(self, value: Value) -> View:
        """The value in a register of its own, in every lane."""
        source = self.source(value, "u")
        if isinstance(source, View) and source.is_whole and not source.reg.scalar:
            return source
        return self.copy(self.vector_temporary(source.type), source)

    def take_flag(self) -> int:
        flag, self._next_flag = self._next_flag, (self._next_flag + 1) % len(FLAGS)
        self._forget_flag(flag)
        return flag

    def _forget_flag(self, flag: int) -> None:
        self._flags = {key: inst for key, inst in self._flags.items() if inst.flag != flag}

    def forget_flags(self) -> None:
        self._flags, self._next_flag = {}, 0

    def compare(
        self, value: Value, dst: View | None, scalar: bool, *, defines: bool = False, within: Predicate | None = None
    ) -> Inst:
        """Set a flag from a boolean, in all lanes or only `within` a predicate, whose flag is then the one that is set.

        A comparison is made again for each user. The exception is a user outside its loop, since its scalar arguments
        may have moved on after a lane left. `defines` says that this is the comparison's own place.
        """
        if value.op in COMPARISONS and (defines or not value.escapes):
            kind, cond = value.op[0], _CONDITIONS[value.op[1:]]
            x, y = value.args
            if x.op == "const":
                x, y, cond = y, x, _MIRRORED.get(cond, cond)
            folding = FLOAT_MODIFIERS if kind == "f" else frozenset()
            first, second = self.register(x, kind, folding), self.source(y, kind, folding)
        else:
            cond, first, second = Cond.NE, self.register(value, "i"), Imm(0, Type.D)
        sense, flag = within or (0, self.take_flag())
        result = dst.as_type(first.type) if dst else null(first.type)
        inst = self.emit(Op.CMP, result, first, second, cond=cond, scalar=scalar, predicate=sense, flag=flag)
        self._flags[value, scalar] = inst
        return inst

    def predicate(self, value: Value, scalar: bool = False) -> Predicate:
        """The predicate of an instruction that is to run where a boolean is true."""
        sense = 1
        if value.op == "inot" and not value.escapes:
            value, sense = value.args[0], -1
        inst = self._flags.get((value, scalar)) or self._chain(value, scalar) or self.compare(value, None, scalar)
        inst.flag_is_read = True
        return Predicate(sense, inst.flag)

    def _chain(self, value: Value, scalar: bool) -> Inst | None:
        """An `and` or `or` of comparisons: each is made only in the lanes that those before it left undecided."""
        steps: list[tuple[Value, int]] = []
        rest = value
        while rest.op in ("iand", "ior") and not rest.escapes and (rest.uses == 1 or rest is value):
            left, right = rest.args
            if left is right or not (left.boolean and right.boolean):
                break
            comparison, other = (right, left) if _is_unshared_comparison(right) else (left, right)
            if not _is_unshared_comparison(comparison):
                break
            steps.append((comparison, 1 if rest.op == "iand" else -1))
            rest = other
        if not steps or value.uses > 1:
            return None
        inst = self.compare(rest, None, scalar)
        for comparison, sense in reversed(steps):
            inst.flag_is_read = True
            inst = self.compare(comparison, None, scalar, within=Predicate(sense, inst.flag))
        self._forget_flag(inst.flag)
        return inst


def _is_unshared_comparison(value: Value) -> bool:
    return value.op in COMPARISONS and value.uses == 1 and not value.escapes
