"""Carrying each pointer's origin through one function, and into and out of those that it calls."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve, frozen

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.directory import Directory
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.bounds.origins import Bounds, Origin, Subscript, selected, stepped, widened
from irval.ocloc.bounds.regions import Regions, is_pointer, storage_class
from irval.ocloc.bounds.survey import CASTS, COMPUTED, POINTER_CHAINS, Survey, is_constant_address
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Function, Instruction


@frozen
class Context:
    """What the functions of a module share."""

    build: Builder
    layout: Layout
    survey: Survey
    regions: Regions
    directory: Directory
    folded: Mapping[Instruction, Subscript]
    """The subscripts that only the front end's warnings show."""
    image_reads: set[Instruction]
    """Those that the device cannot check."""


class Tracker:
    """It must be shown each instruction after those that dominate it.

    A function gains hidden parameters: the bounds of each pointer that it takes, the variables for those of a pointer
    that it returns, and the directory. A kernel gains only the size of each buffer.
    """

    def __init__(self, context: Context, function: Function) -> None:
        self._context, self._function = context, function
        self._build, self._regions, self._directory = context.build, context.regions, context.directory
        self.parameters: list[Instruction] = []
        self.variables: list[Instruction] = []
        """The hidden parameters and variables, which are yet to be put in the function."""
        self._origins: dict[int, Origin] = {}
        self._shadows: dict[int, Bounds] = {}  # For a variable that holds a pointer, the variables for its bounds.
        self._held: dict[int, Origin] = {}  # The same for one that is set only once, at the start.
        self._phis: list[tuple[Instruction, Bounds]] = []
        self._returned: Bounds | None = None
        self._entries = 0
        self._own: list[int] = []  # The function's variables that are in the directory.

    def start_kernel(self, variables: Sequence[int]) -> None:
        """`variables` are those of the module that the kernel may reach."""
        for position, parameter in self._context.survey.pointer_parameters(self._function).items():
            size = self._parameter(self._build.long)
            self._origins[parameter] = self._regions.of_argument(parameter, position, size)
        if self._directory:
            self._entries = self._variable(self._directory.type)
            self._directory.clear(self._entries)
        for pointer in (*variables, *self._origins):
            self._list(pointer)
        self._start()

    def start_function(self) -> None:
        build = self._build
        for parameter in self._context.survey.pointer_parameters(self._function).values():
            self._origins[parameter] = Origin(Bounds._make(self._parameter(build.long) for _ in Bounds._fields))
        if is_pointer(build, self._function.head.type):
            self._returned = Bounds._make(self._parameter(build.private_pointer(build.long)) for _ in Bounds._fields)
        if self._directory:
            self._entries = self._parameter(self._directory.type)
        self._start()

    def origin(self, pointer: int) -> Origin:
        if pointer not in self._origins:
            self._origins[pointer] = self._static_origin(self._build.module[pointer])
        return self._origins[pointer]

    def follow(self, instruction: Instruction, is_in_entry_block: bool) -> None:
        """Emit the instruction, with the code that keeps the origins."""
        build, operands = self._build, instruction.operands
        returned = self._pass_origins(instruction) if instruction.opcode == Op.FunctionCall else None
        if instruction.opcode == Op.ReturnValue and self._returned:
            self._store(self._returned, self.origin(operands[0]).bounds)
        if instruction.opcode in (Op.Return, Op.ReturnValue):
            # Another function's variables may take their place.
            for variable in self._own:
                self._directory.remove(self._entries, variable)
        build.code.append(instruction)
        if instruction.opcode == Op.Store and self._is_pointer_variable(operands[0]):
            if is_in_entry_block and self._context.survey.plain_variables[operands[0]] == 1:
                self._held[operands[0]] = Origin(self.origin(operands[1]).bounds)
            else:
                self._store(self._shadow(operands[0]), self.origin(operands[1]).bounds)
        elif instruction.opcode == Op.Store and is_pointer(build, build.module[operands[1]].type):
            self._directory.note_stored(self._entries, operands[1], self.origin(operands[1]).bounds)
        elif instruction.opcode == Op.Variable:
            self._list(instruction.result)
        elif is_pointer(build, instruction.type):
            self._origins[instruction.result] = Origin(self._load(returned)) if returned else self._derive(instruction)

    def finish(self) -> None:
        """Emit what must come first in the function, and complete the phis, whose values may have come later."""
        for shadow in self._shadows.values():
            self._store(shadow, self._regions.of_null().bounds)
        for phi, hidden in self._phis:
            for value, label in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                for hidden_phi, number in zip(hidden, self.origin(value).bounds, strict=True):
                    self._build.module[hidden_phi].operands += [number, label]

    def _start(self) -> None:
        for parameter in self._function.parameters:
            if parameter.result in self._context.survey.by_value:
                self._list(parameter.result)

    def _list(self, pointer: int) -> None:
        if pointer in self._directory:
            self._directory.enter(self._entries, pointer, self.origin(pointer).bounds.size)
            if storage_class(self._build, pointer) == StorageClass.Function:
                self._own.append(pointer)

    def _static_origin(self, definition: Instruction) -> Origin:
        """The origin of a variable or a constant. It takes no code."""
        if definition.opcode in (Op.Variable, Op.FunctionParameter):
            return self._regions.of_variable(definition.result)
        if definition.opcode != Op.SpecConstantOp:
            return self._regions.of_null()
        opcode, *operands = definition.operands
        if derived := self._computed(opcode, operands):
            return derived
        return Origin(self._regions.of_address(self._build.zero))

    def _computed(self, opcode: int, operands: Sequence[int]) -> Origin | None:
        """The origin of a cast or of address arithmetic."""
        build, layout = self._build, self._context.layout
        if opcode not in COMPUTED or not is_pointer(build, build.module[operands[0]].type):
            return None
        base, *indices = operands
        origin, pointee = self.origin(base), layout.pointee(base)
        if opcode in CASTS:
            return evolve(origin, is_part_of_variable=False)
        if opcode in POINTER_CHAINS:
            origin = stepped(build, layout, origin, pointee, indices.pop(0))
        part = selected(build, layout, origin, pointee, indices)
        if is_constant_address(build.module, opcode, operands):
            # The compiler folds `(int *)&s` into `&s.a[0]`, so these indices may not be the source's.
            return Origin(origin.bounds._replace(offset=part.bounds.offset))
        return part

    def _derive(self, instruction: Instruction) -> Origin:
        build, operands = self._build, instruction.operands
        if instruction.opcode == Op.Phi:
            hidden = Bounds._make(build.emit(Op.Phi, build.long) for _ in Bounds._fields)
            self._phis.append((instruction, hidden))
            return Origin(hidden)
        if instruction.opcode == Op.Select:
            pairs = zip(self.origin(operands[1]).bounds, self.origin(operands[2]).bounds, strict=True)
            return Origin(Bounds._make(build.select(operands[0], *pair) for pair in pairs))
        if instruction.opcode == Op.Load and self._is_pointer_variable(operands[0]):
            return self._held.get(operands[0]) or Origin(self._load(self._shadow(operands[0])))
        if computed := self._computed(instruction.opcode, operands):
            # A member's address may be cast back to that of its structure.
            is_upcast = instruction.opcode in CASTS and self._points_to_structure(instruction.result)
            return widened(build, computed) if is_upcast else computed
        if instruction.opcode == Op.ConvertUToPtr and (pointer := self._context.survey.pointer_behind(operands[0])):
            bounds = widened(build, self.origin(pointer)).bounds
            distance = build.subtract(operands[0], build.address(pointer))
            return Origin(bounds._replace(offset=build.add(bounds.offset, distance)))
        return self._search(instruction.result)

    def _search(self, pointer: int) -> Origin:
        """The device would take a stray local or private address, even null, for a place in some variable."""
        address = self._build.address(pointer)
        if storage_class(self._build, pointer) in (StorageClass.Workgroup, StorageClass.Function):
            unknown = self._regions.of_null().bounds._replace(offset=address)
        else:
            unknown = self._regions.of_address(address)
        return Origin(self._directory.search(self._entries, pointer, unknown))

    def _points_to_structure(self, pointer: int) -> bool:
        return self._build.module[self._context.layout.pointee(pointer)].opcode == Op.TypeStruct

    def _pass_origins(self, call: Instruction) -> Bounds | None:
        """Add the hidden arguments. If the callee returns a pointer, give the variables that will hold its bounds."""
        callee = self._context.survey.functions.get(call.operands[0])
        if callee is None:
            return None
        returned = self._bounds_variables() if is_pointer(self._build, call.type) else None
        call.operands += [*self._argument_bounds(callee, call.operands[1:]), *(returned or ())]
        if self._directory:
            call.operands.append(self._entries)
        return returned

    def _argument_bounds(self, callee: Function, arguments: Sequence[int]) -> Iterator[int]:
        for position in self._context.survey.pointer_parameters(callee):
            yield from self.origin(arguments[position]).bounds

    def _is_pointer_variable(self, pointer: int) -> bool:
        context = self._context
        return pointer in context.survey.plain_variables and is_pointer(self._build, context.layout.pointee(pointer))

    def _shadow(self, variable: int) -> Bounds:
        if variable not in self._shadows:
            self._shadows[variable] = self._bounds_variables()
        return self._shadows[variable]

    def _bounds_variables(self) -> Bounds:
        return Bounds._make(self._variable(self._build.private_pointer(self._build.long)) for _ in Bounds._fields)

    def _store(self, variables: Bounds, bounds: Bounds) -> None:
        for variable, value in zip(variables, bounds, strict=True):
            self._build.emit(Op.Store, 0, variable, value)

    def _load(self, variables: Bounds) -> Bounds:
        return Bounds._make(self._build.emit(Op.Load, self._build.long, each) for each in variables)

    def _parameter(self, type_id: int) -> int:
        self.parameters.append(self._build.module.new(Op.FunctionParameter, type_id))
        return self.parameters[-1].result

    def _variable(self, pointer_type: int) -> int:
        self.variables.append(self._build.module.new(Op.Variable, pointer_type, StorageClass.Function))
        return self.variables[-1].result
