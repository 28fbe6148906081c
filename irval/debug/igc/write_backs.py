"""Stores that partly write back what was just loaded, which is how Intel's compiler sets one component of a vector.

Such a store does not set the other components. It is found by following each byte through the moves of one statement.
"""

from irval.backend_gen.binary.dwarf.model import ArrayType, StructType, Type, underlying
from irval.backend_gen.isa import Instruction, Message, Msg, Op, decode_message
from irval.backend_gen.isa.operands import File, Reg
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT
from irval.debug.symbols.program import Program

_LOADS = (Msg.A64_SCATTERED_READ, Msg.A64_UNTYPED_READ)
_STORES = (Msg.A64_SCATTERED_WRITE, Msg.A64_UNTYPED_WRITE)


def partial_stores(program: Program) -> dict[int, list[int]]:
    """For each such store, by its address, which bytes of each lane's value are new."""
    scopes = (scope for function in program.functions for scope in function.walk())
    if not any(_has_vector(variable.type) for scope in scopes for variable in scope.variables):
        return {}
    found = {}
    origins = _Origins()
    for each in program.decoded():
        if each.offset in program.statements or each.instruction.op.is_branch:
            origins = _Origins()
        if not each.instruction.op.is_send:
            origins.compute(each.instruction)
        elif (new := origins.send(each.instruction, program)) is not None:
            found[each.offset] = new
    return found


def _has_vector(type: Type) -> bool:
    match underlying(type):
        case ArrayType(element=element, is_vector=is_vector):
            return is_vector or _has_vector(element)
        case StructType(members=members):
            return any(_has_vector(member.type) for member in members)
    return False


class _Origins:
    """Where each byte of the register file came from. Bytes with equal origins are equal.

    An origin is a byte's own place if nothing has written it, the origin of an address with an index if it was loaded
    from there, and a new `object()` if it was computed.
    """

    def __init__(self) -> None:
        self._origins: dict[int, object] = {}

    def compute(self, instruction: Instruction) -> None:
        dst = instruction.dst
        if dst is None or dst.file is not File.GRF:
            return
        if dst.indirect:
            self._forget()
            return
        source, size = _copied(instruction, dst), dst.type.size
        changes: dict[int, object] = {}
        for lane in range(instruction.exec_size):
            place = dst.address + lane * dst.region.dst_stride * size
            changes |= {place + n: object() for n in range(size)}
            if source:
                vstride, width, hstride = source.region
                start = source.address + (lane // width * (vstride or 0) + lane % width * hstride) * source.type.size
                changes |= {place + n: self._at(start + n) for n in range(min(size, source.type.size))}
        self._origins |= changes

    def send(self, instruction: Instruction, program: Program) -> list[int] | None:
        """The new bytes, if this is a store that writes some back."""
        payload, dst = instruction.srcs[0], instruction.dst
        if not isinstance(payload, Reg) or not isinstance(instruction.desc, int):
            self._forget()
            return None
        message = decode_message(instruction.sfid, instruction.desc, program.target)
        address = self._at(payload.address)
        if dst and dst.file is File.GRF:
            self._origins.update((dst.address + n, object()) for n in range(message.rlen * GRF_BYTES))
            if message.kind in _LOADS:
                self._origins.update((dst.address + at, (address, n)) for n, at in enumerate(_first_lane(message)))
        data = instruction.srcs[1] if len(instruction.srcs) > 1 else payload.advance(8 * message.simd)
        if message.kind not in _STORES or not isinstance(data, Reg):
            return None
        places = _first_lane(message)
        new = [n for n, at in enumerate(places) if self._at(data.address + at) != (address, n)]
        return new if len(new) < len(places) else None

    def _forget(self) -> None:
        self._origins = {place: object() for place in range(GRF_COUNT * GRF_BYTES)}

    def _at(self, place: int) -> object:
        return self._origins.get(place, place)


def _copied(instruction: Instruction, dst: Reg) -> Reg | None:
    """The source, if the instruction copies its low bytes to every channel."""
    match instruction:
        case Instruction(op=Op.MOV, pred=None, saturate=False, srcs=(Reg(file=File.GRF) as source,)):
            keeps_bits = source.type is dst.type or not (source.type.is_float or dst.type.is_float)
            return source if keeps_bits and not (source.indirect or source.negate or source.absolute) else None
    return None


def _first_lane(message: Message) -> list[int]:
    """Where each byte of the first lane's value travels, in a message's data."""
    if message.kind in (Msg.A64_UNTYPED_READ, Msg.A64_UNTYPED_WRITE):
        has_no_gap = message.channels.bit_count() == message.channels.bit_length()
        size, count = 4, message.channels.bit_count() if has_no_gap else 0
    elif message.element_size == 1:
        size, count = message.elements, 1
    else:
        size, count = message.element_size, message.elements
    return [element * size * message.simd + n for element in range(count) for n in range(size)]
