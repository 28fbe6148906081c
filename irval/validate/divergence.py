"""The marks `con` and `div`: a value that follows from a divergent one is divergent itself.

Only what Mesa's analysis concludes under every option of every driver is required here. So a `div` is never wrong.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from irval.ir import (
    Alu,
    Block,
    CFNode,
    Const,
    Def,
    Deref,
    Function,
    If,
    Instr,
    Intrinsic,
    Loop,
    Phi,
    Src,
    Tex,
    Undef,
    ops,
)
from irval.ir.indices import flags_index
from irval.validate.state import State, validate_assert

_IMAGES = ("image", "image_deref", "bindless_image", "image_heap")
# The intrinsics whose result differs between invocations if any source does.
_FOLLOW_SOURCES = frozenset(
    """
    convert_alu_types ddx ddx_fine ddx_coarse ddy ddy_fine ddy_coarse
    ballot_bitfield_extract ballot_find_lsb ballot_find_msb ballot_bit_count_reduce inclusive_scan exclusive_scan
    rotate shuffle_xor shuffle_up shuffle_down quad_broadcast quad_swap_horizontal quad_swap_vertical quad_swap_diagonal
    quad_vote_any quad_vote_all is_sparse_texels_resident sparse_residency_code_and
    load_deref load_reg load_reg_indirect load_uniform load_constant load_kernel_input load_task_payload load_scratch
    load_shared load_shared_ir3 load_shared2_amd load_buffer_amd load_typed_buffer_amd load_ssbo_address
    load_global load_global_2x32 load_global_amd load_global_ir3 load_global_nv load_global_bounded
    load_global_constant load_global_constant_bounded load_global_constant_offset
    load_scratch_nv load_sample_pos_from_id
    load_interpolated_input load_per_vertex_input load_output load_per_vertex_output load_per_primitive_output
    vulkan_resource_index vulkan_resource_reindex load_vulkan_descriptor load_heap_descriptor
    """.split()  # noqa: SIM905
) | {f"{image}_{query}" for image in _IMAGES for query in ("size", "levels", "samples")}
# Those whose first source names a resource, which is taken to be the same for all unless it is marked non-uniform.
_READ_RESOURCE = frozenset(
    {"load_ubo", "load_ubo_vec4", "load_ssbo", "get_ssbo_size", "deref_buffer_array_length"}
    | {f"{image}_{read}" for image in _IMAGES for read in ("load", "sparse_load")}
)
_SCALAR_LOADS = ("load_scalar_arg_amd", "load_smem_amd")
_SAME_FOR_ONE_ADDRESS = ("load_ubo", "load_global_amd")
_MARKS_ARE_CURRENT = (25, 1)


def check_divergence(state: State, function: Function) -> None:
    stale: set[Def] = set()  # Older Mesa marks a new value div, whatever it is made of.
    # The values that change with the iteration of a loop which invocations leave at different times.
    per_iteration: dict[Def, Loop] = {}
    previous: dict[Block, CFNode] = {}
    for owner in (function, *function.nodes()):
        for body in () if isinstance(owner, Block) else owner.bodies:
            previous |= {node: before for before, node in pairwise(body) if isinstance(node, Block)}
    for block in function.blocks():
        state.block = block
        for instr in block:
            if (dest := instr.dest) is None:
                continue
            state.node = instr
            if dest.divergent is False:
                _check_convergent(state, instr, dest, per_iteration, previous.get(block), stale)
            elif state.version < _MARKS_ARE_CURRENT and _is_plainly_convergent(instr, stale, per_iteration):
                stale.add(dest)
            if loop := _varying_loop(instr, block, per_iteration):
                per_iteration[dest] = loop


def _is_plainly_convergent(instr: Instr, stale: set[Def], per_iteration: dict[Def, Loop]) -> bool:
    if isinstance(instr, Intrinsic) and instr.op not in _SAME_FOR_ONE_ADDRESS:
        return instr.op in _SCALAR_LOADS or (instr.op == "decl_reg" and instr.indices.get("divergent") == 0)
    values = [src.value for src in instr.srcs if not (_builds_vector(instr) and isinstance(src.value.instr, Undef))]
    return isinstance(instr, Const | Alu | Intrinsic) and all(
        (value.divergent is False or value in stale) and value not in per_iteration for value in values
    )


def _builds_vector(instr: Instr) -> bool:
    return isinstance(instr, Alu) and instr.op == f"vec{len(instr.srcs)}"


def _check_convergent(
    state: State, instr: Instr, dest: Def, per_iteration: dict[Def, Loop], above: CFNode | None, stale: set[Def]
) -> None:
    """`above` is the if or loop that the instruction's block follows."""
    for src in _deciding_sources(instr):
        if src.value.divergent and src.value not in stale:
            message = "{} is marked con, but is computed from {:at}, which is div"
            validate_assert(state, False, "divergence", message, dest, src, at=src)
            return
        loop = per_iteration.get(src.value)
        if loop is not None and not _is_inside(instr.block, loop):
            message = "{} is marked con, but {:at} changes in a div loop, which invocations leave at different times"
            validate_assert(state, False, "divergence", message, dest, src, at=src)
            return
    if isinstance(instr, Phi) and isinstance(above, If) and above.condition.value not in stale:
        choices = {src.value for src in instr.srcs if not isinstance(src.value.instr, Undef)}
        message = "{} is marked con, but is chosen by the condition {:at}, which is div"
        sound = len(choices) < 2 or not above.condition.value.divergent
        validate_assert(state, sound, "divergence", message, dest, above.condition, at=dest)


def _deciding_sources(instr: Instr) -> Sequence[Src]:
    """The sources of which any one, being divergent, makes the result so."""
    if isinstance(instr, Alu | Deref | Phi):
        return instr.srcs
    if isinstance(instr, Tex):
        uniform = tuple(kind for kind in ("texture", "sampler") if f"{kind} non-uniform" not in instr.flags)
        return [src for src in instr.srcs if not src.kind.startswith(uniform)]
    if not isinstance(instr, Intrinsic):
        return ()
    name, access = ops.intrinsic(instr.op).current_name, flags_index(instr, "access")
    if "smem-amd" in access:  # A scalar load reads its address from one invocation.
        return ()
    if name in _READ_RESOURCE:
        return instr.srcs if "non-uniform" in access else instr.srcs[1:]
    if name == "shuffle":  # One value for all, or one invocation to read it from, gives one result.
        return instr.srcs if all(src.value.divergent for src in instr.srcs) else ()
    return instr.srcs if name in _FOLLOW_SOURCES else ()


def _varying_loop(instr: Instr, block: Block, per_iteration: dict[Def, Loop]) -> Loop | None:
    """The div loop with whose iterations the result changes: it is a phi at its head, or arithmetic on one."""
    owner = block.parent
    if isinstance(instr, Phi) and isinstance(owner, Loop):
        return owner if owner.divergent and owner.body[0] is block and len(instr.srcs) > 1 else None
    loops = (per_iteration.get(src.value) for src in instr.srcs) if isinstance(instr, Alu) else ()
    return next((loop for loop in loops if loop is not None and _is_inside(block, loop)), None)


def _is_inside(block: Block | None, loop: Loop) -> bool:
    owner = None if block is None else block.parent
    while isinstance(owner, If | Loop) and owner is not loop:
        owner = owner.parent
    return owner is loop
