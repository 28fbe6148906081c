"""Registers to SSA, and temporary registers, which let a pass reshape control flow without keeping phis right."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import frozen

from irval.ir import Block, Def, Deref, Dominance, Function, If, Instr, Intrinsic, PhiSrc, Src
from irval.ir.builder import Builder
from irval.ir.clone import clone_instr
from irval.ir.indices import bool_index, int_index, written_channels
from irval.ir.rewrite import Cursor, block_of, insert, replace, replace_uses
from irval.passes.base import FunctionPass
from irval.passes.ssa import Read, Slot, Write, promote


@frozen
class RegistersToSsa(FunctionPass):
    """Turn registers into values and phis. An array that is ever indexed by a value stays."""

    def run(self, function: Function) -> bool:
        handles = []
        for instr in function.instructions():
            if isinstance(instr, Intrinsic) and instr.op == "decl_reg" and instr.dest is not None:
                handles.append(instr.dest)
        return promote_registers(function, handles)


def promote_registers(function: Function, handles: Iterable[Def]) -> bool:
    accesses: dict[Instr, Read | Write] = {}
    declarations = []
    for handle in handles:
        declaration = handle.instr
        users = [user for user in map(_direct_access, handle.uses) if user is not None]
        if not isinstance(declaration, Intrinsic) or len(users) != len(handle.uses):
            continue
        length = max(int_index(declaration, "num_array_elems"), 1)
        if not all(0 <= int_index(user, "base") < length for user in users):
            continue  # The access must stay, to be reported.
        declarations.append(declaration)
        slots: dict[int, Slot] = {}
        size = int_index(declaration, "bit_size", 32), int_index(declaration, "num_components", 1)
        for user in users:
            _spell_out_modifiers(user)
            slot = slots.setdefault(int_index(user, "base"), Slot(*size))
            if user.op == "load_reg":
                accesses[user] = Read(slot)
            else:
                written = written_channels(user, user.srcs[0].value.num_components)
                accesses[user] = Write(slot, user.srcs[0], {channel: channel for channel in written})
    promote(function, accesses)
    for declaration in declarations:
        declaration.remove()
    return bool(declarations)


def _direct_access(use: Src) -> Intrinsic | None:
    user = use.user
    if isinstance(user, Intrinsic) and user.op in ("load_reg", "store_reg") and use is user.srcs[-1]:
        return user
    return None


def _spell_out_modifiers(access: Intrinsic) -> None:
    if bool_index(access, "legacy_fsat"):
        access.srcs[0].set(Builder.before(access).fsat(access.srcs[0].value))
    for op in ("fneg", "fabs"):  # The later one lands nearer the load, so it applies first.
        if bool_index(access, f"legacy_{op}") and access.dest is not None:
            replace_uses(access.dest, Builder.after(access).alu(op, access.dest))


class TemporaryRegisters:
    """Registers that live only while a pass reshapes a function. `finish` turns them back into SSA."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.handles: list[Def] = []

    def declare(self, bit_size: int, num_components: int = 1) -> Def:
        handle = Def(32)
        declaration = Intrinsic(handle, [], "decl_reg", {"num_components": num_components, "bit_size": bit_size})
        insert(Cursor.at_start(self.function), declaration)
        self.handles.append(handle)
        return handle

    def demote_phis(self, block: Block) -> None:
        """Replace each phi with a register, which the predecessors store and the block loads."""
        for phi in block.phis:
            handle = self.declare(phi.dest.bit_size, phi.dest.num_components)
            for src in phi.srcs:
                Builder(Cursor.at_end(src.pred), phi.line).effect("store_reg", src.value, handle)
            replace(phi, _load(Builder.after(phi), handle, phi.dest))

    def finish(self) -> None:
        """Add phis wherever a value no longer dominates its use, and remove the registers. The CFG must be right."""
        dominance = Dominance(self.function)
        order = {block: position for position, block in enumerate(self.function.blocks())}

        def reaches(home: Block, block: Block) -> bool:
            # Everything dominates an unreachable block, but even there a value must be defined above its use.
            return order[home] <= order[block] and dominance.dominates(home, block)

        # Backwards, because a rebuilt deref makes new uses of what stands above it.
        for instr in reversed(list(self.function.instructions())):
            if instr.dest is not None:
                home = block_of(instr)
                cut_off = [use for use in instr.dest.uses if not reaches(home, _place(use).block)]
                if cut_off:
                    self._carry(instr, instr.dest, cut_off)
        promote_registers(self.function, self.handles)

    def _carry(self, instr: Instr, value: Def, uses: list[Src]) -> None:
        """Bring a value to uses that it does not dominate."""
        if isinstance(instr, Deref):
            # A pointer that went through a phi would hide its variable.
            for use in uses:
                copy = clone_instr(instr)
                insert(_place(use), copy)
                assert copy.dest is not None
                use.set(copy.dest)
            return
        handle = self.declare(value.bit_size, value.num_components)
        Builder.after(instr).effect("store_reg", value, handle)
        for use in uses:
            use.set(_load(Builder(_place(use), instr.line), handle, value))


def _load(b: Builder, handle: Def, like: Def) -> Def:
    return b.intrinsic("load_reg", handle, bit_size=like.bit_size, num_components=like.num_components)


def _place(use: Src) -> Cursor:
    """Where a use reads its value."""
    if isinstance(use, PhiSrc):
        return Cursor.at_end(use.pred)
    if isinstance(use.user, If):
        entry = use.user.then_body[0]
        assert isinstance(entry, Block)
        return Cursor.at_end(entry.preds[0])
    assert use.user is not None
    return Cursor.before(use.user)
