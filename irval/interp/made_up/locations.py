"""Which input and output variables of two shaders are matched by location. The others are matched by name."""

from __future__ import annotations

from collections import Counter

from irval.interp.io_slots import HIGH_DVEC2
from irval.interp.made_up import packed
from irval.interp.made_up.plan import Plan
from irval.interp.made_up.slots import Placement, placement
from irval.ir import Variable
from irval.ir.indices import io_index

NOUNS = {"shader_in": "input", "shader_out": "output"}


def places(plan: Plan, mode: str, linking: bool) -> dict[Variable, Placement]:
    """With `linking`, a variable keeps its meaning when its location changes."""
    unpacked = _unpacked(plan, mode)
    found, by_name = {}, set()
    for side in plan.sides:
        survey = side.survey
        own = {each: unpacked.get(each) or _place(plan, each, linking) for each in survey.used(mode)}
        # An output that is only read, as by a framebuffer fetch, may share its location with one that is written.
        claims = {each: place.cells() for each, place in own.items() if place}
        claims = {each: cells for each, cells in claims.items() if mode == "shader_in" or survey.is_written(each)}
        claimants = Counter(cell for cells in claims.values() for cell in cells)
        for variable, place in own.items():
            if place is None or any(claimants[cell] > 1 for cell in claims.get(variable, ())):
                by_name.add(plan.name_of(variable))
            else:
                found[variable] = place
    old, new = ({plan.name_of(each) for each in side.survey.used(mode)} for side in (plan.before, plan.after))
    if new - old or plan.after.survey.accesses[NOUNS[mode]]:
        for name in sorted(by_name & (old ^ new)):
            plan.doubts.append(f"the text does not show which locations the {NOUNS[mode]} {name} takes")
    _note_demotions(plan, mode, unpacked)
    return {variable: place for variable, place in found.items() if plan.name_of(variable) not in by_name}


def _place(plan: Plan, variable: Variable, linking: bool) -> Placement | None:
    """A variable of the first shader goes where the second declares it, if it has no location or may be moved."""
    later = plan.later(variable) or variable
    loads = [load for side in plan.sides for load in side.survey.accesses["input"]]
    halves = not loads or any(HIGH_DVEC2 in io_index(load).flags for load in loads)
    own, new = (placement(each, plan.before.survey.shader.stage, halves) for each in (variable, later))
    if new is None or variable.type.bare != later.type.bare:
        return own
    if own is None or linking or variable.location == later.location:
        return new
    if own.cells() != new.cells():
        plan.moved.append(f"{variable.name} moves from {variable.location} to {later.location}")
    return own


def _unpacked(plan: Plan, mode: str) -> dict[Variable, Placement]:
    before, after = plan.before.survey, plan.after.survey
    old_names = {each.name for each in before.declared(mode)}
    new = [each for each in after.declared(mode) if each.name.startswith(packed.PREFIX) and each.name not in old_names]
    gone = [each for each in before.declared(mode) if plan.later(each) in (None, *new)]
    if not new or not gone:
        return {}
    found = packed.unpack(gone, new, before.shader.stage)
    if found is None:
        plan.doubts.append(f"the linker has packed the {NOUNS[mode]}s, and the text does not show how")
    return found or {}


def _note_demotions(plan: Plan, mode: str, unpacked: dict[Variable, Placement]) -> None:
    """The linker makes a temporary of a varying that the neighbouring stage lacks."""
    gone = [each for each in plan.before.survey.used(mode) if not plan.later(each) and each not in unpacked]
    shader = plan.after.survey.shader
    temporaries = [*shader.variables, *(each for function in shader.impls for each in function.variables)]
    for variable in gone:
        if any(each.name == variable.name and each.mode.endswith("_temp") for each in temporaries):
            plan.moved.append(f"the {NOUNS[mode]} {variable.name} has become a temporary")
