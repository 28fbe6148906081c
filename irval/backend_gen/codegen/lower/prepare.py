"""The passes that run on NIR, before it becomes the scalar form."""

from __future__ import annotations

from irval.ir import Alu, Function, Shader, Src, modernize
from irval.ir.clone import clone
from irval.ir.rewrite import set_sources
from irval.passes import InlineFunctions, RegistersToSsa, VariablesToSsa


def prepared(shader: Shader, debug: bool, contract: bool) -> Shader:
    """A copy in current NIR. For a debug build it keeps every call, variable and value as it was written."""
    shader = clone(shader)
    modernize(shader)
    for function in shader.impls if contract else ():
        _contract(function)
    if not debug:
        for step in (InlineFunctions(), VariablesToSsa(), RegistersToSsa()):
            step.apply(shader)
    return shader


def _contract(function: Function) -> None:
    """Fuse each product that is only added to something, unless either is `exact`. Both stay in their block."""
    for add in function.instructions():
        if not isinstance(add, Alu) or add.op != "fadd" or add.exact:
            continue
        for product, other in (add.srcs, add.srcs[::-1]):
            multiply = product.value.instr
            if not isinstance(multiply, Alu) or multiply.op != "fmul" or multiply.exact:
                continue
            if multiply.block is add.block and len(multiply.dest.uses) == 1:
                channels = product.channels(add.dest.num_components)
                factors = [
                    Src(src.value, tuple(src.channels(multiply.dest.num_components)[n] for n in channels))
                    for src in multiply.srcs
                ]
                add.op = "ffma"
                set_sources(add, [*factors, Src(other.value, other.swizzle)])
                break
