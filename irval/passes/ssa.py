"""SSA construction by dominance frontiers (Cytron et al.), for anything that is read and written in place."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from operator import itemgetter

from attrs import Factory, define, frozen

from irval.ir import Alu, Block, Def, Dominance, Function, Instr, Phi, PhiSrc, Src
from irval.ir.builder import Builder, swizzle
from irval.ir.rewrite import Cursor, first_block


@define(eq=False)
class Slot:
    """A place that holds one scalar or vector."""

    bit_size: int
    num_components: int
    initial: tuple[int, ...] | None = None


@frozen
class Read:
    slot: Slot
    component: int | None = None
    """None for all."""


@frozen
class Write:
    slot: Slot
    data: Src
    channels: Mapping[int, int]
    """For each component written, the component of `data` that it gets."""

    @property
    def whole(self) -> bool:
        return len(self.channels) == self.slot.num_components


Accesses = Mapping[Instr, Read | Write]


def promote(function: Function, accesses: Accesses) -> None:
    """Remove the writes and turn each read into a `mov`, which keeps its number, of the value that reaches it."""
    if accesses:
        _Promotion(function, accesses).run()


@define
class _Usage:
    """Where a slot is accessed."""

    writers: dict[Block, int] = Factory(dict)
    """In the function's order, each with the line of its last write."""
    readers: set[Block] = Factory(set)
    """The blocks that need the value which it had when they began."""


class _Promotion:
    def __init__(self, function: Function, accesses: Accesses) -> None:
        self.entry = first_block(function.body)
        self.blocks = function.blocks()
        self.end = function.end_block
        self.accesses = accesses
        self.dominance = Dominance(function)
        self.phis: dict[Block, list[tuple[Slot, Phi]]] = {}
        self.initial: dict[Slot, Def] = {}
        self.clock = 0
        """Counts the changes that the walk has made to what slots hold."""
        self.history: dict[Slot, list[tuple[int, Def | None]]] = {}
        """Each value that a slot has held during the walk, with the time from which it did."""
        self.arrivals: dict[Block, list[tuple[Block, int]]] = {}
        """A block's predecessors, each with the time at which the walk left it."""

    def run(self) -> None:
        self.place_phis()
        self.rename(self.entry)
        for block in self.blocks:
            if not self.dominance.reachable(block):
                self.rename(block)
        self.insert_live_phis()

    def place_phis(self) -> None:
        usages: dict[Slot, _Usage] = defaultdict(_Usage)
        for block in self.blocks:
            for instr in block:
                if access := self.accesses.get(instr):
                    usage = usages[access.slot]
                    needs_old_value = isinstance(access, Read) or not access.whole
                    if needs_old_value and block not in usage.writers:
                        usage.readers.add(block)
                    if isinstance(access, Write):
                        usage.writers[block] = instr.line
        frontiers = self.dominance.frontiers()
        for slot, usage in usages.items():
            if not usage.readers:
                continue
            scope = self.scope(usage)
            pending = list(usage.writers.items())
            placed = {self.end, scope}
            while pending:
                block, line = pending.pop()
                for join in frontiers.get(block, ()):
                    if join not in placed and self.dominance.dominates(scope, join):
                        placed.add(join)
                        phi = Phi(Def(slot.bit_size, slot.num_components), [], line=line)
                        self.phis.setdefault(join, []).append((slot, phi))
                        pending.append((join, line))

    def scope(self, usage: _Usage) -> Block:
        """A block that every path to a read passes, and before which the slot's value cannot matter.

        Only the joins below it need phis. That spares a variable of an inner block a phi at each level around it.
        """
        first = next(iter(usage.writers), self.entry)
        sets_up = first not in usage.readers and all(self.dominance.dominates(first, each) for each in usage.readers)
        return first if sets_up else self.entry

    def rename(self, root: Block) -> None:
        """Walk the dominator tree. A list on the stack holds the values to restore once a subtree is done."""
        pending: list[Block | list[tuple[Slot, Def | None]]] = [root]
        while pending:
            block = pending.pop()
            if isinstance(block, list):
                for slot, value in reversed(block):
                    self.assign(slot, value)
                continue
            shadowed = [(slot, self.assign(slot, phi.dest)) for slot, phi in self.phis.get(block, ())]
            for instr in block:
                access = self.accesses.get(instr)
                if isinstance(access, Read):
                    self.read(instr, access)
                elif isinstance(access, Write):
                    shadowed.append((access.slot, self.assign(access.slot, self.write(instr, access))))
            for successor in dict.fromkeys(block.succs):
                self.arrivals.setdefault(successor, []).append((block, self.clock))
            pending.append(shadowed)
            pending.extend(reversed(self.dominance.children.get(block, ())))

    def assign(self, slot: Slot, value: Def | None) -> Def | None:
        """Returns what the slot held before."""
        history = self.history.setdefault(slot, [(0, None)])
        self.clock += 1
        history.append((self.clock, value))
        return history[-2][1]

    def value(self, slot: Slot, line: int, time: int | None = None) -> Def:
        """What a slot holds at this point of the walk, or held at an earlier time."""
        if history := self.history.get(slot):
            index = len(history) if time is None else bisect_right(history, time, key=itemgetter(0))
            if value := history[index - 1][1]:
                return value
        if slot not in self.initial:
            b = Builder(Cursor.before(self.entry), line)
            self.initial[slot] = (
                b.const(slot.initial, slot.bit_size) if slot.initial else b.undef(slot.bit_size, slot.num_components)
            )
        return self.initial[slot]

    def read(self, instr: Instr, read: Read) -> None:
        assert instr.dest is not None
        value = self.value(read.slot, instr.line)
        source = Src(value) if read.component is None else swizzle(value, read.component)
        Builder.before(instr).insert(Alu(instr.dest, [source], "mov"))
        instr.remove()

    def write(self, instr: Instr, write: Write) -> Def:
        value = write.data.value
        if not write.whole:
            old = self.value(write.slot, instr.line)
            components = [
                swizzle(value, write.channels[channel]) if channel in write.channels else swizzle(old, channel)
                for channel in range(write.slot.num_components)
            ]
            value = Builder.before(instr).vec(*components)
        instr.remove()
        return value

    def insert_live_phis(self) -> None:
        """Only a phi that something reads gets its sources. Those of the others could number slots times `break`s."""
        unread = {phi.dest: (block, slot, phi) for block, phis in self.phis.items() for slot, phi in phis}
        pending = [value for value in unread if value.uses]
        while pending:
            if found := unread.pop(pending.pop(), None):
                block, slot, phi = found
                phi.srcs += [PhiSrc(self.value(slot, phi.line, time), pred=pred) for pred, time in self.arrivals[block]]
                pending += [src.value for src in phi.srcs]
        for block, phis in self.phis.items():
            after_phis = Cursor.at_start(block).next
            for _, phi in phis:
                if phi.dest not in unread:
                    block.insert(phi, after_phis)
        for value in self.initial.values():
            if not value.uses and value.instr is not None:
                value.instr.remove()
