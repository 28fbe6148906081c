"""The passes that run on NIR, before it becomes the scalar form."""

from __future__ import annotations

from irval.backend_gen.codegen.lower.checks import GUARDED
from irval.backend_gen.codegen.lower.poison import tainted_values
from irval.ir import Alu, Call, Function, Intrinsic, Shader, Src
from irval.ir.builder import Builder
from irval.ir.clone import clone
from irval.ir.legacy import modernize
from irval.ir.poison import consumed, guarded_loads
from irval.ir.respell import respell
from irval.ir.rewrite import set_sources
from irval.passes import InlineFunctions, RegistersToSsa, VariablesToSsa


def prepared(shader: Shader, debug: bool, contract: bool) -> Shader:
    """A copy in current NIR. For a debug build it keeps every call, variable and value as it was written."""
    shader = clone(shader)
    modernize(shader)
    respell(shader)
    for load in guarded_loads(shader):
        assert isinstance(load, Intrinsic)
        load.indices = load.indices | {GUARDED: 1}
    if contract:
        for function in shader.impls:
            _contract(function)
    if not debug:
        _keep_uses_of_poison(shader)
        for step in (InlineFunctions(), VariablesToSsa(), RegistersToSsa()):
            step.apply(shader)
    return shader


def _keep_uses_of_poison(shader: Shader) -> None:
    """It is a fault to store poison, or to pass it to a function. A `use` remains when the store or call has gone."""
    tainted = tainted_values(shader)
    for function in shader.impls if tainted else ():
        for instr in list(function.instructions()):
            if isinstance(instr, Call) or (isinstance(instr, Intrinsic) and instr.op in ("store_deref", "store_reg")):
                builder = Builder.before(instr)
                for value, component in consumed(instr):
                    if value in tainted:
                        builder.effect("use", builder.channel(value, component) if value.num_components > 1 else value)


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
