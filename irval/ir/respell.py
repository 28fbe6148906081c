"""Giving each operation one name and one meaning, whichever Mesa printed it, so that an engine need know only those."""

from __future__ import annotations

from irval.ir import ops
from irval.ir.builder import Builder
from irval.ir.clone import clone
from irval.ir.index_values import typed_index
from irval.ir.legacy import modernize, needs_modernizing
from irval.ir.nodes import Alu, Instr, Intrinsic, Shader, Src
from irval.ir.rewrite import set_sources


def in_current_nir(shader: Shader) -> Shader:
    """The shader itself if it has nothing to respell or modernize, and otherwise a copy for which that is done."""
    if not needs_modernizing(shader) and not _to_respell(shader):
        return shader
    shader = clone(shader)
    modernize(shader)
    respell(shader)
    return shader


def respell(shader: Shader) -> None:
    """Rename each old intrinsic, and add the indices that its name implied: `ssbo_atomic_add` gets an `atomic_op`.

    Also make Mesa 26's `pack_uvec4_to_uint` mask its operand in an instruction of its own. Mesa 25.0's does not mask,
    and that is the opcode's meaning here.
    """
    for instr in _to_respell(shader):
        if isinstance(instr, Alu):
            set_sources(instr, [Src(Builder.before(instr).iand(instr.srcs[0], 0xFF))])
        elif isinstance(instr, Intrinsic) and (respelling := ops.intrinsic(instr.op).respelling):
            instr.op = respelling.name
            implied = {name: typed_index(name, text) for name, text in respelling.indices.items()}
            instr.indices = instr.indices | implied


def _to_respell(shader: Shader) -> list[Instr]:
    instrs = [instr for function in shader.impls for instr in function.instructions()]
    old = [instr for instr in instrs if isinstance(instr, Intrinsic) and ops.intrinsic(instr.op).respelling]
    packs = [instr for instr in instrs if isinstance(instr, Alu) and instr.op == "pack_uvec4_to_uint"]
    return [*old, *packs] if packs and _may_be_from_mesa_26(shader, instrs) else [*old]


def _may_be_from_mesa_26(shader: Shader, instrs: list[Instr]) -> bool:
    """Its header gives a range of subgroup sizes, and its float controls are comments."""
    has_range = "max_subgroup_size" in shader.info or "min_subgroup_size" in shader.info
    return has_range or any(isinstance(instr, Alu) and instr.fp_math for instr in instrs)
