"""Correcting the locations in Intel's DWARF, so that they are true for the whole of a variable's scope.

Without optimisation every variable has a fixed place in private memory. But unless the kernel has stack calls, the
DWARF names only the register (or spill slot) that holds the address for a while: before that it holds something else,
and afterwards it is reused. So the address arithmetic is followed through the code, and the place itself is used. A
variable whose place cannot be told with certainty gets none.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from attrs import define, evolve

from irval.backend_gen.binary.dwarf import in_shared
from irval.backend_gen.binary.dwarf.expressions import (
    FIRST_GRF,
    SCRATCH_TAG,
    SHARED_TAG,
    LocationError,
    in_private,
    operations,
)
from irval.backend_gen.binary.dwarf.expressions import Op as DwarfOp
from irval.backend_gen.binary.dwarf.model import SHARED_MEMORY, Location, PointerType, Scope, Variable, underlying
from irval.backend_gen.isa import Decoded, Instruction, Msg, Op, Type, decode_message
from irval.backend_gen.isa.operands import File, Imm, Operand, Reg
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.debug.hardware.memory import tag_of
from irval.debug.igc import local_pointers
from irval.debug.igc.calls import FRAME_POINTER
from irval.debug.symbols.program import Program

_LANE_NUMBERS = Imm(0x76543210, Type.V)
_THREAD_SLOT = 5 * 4  # r0.5
_THREAD_SLOT_MASK = 0x1FF
_LONGEST_REPLY = 8 * GRF_BYTES


class _Linear(NamedTuple):
    """`offset + lane * stride`, as the first thread computes it, plus the frame's address if `based`."""

    offset: int
    stride: int = 0
    based: bool = False


@define
class _Slot:
    """A place in the frame. `holder` is where its address is kept: a register byte, or a tagged scratch offset."""

    address: _Linear
    holder: int
    first_use: int | None = None


def correct_locations(program: Program, function: Scope) -> dict[int, Variable]:
    """Replacements for the variables of a function whose locations cannot be used, by the `id` of the original."""
    corrected: dict[int, Variable] = {}
    by_holder_and_size: dict[tuple[int, int], list[Variable]] = defaultdict(list)
    variables = [variable for scope in function.walk() for variable in scope.variables]
    for variable in sorted(variables, key=lambda variable: variable.line):
        holder = None
        match _operations(variable):
            case [(DwarfOp.IMPLICIT_VALUE, _)]:
                continue
            case [(DwarfOp.CONSTU, (address,))] if tag_of(address) == SHARED_TAG:
                place = Location(in_shared(address & local_pointers.OFFSET_MASK))
                corrected[id(variable)] = evolve(variable, locations=(place,))
                continue
            case _ if program.is_optimized:
                pass  # These location lists outlive the registers that they name.
            case [(DwarfOp.REGX, _), _, _, (DwarfOp.INTEL_PUSH_BIT_PIECE_STACK, _), *_]:
                continue  # Relative to the frame pointer.
            case [(DwarfOp.REGX, (number,)), (DwarfOp.DEREF_SIZE, _), *_]:
                holder = (number - FIRST_GRF) * GRF_BYTES
            case [(DwarfOp.INTEL_PUSH_SIMD_LANE, _), _, _, (DwarfOp.PLUS_UCONST, (number,)), *_]:
                holder = (number - FIRST_GRF) * GRF_BYTES
            case [(DwarfOp.CONSTU, (address,)), *_] if tag_of(address) == SCRATCH_TAG:
                holder = address
        corrected[id(variable)] = evolve(variable, locations=())
        if holder is not None:
            by_holder_and_size[holder, variable.type.size].append(variable)

    slots = _Tracer(program).trace(program.decoded(*function.ranges[0])) if by_holder_and_size else []
    for (holder, size), sharing in by_holder_and_size.items():
        candidates = [slot for slot in slots if slot.holder == holder and slot.address.stride == size]
        for variable, slot in _pair_up(program, sharing, candidates):
            corrected[id(variable)] = _placed(program, variable, slot.address)
    return corrected


def _operations(variable: Variable) -> Sequence[tuple[DwarfOp, tuple[Any, ...]]]:
    """Those of a variable's first location; none if it has no location that can be read."""
    try:
        return operations(variable.locations[0].expression) if variable.locations else ()
    except LocationError:
        return ()


def _pair_up(program: Program, variables: list[Variable], slots: list[_Slot]) -> Iterator[tuple[Variable, _Slot]]:
    """Tell which variable has which slot, where all of their addresses pass through one register."""
    if len(slots) == len(variables):
        yield from zip(variables, slots, strict=True)
        return
    # The compiler's own temporaries have slots too. Then only the line of the first store tells them apart.
    lines = [variable.line for variable in variables]
    for variable in variables:
        matches = [slot for slot in slots if _first_line(program, slot) == variable.line]
        if len(matches) == 1 and lines.count(variable.line) == 1:
            yield variable, matches[0]


def _first_line(program: Program, slot: _Slot) -> int | None:
    row = None if slot.first_use is None else program.row_at(slot.first_use)
    return row.line if row else None


