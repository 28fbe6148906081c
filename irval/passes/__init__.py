"""Small passes, the `optimize` pipeline, and the runner that validates between passes.

Names load on first use, so that only those who fold constants pay for NumPy.
"""

from typing import TYPE_CHECKING

from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.passes.algebraic import Algebraic
    from irval.passes.base import FunctionPass, InstrPass, ShaderPass
    from irval.passes.constant_folding import ConstantFolding
    from irval.passes.copy_propagation import CopyPropagation
    from irval.passes.cse import Cse
    from irval.passes.dce import Dce
    from irval.passes.dead_control_flow import DeadControlFlow
    from irval.passes.if_to_select import IfToSelect
    from irval.passes.inline import InlineFunctions
    from irval.passes.jumps import LowerContinueConstructs, LowerReturns
    from irval.passes.licm import Licm
    from irval.passes.pipeline import Optimize, Simplify
    from irval.passes.registers import RegistersToSsa
    from irval.passes.rules import Rule
    from irval.passes.runner import PassError, run_passes
    from irval.passes.scalarize import Scalarize
    from irval.passes.variables import VariablesToSsa

__all__ = [
    "Algebraic",
    "ConstantFolding",
    "CopyPropagation",
    "Cse",
    "Dce",
    "DeadControlFlow",
    "FunctionPass",
    "IfToSelect",
    "InlineFunctions",
    "InstrPass",
    "Licm",
    "LowerContinueConstructs",
    "LowerReturns",
    "Optimize",
    "PassError",
    "RegistersToSsa",
    "Rule",
    "Scalarize",
    "ShaderPass",
    "Simplify",
    "VariablesToSsa",
    "run_passes",
]

__getattr__ = lazy_names(
    __name__,
    {
        "algebraic": ["Algebraic"],
        "base": ["FunctionPass", "InstrPass", "ShaderPass"],
        "constant_folding": ["ConstantFolding"],
        "copy_propagation": ["CopyPropagation"],
        "cse": ["Cse"],
        "dce": ["Dce"],
        "dead_control_flow": ["DeadControlFlow"],
        "if_to_select": ["IfToSelect"],
        "inline": ["InlineFunctions"],
        "jumps": ["LowerContinueConstructs", "LowerReturns"],
        "licm": ["Licm"],
        "pipeline": ["Optimize", "Simplify"],
        "registers": ["RegistersToSsa"],
        "rules": ["Rule"],
        "runner": ["PassError", "run_passes"],
        "scalarize": ["Scalarize"],
        "variables": ["VariablesToSsa"],
    },
)
