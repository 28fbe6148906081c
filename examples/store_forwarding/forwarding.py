"""Store forwarding: a load of what this block has just stored becomes the stored value."""

from irval import validate_assert
from irval.ir import Block, Def, Instr, Intrinsic, Shader
from irval.ir.effects import can_remove
from irval.ir.indices import flags_index, written_channels
from irval.ir.rewrite import replace


def forward_stores(shader: Shader) -> bool:
    changed = [forward_in(block) for function in shader.impls for block in function.blocks()]
    return any(changed)


def forward_in(block: Block) -> bool:
    progress = False
    stores: list[Intrinsic] = []  # Those whose bytes are still in memory.
    for instr in list(block):
        if is_plain(instr, "load_ssbo"):
            if values := [value for store in stores if (value := forwarded(store, instr))]:
                replace(instr, values[-1])
                progress = True
        elif is_plain(instr, "store_ssbo"):
            stores = [instr]  # It may overwrite any other, since two bindings may be one buffer.
        elif not can_remove(instr):  # An atomic, a barrier, a call or a volatile access.
            stores = []
    return progress


def is_plain(instr: Instr | None, op: str) -> bool:
    is_access = isinstance(instr, Intrinsic) and instr.op == op
    return is_access and not flags_index(instr, "access") & {"volatile", "coherent", "atomic"}


def forwarded(store: Intrinsic, load: Intrinsic) -> Def | None:
    """The value of a store, if the load reads just what it wrote."""
    value, *address = (src.value for src in store.srcs)
    is_same_place = address == [src.value for src in load.srcs]
    is_same_size = (value.bit_size, value.num_components) == (load.dest.bit_size, load.dest.num_components)
    is_whole = len(written_channels(store, value.num_components)) == value.num_components
    return value if is_same_place and is_same_size and is_whole else None


def no_reload(state, node):
    """The rule of this pass: no load directly follows the store that it reads."""
    if is_plain(node, "load_ssbo") and is_plain(node.prev, "store_ssbo"):
        validate_assert(state, not forwarded(node.prev, node), "no-reload", "reads what was just stored")
