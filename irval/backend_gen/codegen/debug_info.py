"""The DWARF of a kernel: its line table, and the scope, type and place of each value and variable."""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import frozen

from irval.backend_gen.binary import dwarf
from irval.backend_gen.codegen.emit import Origin
from irval.backend_gen.codegen.lower.frames import Frame, Slot
from irval.backend_gen.codegen.lower.layout import Layout, bytes_of
from irval.backend_gen.isa import Label
from irval.ir import Alu, Block, Const, Def, Deref, Dominance, Function, Intrinsic, Phi, Shader, Type, Variable
from irval.ir.indices import int_index
from irval.ir.signatures import ALU
from irval.print.constants import read_as

_ENCODINGS = {
    "bool": dwarf.Encoding.BOOLEAN,
    "float": dwarf.Encoding.FLOAT,
    "int": dwarf.Encoding.SIGNED,
    "uint": dwarf.Encoding.UNSIGNED,
}
_MOVES = re.compile(r"mov|vec\d+|b\d*csel|i(and|or|xor|not)")
_OLD_NAME = re.compile(r"\bssa_\d+ = ")

Range = tuple[int, int]


def line_rows(
    origins: Sequence[Origin], offsets: Sequence[int], file: str, optimized: bool
) -> tuple[dwarf.LineRow, ...]:
    """An optimised build stops at the first instruction of each line."""
    rows: list[dwarf.LineRow] = []
    seen = {0}
    for (line, starts_statement), offset in zip(origins, offsets, strict=True):
        if starts_statement or not rows or line != rows[-1].line:
            stops = line not in seen if optimized else starts_statement
            rows.append(dwarf.LineRow(offset, file, int(line), is_stmt=stops))
            seen.add(line)
    return tuple(rows)


def value_prefix(shader: Shader) -> str:
    return "ssa_" if shader.source and any(map(_OLD_NAME.search, shader.source.lines)) else "%"


def _base_type(base: str, bits: int) -> dwarf.BaseType:
    base = "bool" if bits == 1 else "uint" if (base, bits) == ("float", 8) else base
    return dwarf.BaseType(base + str(bits) * (bits > 1), bytes_of(bits), _ENCODINGS[base])


def _vector_type(base: str, bits: int, components: int) -> dwarf.Type:
    element = _base_type(base, bits)
    return element if components == 1 else dwarf.ArrayType(element, components, is_vector=True)


def _value_bases(function: Function) -> dict[Def, str]:
    """NIR's values have no types. Each is shown as what its opcode yields, or else as what it is read or stored as."""
    bases: dict[Def, str] = {}
    instrs = [instr for instr in function.instructions() if instr.dest]
    for instr in instrs:
        if isinstance(instr, Alu) and not _MOVES.fullmatch(instr.op):
            bases[instr.dest] = ALU[instr.op][0].out.base
        elif instr.dest and (base := next(filter(None, map(read_as, instr.dest.uses)), "")):
            bases[instr.dest] = "uint" if base == "bool" and instr.dest.bit_size > 1 and not instr.srcs else base
    for instr in function.instructions():
        if isinstance(instr, Intrinsic) and instr.op in ("load_deref", "store_deref"):
            deref, value = instr.srcs[0].value.instr, instr.dest or instr.srcs[1].value
            if isinstance(deref, Deref) and deref.type.base in _ENCODINGS:
                bases[value] = deref.type.base if instr.dest else bases.get(value, deref.type.base)
    moves = [it for it in instrs if isinstance(it, Phi) or (isinstance(it, Alu) and _MOVES.fullmatch(it.op))]
    for instr in [*moves, *reversed(moves)]:
        values = [instr.dest, *(src.value for src in instr.srcs[isinstance(instr, Alu) and "csel" in instr.op :])]
        if base := next((bases[value] for value in values if value in bases), ""):
            for value in values:
                bases.setdefault(value, base)
    return {it.dest: "float" for it in instrs if isinstance(it, Const) and _looks_like_floats(it)} | bases


def _looks_like_floats(constant: Const) -> bool:
    """For a constant that is only stored: each word is 0, or lies where floats are common and integers are rare."""
    exponents = [word >> 23 & 0xFF for word in constant.values if word]
    return constant.dest.bit_size == 32 and bool(exponents) and all(107 <= each <= 147 for each in exponents)


def optimized_scope(function: Function, file: str, prefix: str, size: int) -> dwarf.Scope:
    """The values are named, so that the debugger can say that they were optimised away."""
    unknown = _base_type("uint", 32)
    variables = [dwarf.Variable(variable.name, unknown, (), variable.line) for variable in function.variables]
    variables += [
        dwarf.Variable(f"{prefix}{instr.dest.index}", unknown, (), instr.line, is_temporary=True)
        for instr in function.instructions()
        if instr.dest and instr.dest.index >= 0
    ]
    return dwarf.Scope("function", function.name, ((0, size),), tuple(variables), (), file, function.impl_line)


