"""The call stack of one work item, and the variables of each frame."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import evolve, frozen

from irval.backend_gen.binary.dwarf import expressions as dwarf
from irval.backend_gen.binary.dwarf.model import Scope, Variable
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.debug.hardware import system_routine as sip
from irval.debug.hardware.memory import InMemory, Memory
from irval.debug.hardware.threads import SavedRegisters
from irval.debug.igc.calls import LINK_REGISTER, SAVE_POINTER, call_graph
from irval.debug.igc.constants import find_symbol, padded
from irval.debug.igc.handles import describe_handle, is_handle
from irval.debug.igc.variables import IgcVariables
from irval.debug.messages import suggestion
from irval.debug.results import DebugError, Frame
from irval.debug.symbols.program import Program
from irval.debug.values.storage import NOT_SET, OPTIMIZED_OUT, Datum, Fixed, Missing, ReadOnly, Storage, Unavailable
from irval.launch.model import Argument

_MAX_DEPTH = 256


class UnknownName(DebugError):
    """No variable of that name is in scope."""


@frozen(eq=False)
class LaneState:
    """One lane of a stopped thread. In a caller's frame, `link` is the r127 that the caller will get back."""

    registers: SavedRegisters
    memory: Memory
    lane: int
    is_live: bool
    link: bytes | None = None

    def register(self, number: int) -> bytes:
        """A register by its DWARF number."""
        if number == dwarf.LANE_REGISTER:
            return bytes([self.lane])
        if number == dwarf.PRIVATE_BASE_REGISTER:
            return self.memory.private_base().to_bytes(8, "little")
        offset = (number - dwarf.FIRST_GRF) * GRF_BYTES
        if not 0 <= offset < sip.GRF_SIZE:
            raise Unavailable(f"its location names the unknown DWARF register {number}")
        return self.link if self.link and offset == LINK_REGISTER else self.registers.read(offset, GRF_BYTES)

    def read(self, address: int, size: int) -> bytes:
        return self.memory.read(address, size)

    def word(self, offset: int) -> int:
        """The 32 bits at a byte of the register file."""
        number, start = divmod(offset, GRF_BYTES)
        return int.from_bytes(self.register(dwarf.FIRST_GRF + number)[start : start + 4], "little")


@frozen(eq=False)
class Activation:
    """A frame, with what it takes to read its variables.

    In a caller, `address` lies within the call instruction. `scopes` go from the innermost block out to the function.
    """

    frame: Frame
    lane: LaneState
    address: int
    scopes: tuple[Scope, ...]

    def visible(self) -> Iterator[tuple[Variable, Scope]]:
        """The variables in scope, innermost first."""
        return ((variable, scope) for scope in self.scopes for variable in scope.variables)


