"""The system routine: the Gen code that a thread runs when it takes an exception.

It writes the thread's registers to the thread's own area of the debug surface, waits for the debugger, reads them
back and returns. There is no free register for a message header, so one word of r0 is parked in tdr0, which compute
threads do not use, and from then on each block is sent behind the last register of the block before it.
"""

from collections.abc import Iterator
from functools import cache

from irval.backend_gen.isa import Cond, Instruction, Message, Msg, Op, Target, Type, assemble, grf, imm, null, send
from irval.backend_gen.isa.opcodes import ThreadControl
from irval.backend_gen.isa.operands import File, Operand, Reg, Region, arf
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT

# A thread's area, in bytes. The architecture registers fill one message of four registers.
GRF, GRF_SIZE = 0, GRF_COUNT * GRF_BYTES
ARF = GRF + GRF_SIZE
CR0, SR0, FLAGS, LIVE_LANES = ARF, ARF + 16, ARF + 32, ARF + 40
EXCEPTION_STATUS, NEXT_ADDRESS, DISPATCH_MASK = CR0 + 4, CR0 + 8, SR0 + 8  # cr0.1, cr0.2 and sr0.2.
A0, ACC0 = ARF + 64, ARF + 96
AREA_SIZE = ARF + 128

MASTER_EXCEPTION = 1 << 31  # Of cr0.0; clearing it returns to the kernel.
SUPPRESS_BREAKPOINT = 1 << 15  # Of cr0.0.
BREAKPOINT_STATUS = 1 << 31  # Of cr0.1; left set, it single-steps.
HALT_STATUS = 1 << 30  # Of cr0.1.
BREAKPOINT_ENABLE = 1 << 15  # Of cr0.1.

OWORD_BYTES = 16
_PARKING = arf(File.TDR)


@cache
def system_routine(target: Target) -> bytes:
    """The routine's machine code."""
    return assemble(instructions(target), target).code


def surface_index(target: Target) -> int:
    """The debug surface's entry in the binding table: the first that no kernel may use."""
    return target.max_surfaces


def instructions(target: Target) -> list[Instruction]:
    return [*_save(target), *_wait(target), *_restore(target)]


def _save(target: Target) -> Iterator[Instruction]:
    # r1 to r127, four at a time. r0's own place is skipped, and the last block overlaps the one before it.
    yield _alu(Op.MOV, 1, _PARKING, _offset(0))
    yield _alu(Op.MOV, 1, _offset(0), arf(File.SR))
    yield _alu(Op.MUL, 1, _offset(0).retype(Type.D), _offset(0).retype(Type.D), imm(AREA_SIZE // OWORD_BYTES, Type.W))
    yield _alu(Op.ADD, 1, _offset(0), _offset(0), imm(2))
    yield _write(target, 0, 4)
    for header, previous in zip((*range(4, 124, 4), 123), range(0, 124, 4), strict=True):
        yield _alu(Op.ADD, 1, _offset(header), _offset(previous), imm((header - previous) * 2))
        yield _write(target, header, 4)

    # r0, with its parked word put back.
    yield _alu(Op.MOV, 8, grf(2), grf(0))
    yield _alu(Op.MOV, 1, _offset(2), _PARKING)
    yield _alu(Op.ADD, 1, _offset(1), _offset(0), imm(-2, Type.D))
    yield _write(target, 1, 1)

    # The architecture registers, by way of r1 to r4.
    yield _alu(Op.ADD, 1, _offset(0), _offset(0), imm(ARF // OWORD_BYTES - 2))
    for register, place in _restored(target):
        yield _alu(Op.MOV, register.region.width, _staged(place, register), register)
    for subreg in (0, 2):
        yield _alu(Op.MOV, 1, _staged(SR0 + 4 * subreg), arf(File.SR, 0, subreg))
    yield _alu(Op.MOV, 8, _staged(ACC0, grf(0, Type.F)), arf(File.ACC, type=Type.F, region=Region(8, 8, 1)))
    yield from _live_lanes(target)
    yield _write(target, 0, 4)


def _live_lanes(target: Target) -> Iterator[Instruction]:
    if target.has_readable_channel_enables:
        yield _alu(Op.MOV, 1, _staged(LIVE_LANES), arf(File.CE))
        return
    # Haswell's ce0 reads as all ones without the execution mask, so a comparison under the mask shows it instead.
    same = grf(0, Type.UW).scalar()
    yield _alu(Op.MOV, 1, arf(File.F), imm(0))
    yield Instruction(Op.CMP, 16, null(Type.UW), (same, same), cond=Cond.EQ, thread_control=ThreadControl.SWITCH)
    yield _alu(Op.MOV, 1, _staged(LIVE_LANES), arf(File.F))


def _wait(target: Target) -> Iterator[Instruction]:
    fence = Message(Msg.MEMORY_FENCE, 1, 1, True, commit=True)
    yield send(fence, target, 8, grf(1), grf(0), no_mask=True)
    yield _alu(Op.MOV, 8, null(), grf(1))  # Stalls until the fence's reply: the debugger must see every write.
    yield Instruction(Op.WAIT, 1, None, (arf(File.N, 0, 1),), no_mask=True)


def _restore(target: Target) -> Iterator[Instruction]:
    yield _read(target, 1)
    for register, place in _restored(target):
        yield _alu(Op.MOV, register.region.width, register, _staged(place, register))
    for first in range(124, -4, -4):  # Downwards, so that the header in r0 is the last to go.
        yield _alu(Op.ADD, 1, _offset(0), _offset(0), imm(-8, Type.D))
        yield _read(target, first)
    yield _alu(Op.MOV, 8, null(), grf(0))
    yield _alu(Op.AND, 1, arf(File.CR), arf(File.CR), imm(~MASTER_EXCEPTION))


def _restored(target: Target) -> Iterator[tuple[Reg, int]]:
    """The architecture registers that the debugger may change, with their places in the area."""
    for subreg in range(3):
        yield arf(File.CR, 0, subreg), CR0 + 4 * subreg
    for number in range(2):
        yield arf(File.F, number), FLAGS + 4 * number
    for half in range(target.address_subregisters // 8):
        yield arf(File.A, 0, 8 * half, Type.UW, Region(8, 8, 1)), A0 + 16 * half


def _staged(place: int, like: Reg = _PARKING) -> Reg:
    """Where the architecture register at `place` lies in r1 to r4, on its way to or from the surface."""
    return grf(1, like.type, region=like.region).advance(place - ARF)


def _offset(header: int) -> Reg:
    """The word of a block message's header that holds its offset, in owords."""
    return grf(header).scalar(2)


def _alu(op: Op, size: int, dst: Reg, *sources: Operand) -> Instruction:
    # Hardware does not order accesses to the control and state registers unless the thread is switched out.
    is_control = any(isinstance(each, Reg) and each.file in (File.CR, File.SR) for each in (dst, *sources))
    control = ThreadControl.SWITCH if is_control else ThreadControl.NORMAL
    return Instruction(op, size, dst, sources, no_mask=True, thread_control=control)


def _write(target: Target, header: int, registers: int) -> Instruction:
    message = Message(Msg.OWORD_BLOCK_WRITE, 1 + registers, 0, True, bti=surface_index(target), owords=2 * registers)
    return send(message, target, 16 if registers > 1 else 8, null(), grf(header), no_mask=True)


def _read(target: Target, first: int) -> Instruction:
    message = Message(Msg.OWORD_BLOCK_READ, 1, 4, True, bti=surface_index(target), owords=8)
    return send(message, target, 16, grf(first), grf(0), no_mask=True)
