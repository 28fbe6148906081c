"""Uniforms in their three forms: variables, `load_uniform`, and loads from uniform buffers."""

from __future__ import annotations

from irval.interp.binding import DEFAULT_BLOCK, TASK_PAYLOAD
from irval.interp.io_slots import payload_size
from irval.interp.made_up import blocks
from irval.interp.made_up.layouts import PACKINGS, Packing
from irval.interp.made_up.plan import Block, Plan, Side
from irval.interp.made_up.survey import Survey
from irval.interp.variable_data import MAX_VARIABLE_BYTES
from irval.ir import Variable
from irval.ir.indices import int_index

_MODES = ("uniform", "ubo", "push_const")


def packings(before: Survey, after: Survey) -> list[Packing]:
    """The ways that uniforms may lie in the default block. The `range` of a load is the size of its variable."""
    surveys = [survey for survey in (before, after) if survey.accesses["uniform"]]
    is_lowered_here = bool(before.used("uniform")) and "load_ubo" in after.program.operations
    if not surveys and not (is_lowered_here and _lost_uniforms(before, after)):
        return [PACKINGS[1]]
    votes = dict.fromkeys(PACKINGS, 0)
    for survey in surveys:
        stated = {(int_index(load, "base"), int_index(load, "range")) for load in survey.accesses["uniform"]}
        for variable in survey.declared("uniform"):
            for packing in PACKINGS if survey.leaves(variable) else ():
                laid = packing.lay_out(variable.type)
                votes[packing] += bool(laid and (variable.driver_location, laid.size // packing.unit) in stated)
    return [packing for packing in PACKINGS if votes[packing] == max(votes.values())]


def _lost_uniforms(before: Survey, after: Survey) -> bool:
    return any(map(before.leaves, before.used("uniform"))) and not any(map(after.leaves, after.used("uniform")))


def match(plan: Plan, packing: Packing, rule: str) -> None:
    for side in plan.sides:
        _give_variables(plan, side)
        _give_buffers(plan, side, packing)
    before, after = plan.before, plan.after
    if after is before:
        return
    _lay_out_default_block(plan, packing)
    for variable, index, laid in blocks.places_in_blocks(plan, "ubo", rule):
        if block := after.blocks.get(("ubo", index)):
            for leaf in before.survey.leaves(variable):
                blocks.lay_over(block, laid.offsets, plan.variable(before, variable, leaf))
    _note_changes(plan)


def _give_variables(plan: Plan, side: Side) -> None:
    for variable in side.survey.used(*_MODES, *([TASK_PAYLOAD] if side.survey.shader.stage == "mesh" else [])):
        is_shared = plan.earlier(variable) or plan.later(variable)
        # The linker turns a constant array into a uniform. The other shader then has the initializer's numbers.
        for leaf in side.survey.leaves(variable) if is_shared or variable.initializer is None else ():
            side.uniforms[variable.name + leaf.suffix] = plan.variable(side, variable, leaf)


def _has_default_ubo(plan: Plan, side: Side) -> bool:
    """Whether UBO 0 holds the uniforms. `nir_lower_uniforms_to_ubo` then has moved the other buffers up by one."""
    survey = side.survey
    if survey.shader.info.get("first_ubo_is_default_ubo") == "true":
        return True
    if any(variable.name == "uniform_0" for variable in survey.declared("ubo")):
        return True
    other = (plan.after if side is plan.before else plan.before).survey
    if other.accesses["ubo"] or other.used("ubo") or survey.accesses["uniform"]:
        return False
    return bool(other.accesses["uniform"]) or _lost_uniforms(other, survey)


def _give_buffers(plan: Plan, side: Side, packing: Packing) -> None:
    survey, first = side.survey, 1 if _has_default_ubo(plan, side) else 0
    for index in blocks.bindings(side, "ubo"):
        name = f"ubo {index - first}" if index >= first else DEFAULT_BLOCK
        side.blocks["ubo", index] = Block(f"ubo{index}", plan.buffer(name))
    blocks.note_bound_accesses(side, "ubo")
    if survey.accesses["uniform"]:
        side.uniform_unit = packing.unit
        block = side.blocks[DEFAULT_BLOCK, 0] = Block(DEFAULT_BLOCK, plan.buffer(DEFAULT_BLOCK))
        for load in survey.accesses["uniform"]:
            blocks.note_access(side, load, block.data, packing.unit)
    if survey.accesses[TASK_PAYLOAD] and survey.shader.stage == "mesh":
        block = side.blocks[TASK_PAYLOAD, 0] = Block(TASK_PAYLOAD, plan.buffer(TASK_PAYLOAD))
        block.data.size = payload_size(survey.shader) // 4
        for load in survey.accesses[TASK_PAYLOAD]:
            blocks.note_access(side, load, block.data)
    for memory, key in (("push_constant", "push_constants"), ("constant", "constants")):
        if key in survey.program.blobs:
            block = side.blocks[key, 0] = Block(key, plan.buffer(key))
            for load in survey.accesses[memory]:
                blocks.note_access(side, load, block.data)


def _lay_out_default_block(plan: Plan, packing: Packing) -> None:
    """Put each uniform that only one shader reads as a variable where the other declares it."""
    for side, other, twin_of in ((plan.before, plan.after, plan.later), (plan.after, plan.before, plan.earlier)):
        holders = [block for block in other.blocks.values() if block.data.name == DEFAULT_BLOCK]
        for variable in side.survey.used("uniform") if holders else ():
            twin, leaves = twin_of(variable), side.survey.leaves(variable)
            if not leaves or twin in other.survey.program.variables:
                continue
            laid, start = packing.lay_out(variable.type), _start(twin, packing)
            if laid is None or start is None:
                plan.doubts.append(f"the text does not show where the uniform {variable.name} lies once it is lowered")
                continue
            for block in (*holders, *(each for each in side.blocks.values() if each.data.name == DEFAULT_BLOCK)):
                blocks.lay_over(block, start + laid.offsets, plan.variable(side, variable, leaves[0]))


def _start(variable: Variable | None, packing: Packing) -> int | None:
    if variable is None or variable.driver_location is None:
        return None
    start = variable.driver_location * packing.unit
    return start if 0 <= start < MAX_VARIABLE_BYTES and start % 4 == 0 else None


def _note_changes(plan: Plan) -> None:
    """What the second shader reads and the first cannot have read."""
    before, after = plan.before.survey, plan.after.survey
    for variable in after.used(*_MODES):
        if not plan.earlier(variable) and after.leaves(variable):
            plan.doubts.append(f"only the second shader has the uniform {variable.name}")
    if before.accesses["uniform"] and after.accesses["uniform"]:
        for new, old in plan.counterparts("uniform").items():
            if new.driver_location != old.driver_location and after.leaves(new):
                plan.moved.append(f"the uniform {new.name} moves")
    elif after.accesses["uniform"] and not before.used("uniform"):
        plan.doubts.append("the text does not show what the driver puts where `load_uniform` reads")
    if after.accesses[TASK_PAYLOAD] and before.used(TASK_PAYLOAD):
        plan.doubts.append("the text does not show how the task payload is laid out")
    for key in sorted(after.program.blobs.keys() - before.program.blobs.keys()):
        plan.doubts.append(f"only the second shader reads `{key}`, whose contents the text does not show")
    known = {block.data for block in plan.before.blocks.values()}
    for (key, index), block in plan.after.blocks.items():
        if key == "ubo" and after.accesses["ubo"] and block.data not in known and not block.overlays:
            plan.moved.append(f"only the second shader reads UBO {index}")
