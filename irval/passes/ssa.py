"""SSA construction by dominance frontiers (Cytron et al.), for anything that is read and written in place."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import define, frozen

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


class _Promotion:
    def __init__(self, function: Function, accesses: Accesses) -> None:
        self.entry = first_block(function.body)
        self.blocks = function.blocks()
        self.end = function.end_block
        self.accesses = accesses
        self.dominance = Dominance(function)
        self.phis: dict[Block, list[tuple[Slot, Phi]]] = {}
        self.current: dict[Slot, Def | None] = {}
        self.initial: dict[Slot, Def] = {}

    def run(self) -> None:
        self.place_phis()
        self.rename(self.entry)
        for block in self.blocks:
            if not self.dominance.reachable(block):
                self.rename(block)
        self.prune()

    def place_phis(self) -> None:
        writers: dict[Slot, dict[Block, int]] = {}  # The blocks that write each slot, with the line of the write.
        crosses_blocks: set[Slot] = set()
        for block in self.blocks:
            for instr in block:
                if access := self.accesses.get(instr):
                    written = writers.setdefault(access.slot, {})
                    needs_old_value = isinstance(access, Read) or not access.whole
                    if needs_old_value and block not in written:
                        crosses_blocks.add(access.slot)
                    if isinstance(access, Write):
                        written[block] = instr.line
        frontiers = self.dominance.frontiers()
        for slot, written in writers.items():
            if slot not in crosses_blocks:
                continue
            pending = list(written.items())
            placed = {self.end}
            while pending:
                block, line = pending.pop()
                for join in frontiers.get(block, ()):
                    if join not in placed:
                        placed.add(join)
                        phi = Phi(Def(slot.bit_size, slot.num_components), [], line=line)
                        self.phis.setdefault(join, []).append((slot, phi))
                        pending.append((join, line))

    def rename(self, root: Block) -> None:
        """Walk the dominator tree. A list on the stack holds the values to restore once a subtree is done."""
        pending: list[Block | list[tuple[Slot, Def | None]]] = [root]
        while pending:
            block = pending.pop()
            if isinstance(block, list):
                self.current.update(reversed(block))
                continue
            shadowed = []
            for slot, phi in self.phis.get(block, ()):
                shadowed.append((slot, self.current.get(slot)))
                self.current[slot] = phi.dest
            for instr in block:
                access = self.accesses.get(instr)
                if isinstance(access, Read):
                    self.read(instr, access)
                elif isinstance(access, Write):
                    shadowed.append((access.slot, self.current.get(access.slot)))
                    self.current[access.slot] = self.write(instr, access)
            for successor in dict.fromkeys(block.succs):
                for slot, phi in self.phis.get(successor, ()):
                    phi.srcs.append(PhiSrc(self.value(slot, phi.line), pred=block))
            pending.append(shadowed)
            pending.extend(reversed(self.dominance.children.get(block, ())))

    def value(self, slot: Slot, line: int) -> Def:
        """What a slot holds at this point of the walk."""
        if value := self.current.get(slot):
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

    def prune(self) -> None:
        """Insert only the phis that something reads, and drop the initial values that nothing does."""
        made = {phi.dest: phi for phis in self.phis.values() for _, phi in phis}
        pending = [value for value in made if value.uses]
        live = set(pending)
        while pending:
            for src in made[pending.pop()].srcs:
                if src.value in made and src.value not in live:
                    live.add(src.value)
                    pending.append(src.value)
        for block, phis in self.phis.items():
            after_phis = Cursor.at_start(block).next
            for _, phi in phis:
                if phi.dest in live:
                    block.insert(phi, after_phis)
        for value in self.initial.values():
            if not value.uses and value.instr is not None:
                value.instr.remove()
