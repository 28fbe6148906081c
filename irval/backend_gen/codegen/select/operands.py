"""The part of instruction selection that finds operands: registers, immediates, modifiers and flags."""

from __future__ import annotations

from typing import Any

from irval.backend_gen.codegen.interface import Interface
from irval.backend_gen.codegen.machine import SCALAR_BYTES, Inst, Pseudo, Source, View, VReg
from irval.backend_gen.codegen.scalar.builder import Available
from irval.backend_gen.codegen.scalar.form import COMPARISONS, LEAVES, Cell, Value
from irval.backend_gen.isa import GRF_BYTES, Cond, Imm, Op, Reg, Type, null

FLAGS = 4
FLOAT_MODIFIERS = frozenset({"fneg", "fabs"})
INTEGER_MODIFIERS = frozenset({"ineg", "iabs"})
EXTRACTS = {"extract_u8": Type.UB, "extract_i8": Type.B, "extract_u16": Type.UW, "extract_i16": Type.W}

_CONDITIONS = {"eq": Cond.EQ, "ne": Cond.NE, "lt": Cond.LT, "ge": Cond.GE}
_MIRRORED = {Cond.LT: Cond.GT, Cond.GE: Cond.LE}
_KINDS = {"i": Type.D, "u": Type.UD, "f": Type.F}


def type_of(kind: str, value: Value) -> Type:
    """`kind` is `i`, `u` or `f`. All that has 64 bits is moved as a double."""
    return Type.DF if value.bits == 64 else _KINDS[kind]


