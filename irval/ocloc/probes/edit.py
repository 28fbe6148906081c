"""Adding the probes to a module."""

from collections.abc import Callable
from functools import partial

from irval.backend_gen.binary.probes import PROBE_ADDRESS, PROBE_STEP, UNSET_ADDRESS, UNSET_BYTES, Probe
from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.bounds.survey import Survey
from irval.ocloc.hidden_zero import end_of_variables
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.probes.built_ins import tie_results_to_arguments
from irval.ocloc.probes.padding import Padding
from irval.ocloc.probes.stores import keep_stores_apart
from irval.ocloc.probes.suspects import OUTPUT_SPACES, SHARED_SPACES, Suspects, declared_by, space_of
from irval.ocloc.probes.uses import uses
from irval.ocloc.spirv import Function, Instruction, Module

_VOLATILE, _ALIGNED = 1, 2
_MEMORY_OPERANDS: dict[int, tuple[int, int]] = {Op.Load: (1, 1), Op.Store: (1, 2), Op.CopyMemorySized: (2, 3)}
"""How many of an instruction's first operands are pointers, and which operand says how it accesses memory."""
_SPACING = 128
"""Each variable is filled from another place, or the compiler would know two of them to be equal."""
_UNDEFINED_COMPONENT = 0xFFFF_FFFF


