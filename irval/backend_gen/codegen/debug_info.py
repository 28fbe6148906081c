"""The DWARF of a kernel: its line table, and the scope, type and place of each value and variable."""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import frozen

from irval.backend_gen.binary import dwarf
from irval.backend_gen.binary.dwarf import model
from irval.backend_gen.codegen.emit import Origin
from irval.backend_gen.codegen.lower.values import FunctionInstance, Slot
from irval.backend_gen.codegen.scalar.form import BITWISE, Constant
from irval.backend_gen.isa import Label
from irval.ir import (
    Alu,
    Block,
    Const,
    Def,
    Deref,
    Dominance,
    Function,
    Instr,
    Intrinsic,
    Phi,
    Shader,
    Type,
    Variable,
    ops,
)
from irval.ir.indices import int_index
from irval.ir.layout import Layout, Layouts, bytes_of
from irval.print.constants import read_as

_ENCODINGS = {
    "bool": model.Encoding.BOOLEAN,
    "float": model.Encoding.FLOAT,
    "int": model.Encoding.SIGNED,
    "uint": model.Encoding.UNSIGNED,
}
_COMMON_EXPONENTS = range(127 - 20, 127 + 21)  # Of singles from about a millionth to a million.
_OLD_NAME = re.compile(r"\bssa_\d+ = ")

Range = tuple[int, int]


def line_rows(
    origins: Sequence[Origin], offsets: Sequence[int], file: str, optimized: bool
) -> tuple[model.LineRow, ...]:
    """An optimised build stops at the first instruction of each line."""
    rows: list[model.LineRow] = []
    seen = {0}
    for (line, starts_statement), offset in zip(origins, offsets, strict=True):
        if starts_statement or not rows or line != rows[-1].line:
            stops = line not in seen if optimized else starts_statement
            rows.append(model.LineRow(offset, file, int(line), is_stmt=stops))
            seen.add(line)
    return tuple(rows)


def value_prefix(shader: Shader) -> str:
    return "ssa_" if shader.source and any(map(_OLD_NAME.search, shader.source.lines)) else "%"


def _base_type(base: str, bits: int) -> model.BaseType:
    if bits == 1:
        return model.BaseType("bool", bytes_of(bits), model.Encoding.BOOLEAN)
    if (base, bits) == ("float", 8):
        base = "uint"  # A debugger can show no 8-bit float.
    return model.BaseType(f"{base}{bits}", bytes_of(bits), _ENCODINGS[base])


def _vector_type(base: str, bits: int, components: int, padding: int = 0) -> model.Type:
    element = _base_type(base, bits)
    return element if components == 1 else model.ArrayType(element, components, is_vector=True, padding=padding)


def _value_bases(function: Function) -> dict[Def, str]:
    """NIR's values have no types. Each is shown as what its opcode yields, or else as what it is read or stored as."""
    instrs = list(function.instructions())
    bases = {instr.dest: base for instr in instrs if instr.dest and (base := _own_base(instr, instr.dest))}
    for instr in instrs:
        if isinstance(instr, Intrinsic) and instr.op in ("load_deref", "store_deref"):
            deref = instr.srcs[0].value.instr
            if not isinstance(deref, Deref) or deref.type.base not in _ENCODINGS:
                continue
            if instr.dest:
                bases[instr.dest] = deref.type.base
            else:
                bases.setdefault(instr.srcs[1].value, deref.type.base)
    groups = [group for group in map(_values_of_one_type, instrs) if group]
    for group in [*groups, *reversed(groups)]:
        known = [bases[value] for value in group if value in bases]
        if known:
            for value in group:
                bases.setdefault(value, known[0])
    for instr in instrs:
        if isinstance(instr, Const) and _looks_like_floats(instr):
            bases.setdefault(instr.dest, "float")
    return bases


def _own_base(instr: Instr, result: Def) -> str:
    """What an opcode yields, or else what the first user that cares reads the result as. Empty if neither says."""
    if isinstance(instr, Alu) and not _values_of_one_type(instr):
        return ops.alu(instr.op).signature.out.base
    base = next(filter(None, map(read_as, result.uses)), "")
    is_wide_constant = result.bit_size > 1 and not instr.srcs
    return "uint" if base == "bool" and is_wide_constant else base


def _values_of_one_type(instr: Instr) -> list[Def]:
    """The result and sources of an instruction that passes bits on without giving them a type."""
    if isinstance(instr, Alu) and ops.alu(instr.op).selects_by_boolean:
        return [instr.dest, *(src.value for src in instr.srcs[1:])]
    if isinstance(instr, Phi) or (isinstance(instr, Alu) and (ops.alu(instr.op).kind == "move" or instr.op in BITWISE)):
        return [instr.dest, *(src.value for src in instr.srcs)]
    return []


def _looks_like_floats(constant: Const) -> bool:
    """For a constant that is only stored: each word is 0, or lies where floats are common and integers are rare."""
    exponents = [(word >> 23) & 0xFF for word in constant.values if word]
    return constant.dest.bit_size == 32 and bool(exponents) and all(each in _COMMON_EXPONENTS for each in exponents)


