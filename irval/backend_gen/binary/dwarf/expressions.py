"""DWARF location expressions for one lane of a SIMD thread: building ours, and evaluating ours and Intel's.

Ours use standard operations alone. DWARF 4 has none for the lane, so it is a register, and the thread's scratch memory
is its thread-local storage.
"""

import operator
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache
from numbers import Integral
from typing import Protocol

from attrs import frozen

from irval.backend_gen.binary.dwarf.encoding import read_leb, uleb
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.errors import IrvalError, require_type

# Intel's register numbers, and two that it leaves free.
SCRATCH_BASE_REGISTER = 6
PRIVATE_BASE_REGISTER = 14
LANE_REGISTER = 15
FIRST_GRF = 16

# Intel's tags, in an address's top byte, for memory that has no 64-bit address.
SCRATCH_TAG = 0x09 << 56
SHARED_TAG = 0x0A << 56

_REGISTER_SPACE = 1  # The address space in which XDEREF_SIZE reads the general registers.
_STACK_BITS = 64
_STACK_MASK = 2**_STACK_BITS - 1


class Op(IntEnum):
    """The DW_OP codes. LIT0, REG0 and BREG0 each start a run of 32."""

    DEREF = 0x06
    CONST1U = 0x08
    CONST2U = 0x0A
    CONST4U = 0x0C
    CONST8U = 0x0E
    CONSTU = 0x10
    AND = 0x1A
    MINUS = 0x1C
    MUL = 0x1E
    OR = 0x21
    PLUS = 0x22
    PLUS_UCONST = 0x23
    SHL = 0x24
    SHR = 0x25
    LIT0 = 0x30
    REG0 = 0x50
    BREG0 = 0x70
    REGX = 0x90
    BREGX = 0x92
    DEREF_SIZE = 0x94
    XDEREF_SIZE = 0x95
    FORM_TLS_ADDRESS = 0x9B
    BIT_PIECE = 0x9D
    IMPLICIT_VALUE = 0x9E
    STACK_VALUE = 0x9F
    INTEL_REGS = 0xEB
    INTEL_PUSH_BIT_PIECE_STACK = 0xEC
    INTEL_PUSH_SIMD_LANE = 0xED


_CONSTANT_BYTES = {Op.CONST1U: 1, Op.CONST2U: 2, Op.CONST4U: 4, Op.CONST8U: 8}
# The LEB128 operands that follow an operation: u is unsigned, and s signed.
_LEB_OPERANDS = {Op.CONSTU: "u", Op.PLUS_UCONST: "u", Op.REGX: "u", Op.BREGX: "us", Op.BIT_PIECE: "uu"}
_BINARY: dict[Op, Callable[[int, int], int]] = {
    Op.AND: operator.and_,
    Op.MINUS: operator.sub,
    Op.MUL: operator.mul,
    Op.OR: operator.or_,
    Op.PLUS: operator.add,
    Op.SHL: lambda value, count: value << min(count, _STACK_BITS),
    Op.SHR: operator.rshift,
}
_LANE = bytes([Op.BREG0 + LANE_REGISTER, 0])

Operation = tuple[Op, tuple[int, ...]]


class LocationError(IrvalError):
    """An expression is corrupt, or uses an operation that is not understood."""


@frozen
class InMemory:
    address: int


@frozen
class Computed:
    """A value that is stored nowhere as such, and so cannot be changed."""

    data: bytes


Place = InMemory | Computed | None


class Lane(Protocol):
    """What an expression can ask about the work item that it is evaluated for."""

    def register(self, number: int) -> bytes:
        """All bytes of the register with this DWARF number."""

    def read(self, address: int, size: int) -> bytes: ...


def in_scratch(offset: int, stride: int = 4) -> bytes:
    """The location of a value at `offset + lane * stride` in the thread's scratch memory."""
    require_type("offset", offset, (int, Integral), "an int")
    return _per_lane(offset, stride) + bytes([Op.FORM_TLS_ADDRESS])


def in_shared(offset: int) -> bytes:
    """The location of a value at `offset` in the work group's shared local memory."""
    require_type("offset", offset, (int, Integral), "an int")
    return bytes([Op.CONST8U]) + (SHARED_TAG + offset).to_bytes(8, "little")


def in_private(offset: int, stride: int, frame_pointer: int | None) -> bytes:
    """At `offset + lane * stride` from the thread's private memory, or from the address in those bytes of the GRF."""
    if frame_pointer is None:
        base = bytes([Op.BREG0 + PRIVATE_BASE_REGISTER, 0])
    else:
        base = _number(_REGISTER_SPACE) + _number(frame_pointer) + bytes([Op.XDEREF_SIZE, 8])
    return base + _per_lane(offset, stride) + bytes([Op.PLUS])


