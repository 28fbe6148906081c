"""Valid NIR of an older Mesa, in the form that a later one has for it."""

from __future__ import annotations

from typing import NamedTuple

from irval.ir.cfg import number_new, relink
from irval.ir.clone import clone
from irval.ir.legacy import modernize, needs_modernizing
from irval.ir.nodes import Block, Def, Jump, Loop, Phi, PhiSrc, Shader
from irval.ir.rewrite import enclosing_loop, first_block, neighbour, set_sources
from irval.mesa.errors import Refused
from irval.mesa.spellings import Version
from irval.validate.signs import MESA_26_1

_HAS_DECL_REG = (23, 2)


class Adapted(NamedTuple):
    shader: Shader
    lowers_continues: bool = False
    """Whether Mesa is to lower its continue constructs before any pass. Most passes assert that there are none."""


def adapted(shader: Shader, version: Version) -> Adapted:
    """The shader itself, or else a changed copy whose instructions keep their lines."""
    registers = [register for function in shader.impls for register in function.registers]
    if registers and version < _HAS_DECL_REG:
        raise Refused("irval gives registers only to Mesa 23.2 and later, as @decl_reg", registers[0].line)
    if not (needs_modernizing(shader) or bare_continues(shader, version)):
        return Adapted(shader)
    copy = clone(shader)
    copy.source = shader.source
    modernize(copy)
    nodes = (node for function in copy.impls for node in function.nodes())
    had_constructs = any(isinstance(node, Loop) and node.continue_body for node in nodes)
    loops = bare_continues(copy, version)
    for loop in loops:
        _add_continue_construct(loop)
    for function in copy.impls:
        relink(function)
        number_new(function)
    return Adapted(copy, bool(loops) and not had_constructs)


def bare_continues(shader: Shader, version: Version) -> dict[Loop, Jump]:
    """The loops that have a `continue` but no continue construct, if this Mesa cannot hold them."""
    if version < MESA_26_1:
        return {}
    return {
        loop: block.jump
        for function in shader.impls
        for block in function.blocks()
        if block.jump and block.jump.kind == "continue" and (loop := enclosing_loop(block)) and not loop.continue_body
    }


def _add_continue_construct(loop: Loop) -> None:
    """Lead every edge back to the top of the loop through one new block, whose phis merge what they carry."""
    latch, entry = Block(parent=loop, line=loop.line), neighbour(loop, -1)
    loop.continue_body = [latch]
    for phi in first_block(loop.body).phis:
        merged = Def(phi.dest.bit_size, phi.dest.num_components)
        carried = [PhiSrc(src.value, pred=src.pred) for src in phi.srcs if src.pred is not entry]
        initial = [PhiSrc(src.value, pred=entry) for src in phi.srcs if src.pred is entry]
        latch.insert(Phi(merged, carried, line=phi.line))
        set_sources(phi, [*initial, PhiSrc(merged, pred=latch)])
