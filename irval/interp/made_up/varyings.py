"""Inputs and outputs of the graphics stages, matched by location and component."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from irval.interp.io_slots import (
    FRAMEBUFFER,
    SLOT_WORDS,
    input_vertices,
    is_arrayed,
    output_vertices,
    slot_dtype,
    slot_name,
    slot_offsets,
    slot_vertices,
)
from irval.interp.made_up import locations, system
from irval.interp.made_up.interpolation import Manners
from irval.interp.made_up.locations import NOUNS
from irval.interp.made_up.numbers import Kind
from irval.interp.made_up.outputs import InSlot, Renamed, Word
from irval.interp.made_up.plan import Data, Plan, Scope, Side, View, kind_in_words
from irval.interp.made_up.slots import Placement
from irval.interp.made_up.survey import made_as
from irval.interp.operands import has_source, source
from irval.interp.program import constant_index
from irval.ir import Intrinsic, Variable
from irval.ir.accesses import data_of
from irval.ir.indices import int_index, io_index, written_channels

Cell = tuple[str, int]
"""A slot and a component."""

_AT_OFFSET = ("interp_deref_at_offset", "load_barycentric_at_offset")
_VARYING = re.compile(r"VARYING_SLOT_(VAR|PATCH|TEX|COL|BFC|FOGC).*|\d+")


class Varyings:
    """With `linking`, a variable keeps its meaning when its location changes."""

    def __init__(self, plan: Plan, linking: bool) -> None:
        self._plan, self._linking = plan, linking
        shaders = [side.survey.shader for side in plan.sides]
        self._stage = shaders[0].stage
        self._vertices_in = max(map(input_vertices, shaders))
        self._vertices_out = max(map(output_vertices, shaders))
        self._cells: dict[tuple[Side, str], set[Cell]] = {(side, m): set() for side in plan.sides for m in NOUNS}
        self._manners = {side: Manners(side.survey) for side in plan.sides}

    def match(self) -> None:
        plan = self._plan
        inputs, outputs = (locations.places(plan, mode, self._linking) for mode in NOUNS)
        for side in plan.sides:
            for variable in side.survey.used("shader_in"):
                self._give_variable(side, variable, inputs.get(variable))
            for variable in side.survey.used("shader_out"):
                if self._is_fetched(variable):
                    self._give_variable(side, variable, outputs.get(variable))
                self._take_variable(side, variable, outputs.get(variable))
            for access in (*side.survey.accesses["input"], *side.survey.accesses["output"]):
                if access.dest is None:
                    self._take_lowered(side, access)
                elif "output" not in access.op or "fbfetch" in io_index(access).flags:
                    self._give_lowered(side, access)
        for mode in NOUNS:
            self._note_moves(mode)
        if self._stage == "fragment":
            plan.unseen = self._manners[plan.before].changed_in(self._manners[plan.after])
        if _has_float_offsets(plan.before) and not _has_float_offsets(plan.after):
            plan.moved.append("only the first shader interpolates at an offset in pixels")

    def _is_fetched(self, output: Variable) -> bool:
        twins = (self._plan.earlier(output), self._plan.later(output), output)
        return any("fb_fetch_output" in twin.qualifiers for twin in twins if twin)

    def _is_varying(self, slot: str) -> bool:
        """A position, say, is used even if no later shader reads it, but only if it goes to the rasterizer."""
        next_stage = str(self._plan.before.survey.shader.info.get("next_stage"))
        return bool(_VARYING.fullmatch(slot)) or next_stage.endswith(("GEOMETRY", "TESS_CTRL"))

    def _scope(self, is_flat: bool) -> Scope:
        if self._stage == "tess_ctrl":
            return "group"
        return "quad" if is_flat and self._stage == "fragment" else "invocation"

    def _slot(self, name: str, is_per_vertex: bool, is_flat: bool = False) -> Data:
        if is_per_vertex:
            return self._plan.input(f"{name}[]", SLOT_WORDS * self._vertices_in, self._scope(is_flat=True))
        data = self._plan.input(name, SLOT_WORDS, self._scope(is_flat))
        if is_flat:
            data.scope = self._scope(is_flat)
        data.system_value = system.value_in_slot(self._stage, name)
        return data

    def _give_variable(self, side: Side, variable: Variable, place: Placement | None) -> None:
        prefix = FRAMEBUFFER if variable.mode == "shader_out" else ""
        is_flat = variable.interpolation == "INTERP_MODE_FLAT" or "per_primitive" in variable.qualifiers
        is_per_vertex = is_arrayed(variable, self._stage)
        for leaf in side.survey.leaves(variable):
            if place is None or (is_per_vertex and variable.type.length > self._vertices_in):
                view = self._plan.variable(side, variable, leaf, self._scope(is_flat))
            else:
                slots = tuple(self._slot(prefix + name, is_per_vertex, is_flat) for name in place.slots)
                slot, words = np.divmod(place.words, SLOT_WORDS)
                if is_per_vertex:
                    words = np.add.outer(SLOT_WORDS * np.arange(variable.type.length), words)
                for number, data in enumerate(slots):
                    own = words[np.broadcast_to(slot == number, np.shape(words))]
                    data.hint(own, kind_in_words(leaf), side.survey.bounds.get(variable))
                view = View(slots, np.asarray(slot * slots[0].size + words), leaf.dtype)
                self._cells[side, "shader_in"].update(place.cells())
                if self._stage == "fragment" and not prefix:
                    self._manners[side].add_variable(variable, list(place.cells()))
            side.inputs[prefix + variable.name + leaf.suffix] = view

    def _give_lowered(self, side: Side, load: Intrinsic) -> None:
        prefix = FRAMEBUFFER if "output" in load.op else ""
        is_per_vertex = has_source(load, "vertex")
        is_flat = not prefix and not has_source(load, "barycentric") and _is_flat(side, load)
        width = 2 if data_of(load).bit_size == 64 else 1
        for channel, (kind, bound) in enumerate(side.survey.traits(load)):
            for half in range(width):
                for name, component in _cells(load, channel * width + half):
                    data = self._slot(prefix + name, is_per_vertex, is_flat)
                    if not half:
                        data.hint(np.arange(component, data.size, SLOT_WORDS), _in_a_word(kind), bound)
                    words = np.arange(data.size).reshape((-1, SLOT_WORDS) if is_per_vertex else SLOT_WORDS)
                    if is_per_vertex or prefix + name not in side.inputs:
                        side.inputs[prefix + name] = View((data,), words, slot_dtype(load, "dest_type"))
                    self._cells[side, "shader_in"].add((name, component))
                    self._manners[side].add_lowered(load, (name, component))

    def _take(self, side: Side, cell: Cell, word: Word, is_per_vertex: bool) -> None:
        name, component = cell
        vertices = self._vertices_out if is_per_vertex or self._stage == "geometry" else 0
        reader = side.readers.setdefault(f"out:{name}", InSlot(vertices, self._is_varying(name)))
        assert isinstance(reader, InSlot)
        reader.words[component] = word
        side.covered.add(word.result)
        self._cells[side, "shader_out"].add(cell)

    def _take_variable(self, side: Side, variable: Variable, place: Placement | None) -> None:
        for leaf in side.survey.leaves(variable):
            result = f"out:{variable.name}{leaf.suffix}"
            side.covered.add(result)
            if not side.survey.is_written(variable):
                continue
            if place is None:
                name = f"out:{self._plan.name_of(variable)}{leaf.suffix}"
                side.readers[name] = Renamed(result, is_varying=self._stage != "fragment")
                continue
            float_bits = max(leaf.type.bit_size, 32) if leaf.type.base == "float" else 0
            for position, cell in enumerate(place.cells()):
                self._take(side, cell, Word(result, position, float_bits), is_arrayed(variable, self._stage))

    def _take_lowered(self, side: Side, store: Intrinsic) -> None:
        value = data_of(store)
        width = 2 if value.bit_size == 64 else 1
        float_bits = 32 * width if slot_dtype(store, "src_type").kind == "f" else 0
        for channel in written_channels(store, value.num_components):
            for half in range(width):
                for name, component in _cells(store, channel * width + half):
                    word = Word(f"out:{name}", component, float_bits)
                    self._take(side, (name, component), word, slot_vertices(side.survey.shader, name) > 0)

    def _note_moves(self, mode: str) -> None:
        plan, noun = self._plan, NOUNS[mode]
        old, new = self._cells[plan.before, mode], self._cells[plan.after, mode]
        for name, component in sorted(new - old)[:1]:
            if any(slot[0].isdigit() != name[0].isdigit() for slot, _ in old):
                plan.doubts.append(f"one shader numbers its {noun}s' locations, and the other names them")
            # A pass may widen an access within a slot. Linking also vacates what it moves.
            if old - new or all(slot != name for slot, _ in old):
                plan.moved.append(f"only the second shader has the {noun} {name}.{'xyzw'[component]}")


def _has_float_offsets(side: Side) -> bool:
    """Whether it interpolates at an offset. A driver may turn that into the integers that its hardware takes."""
    at_offsets = [instr for instr in side.survey.intrinsics if instr.op in _AT_OFFSET]
    return any("int" not in made_as(instr.srcs[-1].value) for instr in at_offsets)


def _is_flat(side: Side, load: Intrinsic) -> bool:
    """A driver that does not ask for `load_interpolated_input` reads every input with `load_input`."""
    return slot_dtype(load, "dest_type").kind != "f" or "load_interpolated_input" in side.survey.program.operations


def _in_a_word(kind: Kind) -> Kind:
    return {Kind.INT8: Kind.INT32, Kind.INT16: Kind.INT32, Kind.FLOAT16: Kind.FLOAT32}.get(kind, kind)


def _cells(access: Intrinsic, word: int) -> Iterator[Cell]:
    """Where one word of a lowered access may lie."""
    further, component = divmod(int_index(access, "component") + word, SLOT_WORDS)
    offset = constant_index(source(access, "offset").value)
    for slot in slot_offsets(access, None) if offset is None else (offset,):
        yield slot_name(access, slot + further), component
