"""When a variable of an IGC kernel can be trusted, and where it then is."""

from functools import cached_property

from irval.backend_gen.binary.dwarf.model import SHARED_MEMORY, Variable
from irval.debug.igc.calls import CallGraph
from irval.debug.igc.variable_locations import correct_locations
from irval.debug.symbols.program import Program
from irval.debug.values.storage import NOT_SET, Unavailable

_POINTER_BYTES = 8


class IgcVariables:
    def __init__(self, program: Program, calls: CallGraph) -> None:
        self._program = program
        self._calls = calls

    def corrected(self, variable: Variable) -> Variable:
        """The variable with a location that holds for its whole scope. Raises Unavailable if that cannot be told."""
        corrected = self._corrections.get(id(variable), variable)
        if variable.locations and not corrected.locations and not self._program.is_optimized:
            raise Unavailable("unknown: its address register was reused")
        return corrected

    def require_frame(self, variable: Variable, address: int) -> None:
        """Raises Unavailable in a prologue or an epilogue, where the frame pointer is the caller's."""
        framed = self._calls.routine_at(address).framed
        if _is_in_frame(variable) and address not in framed:
            raise Unavailable(NOT_SET if address < framed.start else "gone: the function is returning")

    @cached_property
    def _corrections(self) -> dict[int, Variable]:
        corrections: dict[int, Variable] = {}
        for function in self._program.functions:
            corrections |= correct_locations(self._program, function)
        return corrections


def _is_in_frame(variable: Variable) -> bool:
    """A `__local` array is not. A pointer to one has the same address class, but is."""
    return variable.address_class != SHARED_MEMORY or variable.type.size <= _POINTER_BYTES
