"""Storage buffers and atomic counters: by binding and offset, or by variable where their places differ."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from irval.interp.intrinsics.counters import COUNTER_BYTES, counter_buffer_name, is_lowered_counter
from irval.interp.intrinsics.variables import offset_in_block, own_buffer_name
from irval.interp.made_up import blocks
from irval.interp.made_up.numbers import Kind
from irval.interp.made_up.outputs import InBuffer, Renamed
from irval.interp.made_up.plan import Block, Plan, Side
from irval.interp.made_up.slots import shape_of
from irval.interp.variable_data import Leaf, leaves, stored_as
from irval.ir import Type, Variable
from irval.ir.indices import flags_index, int_index
from irval.launch.faults import Trap
from irval.launch.model import Array

_PROMISES_APART = {"restrict", "reorderable"}


class _Part(NamedTuple):
    """The numbers of a variable, or of one of its members, in a buffer."""

    variable: Variable
    leaf: Leaf
    block: Block
    offsets: Array


def match(plan: Plan, rule: str) -> None:
    parts = {side: _give(plan, side) for side in plan.sides}
    before, after = plan.before, plan.after
    old, new = parts[before], parts[after]
    by_variable = any(not _is_same_place(old[name], new[name]) for name in old.keys() & new.keys())
    for variable, index, laid in blocks.places_in_blocks(plan, "ssbo", rule):
        name = plan.name_of(variable)
        if name in old and ("ssbo", index) in after.blocks:
            new[name] = old[name]._replace(block=after.blocks["ssbo", index], offsets=laid.offsets)
            by_variable |= not _is_same_place(old[name], new[name])
    by_variable |= _place_lowered_counters(plan, old, new)
    known = {block.data for block in before.blocks.values()}
    for (key, index), block in after.blocks.items():
        if key == "ssbo" and block.data not in known and not by_variable:
            plan.moved.append(f"only the second shader has SSBO {index}")
    for side, own in parts.items():
        for part in own.values():
            _hint(side, part)
        if by_variable:
            _match_by_variable(plan, side, own, old | new)
    whole = {block.data: None for side in plan.sides for block in side.buffers("ssbo") if not block.overlays}
    for side in plan.sides:
        own_blocks = {block.data: block for block in side.buffers("ssbo")}
        for data in whole:
            # A pass that removes the last store to a buffer must leave it to be compared.
            block = own_blocks.get(data) or _named_block(plan, side, f"unused{side.free_index()}", data.name)
            if not any(other.overlays and other.data is data for each in plan.sides for other in each.buffers("ssbo")):
                side.readers[data.name] = Renamed(block.name)


def may_alias(plan: Plan) -> bool:
    """Whether all storage buffers may be one piece of memory. What only the second shader promises binds nobody."""
    survey = plan.before.survey
    promises = {word for variable in survey.used("ssbo") for word in variable.access}
    for access in (*survey.accesses["ssbo"], *survey.accesses["deref"]):
        promises |= flags_index(access, "access")
    buffers = [block for side in plan.sides for block in side.buffers("ssbo")]
    are_plain = all(not block.overlays and block.data.name.startswith("ssbo") for block in buffers)
    return are_plain and not promises & _PROMISES_APART


def _give(plan: Plan, side: Side) -> dict[str, _Part]:
    """Bind the buffers of one shader, and find its variables in them."""
    survey = side.survey
    counters = _counters_in_ssbos(plan, side)
    for index in blocks.bindings(side, "ssbo"):
        side.blocks["ssbo", index] = Block(f"ssbo{index}", plan.buffer(counters.get(index, f"ssbo{index}")))
    blocks.note_bound_accesses(side, "ssbo")
    for name in sorted(_lowered_counters(side)):
        _named_block(plan, side, name, name)
    parts = {}
    for variable in (*survey.used("ssbo"), *filter(_is_counter, survey.used("uniform"))):
        start = offset_in_block(survey.program, variable) if variable.mode == "ssbo" else None
        if start is None:
            block = _named_block(plan, side, own_buffer_name(variable), f"variable {plan.name_of(variable)}")
        else:
            block = side.blocks["ssbo", variable.binding or 0]
        for leaf in _leaves(plan, side, variable):
            parts[plan.name_of(variable) + leaf.suffix] = _Part(variable, leaf, block, leaf.offsets + (start or 0))
    return parts


def _named_block(plan: Plan, side: Side, name: str, identity: str) -> Block:
    block = side.blocks["ssbo", side.free_index()] = Block(name, plan.buffer(identity))
    return block


def _leaves(plan: Plan, side: Side, variable: Variable) -> list[Leaf]:
    if _is_counter(variable):
        shape = shape_of(variable.type)
        return [Leaf("", Type.named("uint"), COUNTER_BYTES * np.arange(math.prod(shape)).reshape(shape))]
    try:
        found = leaves(side.survey.program.layout(variable), blocks.sized(plan, variable.type), variable.name)
        return [leaf for leaf in found if leaf.type.kind == "scalar"]
    except Trap:  # It traps again if the variable is ever reached.
        return []


def _hint(side: Side, part: _Part) -> None:
    data, type = part.block.data, part.leaf.type
    kind, bound = Kind.of(type.base, type.bit_size), side.survey.bounds.get(part.variable)
    if not part.offsets.size or blocks.is_unsized(part.variable.type):
        data.grows = True
        data.hint(slice(0, None, 2 if kind.is_wide else 1), kind, bound)
    data.size = max(data.size, int(part.offsets.max(initial=0)) // 4 + 2)
    data.hint(part.offsets.ravel() // 4, kind, bound)


def _is_same_place(one: _Part, other: _Part) -> bool:
    return one.block.data is other.block.data and np.array_equal(one.offsets, other.offsets)


def _match_by_variable(plan: Plan, side: Side, own: dict[str, _Part], every: dict[str, _Part]) -> None:
    for name, part in every.items():
        if name in own:
            part = own[name]
        else:
            part = part._replace(block=_named_block(plan, side, f"unused{side.free_index()}", f"variable {name}"))
        if not part.offsets.size:
            plan.doubts.append(f"{name} has no fixed size, and does not lie at the same place in both shaders")
        elif blocks.is_unsized(part.variable.type):
            first, second = (int(element.min()) for element in part.offsets[:2])
            part.block.end = max(part.block.end or 0, first + len(part.offsets) * (second - first))
        blocks.lay_over(part.block, part.offsets, plan.variable(side, part.variable, part.leaf))
        side.readers[name] = InBuffer(part.block.name, part.offsets, stored_as(part.leaf.dtype))


def _is_counter(variable: Variable) -> bool:
    return variable.type.without_array.name == "atomic_uint"


def _lowered_counters(side: Side) -> set[str]:
    counters = filter(is_lowered_counter, side.survey.accesses[None])
    return {counter_buffer_name(int_index(instr, "base")) for instr in counters}


def _counters_in_ssbos(plan: Plan, side: Side) -> dict[int, str]:
    """`nir_lower_atomics_to_ssbo` declares a variable for each buffer of counters, and names it as we do."""
    names = _lowered_counters(plan.before) - _lowered_counters(side)
    return {each.binding or 0: each.name for each in side.survey.declared("ssbo") if each.name in names}


def _place_lowered_counters(plan: Plan, old: dict[str, _Part], new: dict[str, _Part]) -> bool:
    """Mesa does not print a counter's offset. Most lie in the order of their declarations."""
    buffers = {block.name: block for block in plan.after.blocks.values()}
    ends: dict[str, int] = {}
    is_any_lowered = False
    for variable in filter(_is_counter, plan.before.survey.declared("uniform")):
        buffer, part = counter_buffer_name(variable.binding or 0), old.get(variable.name)
        start = ends.get(buffer, 0)
        ends[buffer] = start + COUNTER_BYTES * math.prod(shape_of(variable.type))
        if part and variable.name not in new and buffer in buffers:
            new[variable.name] = part._replace(block=buffers[buffer], offsets=part.offsets + start)
            plan.doubts.append(f"the text does not show the offset of the counter {variable.name}")
            is_any_lowered = True
    return is_any_lowered
