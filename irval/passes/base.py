"""What a pass is, and the base classes that spare one its loops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Self, TypeAlias

from irval.ir import Block, Function, Instr, Shader, modernize

Pass: TypeAlias = Callable[[Shader], bool]
"""Changes a valid shader in place, and returns whether it did."""
Rewrite: TypeAlias = Callable[[Instr], bool]

MAX_CHANGES = 10_000
"""How often one instruction, with all that replaces it, may be rewritten before the pass is taken to be looping."""


class ShaderPass(ABC):
    """The base of a pass that works on a whole shader.

    Calling the pass first turns the registers and modifiers of old Mesa into instructions, so `apply` meets none.
    """

    def __call__(self, shader: Shader) -> bool:
        modernized = modernize(shader)
        return self.apply(shader) or modernized

    @abstractmethod
    def apply(self, shader: Shader) -> bool:
        """Change the shader in place, and return whether anything changed."""


class FunctionPass(ShaderPass):
    """The base of a pass that works on one function at a time."""

    def apply(self, shader: Shader) -> bool:
        step = self.for_shader(shader)
        progress = [step.run(function) for function in shader.impls]
        return any(progress)

    def for_shader(self, shader: Shader) -> Self:
        """The pass to run on this shader's functions. One that depends on the header gives a copy that knows it."""
        return self

    @abstractmethod
    def run(self, function: Function) -> bool:
        """Change one function in place, and return whether anything changed."""


class InstrPass(FunctionPass):
    """The base of a pass that works on one instruction at a time."""

    def run(self, function: Function) -> bool:
        return sweep(function.blocks(), [self.rewrite])

    @abstractmethod
    def rewrite(self, instr: Instr) -> bool:
        """Change or replace one instruction, and return whether anything changed.

        After a change, the instruction and what was built just before it are offered again.
        """


def sweep(blocks: Iterable[Block], rewrites: Sequence[Rewrite]) -> bool:
    """Offer each instruction to the rewrites until none changes it, so that a chain of changes takes one walk."""
    progress = False
    for block in blocks:
        instr = block.first
        while instr is not None:
            settled, following = instr.prev, instr.next
            for rewrite in rewrites:
                if rewrite(instr):
                    progress = True
                    block, instr = _settle(block, settled, following, rewrites)
                    break
            else:
                instr = instr.next
    return progress


def _settle(
    block: Block, settled: Instr | None, end: Instr | None, rewrites: Sequence[Rewrite]
) -> tuple[Block, Instr | None]:
    """Rewrite what a change left between `settled` and `end` until nothing changes. Return where the walk goes on."""
    for _ in range(MAX_CHANGES):
        # A rewrite may have removed `settled` too, if that was an operand that it no longer needs.
        instr = settled.next if settled is not None and settled.block is block else block.first
        if end is not None and end.block is None:  # A rewrite merged `end` into the instruction before it.
            return block, instr
        while instr is not None and instr is not end:
            settled = instr.prev
            if any(rewrite(instr) for rewrite in rewrites):
                break
            instr = instr.next
        else:
            # New control flow splits the block, and `end` is then in the second half.
            return (block, None) if end is None or end.block is None else (end.block, end)
    raise RuntimeError(f"still rewriting after {MAX_CHANGES:,} changes, at {instr!r}; does it match its own output?")