def _placed(program: Program, variable: Variable, address: _Linear) -> Variable:
    frame_pointer = FRAME_POINTER if program.kernel.has_stack_calls else None
    type = variable.type
    if variable.address_class == SHARED_MEMORY and isinstance(pointer := underlying(type), PointerType):
        type = PointerType(pointer.target, 4, SHARED_MEMORY)  # Only the low word of its slot is written.
    return evolve(variable, type=type, locations=(Location(in_private(address.offset, address.stride, frame_pointer)),))


class _Tracer:
    """Follows values that are linear in the lane through registers and spills, in order of address."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[int, tuple[_Linear, int]] = {}  # By first byte: the value, and the byte after it.
        self._slots: dict[_Linear, _Slot] = {}
        kernel = program.kernel
        self._has_frame_pointer = kernel.has_stack_calls
        for argument in kernel.payload_arguments:
            if argument.arg_type == "private_base_stateless" and not kernel.has_stack_calls:
                start = GRF_BYTES + kernel.per_thread_size + argument.offset
                self._known[start] = _Linear(0, based=True), start + 8

    def trace(self, code: list[Decoded]) -> list[_Slot]:
        for each in code:
            if each.instruction.op.is_send:
                self._send(each.instruction, each.offset)
            elif (dst := each.instruction.dst) and dst.file is File.GRF and not dst.indirect:
                size = ((each.instruction.exec_size - 1) * dst.region.dst_stride + 1) * dst.type.size
                self._set(dst.address, size, self._compute(each.instruction, dst))
        return list(self._slots.values())

    def _compute(self, instruction: Instruction, dst: Reg) -> _Linear | None:
        if instruction.pred or dst.type.is_float or instruction.channel_offset:
            return None
        match instruction.op, instruction.srcs, [self._value(source) for source in instruction.srcs]:
            case Op.AND, (Reg(nr=0, offset=offset), Imm(bits=mask)), _ if (offset, mask) == (
                _THREAD_SLOT,
                _THREAD_SLOT_MASK,
            ):
                return _Linear(0)
            case Op.MOV, _, [value]:
                return value
            case Op.MUL, _, [_Linear(offset, stride, False), _Linear(factor, 0, False)]:
                return _Linear(offset * factor, stride * factor)
            case Op.SHL, _, [_Linear(offset, stride, False), _Linear(count, 0, False)]:
                return _Linear(offset << count % 64, stride << count % 64)
            case Op.ADD, _, [_Linear() as a, _Linear() as b]:
                total = _Linear(a.offset + b.offset, a.stride + b.stride, a.based or b.based)
                if total.stride and any(each.based and not each.stride for each in (a, b)):
                    self._slots.setdefault(total, _Slot(total, dst.address))
                return total
        return None

    def _send(self, instruction: Instruction, address: int) -> None:
        payload, dst = instruction.srcs[0], instruction.dst
        if not isinstance(payload, Reg) or not isinstance(instruction.desc, int):
            self._set(dst.address if dst and dst.file is File.GRF else 0, _LONGEST_REPLY, None)
            return
        message = decode_message(instruction.sfid, instruction.desc, self._program.target)
        slot = self._slots.get(self._value(payload) or _Linear(0))
        if slot and slot.first_use is None:
            slot.first_use = address
        if message.kind is Msg.SCRATCH_WRITE:
            data = instruction.srcs[1] if len(instruction.srcs) > 1 else payload.advance(GRF_BYTES)
            if isinstance(data, Reg):
                self._copy(data.address, SCRATCH_TAG + message.offset, message.registers * GRF_BYTES)
        elif dst and dst.file is File.GRF:
            self._set(dst.address, message.rlen * GRF_BYTES, None)
            if message.kind is Msg.SCRATCH_READ:
                self._copy(SCRATCH_TAG + message.offset, dst.address, message.rlen * GRF_BYTES)

    def _copy(self, source: int, destination: int, size: int) -> None:
        moved = {start: entry for start, entry in self._known.items() if source <= start < source + size}
        self._set(destination, size, None)
        for start, (value, end) in moved.items():
            self._known[start - source + destination] = value, end - source + destination
            if destination >= SCRATCH_TAG and (slot := self._slots.get(value)) and slot.first_use is None:
                slot.holder = start - source + destination

    def _value(self, operand: Operand) -> _Linear | None:
        if isinstance(operand, Imm):
            if operand.type.is_vector or operand.type.is_float:
                return _Linear(0, 1) if operand == _LANE_NUMBERS else None
            return _Linear(int(operand.value))
        if operand.file is not File.GRF or operand.indirect or operand.negate or operand.absolute:
            return None
        if self._has_frame_pointer and operand.address == FRAME_POINTER:
            return _Linear(0, based=True)
        value, _ = self._known.get(operand.address, (None, 0))
        return None if value and value.stride and operand.region.is_scalar else value

    def _set(self, start: int, size: int, value: _Linear | None) -> None:
        overwritten = [other for other, (_, end) in self._known.items() if other < start + size and start < end]
        for other in overwritten:
            del self._known[other]
        if value is not None:
            self._known[start] = value, start + size
