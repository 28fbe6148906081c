"""Which inputs become indices, addresses and the ends of loops, and so must stay small for a shader to run."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from irval.interp.program import Program, constant_index
from irval.ir import Alu, Block, Def, Deref, If, Instr, Intrinsic, Jump, Loop, Phi, Variable, ops
from irval.ir.accesses import alignment_of
from irval.ir.indices import int_index, io_index
from irval.ir.nodes import walk


class Bound(NamedTuple):
    """A number should be a multiple of `step` below `limit`."""

    limit: int
    step: int = 1

    def within(self, other: Bound | None) -> Bound:
        return self if other is None else Bound(min(self.limit, other.limit), max(self.step, other.step))


Channel: TypeAlias = tuple[Def, int]
Holder: TypeAlias = Channel | Variable | Def
"""One component of a value, a whole variable, or the declaration of a register."""

IMAGE_BOUND = Bound(8)
_LOOP_BOUND = Bound(9)
_INDEX_BOUND = Bound(4)
_UNSIZED_BOUND = Bound(16)
_OFFSET_BYTES = 128
_ADDRESS_BOUND = Bound(1 << 12, 16)
_LARGEST_STEP = 256
# The result of these is small whatever they are given.
_CONFINING = re.compile(r"iand|[ui]mod|umin|u?bitfield_extract|ubfe|extract_u8|b2[if]\d+|fsat|bit_count|.*find_.sb")


class Bounds:
    """Follows each index back to the inputs that it is computed from."""

    def __init__(self, program: Program, instructions: list[Instr]) -> None:
        self._roots = program.roots
        self._stored: dict[Holder, list[Holder]] = defaultdict(list)
        self.of: dict[Holder, Bound] = {}
        pending: list[tuple[Holder, Bound]] = []
        for instr in instructions:
            if isinstance(instr, Intrinsic):
                self._note_store(instr)
                pending += _address_bounds(instr)
            elif isinstance(instr, Deref):
                pending += _index_bounds(instr)
        self._spread(pending)
        for function in program.shader.impls:
            for node in walk(function.body):
                if isinstance(node, Loop):
                    self._shorten(node)

    def _note_store(self, instr: Intrinsic) -> None:
        if instr.op in ("store_reg", "store_reg_indirect"):
            self._stored[instr.srcs[1].value] += _channels(instr.srcs[0].value)
        elif instr.op in ("store_deref", "copy_deref") and (target := self._roots.get(instr.srcs[0].value)):
            origin = self._roots.get(instr.srcs[1].value)
            self._stored[target] += [origin] if origin else _channels(instr.srcs[1].value)

    def _spread(self, pending: list[tuple[Holder, Bound]]) -> None:
        while pending:
            holder, bound = pending.pop()
            known = self.of.get(holder)
            if known != (bound := bound.within(known)):
                self.of[holder] = bound
                maker = holder[0].instr if isinstance(holder, tuple) else None
                if isinstance(maker, Alu) and isinstance(holder, tuple):
                    pending += _operand_bounds(maker, holder[1], bound)
                else:
                    pending += [(origin, bound) for origin in self._origins(holder)]

    def _shorten(self, loop: Loop) -> None:
        """Bound the inputs that decide when a loop ends, unless one of its exits depends on none."""
        by_exit = [self._inputs_behind((condition, 0)) for condition in _exit_conditions(loop)]
        for holder in set().union(*by_exit) if all(by_exit) else ():
            self.of[holder] = _LOOP_BOUND.within(self.of.get(holder))

    def _inputs_behind(self, start: Holder) -> set[Holder]:
        seen, pending = {start}, [start]
        while pending:
            unseen = set(self._origins(pending.pop())) - seen
            seen |= unseen
            pending += unseen
        return set(filter(_may_be_input, seen))

    def _origins(self, holder: Holder) -> list[Holder]:
        """What a holder gets its number from."""
        if not isinstance(holder, tuple):
            return self._stored.get(holder, [])
        maker, channel = holder[0].instr, holder[1]
        if isinstance(maker, Alu):
            return [*_operands(maker, channel)]
        if isinstance(maker, Phi):
            return [(src.value, channel) for src in maker.srcs]
        if isinstance(maker, Intrinsic) and maker.srcs:
            first = maker.srcs[0].value
            if first in self._roots:
                return [self._roots[first]]
            if maker.op in ("load_reg", "load_reg_indirect"):
                return [first]
            if maker.op in ("read_first_invocation", "read_invocation", "as_uniform"):
                return [(first, channel)]
        return []


def _may_be_input(holder: Holder) -> bool:
    if isinstance(holder, Variable):
        return not holder.mode.endswith("_temp")
    maker = holder[0].instr if isinstance(holder, tuple) else None
    return isinstance(maker, Intrinsic) and ops.intrinsic(maker.op).memory not in ("deref", "register")


def _channels(value: Def) -> list[Channel]:
    return [(value, channel) for channel in range(value.num_components)]


def _operands(instr: Alu, channel: int) -> list[Channel]:
    """What one component of a result is computed from. The condition of a select is left out."""
    record = ops.alu(instr.op)
    if instr.op.startswith("vec"):
        return [(src.value, src.channels(1)[0]) for src in instr.srcs[channel : channel + 1]]
    if not record.signatures:
        return []
    found = []
    for src, operand in zip(instr.srcs, record.signature.inputs, strict=False):
        channels = src.channels(operand.components or instr.dest.num_components)
        found += [(src.value, each) for each in (channels if operand.components else channels[channel : channel + 1])]
    return found[1:] if record.kind == "select" else found


def _operand_bounds(instr: Alu, channel: int, bound: Bound) -> list[tuple[Holder, Bound]]:
    operands = _operands(instr, channel)
    if _CONFINING.fullmatch(instr.op) and not (instr.op == "iand" and _keeps_high_bits(operands)):
        return []
    if instr.op.startswith(("ishl", "imul", "amul", "umul24")):
        known = [constant_index(*operand) for operand in operands]
        factor = 1 << known[-1] % 32 if instr.op == "ishl" and known[-1] else max(each or 1 for each in known)
        bound = Bound(math.ceil(bound.limit / factor), bound.step // math.gcd(bound.step, factor))
    return [(operand, bound) for operand in operands]


def _keeps_high_bits(operands: list[Channel]) -> bool:
    return any((constant_index(*operand) or 0) >= _ADDRESS_BOUND.limit for operand in operands)


def _index_bounds(instr: Deref) -> list[tuple[Holder, Bound]]:
    parent = instr.parent
    if instr.kind == "cast" and parent is None:
        return [(channel, _ADDRESS_BOUND) for channel in _channels(instr.srcs[0].value)]
    if parent is None or len(instr.srcs) < 2:
        return []
    length = parent.type.length if instr.kind == "array" else 0
    return [((instr.srcs[1].value, 0), Bound(length) if length else _UNSIZED_BOUND)]


def _address_bounds(instr: Intrinsic) -> Iterator[tuple[Holder, Bound]]:
    by_role = {"buffer": _INDEX_BOUND, "image": _INDEX_BOUND, "vertex": Bound(3), "coord": IMAGE_BOUND, "lod": Bound(1)}
    for role, src in zip(ops.intrinsic(instr.op).roles, instr.srcs, strict=False):
        bound = _offset_bound(instr, role) if role in ("offset", "address") else by_role.get(role)
        if bound:
            yield from ((channel, bound) for channel in _channels(src.value))


def _offset_bound(access: Intrinsic, role: str) -> Bound:
    memory = ops.intrinsic(access.op).memory
    if memory in ("input", "output"):
        return Bound(io_index(access).slots or 1)
    if memory == "register" or access.op == "load_ubo_vec4":
        return _INDEX_BOUND
    step = min(alignment_of(access).divisor, _LARGEST_STEP)
    if role == "address":
        return Bound(_ADDRESS_BOUND.limit, step).within(_ADDRESS_BOUND)
    stated = int_index(access, "range")
    return Bound(stated if 0 < stated < _ADDRESS_BOUND.limit else _OFFSET_BYTES, step)


def _exit_conditions(loop: Loop) -> Iterator[Def]:
    """The conditions of the ifs directly in a loop that hold a jump out of it."""
    for node in (*loop.body, *loop.continue_body):
        if isinstance(node, If):
            jumps: list[Jump | None] = [inner.jump for inner in walk([node]) if isinstance(inner, Block)]
            if any(jump and jump.kind != "continue" for jump in jumps):
                yield node.condition.value
