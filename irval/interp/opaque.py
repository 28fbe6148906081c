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


def mismatch(before: Program, after: Program) -> str | None:
    """Why a difference in results would say nothing of the two shaders. None if it would."""
    old, new = _forms(before), _forms(after)
    sampling = [instr for instr in _instructions(before) if isinstance(instr, Tex)]
    sizes = {form for instr in sampling for form in textures.size_forms(before, instr)}
    if gained := sorted(new.keys() - old.keys() - sizes):
        return f"only the second shader has {gained[0]}, which has no model"
    # Sampling cannot be lowered to arithmetic, so it is either dead or has become some intrinsic.
    has_new_intrinsics = not after.operations <= before.operations
    for form in sorted(old.keys() - new.keys()):
        instr = old[form]
        if _is_deleted_store(instr, before, after):
            continue
        if has_new_intrinsics or not isinstance(instr, Tex) or instr.op in textures.QUERIES:
            return f"only the first shader has {form}, which has no model"
    if before.buffer_structs and (after.operations - before.operations) & _LOWERED_ACCESSES:
        return f"the text does not show how {before.buffer_structs[0]} is laid out in its buffer"
    return None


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


def _forms(program: Program) -> dict[str, Instr]:
    """An instruction for each opaque function, by a description that has all that the function depends on."""
    found: dict[str, Instr] = {}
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
