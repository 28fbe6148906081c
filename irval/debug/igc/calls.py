"""Real calls, which only Intel's compiler makes: where a function keeps its way back, and when its frame exists.

This is read from the code, by Intel's calling convention, because `.debug_frame` omits the built-in routines. `call`
leaves the return address in its destination. With stack calls that is r127, which also holds the frame pointers; the
prologue saves all of it in scratch memory.
"""

from itertools import pairwise

from attrs import frozen

from irval.backend_gen.isa import Decoded, Op
from irval.backend_gen.isa.operands import File, Imm, Reg
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.debug.symbols.program import Program

FIRST_RESERVED_REGISTER = 125  # From here on, registers belong to the calling convention.
# Places in the register file, in bytes.
LINK_REGISTER = 127 * GRF_BYTES
SAVE_POINTER = LINK_REGISTER + 12  # Where r127 was saved, in owords of scratch memory.
FRAME_POINTER = LINK_REGISTER + 16  # The address of the function's variables, in private memory.
STACK_POINTER = LINK_REGISTER + 24


@frozen
class Routine:
    """The code of one function. `link` is the register byte with its return address; the kernel has none.

    While at an address in `saved`, the caller's r127 is in scratch memory. While in `framed`, the frame pointer is this
    routine's own. The store at `frame_store` is the first into its new frame of `frame_size` bytes.
    """

    start: int
    end: int
    link: int | None
    saved: range = range(0)
    framed: range = range(0)
    frame_store: int | None = None
    frame_size: int = 0


@frozen
class CallGraph:
    routines: tuple[Routine, ...]
    return_addresses: frozenset[int]

    def routine_at(self, address: int) -> Routine:
        return next((each for each in self.routines if each.start <= address < each.end), self.routines[0])


def call_graph(program: Program) -> CallGraph:
    """A kernel with no calls, as each of irval's own is, has one routine."""
    size = len(program.kernel.code)
    calls = [] if program.is_nir else [each for each in program.decoded() if each.instruction.op is Op.CALL]
    links: dict[int, int | None] = {}
    for call in calls:
        jump, link = call.instruction.jip, call.instruction.dst
        if isinstance(jump, int) and link and 0 < call.offset + jump < size:
            links[call.offset + jump] = link.address
    starts = sorted({0, *links})
    routines = tuple(_routine(program, start, end, links.get(start)) for start, end in pairwise([*starts, size]))
    return CallGraph(routines, frozenset(call.offset + call.size for call in calls))


def _routine(program: Program, start: int, end: int, link: int | None) -> Routine:
    if not program.kernel.has_stack_calls:
        return Routine(start, end, link, framed=range(start, end))
    code = program.decoded(start, end)
    saves, restores = _writes(code, SAVE_POINTER), _writes(code, LINK_REGISTER)
    saved = range(saves[0].offset + 1, restores[-1].offset + 1) if saves and restores else range(0)
    moves = _writes(code, FRAME_POINTER)
    stores = [each for each in code if moves and each.offset > moves[0].offset and each.instruction.op.is_send]
    if not stores:
        return Routine(start, end, link, saved)
    growth = (source for each in _writes(code, STACK_POINTER) for source in each.instruction.srcs)
    size = next((source.bits for source in growth if isinstance(source, Imm)), 0)
    framed = range(stores[0].offset + 1, moves[-1].offset + 1 if len(moves) > 1 else end)
    return Routine(start, end, link, saved, framed, stores[0].offset, size)


def _writes(code: list[Decoded], address: int) -> list[Decoded]:
    def is_wanted(dst: Reg | None) -> bool:
        return dst is not None and dst.file is File.GRF and dst.address == address

    return [each for each in code if each.instruction.op in (Op.MOV, Op.ADD) and is_wanted(each.instruction.dst)]
