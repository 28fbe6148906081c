"""The call stack of one work item, and the variables of each frame."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial

from attrs import evolve, frozen

from irval.backend_gen.binary.dwarf import SHARED_MEMORY, Scope, Variable
from irval.backend_gen.binary.dwarf import expressions as dwarf
from irval.debug.hardware import system_routine as sip
from irval.debug.hardware.memory import InMemory, Memory
from irval.debug.hardware.threads import SavedRegisters
from irval.debug.igc.calls import LINK_REGISTER, SAVE_POINTER, call_graph
from irval.debug.igc.locations import mend
from irval.debug.igc.loops import Loops
from irval.debug.results import DebugError, Frame
from irval.debug.symbols.binding import suggestion
from irval.debug.symbols.program import Program
from irval.debug.values.scalars import is_opaque
from irval.debug.values.storage import NOT_SET, OPTIMIZED_OUT, Datum, Fixed, Missing, ReadOnly, Storage, Unavailable

_MAX_DEPTH = 256
_LOST_PLACE = "unknown: its address register was reused"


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
        if number == dwarf.LANE_REGISTER:
            return bytes([self.lane])
        if number == dwarf.PRIVATE_BASE_REGISTER:
            return self.memory.private_base().to_bytes(8, "little")
        offset = (number - dwarf.FIRST_GRF) * 32
        if not 0 <= offset < sip.GRF_SIZE:
            raise Unavailable(f"its location names the unknown DWARF register {number}")
        return self.link if self.link and offset == LINK_REGISTER else self.registers.read(offset, 32)

    @cached_property
    def store_times(self) -> dict[int, int]:
        return self.memory.store_times(self.lane)

    def read(self, address: int, size: int) -> bytes:
        return self.memory.read(address, size)

    def word(self, offset: int) -> int:
        return int.from_bytes(self.register(dwarf.FIRST_GRF + offset // 32)[offset % 32 :][:4], "little")


@frozen(eq=False)
class Activation:
    """A frame with what it takes to read it. `address` lies in the call, in a caller. `scopes` run outwards."""

    frame: Frame
    lane: LaneState
    address: int
    scopes: tuple[Scope, ...]

    def visible(self) -> Iterator[tuple[Variable, Scope]]:
        """Innermost first."""
        return ((variable, scope) for scope in self.scopes for variable in scope.variables)


class Frames:
    """Unwinds stacks and finds variables, keeping what it learns about the program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.calls = call_graph(program)
        self._globals = program.info.globals if program.info else ()
        self._names: dict[int, dict[str, Variable]] = {}

    def stack(self, lane: LaneState, address: int, kernel_start: int) -> list[Activation]:
        """Innermost first, with a frame for each inlined call too."""
        stack: list[Activation] = []
        while len(stack) < _MAX_DEPTH:
            stack += self._inlined(lane, address, len(stack))
            routine = self.calls.routine_at(address)
            if routine.link is None:
                break
            if address in routine.saved:
                lane = evolve(lane, link=lane.read(dwarf.SCRATCH_TAG + 16 * lane.word(SAVE_POINTER), 32))
            address = lane.word(routine.link) - kernel_start
            if address not in self.calls.return_addresses:
                break
        return stack

    def _inlined(self, lane: LaneState, pc: int, level: int) -> Iterator[Activation]:
        program = self._program
        address = pc - 1 if level else pc
        row = program.row_at(address)
        file, line = (row.file, row.line) if row else ("", 0)
        at_start = bool(row and row.address == pc)

        def activation(name: str, scopes: list[Scope]) -> Activation:
            is_inlined = bool(scopes) and scopes[-1].kind == "inlined"
            frame = Frame(level, name, pc, program.name_of(file), line, program.path_of(file), at_start, is_inlined)
            return Activation(frame, lane, address, tuple(scopes))

        around, own = program.scopes_at(address), []
        for scope in reversed(around):
            own.append(scope)
            if scope.kind != "block":
                yield activation(scope.name, own)
                file, line, level, own = scope.call_file, scope.call_line, level + 1, []
        if not around or own:
            yield activation(program.symbol_at(address).name, own)

    def find(self, activation: Activation, name: str) -> Datum | None:
        for scope in activation.scopes:
            if variable := self.named(scope, name):
                return self.datum(activation, variable, scope)
        return next((self.datum(activation, each, None) for each in self._globals if each.name == name), None)

    def require(self, name: str, address: int) -> None:
        """Raises DebugError unless a variable of this name is in scope at an address."""
        scopes = self._program.scopes_at(address)
        own = scopes[max((n for n, scope in enumerate(scopes) if scope.kind != "block"), default=0) :]
        variables = [variable.name for variable in self._globals]
        if name not in variables and not any(self.named(scope, name) for scope in own):
            variables += [variable.name for scope in own for variable in scope.variables]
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
        """An SSA value answers to both of Mesa's spellings."""
        if id(scope) not in self._names:
            self._names[id(scope)] = {variable.name: variable for variable in scope.variables}
        names = self._names[id(scope)]
        other = name.replace("%", "ssa_", 1) if name.startswith("%") else name.replace("ssa_", "%", 1)
        return names.get(name) or names.get(other)

    def datum(self, activation: Activation, variable: Variable, scope: Scope | None) -> Datum:
        original, variable = variable, self._mended.get(id(variable), variable)
        try:
            if original.locations and not variable.locations and not self._program.is_optimized:
                raise Unavailable("an opaque handle" if is_opaque(variable.type) else _LOST_PLACE)
            storage = self._storage(activation, variable, scope)
        except Unavailable as error:
            storage = Missing(error.problem)
        except dwarf.LocationError as error:
            storage = Missing(str(error))
        return Datum(variable.type, storage)

    @cached_property
    def _mended(self) -> dict[int, Variable]:
        program = self._program
        functions = () if program.is_nir else program.functions
        return {key: variable for function in functions for key, variable in mend(program, function).items()}

    def _storage(self, activation: Activation, variable: Variable, scope: Scope | None) -> Storage:
        program, lane, address = self._program, activation.lane, activation.address
        expression = variable.expression_at(address)
        if expression is None:
            if program.is_optimized or not variable.locations:
                raise Unavailable(OPTIMIZED_OUT)
            raise Unavailable(NOT_SET if activation.frame.line <= variable.line else "not in scope here")
        if not lane.is_live and program.is_optimized:
            raise Unavailable("unknown while the lane is inactive")
        is_fresh = None
        if not program.is_nir and scope and (variable.address_class != SHARED_MEMORY or variable.type.size <= 8):
            framed = self.calls.routine_at(address).framed
            if address not in framed:
                raise Unavailable(NOT_SET if address < framed.start else "gone: the function is returning")
            if scope.kind == "block" and lane.is_live:
                is_fresh = partial(self._loops.is_fresh, variable, scope, address, lane.store_times)
        storage: Storage
        match dwarf.evaluate(expression, lane):
            case dwarf.InMemory(address=start):
                storage = InMemory(lane.memory, start, is_fresh)
            case dwarf.Computed(data=data):
                storage = Fixed(data)
            case _:
                raise Unavailable(OPTIMIZED_OUT)
        if program.is_optimized:
            return ReadOnly(storage, "The kernel is optimised, so it may not read a change. Debug a -g build instead.")
        return storage

    @cached_property
    def _loops(self) -> Loops:
        return Loops(self._program)