class FrameReader:
    """Unwinds stacks and finds variables, keeping what it learns about the program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.calls = call_graph(program)
        self._igc = None if program.is_nir else IgcVariables(program, self.calls)
        self._globals = program.info.globals if program.info else ()
        self._names: dict[int, dict[str, Variable]] = {}

    def stack(self, lane: LaneState, address: int, kernel_start: int, looks_back: bool = False) -> list[Activation]:
        """The frames of a lane at `address`, innermost first. Each inlined call has one too.

        If it `looks_back`, the innermost frame is that of the instruction before, as a caller's always is.
        """
        stack: list[Activation] = []
        while len(stack) < _MAX_DEPTH:
            stack += self._inlined(lane, address, len(stack), looks_back)
            routine = self.calls.routine_at(address)
            if routine.link is None:
                break
            if address in routine.saved:
                saved_at = dwarf.SCRATCH_TAG + sip.OWORD_BYTES * lane.word(SAVE_POINTER)
                lane = evolve(lane, link=lane.read(saved_at, GRF_BYTES))
            address = lane.word(routine.link) - kernel_start
            if address not in self.calls.return_addresses:
                break
        return stack

    def _inlined(self, lane: LaneState, pc: int, level: int, looks_back: bool) -> Iterator[Activation]:
        """The frames of one real call: those of the calls inlined at `pc`, and then its own."""
        program = self._program
        address = pc - 1 if level or looks_back else pc  # A return address may belong to the next line.
        row = program.row_at(address)
        file, line = (row.file, row.line) if row else ("", 0)
        at_start = bool(row and row.address == pc)

        def activation(name: str, scopes: list[Scope]) -> Activation:
            is_inlined = bool(scopes) and scopes[-1].kind == "inlined"
            frame = Frame(level, name, pc, program.name_of(file), line, program.path_of(file), at_start, is_inlined)
            return Activation(frame, lane, address, tuple(scopes))

        around = program.scopes_at(address)
        own: list[Scope] = []
        for scope in reversed(around):
            own.append(scope)
            if scope.kind != "block":
                yield activation(scope.name, own)
                file, line = scope.call_file, scope.call_line
                level += 1
                own = []
        if not around or own:
            yield activation(program.symbol_at(address).name, own)

    def find(self, activation: Activation, name: str) -> Datum | None:
        for scope in activation.scopes:
            if variable := self.named(scope, name):
                return self.datum(activation, variable, scope)
        return next((self.datum(activation, each, None) for each in self._globals if each.name == name), None)

    def declared_at(self, address: int) -> list[str]:
        """The names of the variables that are in scope at an address."""
        scopes = self._program.scopes_at(address)
        functions = [index for index, scope in enumerate(scopes) if scope.kind != "block"]
        own = [variable for scope in scopes[max(functions, default=0) :] for variable in scope.variables]
        return [variable.name for variable in (*self._globals, *own)]

    def require(self, name: str, address: int) -> None:
        """Raises DebugError unless a variable of this name is in scope at an address."""
        variables = self.declared_at(address)
        if name not in variables and _other_spelling(name) not in variables:
            raise UnknownName(f'No symbol "{name}" at that breakpoint.{self.explain_absence(name, variables)}')

    def explain_absence(self, name: str, known: list[str]) -> str:
        """A sentence, with a space before it, on why a name is not in scope; or nothing."""
        if self._program.info is None:
            return f" {self._program.missing_information}"
        for function in self._program.functions:
            for scope in function.walk():
                if variable := self.named(scope, name):
                    return f" It is declared at line {variable.line}, in a scope that does not reach here."
        return suggestion(name, known)

    def named(self, scope: Scope, name: str) -> Variable | None:
        """A scope's variable of this name."""
        if id(scope) not in self._names:
            self._names[id(scope)] = {variable.name: variable for variable in scope.variables}
        names = self._names[id(scope)]
        return names.get(name) or names.get(_other_spelling(name))

    def corrected(self, variable: Variable) -> Variable:
        """The variable with a location that holds for its whole scope. Raises Unavailable if that cannot be told."""
        return self._igc.corrected(variable) if self._igc else variable

    def datum(self, activation: Activation, variable: Variable, scope: Scope | None) -> Datum:
        """A variable's value in a frame. `scope` is None for a global."""
        if is_handle(variable.type):
            return Datum(variable.type, Missing(describe_handle(self.argument_behind(activation, variable.name))))
        try:
            variable = self.corrected(variable)
            storage = self._storage(activation, variable, scope)
        except Unavailable as error:
            storage = Missing(error.problem)
        except dwarf.LocationError as error:
            storage = Missing(str(error))
        return Datum(variable.type, storage)

    def argument_behind(self, activation: Activation, name: str) -> Argument | None:
        """What the launch gave for a name, if in this frame that is a parameter of the kernel itself."""
        kernel, launch = self._program.kernel, activation.lane.memory.job.launch
        variable = next((each for each, _ in activation.visible() if each.name == name), None)
        if variable is None or not variable.is_parameter or activation.frame.function != kernel.name:
            return None
        names = (parameter.name for parameter in kernel.parameters)
        return dict(zip(names, launch.args or (), strict=False)).get(name)

    def _constant(self, activation: Activation, variable: Variable, packed: bytes) -> Storage:
        """Where a variable is that Intel's DWARF gives as a value."""
        memory = activation.lane.memory
        if activation.scopes and (place := find_symbol(self._program.binary, activation.scopes[-1], variable)):
            section, offset = place
            return InMemory(memory, memory.job.data_addresses[section] + offset)
        return Fixed(padded(variable.type, packed))

    def _storage(self, activation: Activation, variable: Variable, scope: Scope | None) -> Storage:
        program, lane, address = self._program, activation.lane, activation.address
        expression = variable.expression_at(address)
        if expression is None:
            if program.is_optimized or not variable.locations:
                raise Unavailable(OPTIMIZED_OUT)
            raise Unavailable(NOT_SET if activation.frame.line <= variable.line else "not in scope here")
        if not lane.is_live and program.is_optimized:
            raise Unavailable("unknown while the lane is inactive")
        if self._igc and scope:
            self._igc.require_frame(variable, address)
        storage: Storage
        match dwarf.evaluate(expression, lane):
            case dwarf.InMemory(address=start):
                storage = InMemory(lane.memory, start)
            case dwarf.Computed(data=data) if self._igc:
                storage = self._constant(activation, variable, data)
            case dwarf.Computed(data=data):
                storage = Fixed(data)
            case _:
                raise Unavailable(OPTIMIZED_OUT)
        if program.is_optimized:
            return ReadOnly(storage, "The kernel is optimised, so it may not read a change. Debug a -g build instead.")
        return storage


def _other_spelling(name: str) -> str:
    """An SSA value has two names, `%5` and `ssa_5`."""
    return name.replace("%", "ssa_", 1) if name.startswith("%") else name.replace("ssa_", "%", 1)
