"""The passes that run on NIR, before it becomes the scalar form."""

from __future__ import annotations

import re

from irval.ir import Alu, Deref, Function, Instr, Shader, Src, modernize
from irval.ir.clone import clone
from irval.ir.effects import is_flattenable_load
from irval.ir.rewrite import set_sources
from irval.passes import InlineFunctions, RegistersToSsa, VariablesToSsa

_DROPPING = re.compile(r"b\d*csel|iand|ior")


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


def guarded_loads(shader: Shader) -> set[Instr]:
    """All that `may_be_guarded` is true of, in one walk back from the instructions that can drop a value."""
    instrs = (instr for function in shader.impls for instr in function.instructions())
    pending: list[Instr] = [instr for instr in instrs if isinstance(instr, Alu) and _DROPPING.fullmatch(instr.op)]
    seen = set(pending)
    while pending:
        for src in pending.pop().srcs:
            feeder = src.value.instr
            if feeder and feeder not in seen and (isinstance(feeder, Alu | Deref) or is_flattenable_load(feeder)):
                seen.add(feeder)
                pending.append(feeder)
    return set(filter(is_flattenable_load, seen))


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
