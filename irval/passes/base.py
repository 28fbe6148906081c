"""What a pass is, and the base classes that spare one its loops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from irval.ir import Block, Function, Instr, Shader, modernize

Pass: TypeAlias = Callable[[Shader], bool]
"""Changes a valid shader in place, and returns whether it did."""
Rewrite: TypeAlias = Callable[[Instr], bool]

MAX_CHANGES = 10_000
"""To what one instruction becomes."""


class ShaderPass(ABC):
    """Calling it first turns the registers and modifiers of old Mesa into instructions, so `apply` meets none."""

    def __call__(self, shader: Shader) -> bool:
        modernized = modernize(shader)
        return self.apply(shader) or modernized

    @abstractmethod
    def apply(self, shader: Shader) -> bool: ...


class FunctionPass(ShaderPass):
    def apply(self, shader: Shader) -> bool:
        progress = [self.run(function) for function in shader.impls]
        return any(progress)

    @abstractmethod
    def run(self, function: Function) -> bool: ...


class InstrPass(FunctionPass):
    def run(self, function: Function) -> bool:
        return sweep(function.blocks(), [self.rewrite])

    @abstractmethod
    def rewrite(self, instr: Instr) -> bool:
        """Change or replace one instruction. After a change, it and what was built just before it are offered again."""


def sweep(blocks: Iterable[Block], rewrites: Sequence[Rewrite]) -> bool:
    """Offer each instruction to the rewrites until none wants it, so that a chain of changes takes one walk."""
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
    """Offer what a change left between `settled` and `end`, and return where the walk goes on."""
    for _ in range(MAX_CHANGES):
        # A rewrite may also have removed what went before, as the operand that it made dead.
        instr = settled.next if settled is not None and settled.block is block else block.first
        if end is not None and end.block is None:  # It was fused with the one before it.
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