@frozen
class Scopes:
    """Describes a debug build. Lane n's private memory starts `private_start + n * private_size` into the scratch."""

    file: str
    prefix: str
    layout: Layout
    addresses: dict[Label, int]
    private_start: int
    private_size: int

    def of(self, entry: Frame, code_size: int) -> dwarf.Scope:
        frames = [entry]
        for frame in frames:
            frames += frame.calls
        scopes: dict[Frame, dwarf.Scope] = {}
        for frame in reversed(frames):
            function, inlined = frame.function, frame is not entry
            extent = self.addresses[frame.spans[0][0]], self.addresses[frame.spans[-1][0]]
            scopes[frame] = dwarf.Scope(
                "inlined" if inlined else "function",
                function.name,
                (extent if inlined else (0, code_size),),
                (*self._variables(frame), *self._values(frame)),
                tuple(scopes[call] for call in frame.calls),
                self.file,
                function.impl_line,
                self.file if inlined else "",
                frame.call_line,
            )
        return scopes[entry]

    def _private(self, offset: int) -> bytes:
        return dwarf.in_scratch(self.private_start + offset, self.private_size)

    def _type(self, type: Type) -> dwarf.Type:
        if type.is_vector_or_scalar:
            return _vector_type(type.base, type.bit_size, type.components)
        if type.element is not None:
            return dwarf.ArrayType(self._type(type.element), type.length)
        if type.kind != "struct":
            return _base_type("uint", 32)
        struct = self.layout.struct(type)
        members = [dwarf.Member(name, self._type(member), at) for name, (member, at) in struct.members.items()]
        return dwarf.StructType(type.name, struct.size, tuple(members))

    def _variables(self, frame: Frame) -> list[dwarf.Variable]:
        variables = [self._variable(variable, offset) for variable, offset in frame.variables]
        return variables + [self._register(declaration, offset) for declaration, offset in frame.registers]

    def _variable(self, variable: Variable, offset: int) -> dwarf.Variable:
        shared = variable.mode == "shared"
        location = dwarf.Location(dwarf.in_shared(offset) if shared else self._private(offset))
        return dwarf.Variable(
            variable.name, self._type(variable.type), (location,), variable.line, address_class=shared
        )

    def _register(self, declaration: Intrinsic, offset: int) -> dwarf.Variable:
        type = _vector_type("uint", int_index(declaration, "bit_size", 32), int_index(declaration, "num_components", 1))
        if length := int_index(declaration, "num_array_elems"):
            type = dwarf.ArrayType(type, length)
        name = f"r{declaration.dest.index}" if declaration.dest else ""
        return dwarf.Variable(name, type, (dwarf.Location(self._private(offset)),), declaration.line)

    def _values(self, frame: Frame) -> list[dwarf.Variable]:
        dominated, bases, variables = self._dominated_code(frame), _value_bases(frame.function), []
        for value, slot in frame.slots.items():
            if value.instr is None or value.instr.block is None or value.index < 0:
                continue
            ready = self.addresses[slot.ready]
            ranges = [(max(start, ready), end) for start, end in dominated[value.instr.block] if end > ready]
            location = dwarf.Location(self._expression(slot), tuple(ranges))
            type = _vector_type(bases.get(value, "uint"), value.bit_size, value.num_components)
            name = f"{self.prefix}{value.index}"
            variables.append(dwarf.Variable(name, type, (location,), value.instr.line, is_temporary=True))
        return variables

    def _expression(self, slot: Slot) -> bytes:
        if slot.offset is not None:
            return self._private(slot.offset)
        numbers = [number for number in slot.constants if number]
        return dwarf.constant(b"".join(it.value.attr.to_bytes(bytes_of(it.bits), "little") for it in numbers))

    def _dominated_code(self, frame: Frame) -> dict[Block, list[Range]]:
        code: dict[Block, list[Range]] = {block: [] for block in frame.function.blocks()}
        for (start, block), (end, _) in zip(frame.spans, frame.spans[1:], strict=False):
            if block is not None:
                code[block].append((self.addresses[start], self.addresses[end]))
        dominance = Dominance(frame.function)
        for block in reversed(dominance.order):
            if block in code:
                below = [span for child in dominance.children[block] for span in code.get(child, ())]
                code[block] = _joined(code[block] + below)
        return code


def _joined(ranges: list[Range]) -> list[Range]:
    joined: list[Range] = []
    for start, end in sorted(ranges):
        if joined and joined[-1][1] == start:
            joined[-1] = joined[-1][0], end
        elif start < end:
            joined.append((start, end))
    return joined
