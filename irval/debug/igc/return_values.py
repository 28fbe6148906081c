"""What a function has returned, by IGC's calling convention."""

from irval.backend_gen.binary.dwarf.model import ArrayType, BaseType, PointerType, underlying
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.debug.frames import Activation
from irval.debug.hardware.threads import SavedRegisters
from irval.debug.symbols.program import Program
from irval.debug.values.storage import NOT_SET, Datum, Missing, Pieces

_RESULT_REGISTER = 26 * GRF_BYTES
_MAX_RESULT_BYTES = 16


def returned_value(program: Program, callee: Activation, caller: Activation) -> Datum | None:
    """The result of a stack call that has just returned. Each component has its lanes together, from r26 on."""
    type = callee.scopes[-1].return_type if callee.scopes else None
    if type is None or callee.frame.is_inlined or program.is_optimized or not program.kernel.has_stack_calls:
        return None
    whole = underlying(type)
    element, count = (whole.element, whole.count) if isinstance(whole, ArrayType) else (whole, 1)
    if not isinstance(underlying(element), BaseType | PointerType) or element.size * count > _MAX_RESULT_BYTES:
        return None
    components, memory = [], caller.lane.memory
    for component in range(count):
        start = _RESULT_REGISTER + (component * program.kernel.simd_size + caller.lane.lane) * element.size
        is_set = memory.slot is not None and memory.definedness.registers.is_defined(memory.slot, start, element.size)
        storage = SavedRegisters(caller.lane.registers.area, start) if is_set else Missing(NOT_SET)
        components.append((storage, element.size))
    return Datum(type, Pieces(components)).snapshot()
