"""What uniform and storage buffers have in common: reads at offsets, and variables that were lowered to such reads."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from irval.interp.descriptors import COMPUTED_BINDINGS, is_descriptor
from irval.interp.made_up.layouts import Laid, in_block
from irval.interp.made_up.plan import Block, Data, Plan, Side, View
from irval.interp.operands import has_source, source
from irval.interp.program import constant_index
from irval.ir import Const, Intrinsic, Type, Variable
from irval.ir.accesses import data_of
from irval.ir.indices import int_index
from irval.ir.layout import bytes_of, round_up
from irval.launch.model import Array

_UNSIZED_LENGTHS = (64, 1 << 13)
"""The least and the most elements that an unsized array gets, where it is matched as a variable."""
_ELEMENTS_PER_INVOCATION = 16
_WIDEST_STRIDE = 32
"""Room past the start of the last number, for the rest of its element."""
_MOST_BYTES = 1 << 20
_NOT_PLACED = 0xFFFFFFFF


def bindings(side: Side, key: str) -> list[int]:
    """The indices of the buffers or images that a shader may reach."""
    program = side.survey.program
    named = {index for kind, index in program.bindings if kind == key}
    return sorted(named | set(range(COMPUTED_BINDINGS if key in program.dynamic else 0)))


def note_bound_accesses(side: Side, key: str) -> None:
    """Give each buffer the size and the kinds of numbers that its accesses need."""
    for access in side.survey.accesses[key]:
        buffer = source(access, "buffer").value
        index = None if is_descriptor(buffer) else constant_index(buffer)
        for (kind, own_index), block in side.blocks.items():
            if kind == key and index in (None, own_index):
                note_access(side, access, block.data, 16 if access.op == "load_ubo_vec4" else 1)


def note_access(side: Side, access: Intrinsic, data: Data, unit: int = 1) -> None:
    """The offset of the access counts in `unit` bytes."""
    offset = constant_index(source(access, "offset").value) if has_source(access, "offset") else None
    size = bytes_of(data_of(access).bit_size) if access.dest or has_source(access, "value") else 0
    unit <<= int_index(access, "offset_shift")
    start = (int_index(access, "base") + (offset or 0)) % (1 << 32) * unit + int_index(access, "component") * size
    length = size * data_of(access).num_components if size else 0
    if offset is None:
        start, length = start + int_index(access, "range_base"), int_index(access, "range") * unit
    is_anywhere = length <= 0 or not 0 <= start <= _MOST_BYTES - length
    data.grows |= is_anywhere
    data.size = max(data.size, round_up(start + length, 16) // 4 if not is_anywhere else 0)
    for channel, (kind, bound) in enumerate(side.survey.traits(access)):
        if offset is not None and not is_anywhere:
            data.hint(np.array([(start + channel * size) // 4]), kind, bound)
        else:
            data.hint(_possible_words(access, channel, start, None if is_anywhere else start + length), kind, bound)


def _possible_words(load: Intrinsic, channel: int, start: int, stop: int | None) -> slice:
    """Where one component of a load at a computed offset may lie, as far as its alignment tells."""
    size = bytes_of(data_of(load).bit_size)
    period, first = int_index(load, "align_mul"), int_index(load, "align_offset") + channel * size
    if load.op == "load_ubo_vec4":
        period, first = 16, (int_index(load, "component") + channel) * size
    period = max(period, size, 4)
    start = 0 if stop is None else start
    return slice((start + (first - start) % period) // 4, stop and stop // 4, period // 4)


def lay_over(block: Block, offsets: Array, view: View) -> None:
    block.overlays.append((offsets, view))
    block.data.size = max(block.data.size, round_up(int(offsets.max(initial=0)) + _WIDEST_STRIDE, 16) // 4)


def is_unsized(type: Type) -> bool:
    return type.kind == "array" and not type.length


def sized(plan: Plan, type: Type) -> Type:
    """An unsized array gets a length that has room for a few work groups."""
    if type.element is None or not is_unsized(type):
        return type
    invocations = math.prod(plan.before.survey.shader.info.fixed_workgroup_size or (1,))
    return type.element.array(int(np.clip(_ELEMENTS_PER_INVOCATION * invocations, *_UNSIZED_LENGTHS)))


def lowered_variables(plan: Plan, mode: str) -> list[tuple[Variable, Variable | None]]:
    """If the second shader has lowered accesses: each variable that only the first reaches, and its later self."""
    before, after = plan.before.survey, plan.after.survey
    if not after.accesses[mode]:
        return []
    used = [each for each in before.used(mode) if before.leaves(each)]
    return [(each, plan.later(each)) for each in used if plan.later(each) not in after.program.variables]


def places_in_blocks(plan: Plan, mode: str, rule: str) -> Iterator[tuple[Variable, int, Laid]]:
    """For each uniform or storage variable that was lowered: the index of its buffer, and its offsets there.

    Mesa's lowering writes the index as the middle number of the `decl_var`, and numbers a block's members by location.
    It also starts each address from a constant that holds the index and the offset, and that must confirm them.
    """
    after = plan.after.survey
    lowered = lowered_variables(plan, mode)
    instructions = [instr for function in after.shader.impls for instr in function.instructions()] if lowered else []
    starts = {tuple(instr.values) for instr in instructions if isinstance(instr, Const)}
    members: dict[int | None, list[Variable]] = defaultdict(list)
    for variable in after.declared(mode):
        members[variable.driver_location].append(variable)
    for variable, later in lowered:
        index = later.driver_location if later else None
        if index == _NOT_PLACED:
            continue
        laid = _member(plan, members[index], later, rule) if later else None
        if laid is None or index is None or (index, int(laid.offsets.min())) not in starts:
            plan.doubts.append(f"the text does not show where {variable.name} lies in its buffer")
        if laid is not None and index is not None:
            yield variable, index, laid


def _member(plan: Plan, block: list[Variable], wanted: Variable, rule: str) -> Laid | None:
    start = 0
    for member in sorted(block, key=lambda each: (len(each.location or ""), each.location or "")):
        laid = in_block(sized(plan, member.type), rule)
        if laid is None or not laid.offsets.size or laid.size > _MOST_BYTES:
            break
        start = round_up(start, laid.alignment)
        if member is wanted:
            return laid._replace(offsets=laid.offsets + start)
        start += laid.size
    return None
