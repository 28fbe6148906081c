"""Copies of the real passes, each with one bug. They are made from the source, so they cannot fall behind it."""

import importlib
import sys
import types
from pathlib import Path
from typing import NamedTuple


class Bug(NamedTuple):
    module: str
    make: str
    """An expression in that module for the pass."""
    right: str
    wrong: str


BUGS = {
    "swapped phi sources": Bug(
        "if_to_select",
        "IfToSelect()",
        "incoming[then_block], incoming[else_block]",
        "incoming[else_block], incoming[then_block]",
    ),
    "a store run on both paths": Bug(
        "if_to_select",
        "IfToSelect()",
        "if not all(map(can_speculate, instrs)):",
        "if then_block.jump or else_block.jump:",
    ),
    "a hoist past its definition": Bug(
        "licm", "Licm()", "for src in instr.srcs if src.value.instr", "for src in instr.srcs[:1] if src.value.instr"
    ),
    "signed for unsigned": Bug(
        "constant_folding",
        "ConstantFolding()",
        "fold(alu.op, operands,",
        "fold({'ushr': 'ishr', 'umin': 'imin', 'umax': 'imax', 'ult': 'ilt'}.get(alu.op, alu.op), operands,",
    ),
    "a load moved over a store": Bug(
        "cse",
        "Cse()",
        "or can_reorder(instr)",
        "or can_reorder(instr) or getattr(instr, 'op', '').startswith('load_')",
    ),
    "a dropped swizzle": Bug(
        "copy_propagation",
        "CopyPropagation()",
        "(src.value, src.channels(1)[0])",
        "(src.value, 0)",
    ),
    "subtraction taken to commute": Bug(
        "cse",
        "Cse()",
        "    if isinstance(instr, Alu):\n",
        "    if isinstance(instr, Alu):\n        operands = frozenset(operands) if instr.op == 'isub' else operands\n",
    ),
    "an ignored write mask": Bug(
        "variables",
        "VariablesToSsa()",
        "written_channels(user, user.srcs[1].value.num_components)",
        "range(user.srcs[1].value.num_components)",
    ),
    "an atomic removed as unused": Bug("dce", "Dce()", "if not can_remove(instr)]", "if instr.dest is None]"),
    "a jump taken for no effect": Bug(
        "dead_control_flow", "DeadControlFlow()", "(summary.jumps_out or used_outside or", "(used_outside or"
    ),
}


def plant(bug):
    path = Path(importlib.import_module(f"irval.passes.{bug.module}").__file__)
    source = path.read_text()
    assert source.count(bug.right) == 1, f"{path.name} has changed: it should hold {bug.right!r} once"
    copy = sys.modules[f"planted_{bug.module}"] = types.ModuleType(f"planted_{bug.module}")
    try:
        exec(compile(source.replace(bug.right, bug.wrong), f"<planted {path.name}>", "exec"), vars(copy))
    finally:
        del sys.modules[copy.__name__]
    return eval(bug.make, vars(copy))