def optimized_scope(function: Function, file: str, prefix: str, size: int) -> model.Scope:
    """The values are named, so that the debugger can say that they were optimised away."""
    unknown = _base_type("uint", 32)
    variables = [model.Variable(variable.name, unknown, (), variable.line) for variable in function.variables]
    variables += [
        model.Variable(f"{prefix}{instr.dest.index}", unknown, (), instr.line, is_temporary=True)
        for instr in function.instructions()
        if instr.dest and instr.dest.index >= 0
    ]
    return model.Scope("function", function.name, ((0, size),), tuple(variables), (), file, function.impl_line)


@frozen
class Scopes:
    """Describes a debug build. Lane n's private memory starts `private_start + n * private_size` into the scratch."""

    file: str
    prefix: str
    layouts: Layouts
    addresses: dict[Label, int]
    private_start: int
    private_size: int

    def of(self, entry: FunctionInstance, code_size: int) -> model.Scope:
        instances = [entry]
        for instance in instances:
            instances += instance.calls
        scopes: dict[FunctionInstance, model.Scope] = {}
        for instance in reversed(instances):
            function, inlined = instance.function, instance is not entry
            extent = self.addresses[instance.spans[0][0]], self.addresses[instance.spans[-1][0]]
            scopes[instance] = model.Scope(
                "inlined" if inlined else "function",
                function.name,
                (extent if inlined else (0, code_size),),
                (*self._variables(instance), *self._values(instance)),
                tuple(scopes[call] for call in instance.calls),
                self.file,
                function.impl_line,
                self.file if inlined else "",
                instance.call_line,
            )
        return scopes[entry]

    def scratch(self, size: int) -> model.Variable:
        """The `size` bytes at the start of private memory, which the shader reaches by offset."""
        type = model.ArrayType(_base_type("uint", 8), size)
        return model.Variable(model.SCRATCH_VARIABLE, type, (model.Location(self._private(0)),))

    def _private(self, offset: int) -> bytes:
        return dwarf.in_scratch(self.private_start + offset, self.private_size)

    def _type(self, type: Type, layout: Layout, is_element: bool = False) -> model.Type:
        if type.is_vector_or_scalar:
            room = layout.stride(type) if is_element else layout.size(type)
            padding = room - type.components * bytes_of(type.bit_size)
            return _vector_type(type.base, type.bit_size, type.components, padding)
        if type.element is not None:
            return model.ArrayType(self._type(type.element, layout, is_element=True), type.length)
        if type.kind != "struct":
            return _base_type("uint", 8 * layout.size(type))
        members = [
            model.Member(name, self._type(member, layout), offset) for name, member, offset in layout.members(type)
        ]
        return model.StructType(type.name, layout.size(type), tuple(members))

    def _variables(self, instance: FunctionInstance) -> list[model.Variable]:
        variables = [self._variable(variable, offset) for variable, offset in instance.variables]
        return variables + [self._register(declaration, offset) for declaration, offset in instance.registers]

    def _variable(self, variable: Variable, offset: int) -> model.Variable:
        shared = variable.mode == "shared"
        location = model.Location(dwarf.in_shared(offset) if shared else self._private(offset))
        return model.Variable(
            variable.name,
            self._type(variable.type, self.layouts.of(variable.mode)),
            (location,),
            variable.line,
            address_class=shared,
        )

    def _register(self, declaration: Intrinsic, offset: int) -> model.Variable:
        type = _vector_type("uint", int_index(declaration, "bit_size", 32), int_index(declaration, "num_components", 1))
        if length := int_index(declaration, "num_array_elems"):
            type = model.ArrayType(type, length)
        name = f"r{declaration.dest.index}" if declaration.dest else ""
        return model.Variable(name, type, (model.Location(self._private(offset)),), declaration.line)

    def _values(self, instance: FunctionInstance) -> list[model.Variable]:
        dominated, bases = self._dominated_code(instance), _value_bases(instance.function)
        variables = []
        for value, slot in instance.slots.items():
            if value.instr is None or value.instr.block is None or value.index < 0:
                continue
            ready = self.addresses[slot.ready]
            ranges = [(max(start, ready), end) for start, end in dominated[value.instr.block] if end > ready]
            location = model.Location(self._expression(slot), tuple(ranges))
            type = _vector_type(bases.get(value, "uint"), value.bit_size, value.num_components)
            name = f"{self.prefix}{value.index}"
            variables.append(model.Variable(name, type, (location,), value.instr.line, is_temporary=True))
        return variables

    def _expression(self, slot: Slot) -> bytes:
        if slot.offset is not None:
            return self._private(slot.offset)
        data = b""
        for number in slot.constants.values():
            data += number.value.payload_as(Constant).pattern.to_bytes(bytes_of(number.bits), "little")
        return dwarf.constant(data)

    def _dominated_code(self, instance: FunctionInstance) -> dict[Block, list[Range]]:
        """For each block, the addresses of its own code and of all that it dominates."""
        code: dict[Block, list[Range]] = {block: [] for block in instance.function.blocks()}
        for (start, block), (end, _) in zip(instance.spans, instance.spans[1:], strict=False):
            if block is not None:
                code[block].append((self.addresses[start], self.addresses[end]))
        dominance = Dominance(instance.function)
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
