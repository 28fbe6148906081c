"""The passes that run on NIR, before it becomes the scalar form."""

from __future__ import annotations

from irval.ir import Alu, Function, Shader, Src
from irval.ir.clone import clone
from irval.ir.legacy import modernize
from irval.ir.respell import respell
from irval.ir.rewrite import set_sources
from irval.passes import InlineFunctions, RegistersToSsa, VariablesToSsa


def prepared(shader: Shader, debug: bool, contract: bool) -> Shader:
    """A copy in current NIR. For a debug build it keeps every call, variable and value as it was written."""
    shader = clone(shader)
    modernize(shader)
    respell(shader)
    if contract:
        for function in shader.impls:
            _contract(function)
    if not debug:
        for step in (InlineFunctions(), VariablesToSsa(), RegistersToSsa()):
            step.apply(shader)
    return shader


def _contract(function: Function) -> None:
    """Fuse each product that is only added to something, unless either is `exact`. Both stay in their block."""
    for add in function.instructions():
        if not isinstance(add, Alu) or not _is_inexact(add, "fadd"):
            continue
        for product, addend in (add.srcs, reversed(add.srcs)):
            multiply = product.value.instr
            if not isinstance(multiply, Alu) or not _is_inexact(multiply, "fmul"):
                continue
            if multiply.block is add.block and len(multiply.dest.uses) == 1:
                channels = product.channels(add.dest.num_components)
                factors = [_swizzled(src, multiply.dest.num_components, channels) for src in multiply.srcs]
                add.op = "ffma"
                set_sources(add, [*factors, Src(addend.value, addend.swizzle)])
                break


def _is_inexact(instr: Alu, op: str) -> bool:
    return instr.op == op and not instr.exact


def _swizzled(src: Src, width: int, channels: tuple[int, ...]) -> Src:
    """Some channels of a source that is `width` components wide."""
    own = src.channels(width)
    return Src(src.value, tuple(own[channel] for channel in channels))
