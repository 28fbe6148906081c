"""Atomic operations. Channels that meet at an address take their turns in the order of their work items."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.device.eu.regions import join, split
from irval.device.eu.threads import Cohort, Rows
from irval.device.events import Carried, Transfer
from irval.device.faults import unsupported
from irval.device.memory import BufferObject
from irval.device.shared.addressing import Operation, announce
from irval.device.shared.payload import Send
from irval.launch.model import Array

Update: TypeAlias = Callable[[Cohort, BufferObject, Array, Array], None]

# Each of these is associative on the given kind of number, so that a scan gives every channel its old value.
_COMBINE: dict[AtomicOp, tuple[Callable[[Array, Array], Array], str]] = {
    AtomicOp.AND: (np.bitwise_and, "u"),
    AtomicOp.OR: (np.bitwise_or, "u"),
    AtomicOp.XOR: (np.bitwise_xor, "u"),
    AtomicOp.MOV: (lambda _, new: new, "u"),
    AtomicOp.ADD: (np.add, "u"),
    AtomicOp.IMAX: (np.maximum, "i"),
    AtomicOp.IMIN: (np.minimum, "i"),
    AtomicOp.UMAX: (np.maximum, "u"),
    AtomicOp.UMIN: (np.minimum, "u"),
    AtomicOp.FMAX: (np.fmax, "f"),
    AtomicOp.FMIN: (np.fmin, "f"),
}
_INCREMENTS = {AtomicOp.INC: 1, AtomicOp.DEC: -1, AtomicOp.PREDEC: -1}


def _float(bits: int) -> float:
    return float(struct.unpack("<f", bits.to_bytes(4, "little"))[0])


_IN_TURN: dict[AtomicOp, Callable[..., int]] = {
    AtomicOp.REVSUB: lambda old, value: value - old,
    AtomicOp.CMPWR: lambda old, expected, new: new if old == expected else old,
    AtomicOp.FCMPWR: lambda old, expected, new: new if _float(old) == _float(expected) else old,
}


def _scan(cells: Array, index: Array, values: Array, combine: Callable[[Array, Array], Array]) -> Array:
    """Combine the values into their cells, and give what each channel found there.

    Sorting puts the channels of one cell side by side. A prefix scan then doubles its reach in each round.
    """
    order = np.argsort(index, kind="stable")
    index, running = index[order], values[order]
    first = np.ones(len(index), bool)
    first[1:] = index[1:] != index[:-1]
    initial = cells[index[first]]
    running[first] = combine(initial, running[first])
    reach = 1
    while (same := index[reach:] == index[:-reach]).any():
        running[reach:] = np.where(same, combine(running[:-reach], running[reach:]), running[reach:])
        reach *= 2
    last = np.roll(first, -1)
    cells[index[last]] = running[last]
    before, old = np.roll(running, 1), np.empty_like(running)
    before[first] = initial
    old[order] = before
    return old


def _in_turn(cells: Array, index: Array, operands: Sequence[Array], update: Callable[..., int]) -> Array:
    """The same for an operation that is not associative, with one channel at a time."""
    keys = index.tolist()
    current = dict(zip(keys, cells[index].tolist(), strict=True))
    old, modulus = [], 1 << (8 * cells.itemsize)
    for key, *values in zip(keys, *(operand.tolist() for operand in operands), strict=True):
        old.append(current[key])
        current[key] = update(old[-1], *values) % modulus
    cells[list(current)] = np.array(list(current.values()), cells.dtype)
    return np.array(old, cells.dtype)


def apply(op: AtomicOp, cells: Array, index: Array, operands: Sequence[Array]) -> Array:
    """Update `cells[index]`, one channel after another, and give what each of them is to return."""
    if op in _IN_TURN:
        return _in_turn(cells, index, operands, _IN_TURN[op])
    if op in _INCREMENTS:
        old = _scan(cells, index, np.full(len(index), _INCREMENTS[op]).astype(cells.dtype), np.add)
        return old - 1 if op is AtomicOp.PREDEC else old
    if op is AtomicOp.SUB:
        return _scan(cells, index, -operands[0], np.add)
    combine, kind = _COMBINE[op]
    dtype = f"{kind}{cells.itemsize}"
    return _scan(cells.view(dtype), index, operands[0].view(dtype), combine).view(cells.dtype)


def _operand_rows(send: Send, data: int) -> list[list[Rows]]:
    """For each operand, the rows of each of its dwords."""
    op, dwords = send.message.atomic, send.message.element_size // 4
    starts = (data + number * dwords * send.width for number in range(0 if op is None else op.operands))
    return [[send.field(start + half, stride=dwords) for half in range(dwords)] for start in starts]


def _result_rows(send: Send) -> list[Rows]:
    dwords = send.message.element_size // 4
    return [send.result(half, stride=dwords) for half in range(dwords) if send.message.returns and send.reply]


def atomic_transfer(send: Send, data: int, address: Rows) -> Transfer:
    sent = (Carried(4 * half, 4, rows) for operand in _operand_rows(send, data) for half, rows in enumerate(operand))
    received = (Carried(4 * half, 4, rows) for half, rows in enumerate(_result_rows(send)))
    return Transfer(address, tuple(sent), tuple(received), combines=send.message.atomic is not AtomicOp.MOV)


def atomic_update(send: Send, data: int, operation: Operation) -> Update:
    """What an atomic message does once its places are known. Its operands start at dword `data` of the payload."""
    op, size = send.message.atomic, operation.size
    if op is None or op is AtomicOp.CMPWR_DOUBLE:
        raise unsupported("compare and swap of twice the width")
    dwords = size // 4
    operand_rows, result_rows = _operand_rows(send, data), _result_rows(send)

    def update(cohort: Cohort, buffer: BufferObject, places: Array, on: Array) -> None:
        chosen = on.T  # Transposed, the channels come in the order of their work items.
        operands = []
        for operand in operand_rows:
            halves = [cohort[rows].T[chosen] for rows in operand]
            operands.append(join(*halves) if dwords == 2 else halves[0])
        old = apply(op, buffer.elements[size], places.T[chosen] // size, operands)
        if op is AtomicOp.CMPWR:
            winners = np.count_nonzero(old == operands[0])
            if 0 < winners <= len(old) / 2:
                cohort.threads.contended_swaps += 1
        for rows, values in zip(result_rows, split(old) if dwords == 2 else [old], strict=False):
            registers = cohort[rows]
            registers.T[chosen] = values
            cohort[rows] = registers
        announce(cohort, buffer, places, on, operation)

    return update
