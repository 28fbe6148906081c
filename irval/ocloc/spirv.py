"""A SPIR-V module that can be read, edited and written back. What is not edited keeps its exact words."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from attrs import define, field

from irval.ocloc.opcodes import WITHOUT_RESULT, WITHOUT_TYPE, Decoration, FunctionControl, Op

_HEADER_WORDS = 5
_VERSION_WORD, _BOUND_WORD = 1, 3
_ADDRESS_BITS = 64

# The parts of a module that come before its types, in their order. Instructions of one part may be mixed.
_LEADING_PARTS = (
    (Op.Capability,),
    (Op.Extension,),
    (Op.ExtInstImport,),
    (Op.MemoryModel,),
    (Op.EntryPoint,),
    (Op.ExecutionMode, Op.ExecutionModeId),
    (Op.String, Op.Source, Op.SourceContinued, Op.SourceExtension),
    (Op.Name, Op.MemberName),
    (Op.ModuleProcessed,),
    (Op.Decorate, Op.MemberDecorate, Op.DecorationGroup, Op.GroupDecorate, Op.GroupMemberDecorate, Op.DecorateId),
)
_PART: dict[int, int] = {opcode: part for part, opcodes in enumerate(_LEADING_PARTS) for opcode in opcodes}
_BY_VALUE = [Decoration.FuncParamAttr, 2]
_STATED_ONCE = (Op.Capability, Op.Extension, Op.MemoryModel, Op.Source)
_INT_CAPABILITY = {8: 39, 16: 22, 64: 11}


@define(eq=False)
class Instruction:
    """`operands` are the words after the type and the result. Ids start at 1, so 0 means that it has none."""

    opcode: int
    operands: list[int] = field(factory=list)
    type: int = 0
    result: int = 0

    @classmethod
    def from_words(cls, opcode: int, words: Sequence[int]) -> Instruction:
        if opcode in WITHOUT_RESULT or (opcode not in WITHOUT_TYPE and len(words) < 2):
            return cls(opcode, list(words))
        if opcode in WITHOUT_TYPE:
            return cls(opcode, list(words[1:]), result=words[0])
        if not (words[0] and words[1]):
            return cls(opcode, list(words))  # An opcode that is not listed, whose first words turn out to be no ids.
        return cls(opcode, list(words[2:]), type=words[0], result=words[1])

    def words(self) -> list[int]:
        rest = [*filter(None, (self.type, self.result)), *self.operands]
        return [(len(rest) + 1) << 16 | self.opcode, *rest]


class Place(NamedTuple):
    file: str
    line: int


@define(eq=False)
class Function:
    """`body` runs from the first parameter to the last instruction before `OpFunctionEnd`."""

    head: Instruction
    body: list[Instruction] = field(factory=list)

    @property
    def parameters(self) -> list[Instruction]:
        return [each for each in self.body if each.opcode == Op.FunctionParameter]

    @property
    def has_code(self) -> bool:
        return any(each.opcode == Op.Label for each in self.body)


class Module:
    """`preamble` holds all that comes before the functions."""

    def __init__(self, data: bytes) -> None:
        words = struct.unpack(f"<{len(data) // 4}I", data)
        self._header: list[int] = list(words[:_HEADER_WORDS])
        self.preamble: list[Instruction] = []
        self.functions: list[Function] = []
        self._definitions: dict[int, Instruction] = {}
        for instruction in _instructions(words):
            if instruction.result:
                self._definitions.setdefault(instruction.result, instruction)
            if instruction.opcode == Op.Function:
                self.functions.append(Function(instruction))
            elif instruction.opcode != Op.FunctionEnd:
                (self.functions[-1].body if self.functions else self.preamble).append(instruction)
        self._declared = {_identity(each): each.result for each in reversed(self.preamble) if each.result}
        self._decorations: dict[int, list[Instruction]] = defaultdict(list)
        for decoration in self.all(Op.Decorate):
            self._decorations[decoration.operands[0]].append(decoration)

    @staticmethod
    def joined(modules: Sequence[Module]) -> Module:
        """One module with all that these have. No two may have an id in common."""
        whole = Module(modules[0].to_bytes())
        whole._header[_VERSION_WORD] = max(each._header[_VERSION_WORD] for each in modules)
        whole._header[_BOUND_WORD] = sum(each.bound for each in modules)
        for module in modules[1:]:
            known = {_identity(each) for each in whole.preamble if each.opcode in _STATED_ONCE}
            whole.preamble += [each for each in module.preamble if _identity(each) not in known]
            whole.functions += module.functions
        whole.preamble.sort(key=lambda each: _PART.get(each.opcode, len(_LEADING_PARTS)))
        whole.functions.sort(key=lambda function: function.has_code)
        return Module(whole.to_bytes())

    @property
    def bound(self) -> int:
        """All ids are less than this."""
        return self._header[_BOUND_WORD]

    def instructions(self) -> Iterator[Instruction]:
        yield from self.preamble
        for function in self.functions:
            yield from (function.head, *function.body, Instruction(Op.FunctionEnd))

    def to_bytes(self) -> bytes:
        words = [*self._header, *(word for each in self.instructions() for word in each.words())]
        return struct.pack(f"<{len(words)}I", *words)

    def __getitem__(self, result: int) -> Instruction:
        """The instruction that defines this id."""
        return self._definitions[result]

    def defines(self, result: int) -> bool:
        return result in self._definitions

    def all(self, opcode: Op) -> list[Instruction]:
        """The preamble's instructions of one kind."""
        return [each for each in self.preamble if each.opcode == opcode]

    def type_of(self, value: int) -> Instruction:
        return self[self[value].type]

    def component(self, type_id: int) -> Instruction:
        """The type of a vector's components, or any other type itself."""
        declared = self[type_id]
        return self[declared.operands[0]] if declared.opcode == Op.TypeVector else declared

    def length(self, type_id: int) -> int:
        """How many components a vector type has. Any other type has one."""
        declared = self[type_id]
        return declared.operands[1] if declared.opcode == Op.TypeVector else 1

    def bits(self, type_id: int) -> int:
        """The width of a number, or of a vector's components."""
        component = self.component(type_id)
        return _ADDRESS_BITS if component.opcode == Op.TypePointer else component.operands[0]

    def constant_value(self, value: int) -> int | None:
        """The bits of a scalar constant, or None for any other value."""
        definition = self[value]
        if definition.opcode != Op.Constant:
            return None
        return sum(word << 32 * index for index, word in enumerate(definition.operands))

    def names(self) -> dict[int, str]:
        return {each.operands[0]: decode_string(each.operands[1:]) for each in self.all(Op.Name)}

    def kernels(self) -> dict[str, int]:
        """The id of each entry point's function. That function only calls another, which has the kernel's code."""
        return {decode_string(each.operands[2:]): each.operands[1] for each in self.all(Op.EntryPoint)}

    def by_value_parameters(self) -> set[int]:
        """Those that point to the function's own copy of a structure."""
        return {each.operands[0] for each in self.all(Op.Decorate) if each.operands[1:] == _BY_VALUE}

    def is_debug_info(self, instruction: Instruction) -> bool:
        return instruction.opcode == Op.ExtInst and "DebugInfo" in decode_string(self[instruction.operands[0]].operands)

    def execution_modes(self, kernel: str) -> dict[int, list[int]]:
        """The operands of each of a kernel's modes."""
        entry = self.kernels().get(kernel)
        return {each.operands[1]: each.operands[2:] for each in self.all(Op.ExecutionMode) if each.operands[0] == entry}

    def placed(self, function: Function) -> Iterator[tuple[Instruction, Place | None]]:
        """Each instruction with its line of source. Only a module built with `-g` has lines."""
        place = None
        for instruction in function.body:
            if instruction.opcode == Op.Line:
                place = Place(decode_string(self[instruction.operands[0]].operands), instruction.operands[1])
            elif instruction.opcode in (Op.NoLine, Op.Label):
                place = None
            yield instruction, place

    def fresh_id(self) -> int:
        self._header[_BOUND_WORD] += 1
        return self._header[_BOUND_WORD] - 1

    def new(self, opcode: int, type_id: int, *operands: int, result: int = 0) -> Instruction:
        """An instruction that is yet to be put somewhere. It defines `result`, or else a fresh id if it has one."""
        instruction = Instruction(opcode, list(operands), type_id)
        if opcode not in WITHOUT_RESULT:
            instruction.result = result or self.fresh_id()
            self._definitions[instruction.result] = instruction
        return instruction

    def add(self, instruction: Instruction) -> int:
        """Put an instruction at the end of its part of the preamble, and return its id."""
        position = len(self.preamble)
        if (part := _PART.get(instruction.opcode)) is not None:
            later = (at for at, each in enumerate(self.preamble) if _PART.get(each.opcode, part + 1) > part)
            position = next(later, position)
        self.preamble.insert(position, instruction)
        if instruction.opcode == Op.Decorate:
            self._decorations[instruction.operands[0]].append(instruction)
        return instruction.result

    def declare(self, opcode: Op, type_id: int, *operands: int) -> int:
        """The id of a type, a constant, a string or an import. It is added only if the module lacks it."""
        identity = (opcode, type_id, *operands)
        if identity not in self._declared:
            self._declared[identity] = self.add(self.new(opcode, type_id, *operands))
        return self._declared[identity]

    def move_decorations(self, old: int, new: int) -> None:
        for decoration in self._decorations.pop(old, ()):
            decoration.operands[0] = new
            self._decorations[new].append(decoration)

    def require(self, capability: int) -> None:
        if all(each.operands != [capability] for each in self.all(Op.Capability)):
            self.add(Instruction(Op.Capability, [capability]))

    def int_type(self, bits: int, length: int = 1) -> int:
        if (Op.TypeInt, 0, bits, 0) not in self._declared and bits in _INT_CAPABILITY:
            self.require(_INT_CAPABILITY[bits])
        return self.vector_type(self.declare(Op.TypeInt, 0, bits, 0), length)

    def bool_type(self, length: int = 1) -> int:
        return self.vector_type(self.declare(Op.TypeBool, 0), length)

    def vector_type(self, component: int, length: int) -> int:
        return component if length == 1 else self.declare(Op.TypeVector, 0, component, length)

    def constant(self, type_id: int, value: int) -> int:
        """A number with these bits, or a vector with them in each component."""
        bits = self.bits(type_id)
        value %= 1 << bits
        words = [value >> shift & 0xFFFFFFFF for shift in range(0, bits, 32)]
        scalar = self.declare(Op.Constant, self.component(type_id).result, *words)
        length = self.length(type_id)
        return scalar if length == 1 else self.declare(Op.ConstantComposite, type_id, *[scalar] * length)

    def rewrite(self, replace: Callable[[Instruction], Iterable[Instruction] | None]) -> None:
        """Put what `replace` returns in place of each instruction of each function. None keeps the instruction."""
        for function in self.functions:
            body: list[Instruction] = []
            for instruction in function.body:
                replacement = replace(instruction)
                body += [instruction] if replacement is None else replacement
            function.body = body


