"""Where each stepping command stops, as a goal for the work item that it follows."""

from irval.backend_gen.binary.dwarf import ArrayType, BaseType, PointerType, covers, underlying
from irval.debug.frames import Activation
from irval.debug.hardware.threads import SavedRegisters
from irval.debug.igc.calls import RESULT_REGISTER
from irval.debug.results import DebugError, WorkItem
from irval.debug.running.control import Goal
from irval.debug.symbols.program import Program
from irval.debug.values.storage import Datum, Pieces


def step(program: Program, item: WorkItem) -> Goal:
    """The next line, in whatever function."""
    if not program.statements:
        raise DebugError(f"{program.missing_information} Without it, use `stepi`.")
    return Goal("step", item, frozenset(program.statements))


def step_over(program: Program, item: WorkItem, stack: list[Activation]) -> Goal:
    """The next line in one of the frames of `stack`, and not in any that they call."""
    lines = step(program, item).addresses or frozenset()
    ranges = tuple(extent for each in stack for scope in each.scopes[-1:] for extent in scope.ranges)
    addresses = frozenset(address for address in lines if covers(ranges, address))
    return Goal("step", item, addresses, lambda now: _is_within(now, stack))


def until(program: Program, item: WorkItem, stack: list[Activation], addresses: tuple[int, ...] | None) -> Goal:
    """One of `addresses`, or without them a later line of the first frame of `stack`; or else a line of a caller."""
    onwards = step_over(program, item, stack)

    def accepts(now: list[Activation]) -> bool:
        if addresses and now[0].frame.address in addresses:
            return True
        is_later = addresses is None and now[0].frame.line > stack[0].frame.line
        return onwards.accepts(now) and (is_later or len(now) < len(stack))

    return Goal("step", item, frozenset(addresses or ()).union(onwards.addresses or ()), accepts)


def instruction_over(item: WorkItem, stack: list[Activation]) -> Goal:
    """The next instruction in one of the frames of `stack`."""
    return Goal("step", item, None, lambda now: _is_within(now, stack))


def step_out(program: Program, item: WorkItem, stack: list[Activation]) -> Goal:
    """Just after the first frame of `stack` returns."""
    if len(stack) < 2:
        raise DebugError('"finish" is not meaningful in the outermost frame. Use `continue`.')
    addresses = frozenset(program.statements if stack[0].frame.is_inlined else [stack[1].frame.address])
    return Goal("finish", item, addresses, lambda now: _is_within(now, stack[1:]))


def returned_value(program: Program, callee: Activation, caller: Activation) -> Datum | None:
    """The result of a stack call that has just returned. Each component has its lanes together, from r26 on."""
    type = callee.scopes[-1].return_type if callee.scopes else None
    if type is None or callee.frame.is_inlined or program.is_optimized or not program.kernel.has_stack_calls:
        return None
    whole = underlying(type)
    element, count = (whole.element, whole.count) if isinstance(whole, ArrayType) else (whole, 1)
    if not isinstance(underlying(element), BaseType | PointerType) or element.size * count > 16:
        return None
    size, lanes = element.size, program.kernel.simd_size
    starts = (RESULT_REGISTER + (component * lanes + caller.lane.lane) * size for component in range(count))
    return Datum(type, Pieces([(SavedRegisters(caller.lane.registers.area, at), size) for at in starts])).snapshot()


def _is_within(now: list[Activation], stack: list[Activation]) -> bool:
    """Whether the frames of `now` are the outermost of `stack`, so that no other call has begun."""
    functions, earlier = ([id(each.scopes[-1]) if each.scopes else 0 for each in frames] for frames in (now, stack))
    return len(now) <= len(stack) and functions == earlier[-len(now) :]
