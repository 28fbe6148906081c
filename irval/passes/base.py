"""What a pass is, and the base classes that spare one its loops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from irval.ir import Block, Function, Instr, Shader, modernize

Pass: TypeAlias = Callable[[Shader], bool]
"""Changes a valid shader in place, and returns whether it did."""
Rewrite: TypeAlias = Callable[[Instr], bool]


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
            settled = instr.prev
            for rewrite in rewrites:
                if rewrite(instr):
                    progress = True
                    # A rewrite may also have removed what went before, as the operand that it made dead.
                    instr = settled.next if settled is not None and settled.block is block else block.first
                    break
            else:
                instr = instr.next
    return progress