class Operands:
    def __init__(self, interface: Interface, gen: int, simd: int) -> None:
        self.interface, self.gen, self.simd = interface, gen, simd
        self.code: list[Inst] = []
        self.line = 0
        self.available: Available[View] = Available()
        """Constants and addresses that are in a register."""
        self.homes: dict[Value | Cell, View] = {}
        self.parts: dict[Value, list[Value]] = {}
        """What is used of each load."""
        self._flags: dict[tuple[Value, bool], Inst] = {}
        self._next_flag = 0

    def temporary(self, scalar: bool, type: Type = Type.UD) -> View:
        if scalar:
            return View(VReg(SCALAR_BYTES if type.size <= SCALAR_BYTES else GRF_BYTES, True), type, 0, 0)
        return View(VReg(self.simd * max(type.size, 4)), type)

    def define(self, value: Value | Cell, kind: str = "u") -> View:
        type = Type.DF if value.bits == 64 else _KINDS[kind]
        if value not in self.homes:
            self.homes[value] = self.temporary(value.uniform, type)
        return self.homes[value].as_(type)

    def emit(self, op: Op | Pseudo, dst: View | Reg | None = None, *srcs: Source, **options: Any) -> Inst:
        """An instruction for all lanes, or for none in particular if it writes a scalar."""
        scalar = options.pop("scalar", isinstance(dst, View) and dst.reg.scalar)
        width, no_mask = options.pop("width", 1 if scalar else self.simd), options.pop("no_mask", scalar)
        self.code.append(inst := Inst(op, width, dst, list(srcs), no_mask, self.line, **options))
        return inst

    def copy(self, dst: View, src: Source) -> View:
        is_copy = isinstance(src, View) and src.is_whole and src.reg.scalar == dst.reg.scalar and src.type is dst.type
        self.emit(Op.MOV, dst, src, is_copy=is_copy)
        return dst

    def source(self, value: Value, kind: str = "u", folding: frozenset[str] = frozenset()) -> View | Imm:
        """An operand that may be an immediate. It absorbs those of the operations in `folding` that it can."""
        if value.op == "const" and value.bits == 32:
            return Imm(value.attr, _KINDS[kind])
        return self.register(value, kind, folding)

    def register(self, value: Value, kind: str = "u", folding: frozenset[str] = frozenset()) -> View:
        op, type = value.op, type_of(kind, value)
        if op in folding and not value.escapes:
            return self.folded(value, kind, folding)
        if op == "const":
            found = self.available.get(value)
            if found is None:
                found = self.available.add(value, self.temporary(True, type))
                self.emit(Op.MOV, found, Imm(value.attr, type))
            return found.as_(type)
        if op in LEAVES:
            return self.interface.scalar(value).as_(type)
        return self.define(value, kind)

    def folded(self, value: Value, kind: str, folding: frozenset[str]) -> View:
        """An operation as a modifier or a region of its argument."""
        op = value.op
        if op == "local_id":
            return self.interface.local_id(value.attr)
        if op in EXTRACTS:
            return self.register(value.args[0]).field(EXTRACTS[op], value.args[1].attr)
        if op.endswith("abs"):
            return self.register(value.args[0], kind)._replace(absolute=True)
        return self.register(value.args[0], kind, folding & {f"{kind}abs"})._replace(negate=True)

    def vector(self, value: Value) -> View:
        """The value in a register of its own, in every lane."""
        source = self.source(value, "u")
        if isinstance(source, View) and source.is_whole and not source.reg.scalar:
            return source
        return self.copy(self.temporary(False, source.type), source)

    def take_flag(self) -> int:
        flag, self._next_flag = self._next_flag, (self._next_flag + 1) % FLAGS
        self._flags = {key: inst for key, inst in self._flags.items() if inst.flag != flag}
        return flag

    def forget_flags(self) -> None:
        self._flags, self._next_flag = {}, 0

    def compare(self, value: Value, dst: View | None, scalar: bool, here: bool = False, **options: Any) -> Inst:
        """Set a flag from a boolean. A comparison is made again, unless it is away from `here`, where it is defined,
        and outside its loop: its scalar arguments may have moved on since a lane left."""
        if value.op in COMPARISONS and (here or not value.escapes):
            kind, cond, (x, y) = value.op[0], _CONDITIONS[value.op[1:3]], value.args
            if x.op == "const":
                x, y, cond = y, x, _MIRRORED.get(cond, cond)
            folding = FLOAT_MODIFIERS if kind == "f" else frozenset()
            first, second = self.register(x, kind, folding), self.source(y, kind, folding)
        else:
            cond, first, second = Cond.NE, self.register(value, "i"), Imm(0, Type.D)
        if "flag" not in options:
            options["flag"] = self.take_flag()
        target = dst.as_(first.type) if dst else null(first.type)
        inst = self._flags[value, scalar] = self.emit(
            Op.CMP, target, first, second, cond=cond, scalar=scalar, **options
        )
        return inst

    def predicate(self, value: Value, scalar: bool = False) -> dict[str, Any]:
        """The options of an instruction that is to run where a boolean is true."""
        sense = 1
        if value.op == "inot" and not value.escapes:
            value, sense = value.args[0], -1
        inst = self._flags.get((value, scalar)) or self._chain(value, scalar) or self.compare(value, None, scalar)
        inst.flag_is_read = True
        return {"predicate": sense, "flag": inst.flag}

    def _chain(self, value: Value, scalar: bool) -> Inst | None:
        """An `and` or `or` of comparisons: each is made only in the lanes that those before it left undecided."""
        steps: list[Value] = []
        rest = value
        while rest.op in ("iand", "ior") and not rest.escapes and (rest.uses == 1 or rest is value):
            private = [arg for arg in rest.args if arg.op in COMPARISONS and arg.uses == 1 and not arg.escapes]
            if not private or rest.args[0] is rest.args[1] or not all(arg.boolean for arg in rest.args):
                break
            steps += [rest, private[-1]]
            rest = rest.args[rest.args[0] is private[-1]]
        if not steps or value.uses > 1:
            return None
        inst = self.compare(rest, None, scalar)
        while steps:
            inst.flag_is_read = True
            comparison, sense = steps.pop(), 1 if steps.pop().op == "iand" else -1
            inst = self.compare(comparison, None, scalar, flag=inst.flag, predicate=sense)
        self._flags = {key: other for key, other in self._flags.items() if other.flag != inst.flag}
        return inst
