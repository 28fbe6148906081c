"""Where each stepping command stops, as a goal for the work item that it follows."""

from irval.backend_gen.binary.dwarf.model import covers
from irval.debug.frames import Activation
from irval.debug.results import DebugError, WorkItem
from irval.debug.running.control import Goal
from irval.debug.symbols.program import Program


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


def _is_within(now: list[Activation], stack: list[Activation]) -> bool:
    """Whether the frames of `now` are the outermost of `stack`, so that no other call has begun."""
    return len(now) <= len(stack) and _functions(now) == _functions(stack[-len(now) :])


def _functions(stack: list[Activation]) -> list[int | None]:
    """The identity of each frame's function. Two inlined calls of one function differ."""
    return [id(each.scopes[-1]) if each.scopes else None for each in stack]
