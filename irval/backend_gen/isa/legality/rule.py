"""What a rule is, and the facts about an instruction that rules share."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from attrs import frozen

from irval.backend_gen.isa.instruction import Instruction, element_offsets
from irval.backend_gen.isa.opcodes import Form, Op
from irval.backend_gen.isa.operands import File, Imm, Operand, Reg, Type
from irval.backend_gen.isa.targets import EVERY_TARGET, GRF_BYTES, Target, targets_where

BASIC = frozenset(op for op in Op if op.form in (Form.UNARY, Form.BINARY, Form.MATH))
TERNARY = frozenset(op for op in Op if op.form is Form.TERNARY)
ALU = BASIC | TERNARY
SENDS = frozenset(op for op in Op if op.is_send)
EVERY = frozenset(Op)

Problems = Iterator[str]


class Subject:
    """An instruction that is known to encode, on its target."""

    def __init__(self, instruction: Instruction, target: Target) -> None:
        self.inst = instruction
        self.target = target

    @property
    def dst(self) -> Reg:
        """For rules about opcodes that have a destination."""
        assert self.inst.dst is not None
        return self.inst.dst

    @cached_property
    def sources(self) -> list[tuple[str, Reg]]:
        """The register sources, each with its name."""
        return [(f"src{index}", src) for index, src in enumerate(self.inst.srcs) if isinstance(src, Reg)]

    @cached_property
    def registers(self) -> list[tuple[str, Reg]]:
        return self.sources if self.inst.dst is None else [("dst", self.inst.dst), *self.sources]

    @cached_property
    def source_types(self) -> list[Type]:
        return [Type.F if src.type is Type.VF else src.type for src in self.inst.srcs]

    @cached_property
    def is_mixed_float(self) -> bool:
        return {Type.F, Type.HF} <= {self.dst.type, *self.source_types}

    @cached_property
    def execution_type_size(self) -> int:
        """The bytes of the type in which the operation is done. Bytes are widened to words."""
        if self.is_mixed_float:
            return 4
        if self.source_types == [Type.HF]:
            return max(2, self.dst.type.size)
        return max(2, *(type.size for type in self.source_types))

    @property
    def is_raw_move(self) -> bool:
        """Whether it copies bits, with no conversion or modifier."""
        src, dst = self.inst.srcs[0], self.dst
        changes = src.type.is_vector if isinstance(src, Imm) else src.negate or src.absolute
        same = (src.type.size, src.type.is_float) == (dst.type.size, dst.type.is_float)
        return self.inst.op is Op.MOV and same and not changes and not self.inst.saturate

    @cached_property
    def footprints(self) -> dict[str, list[int]]:
        """Where each channel's element starts, in bytes from the operand's register. Only for direct operands."""
        inst, found = self.inst, {}
        for name, reg in self.registers:
            if reg.indirect is None and reg.file is not File.NULL:
                if name == "dst":
                    step = reg.region.dst_stride * reg.type.size
                    found[name] = [reg.offset + channel * step for channel in range(inst.exec_size)]
                else:
                    found[name] = [reg.offset + at for at in element_offsets(reg, inst.exec_size, inst.align16)]
        return found

    def span(self, name: str) -> int:
        """How many registers an operand reaches into; 0 if that is not known."""
        return max(self.footprints[name]) // GRF_BYTES + 1 if name in self.footprints else 0


def is_file(operand: Operand, file: File) -> bool:
    return isinstance(operand, Reg) and operand.file is file


def is_dword(type: Type) -> bool:
    return type in (Type.D, Type.UD)


@frozen
class Rule:
    """A restriction. Without `reads_numbers`, it is judged once for all the instructions of one shape."""

    name: str
    summary: str
    ops: Collection[Op]
    targets: frozenset[Target]
    reads_numbers: bool
    problems: Callable[[Subject], Problems]


RULES: dict[str, Rule] = {}


def rule(
    ops: Collection[Op], only_if: Callable[[Target], bool] | None = None, reads_numbers: bool = False
) -> Callable[[Callable[[Subject], Problems]], Rule]:
    """Registers a function as the rule of its name. It yields a message for each way in which it is broken.

    The rule holds for the opcodes `ops`, on the targets that meet `only_if`.
    A rule that looks at which general register an operand is, or at an immediate's value, says `reads_numbers`.
    """
    targets = targets_where(only_if) if only_if else EVERY_TARGET

    def register(problems: Callable[[Subject], Problems]) -> Rule:
        name = problems.__name__.replace("_", "-")
        RULES[name] = Rule(name, problems.__doc__ or "", ops, targets, reads_numbers, problems)
        return RULES[name]

    return register
