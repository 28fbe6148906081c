"""Dead code elimination."""

from __future__ import annotations

from attrs import frozen

from irval.ir import Block, Deref, Function, If, Instr
from irval.ir.effects import can_remove
from irval.passes.base import FunctionPass


@frozen
class Dce(FunctionPass):
    """Remove what no effect and no branch depends on, cycles of phis included, and unused local variables."""

    def run(self, function: Function) -> bool:
        instrs: list[Instr] = []
        pending: list[Instr | None] = []
        for node in function.nodes():
            if isinstance(node, Block):
                instrs += node
            elif isinstance(node, If):
                pending.append(node.condition.value.instr)
        pending += [instr for instr in instrs if not can_remove(instr)]
        live = set()
        while pending:
            needed = pending.pop()
            if needed is not None and needed not in live:
                live.add(needed)
                for src in needed.srcs:
                    pending.append(src.value.instr)
        dead = [instr for instr in instrs if instr not in live]
        for instr in dead:
            instr.remove()
        return _remove_unused_locals(function, live) or bool(dead)


def _remove_unused_locals(function: Function, instrs: set[Instr]) -> bool:
    declared = function.variables
    if declared:
        used = {instr.var for instr in instrs if isinstance(instr, Deref)}
        pointed_at = {variable.initializer for variable in declared}
        function.variables = [local for local in declared if local in used or f"&{local.name}" in pointed_at]
    return len(function.variables) < len(declared)
