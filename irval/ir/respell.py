"""Giving the intrinsics of old Mesa the names that they have today, so that an engine need know only those."""

from __future__ import annotations

from irval.ir import ops
from irval.ir.clone import clone
from irval.ir.index_values import typed_index
from irval.ir.legacy import modernize, needs_modernizing
from irval.ir.nodes import Intrinsic, Shader
from irval.ir.ops.records import Respelling


def in_current_nir(shader: Shader) -> Shader:
    """The shader itself if it has nothing of old Mesa's, and otherwise a copy that is modernized and respelled."""
    if not needs_modernizing(shader) and not _old_intrinsics(shader):
        return shader
    shader = clone(shader)
    modernize(shader)
    respell(shader)
    return shader


def respell(shader: Shader) -> None:
    """Rename each old intrinsic, and add the indices that its name implied: `ssbo_atomic_add` gets an `atomic_op`."""
    for instr, respelling in _old_intrinsics(shader):
        instr.op = respelling.name
        implied = {name: typed_index(name, text) for name, text in respelling.indices.items()}
        instr.indices = instr.indices | implied


def _old_intrinsics(shader: Shader) -> list[tuple[Intrinsic, Respelling]]:
    found = []
    for function in shader.impls:
        for instr in function.instructions():
            if isinstance(instr, Intrinsic) and (respelling := ops.intrinsic(instr.op).respelling):
                found.append((instr, respelling))
    return found
