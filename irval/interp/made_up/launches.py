"""Drawing the inputs of a plan, and putting them together as the launch of each shader."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from attrs import evolve

from irval.interp import binding
from irval.interp.alu.bits import WIDTHS
from irval.interp.copies import Copies
from irval.interp.intrinsics.subgroups import QUAD
from irval.interp.io_slots import output_vertices
from irval.interp.made_up import resources, system
from irval.interp.made_up.bounds import IMAGE_BOUND
from irval.interp.made_up.numbers import Kind, draw
from irval.interp.made_up.plan import Block, Data, Plan, Side, View
from irval.interp.made_up.recipe import Recipe
from irval.interp.variable_data import stored
from irval.ir.layout import round_up
from irval.launch.model import IMAGE_FORMATS, MAX_GROUP_SIZE, Argument, Array, Buffer, Image, Launch, Scalar

Rewrite: TypeAlias = Callable[[Array], Array]
"""Gives other words for those of one input, which have the shape (copies, words)."""

_MOST_WORDS_PER_INVOCATION = 32
_RAW_UNIFORMS = (binding.DEFAULT_BLOCK, binding.TASK_PAYLOAD)
_LARGEST_KEPT_WORDS = 1 << 17
_LARGEST_IMAGE_SIDE = 256
# Global memory repeats over all addresses. A prime number of aligned pieces keeps round addresses apart.
_PIECE_WORDS, _FEW_PIECES, _MANY_PIECES = 64, 31, 251


def empty_launch(plan: Plan, recipe: Recipe) -> Launch:
    """A launch with only the grid."""
    shader, origin = plan.before.survey.shader, f"made-up launch {recipe.seed}"
    if shader.stage not in (None, *binding.WORKGROUP_STAGES):
        unit = output_vertices(shader) if shader.stage == "tess_ctrl" else 1
        return Launch(invocations=round_up(recipe.invocations, unit), origin=origin, is_made_up=True)
    # Groups that do not know which they are would all write to the same place.
    names = plan.before.survey.program.system_values
    knows_group = any("workgroup_i" in name or "global_invocation" in name for name in names)
    groups = (recipe.groups or (2, 1, 1)) if knows_group else (1, 1, 1)
    if recipe.groups and not {"num_workgroups", "global_size"}.isdisjoint(names):
        groups = recipe.groups
    sizes = [side.survey.shader.info.fixed_workgroup_size for side in plan.sides]
    in_a_row = (min(max(recipe.invocations // math.prod(groups), 1), MAX_GROUP_SIZE), 1, 1)
    local = sizes[0] or sizes[-1] or recipe.local or in_a_row
    return Launch(groups=groups, local=local, origin=origin, is_made_up=True)


class Drawing:
    """The numbers of `count` copies of a launch. Each input is drawn when a side first needs it."""

    def __init__(
        self, plan: Plan, system_views: dict[str, View], recipe: Recipe, count: int, rewrite: Rewrite | None
    ) -> None:
        self._recipe, self._count, self._rewrite = recipe, count, rewrite
        self._empty = empty_launch(plan, recipe)
        self._shader = plan.before.survey.shader
        self._grid = binding.make_grid(self._shader, self._empty, QUAD)
        self._words: dict[Data, Array] = {}
        self._system_values = system.drawn_values(system_views, self._rows, self._grid.count)

    def copies(self, side: Side, shared_storage: Data | None) -> Copies:
        """With `shared_storage`, every storage buffer is that one."""
        inputs = self._system_values | {name: view.numbers(self._rows) for name, view in side.inputs.items()}
        uniforms = {name: view.numbers(self._rows)[:, 0] for name, view in side.uniforms.items()}
        arrays: dict[Buffer, Array] = {}
        bound: dict[str, dict[int, Buffer]] = {}
        for (key, index), block in side.blocks.items():
            if key in _RAW_UNIFORMS:
                uniforms[key] = _in_units(self._contents(block), side.uniform_unit)
                continue
            others = bound.setdefault(key, {})
            if key == "global":
                array = self._global_memory(block.data)
                others[index] = Buffer(block.name, array[0])
                arrays[others[index]] = array
                continue
            if key == "ssbo" and shared_storage and others:
                others[index] = next(iter(others.values()))
                continue
            if key == "ssbo" and shared_storage:
                block = Block(shared_storage.name, shared_storage)
            array = self._image(block, side.image_formats[index]) if key == "image" else self._contents(block)
            others[index] = Buffer(block.name, array[0])
            arrays[others[index]] = array
        args, scalars = _arguments(side, bound.get("args", {}), arrays)
        if args is not None:
            uniforms = {name: array for name, array in uniforms.items() if name == binding.DEFAULT_BLOCK}
        launch = evolve(
            self._empty,
            args=args,
            ssbo=bound.get("ssbo", {}),
            ubo=bound.get("ubo", {}),
            image={index: Image(each, side.image_formats[index]) for index, each in bound.get("image", {}).items()},
            global_memory=bound.get("global", {}),
            push_constants=bound.get("push_constants", {}).get(0),
            constants=bound.get("constants", {}).get(0),
            inputs={name: array[0] for name, array in inputs.items()},
            uniforms={name: np.asarray(array[0]) for name, array in uniforms.items()},
        )
        return Copies(launch, self._count, arrays, inputs, uniforms, scalars)

    def _rows(self, data: Data, size: int | None = None) -> Array:
        if data not in self._words:
            self._words[data] = self._draw(data, self._size(data) if size is None else size)
        return self._words[data]

    def _size(self, data: Data) -> int:
        if not data.is_buffer:
            return data.size
        per_invocation = min(self._recipe.words // 16, _MOST_WORDS_PER_INVOCATION) if data.grows else 0
        return round_up(max(data.size, self._recipe.words, per_invocation * self._grid.count), 4)

    def _draw(self, data: Data, size: int) -> Array:
        grid, count, traits = self._grid, self._count, data.traits(size)
        if data.system_value:
            kind = Kind(traits[0, 0])
            return system.slot_words(data.system_value, kind, self._system_values, self._shader, grid, count)
        sharers = {"launch": grid.count, "group": grid.group_lanes, "quad": QUAD, "invocation": 1}[data.scope]
        rows = math.ceil(grid.count / sharers)
        if count * rows * size <= _LARGEST_KEPT_WORDS:
            words = _draw_and_keep(self._recipe, data.name, count, rows, traits.tobytes())
        else:
            words = draw(self._recipe, data.name, count, rows, traits)
        if self._rewrite:
            words = self._rewrite(words.reshape(count, -1).copy()).reshape(words.shape)
            words = np.where((traits[0] == Kind.BOOL) & (words != 0), np.uint32(0xFFFFFFFF), words)
        return words if data.scope in ("launch", "invocation") else words.repeat(sharers, axis=1)[:, : grid.count]

    def _contents(self, block: Block) -> Array:
        words = self._rows(block.data)[:, 0]
        if block.overlays:
            words = words.copy()
        for offsets, view in block.overlays:
            bits = np.ascontiguousarray(stored(view.numbers(self._rows)).reshape(self._count, -1))
            places = offsets.reshape(-1, 1) + np.arange(bits.itemsize)
            words.view(np.uint8)[:, places.ravel()] = bits.view(np.uint8)
        return words if block.end is None else np.ascontiguousarray(words[:, : math.ceil(block.end / 4)])

    def _global_memory(self, data: Data) -> Array:
        size = _PIECE_WORDS * (_MANY_PIECES if self._recipe.words > _PIECE_WORDS * _FEW_PIECES else _FEW_PIECES)
        return self._rows(data, size)[:, 0]

    def _image(self, block: Block, format: str) -> Array:
        dtype, channels, _ = IMAGE_FORMATS[format]
        grid = self._grid
        reach = np.multiply(grid.groups, grid.size)[:2].tolist() if grid.is_compute else [grid.count, 1]
        least = max(math.isqrt(self._recipe.words), 2 * IMAGE_BOUND.limit)
        width, height = (min(round_up(max(least, each), 4), _LARGEST_IMAGE_SIDE) for each in reach)
        words = self._rows(block.data, width * height * channels * np.dtype(dtype).itemsize // 4)
        return words.view(dtype).reshape(self._count, height, width, *([channels] if channels > 1 else []))


@lru_cache(maxsize=128)
def _draw_and_keep(recipe: Recipe, name: str, count: int, rows: int, traits: bytes) -> Array:
    """The steps of a log nearly all read the same inputs."""
    words = draw(recipe, name, count, rows, np.frombuffer(traits, np.int32).reshape(3, -1))
    words.flags.writeable = False
    return words


def _in_units(words: Array, unit: int) -> Array:
    """The default block, with a row for each unit in which `load_uniform` counts."""
    return words.view(np.uint8) if unit == 1 else words.reshape(len(words), -1, unit // 4)


def _arguments(
    side: Side, buffers: dict[int, Buffer], arrays: dict[Buffer, Array]
) -> tuple[list[Argument] | None, dict[int, Array]]:
    """Those of the first copy, and the scalars of all. A 64-bit argument is taken for a pointer."""
    sizes = resources.argument_sizes(side.survey)
    if sizes is None:
        return None, {}
    args: list[Argument] = []
    scalars = {}
    for position, (bit_size, components) in enumerate(sizes):
        if side.blocks["args", position].data.is_buffer:
            args.append(buffers[position])
            continue
        kind = f"uint{bit_size if bit_size in (8, 16, 64) else 32}"
        scalars[position] = arrays.pop(buffers[position])[:, : components if components in WIDTHS else 1].astype(kind)
        args.append(Scalar(kind, scalars[position][0].tobytes()))
    return args, scalars