def encode_string(text: str) -> list[int]:
    data = text.encode(errors="surrogateescape")
    data += bytes(4 - len(data) % 4)
    return list(struct.unpack(f"<{len(data) // 4}I", data))


def decode_string(words: Sequence[int]) -> str:
    """The string that these words start with."""
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="surrogateescape")


def edit_strings(module: Module, edit: Callable[[str], str]) -> None:
    for string in module.all(Op.String):
        string.operands = encode_string(edit(decode_string(string.operands)))


def keep_one_kernel(module: Module, kernel: str) -> None:
    """Drop the entry points of all other kernels, unless the module lacks this one."""
    functions = module.kernels()
    if kernel in functions:
        others = set(functions.values()) - {functions[kernel]}
        function_operand: dict[int, int] = {Op.EntryPoint: 1, Op.ExecutionMode: 0}
        module.preamble = [
            each
            for each in module.preamble
            if each.opcode not in function_operand or each.operands[function_operand[each.opcode]] not in others
        ]


def allow_optimisation(module: Module) -> None:
    """Drop the marks that `-cl-opt-disable` puts on each function."""
    for function in module.functions:
        function.head.operands[0] &= ~(FunctionControl.DontInline | FunctionControl.OptNone)


def _identity(instruction: Instruction) -> tuple[int, ...]:
    return (instruction.opcode, instruction.type, *instruction.operands)


def _instructions(words: Sequence[int]) -> Iterator[Instruction]:
    start = _HEADER_WORDS
    while start < len(words):
        count, opcode = divmod(words[start], 1 << 16)
        yield Instruction.from_words(opcode, words[start + 1 : start + count])
        start += max(count, 1)