def constant(data: bytes) -> bytes:
    """The location of a value that is stored nowhere, and is always `data`."""
    require_type("data", data, (bytes, bytearray, memoryview), "bytes")
    return bytes([Op.IMPLICIT_VALUE]) + uleb(len(data)) + data


@lru_cache(1 << 12)
def operations(expression: bytes) -> tuple[Operation, ...]:
    """The operations with their operands. Every form of constant comes as CONSTU, and of register as REGX or BREGX."""
    found, at = [], 0
    try:
        while at < len(expression):
            operation, at = _operation(expression[at], expression, at + 1)
            if at > len(expression):
                raise IndexError
            found.append(operation)
    except IndexError:
        raise LocationError("its DWARF location is cut short") from None
    return tuple(found)


def evaluate(expression: bytes, lane: Lane) -> Place:
    """Where a value is. An empty expression says that it is nowhere."""
    try:
        match operations(expression):
            case []:
                return None
            case [(Op.IMPLICIT_VALUE, data)]:
                return Computed(bytes(data))
            case [*value, (Op.STACK_VALUE, _)]:
                return Computed(_run(value, lane).to_bytes(8, "little"))
            case address:
                return InMemory(_run(address, lane))
    except IndexError:
        raise LocationError("its DWARF location is corrupt") from None


def _number(value: int) -> bytes:
    return bytes([Op.LIT0 + value]) if value < Op.REG0 - Op.LIT0 else bytes([Op.CONSTU]) + uleb(value)


def _per_lane(offset: int, stride: int) -> bytes:
    """Pushes `offset + lane * stride`."""
    if not stride:
        return _number(offset)
    return _LANE + _number(stride) + bytes([Op.MUL, Op.PLUS_UCONST]) + uleb(offset)


def _operation(code: int, data: bytes, at: int) -> tuple[Operation, int]:
    """The operation `code`, whose operands start at `at`, and the place after them."""
    if Op.LIT0 <= code < Op.REG0:
        return (Op.CONSTU, (code - Op.LIT0,)), at
    if Op.REG0 <= code < Op.BREG0:
        return (Op.REGX, (code - Op.REG0,)), at
    if Op.BREG0 <= code < Op.REGX:
        offset, at = read_leb(data, at, signed=True)
        return (Op.BREGX, (code - Op.BREG0, offset)), at
    try:
        op = Op(code)
    except ValueError:
        raise LocationError(f"its DWARF location uses the unknown operation {code:#x}") from None
    if op is Op.IMPLICIT_VALUE:
        size, at = read_leb(data, at)
        return (op, tuple(data[at : at + size])), at + size
    if op in _CONSTANT_BYTES:
        end = at + _CONSTANT_BYTES[op]
        return (Op.CONSTU, (int.from_bytes(data[at:end], "little"),)), end
    if op in (Op.DEREF_SIZE, Op.XDEREF_SIZE):
        return (op, (data[at],)), at + 1
    operands = []
    for kind in _LEB_OPERANDS.get(op, ""):
        operand, at = read_leb(data, at, signed=kind == "s")
        operands.append(operand)
    return (op, tuple(operands)), at


def _run(steps: Iterable[Operation], lane: Lane) -> int:
    def bits(register: int, start: int = 0, count: int = _STACK_BITS) -> int:
        mask = (1 << min(count, _STACK_BITS)) - 1
        return (int.from_bytes(lane.register(register), "little") >> start) & mask

    stack: list[int] = []
    for op, operands in steps:
        if op in _BINARY:
            right = stack.pop()
            value = _BINARY[op](stack.pop(), right)
        elif op in (Op.CONSTU, Op.REGX):  # Before other operations, Intel means a register's number.
            value = operands[0]
        elif op is Op.INTEL_REGS:
            value = stack.pop()
        elif op is Op.PLUS_UCONST:
            value = stack.pop() + operands[0]
        elif op is Op.BREGX:
            value = bits(operands[0]) + operands[1]
        elif op is Op.INTEL_PUSH_SIMD_LANE:
            value = bits(LANE_REGISTER)
        elif op is Op.INTEL_PUSH_BIT_PIECE_STACK:
            count, start = stack.pop(), stack.pop()
            value = bits(stack.pop(), start, count)
        elif op is Op.FORM_TLS_ADDRESS:
            value = SCRATCH_TAG + stack.pop()
        elif op in (Op.DEREF, Op.DEREF_SIZE):
            value = int.from_bytes(lane.read(stack.pop(), operands[0] if operands else 8), "little")
        elif op is Op.XDEREF_SIZE:
            register, start = divmod(stack.pop(), GRF_BYTES)
            stack.pop()  # The address space, which is always `_REGISTER_SPACE`.
            value = bits(FIRST_GRF + register, start * 8, operands[0] * 8)
        else:
            raise LocationError(f"its DWARF location uses DW_OP_{op.name.lower()} where that is not understood")
        stack.append(value & _STACK_MASK)
    return stack[-1]
