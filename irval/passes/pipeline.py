"""The `optimize` pipeline, and the names of the passes."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Self

from attrs import evolve, frozen

from irval.collector import collector_paused
from irval.ir import Function, Shader
from irval.passes.algebraic import FAST_MATH, Algebraic
from irval.passes.base import FunctionPass, InstrPass, Pass, ShaderPass
from irval.passes.constant_folding import ConstantFolding
from irval.passes.copy_propagation import CopyPropagation
from irval.passes.cse import Cse, number_values
from irval.passes.dce import Dce
from irval.passes.dead_control_flow import DeadControlFlow
from irval.passes.if_to_select import IfToSelect
from irval.passes.inline import InlineFunctions
from irval.passes.jumps import LowerContinueConstructs, LowerReturns
from irval.passes.licm import Licm
from irval.passes.registers import RegistersToSsa
from irval.passes.scalarize import Scalarize
from irval.passes.variables import VariablesToSsa

_ALGEBRAIC = Algebraic()


@frozen
class Simplify(FunctionPass):
    """Run instruction passes and CSE together, in one walk.

    Run one after another, they would need a round for each step of a chain in which one change allows the next.
    """

    passes: tuple[InstrPass, ...] = (CopyPropagation(), ConstantFolding(), _ALGEBRAIC)

    def for_shader(self, shader: Shader) -> Self:
        return evolve(self, passes=tuple(step.for_shader(shader) for step in self.passes))

    def run(self, function: Function) -> bool:
        return number_values(function, [step.rewrite for step in self.passes])


@frozen
class Optimize(ShaderPass):
    """Run the passes in `once`, then those in `repeated` in turn until none of them makes progress."""

    once: tuple[Pass, ...] = (InlineFunctions(), LowerContinueConstructs(), RegistersToSsa(), Dce())
    repeated: tuple[Pass, ...] = (
        VariablesToSsa(),
        Scalarize(),
        Simplify(),
        Dce(),
        DeadControlFlow(),
        IfToSelect(),
        Licm(),
    )

    def apply(self, shader: Shader) -> bool:
        with collector_paused():
            progress = False
            for step in self.once:
                progress |= _apply(step, shader)
            idle_steps = 0
            for step in cycle(self.repeated):
                if _apply(step, shader):
                    progress = True
                    idle_steps = 0
                else:
                    idle_steps += 1
                if idle_steps == len(self.repeated):
                    break
        return progress


def _apply(step: Pass, shader: Shader) -> bool:
    """The shader has been modernized by now. Calling `apply` spares a pass the walk that would do it again."""
    return step.apply(shader) if isinstance(step, ShaderPass) else step(shader)


optimize = Optimize()

PASSES: Mapping[str, ShaderPass] = {
    "inline": InlineFunctions(),
    "lower_returns": LowerReturns(),
    "lower_continue": LowerContinueConstructs(),
    "vars_to_ssa": VariablesToSsa(),
    "regs_to_ssa": RegistersToSsa(),
    "scalarize": Scalarize(),
    "copy_prop": CopyPropagation(),
    "constant_fold": ConstantFolding(),
    "algebraic": _ALGEBRAIC,
    "fast_math": FAST_MATH,
    "cse": Cse(),
    "simplify": Simplify(),
    "dce": Dce(),
    "dead_cf": DeadControlFlow(),
    "if_to_select": IfToSelect(),
    "licm": Licm(),
    "optimize": optimize,
}