class Probes:
    """Making this object marks the places. The bounds checks come next, and then `finish` puts code at the marks."""

    def __init__(self, module: Module) -> None:
        self._module, self._build, self._layout = module, Builder(module), Layout(module)
        self._survey = Survey(self._build)
        self._suspects = Suspects(module, self._survey)
        self._padding = Padding(module, self._layout)
        self._marks: dict[Instruction, Callable[[], None]] = {}
        self._padded_copies: dict[tuple[int, ...], list[range]] = {}
        """By their operands, since the bounds checks may make the instruction anew."""
        for function in self._survey.functions.values():
            self._mark(function)
            tie_results_to_arguments(module, function, self._suspects)

    def finish(self) -> None:
        self._module.rewrite(self._replace)
        for function in self._survey.functions.values():
            keep_stores_apart(self._module, function)
        # What the front end leaves undefined is no value of the program's: the fourth lane of a 3-vector, say.
        for undefined in self._module.all(Op.Undef):
            undefined.opcode = Op.ConstantNull

    def _mark(self, function: Function) -> None:
        start = end_of_variables(function)
        body = function.body[:start]
        body += [mark for each in body if each.opcode == Op.Variable for mark in self._mark_birth(each.result)]
        is_entry_block = True
        for instruction in function.body[start:]:
            is_entry_block &= instruction.opcode != Op.Label
            if not is_entry_block and (variable := declared_by(instruction, self._survey)):
                body += self._mark_birth(variable)
            for kind, value in uses(self._module, self._survey, instruction):
                if value in self._suspects:
                    body.append(self._new_mark(partial(self._probe, kind, value)))
            self._prepare(instruction)
            body.append(instruction)
        function.body = body

    def _new_mark(self, emit: Callable[[], None]) -> Instruction:
        mark = Instruction(Op.Nop)
        self._marks[mark] = emit
        return mark

    def _mark_birth(self, variable: int) -> list[Instruction]:
        is_private = self._module[variable].opcode == Op.Variable and len(self._module[variable].operands) == 1
        if (
            not is_private
            or variable in self._suspects.always_set
            or not self._holds_data(self._layout.pointee(variable))
        ):
            return []
        return [self._new_mark(partial(self._unset, variable, len(self._marks) * _SPACING % (UNSET_BYTES // 2)))]

    def _holds_data(self, type_id: int) -> bool:
        """An event, an image or a sampler is not made of bytes."""
        declared = self._module[type_id]
        if declared.opcode == Op.TypeArray:
            return self._holds_data(declared.operands[0])
        return declared.opcode in (Op.TypeInt, Op.TypeFloat, Op.TypeVector, Op.TypePointer, Op.TypeStruct)

    def _prepare(self, instruction: Instruction) -> None:
        module, operands = self._module, instruction.operands
        if instruction.opcode == Op.VectorShuffle and _UNDEFINED_COMPONENT in operands[2:]:
            self._define_components(instruction)
        if instruction.opcode not in _MEMORY_OPERANDS:
            return
        pointers, position = _MEMORY_OPERANDS[instruction.opcode]
        # The checkers must see each access that the source makes to memory that work items share.
        if any(space_of(module, each) in SHARED_SPACES for each in operands[:pointers]):
            operands[position : position + 1] = [sum(operands[position : position + 1]) | _VOLATILE]
        if instruction.opcode == Op.CopyMemorySized and space_of(module, operands[0]) in OUTPUT_SPACES:
            copied = self._padding.padded_type(operands[:2], module.constant_value(operands[2]) or 0)
            if copied is not None:
                self._padded_copies[tuple(operands)] = self._padding.data_of(copied) or []

    def _define_components(self, shuffle: Instruction) -> None:
        """A component that a shuffle leaves undefined would be whatever its register held. It repeats another now."""
        chosen = shuffle.operands[2:]
        stand_in = min(chosen) if min(chosen) != _UNDEFINED_COMPONENT else 0
        shuffle.operands[2:] = [stand_in if each == _UNDEFINED_COMPONENT else each for each in chosen]

    def _replace(self, instruction: Instruction) -> list[Instruction] | None:
        self._build.code = []
        if instruction in self._marks:
            self._marks[instruction]()
        elif instruction.opcode == Op.CopyMemorySized and tuple(instruction.operands) in self._padded_copies:
            self._copy_padded(instruction, self._padded_copies[tuple(instruction.operands)])
        return self._build.code or None

    def _unset(self, variable: int, offset: int) -> None:
        build, module, held = self._build, self._module, self._layout.pointee(variable)
        source = build.constant(UNSET_ADDRESS + offset)
        if module[held].opcode in (Op.TypeArray, Op.TypeStruct):
            size = build.constant(min(self._layout.size(held), UNSET_BYTES - offset))
            target, origin = self._as_bytes(variable), self._window(source, module.int_type(8))
            build.emit(Op.CopyMemorySized, 0, target, origin, size, _ALIGNED, self._layout.alignment(held))
        elif module[held].opcode == Op.TypePointer:
            address = build.emit(Op.Load, build.long, self._window(source, build.long))
            build.emit(Op.Store, 0, variable, build.emit(Op.ConvertUToPtr, held, address))
        else:
            build.emit(Op.Store, 0, variable, build.emit(Op.Load, held, self._window(source, held)))

    def _probe(self, kind: Probe, value: int) -> None:
        build, module = self._build, self._module
        declared = module.type_of(value)
        if declared.opcode == Op.TypeVector:  # The coordinates of a texel. No image has a use for a fourth.
            for index in range(min(module.length(declared.result), 3)):
                self._probe(kind, build.emit(Op.CompositeExtract, declared.operands[0], value, index))
            return
        if declared.opcode == Op.TypeBool:
            bits = build.select(value, build.constant(1), build.zero)
        elif declared.opcode == Op.TypePointer:
            bits = build.address(value)
        elif declared.opcode == Op.TypeFloat:
            bits = build.widen(build.emit(Op.Bitcast, module.int_type(module.bits(declared.result)), value))
        else:
            bits = build.widen(value)
        self._signal(kind, bits)

    def _signal(self, kind: Probe, bits: int) -> None:
        build = self._build
        place = self._window(build.constant(PROBE_ADDRESS + kind * PROBE_STEP), build.long)
        build.emit(Op.Store, 0, place, bits, _VOLATILE | _ALIGNED, 8)

    def _copy_padded(self, copy: Instruction, runs: list[range]) -> None:
        """Copy the data alone, which is judged as any store is. Then copy the whole, which is not judged."""
        build = self._build
        for run in runs:
            ends = (self._as_bytes(each) for each in copy.operands[:2])
            start = build.constant(run.start)
            target, source = (build.emit(Op.PtrAccessChain, self._module[each].type, each, start) for each in ends)
            build.emit(Op.CopyMemorySized, 0, target, source, build.constant(len(run)), _VOLATILE)
        self._signal(Probe.PADDING_BEGINS, build.zero)
        build.code.append(copy)
        self._signal(Probe.PADDING_ENDS, build.zero)

    def _window(self, address: int, pointee: int) -> int:
        pointer = self._module.declare(Op.TypePointer, 0, StorageClass.CrossWorkgroup, pointee)
        return self._build.emit(Op.ConvertUToPtr, pointer, address)

    def _as_bytes(self, pointer: int) -> int:
        module = self._module
        to_bytes = module.declare(Op.TypePointer, 0, module.type_of(pointer).operands[0], module.int_type(8))
        return pointer if module[pointer].type == to_bytes else self._build.emit(Op.Bitcast, to_bytes, pointer)
