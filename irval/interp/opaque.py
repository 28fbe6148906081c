"""Which of a shader's instructions are opaque, and when a difference between two shaders may be due to that alone.

An opaque function stands for itself only. If a pass has lowered it to something else, the results differ though the
pass is right.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from irval.interp.instructions import missing_model
from irval.interp.intrinsics import textures, unmodelled
from irval.interp.program import Program
from irval.ir import Alu, Instr, Intrinsic, Tex
from irval.ir.accesses import intrinsics_of

_LOWERED_ACCESSES = {
    f"{verb}_{memory}" for verb in ("load", "store") for memory in ("ssbo", "ubo", "global", "global_constant")
} | {f"{memory}_atomic{swap}" for memory in ("ssbo", "global") for swap in ("", "_swap")}


def needs_memory(program: Program) -> bool:
    """Whether a made-up launch must have memory at address 0, for loaded pointers or for opaque results."""
    return program.follows_pointers or next(_unmodelled(program), None) is not None


def mismatch(before: Program, after: Program, may_rebind: bool = True) -> str | None:
    """Why a difference in results would say nothing of the two shaders. None if it would."""
    old, new = _forms(before), _forms(after)
    for form in sorted(new.keys() - old.keys(), key=str):
        if not (isinstance(form, textures.Form) and _is_comparable(form, before, after, may_rebind)):
            return f"only the second shader has {form}, which has no model"
    has_new_intrinsics = not after.operations <= before.operations
    for form in sorted(old.keys() - new.keys(), key=str):
        instr = old[form]
        # Sampling cannot be lowered to arithmetic, so it is either dead or has become some intrinsic.
        is_dead = isinstance(instr, Tex) and instr.op not in textures.QUERIES and not has_new_intrinsics
        if not is_dead and not _is_deleted_store(instr, before, after):
            return f"only the first shader has {form}, which has no model"
    if before.buffer_structs and (after.operations - before.operations) & _LOWERED_ACCESSES:
        return f"the text does not show how {before.buffer_structs[0]} is laid out in its buffer"
    return None


def _is_comparable(gained: textures.Form, before: Program, after: Program, may_rebind: bool) -> bool:
    """Whether the model knows how a new form of texture instruction relates to one of the first shader's."""
    has_same_textures = _bindings(before) == _bindings(after)
    has_grown = len(list(_instructions(after))) > len(list(_instructions(before)))
    for instr in _instructions(before):
        if not isinstance(instr, Tex):
            continue
        former = textures.form(before, instr)
        if gained in textures.size_forms(before, instr):
            return True
        if not has_grown and gained == former._replace(kinds=former.kinds - {"comparator"}):
            return True  # Nothing was added that could compare in its place.
        if has_same_textures and gained in textures.element_forms(before, instr):
            return True
        if has_same_textures and not may_rebind and gained._replace(units=former.units) == former:
            return True
    return False


def _bindings(program: Program) -> list[tuple[str, int | None]]:
    return [(each.name, each.binding) for each in program.shader.variables if textures.is_texture(each)]


def _is_deleted_store(instr: Instr, before: Program, after: Program) -> bool:
    """A store that was lowered leaves some other intrinsic in its place."""
    if not (isinstance(instr, Intrinsic) and instr.op.startswith(("store_", "export_"))):
        return False
    old, new = (Counter(each.op for each in intrinsics_of(program.shader)) for program in (before, after))
    return new < old


def _instructions(program: Program) -> Iterator[Instr]:
    return (instr for function in program.shader.impls for instr in function.instructions())


def _unmodelled(program: Program) -> Iterator[Instr]:
    return (instr for instr in _instructions(program) if missing_model(program, instr))


def _forms(program: Program) -> dict[textures.Form | str, Instr]:
    """An instruction for each opaque function, by a description that has all that the function depends on."""
    found: dict[textures.Form | str, Instr] = {}
    for instr in _instructions(program):
        if isinstance(instr, Tex):
            found[textures.form(program, instr)] = instr
        elif isinstance(instr, Alu | Intrinsic) and missing_model(program, instr):
            found[_form(program, instr)] = instr
    return found


def _form(program: Program, instr: Alu | Intrinsic) -> str:
    result = f" with a {instr.dest.bit_size}-bit result" if instr.dest else ""
    if isinstance(instr, Alu):
        return f"{instr.op} of {instr.srcs[0].value.bit_size}-bit values{result}"
    sources = []
    for src in instr.srcs:
        root = program.roots.get(src.value)
        size = f"{src.value.bit_size}x{src.value.num_components}"
        sources.append(f"{root.name} ({unmodelled.variable_number(root)})" if root else size)
    return f"{unmodelled.identity(instr)} of {', '.join(sources) or 'nothing'}{result}"
