"""Which instructions of one shader have no like in another. The search aims at those.

Each instruction gets a fingerprint of what it computes, and from what. Moves, numbering, dead code and the width of
arithmetic leave the fingerprints of the rest as they are.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from irval.ir import Alu, Block, Const, Def, Deref, Function, If, Instr, Intrinsic, Loop, Phi, Shader, Src, Tex, ops
from irval.ir.effects import can_remove, can_reorder, is_move
from irval.ir.nodes import UNNUMBERED


class Fingerprints:
    """Those of one shader."""

    def __init__(self, shader: Shader) -> None:
        self.of: dict[Instr, tuple[int, ...]] = {}
        """One for each component of a result, or one for an instruction that has none. Moves are left out."""
        self._values: dict[Def, tuple[int, ...]] = {}
        self._paths: dict[Block, int] = {}
        self._effects = 0
        """Of all the stores, barriers and jumps so far."""
        for function in shader.impls:
            self._add_function(function)
        self.all = {each for prints in self.of.values() for each in prints}

    def missing_from(self, other: Fingerprints) -> list[Instr]:
        """The instructions that `other` has no like of, and all that depends on them."""
        return [instr for instr, prints in self.of.items() if not other.all.issuperset(prints)]

    def _add_function(self, function: Function) -> None:
        phis = []
        for block in function.blocks():
            self._paths[block] = self._path(block)
            phis += block.phis
            for instr in block:
                prints = self._prints(instr, self._paths[block])
                if instr.dest is not None:
                    self._values[instr.dest] = prints
                if not is_move(instr) and not isinstance(instr, Const | Deref):
                    self.of[instr] = prints
        for phi in phis:  # What comes around a loop is known only now.
            self.of[phi] = self._phi(phi)

    def _path(self, block: Block) -> int:
        """Of the conditions under which a block runs."""
        steps: list[Hashable] = []
        node: Block | If | Loop = block
        while isinstance(parent := node.parent, If | Loop):
            steps.append(isinstance(parent, If) and (self._read(parent.condition, 1), node in parent.then_body))
            node = parent
        return hash(tuple(steps))

    def _prints(self, instr: Instr, path: int) -> tuple[int, ...]:
        if isinstance(instr, Const):
            return tuple(hash((instr.dest.bit_size, str(bits))) for bits in instr.values)
        if isinstance(instr, Alu) and ops.alu(instr.op).signatures:
            return self._arithmetic(instr)
        if isinstance(instr, Phi):
            return self._phi(instr)
        whole = hash((_description(instr), *[self._values.get(src.value) for src in instr.srcs]))
        if isinstance(instr, Tex) or not can_reorder(instr):
            whole = hash((whole, path, self._effects))
        if not can_remove(instr):
            self._effects = whole
        return tuple(hash((whole, channel)) for channel in range(instr.dest.num_components if instr.dest else 1))

    def _arithmetic(self, instr: Alu) -> tuple[int, ...]:
        width, inputs = instr.dest.num_components, ops.alu(instr.op).signature.inputs
        operands = [self._read(src, kind.components or width) for src, kind in zip(instr.srcs, inputs, strict=False)]
        if is_move(instr):
            return tuple(each for operand in operands for each in operand)
        name = (instr.op, instr.dest.bit_size, instr.flags)
        if any(kind.components for kind in inputs):
            return tuple(hash((name, channel, *operands)) for channel in range(width))
        return tuple(hash((name, column)) for column in zip(*operands, strict=True))

    def _phi(self, phi: Phi) -> tuple[int, ...]:
        width = phi.dest.num_components
        sources = [(self._paths.get(src.pred), self._read(src, width)) for src in phi.srcs]
        return tuple(hash(frozenset((path, prints[at]) for path, prints in sources)) for at in range(width))

    def _read(self, src: Src, count: int) -> tuple[int, ...]:
        prints = self._values.get(src.value)
        return tuple(prints[channel % len(prints)] for channel in src.channels(count)) if prints else (0,) * count


def rewritten(old: Iterable[Instr], new: Iterable[Instr], later: Iterable[Instr]) -> list[Instr]:
    """Of some instructions of two shaders, those that the pass itself made, removed or edited.

    The others have kept their number, operation and operands, or read something else only because an operand that is
    not among them is gone. `later` has all of the second shader's instructions.
    """
    old, new = list(old), list(new)
    numbers = {instr.dest.index for instr in later if instr.dest}
    by_number = {instr.dest.index: instr for instr in new if instr.dest and instr.dest.index != UNNUMBERED}
    members, kept = {*old, *new}, set[Instr]()

    def reads_alike(was: Src, now: Src) -> bool:
        if was.value.index in numbers:
            return (was.value.index, was.swizzle) == (now.value.index, now.swizzle)
        return was.value.instr not in members and now.value.instr not in members

    for instr in old:
        like = by_number.get(instr.dest.index) if instr.dest else None
        if like and _description(instr) == _description(like) and all(map(reads_alike, instr.srcs, like.srcs)):
            kept |= {instr, like}
    return [instr for instr in (*old, *new) if instr not in kept]


def _description(instr: Instr) -> Hashable:
    """All that an instruction says, apart from its sources."""
    if isinstance(instr, Intrinsic | Tex):
        return instr.op, repr(instr.indices)
    if isinstance(instr, Deref):
        variable = instr.var and (instr.var.name, instr.var.location)
        return instr.kind, variable, instr.member, instr.const_index, repr(instr.layout)
    return type(instr).__name__, getattr(instr, "kind", None), getattr(instr, "op", None)
