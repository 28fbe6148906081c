"""Checking a launch against a shader before it runs: the grid, the bindings, the inputs and the arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from irval.interp.grid import Grid
from irval.interp.io_slots import SLOT_WORDS
from irval.interp.program import NamedInput, Program
from irval.interp.variable_data import stored_as
from irval.ir import Function, Shader
from irval.launch.model import IMAGE_FORMATS, Array, Image, Launch, Local, Scalar

COMPUTE_STAGES = ("compute", "kernel")
GRAPHICS_STAGES = ("vertex", "fragment")
_MIN_POINTER_BYTES = 4


def make_grid(shader: Shader, launch: Launch, subgroup_size: int) -> Grid:
    """Text with no header is a compute shader, unless the launch has inputs and no work-group size."""
    by_rows = launch.invocations is not None or (bool(launch.inputs) and launch.local is None)
    if shader.stage in COMPUTE_STAGES or (shader.stage is None and not by_rows):
        if launch.invocations is not None:
            raise launch.error("invocations", "is for vertex and fragment shaders; a compute shader takes `groups`")
        default = None if shader.stage or launch.local else (1, 1, 1)
        size = launch.group_size(shader.info.fixed_workgroup_size or default)
        return Grid(launch.groups, size, math.prod(launch.groups) * math.prod(size), subgroup_size, is_compute=True)
    count = launch.invocations or next((len(rows) for rows in launch.inputs.values() if rows.ndim), 0)
    if not count:
        raise launch.error("invocations", f"is missing; give the number of times that this {shader.stage} shader runs")
    return Grid((math.ceil(count / subgroup_size), 1, 1), (subgroup_size, 1, 1), count, subgroup_size, is_compute=False)


def check_bindings(program: Program, launch: Launch) -> None:
    bound: dict[str, Mapping[int, object]] = {"ssbo": launch.ssbo, "ubo": launch.ubo, "image": launch.image}
    for (key, index), line in program.bindings.items():
        if index not in bound[key]:
            raise launch.error(f"{key}.{index}", _missing(line))
    for key, line in program.blobs.items():
        if getattr(launch, key) is None:
            raise launch.error(key, _missing(line))
    for index, name in program.image_formats.items():
        if index in launch.image and name in IMAGE_FORMATS and launch.image[index].format != name:
            raise launch.error(f"image.{index}.format", f"is {launch.image[index].format}, but the shader says {name}")


def bind_inputs(program: Program, launch: Launch, count: int) -> dict[str, Array]:
    for name, rows in launch.inputs.items():
        if rows.shape[:1] != (count,):
            raise launch.error(f"inputs.{name}", f"needs a row for each of {count} invocations, got shape {rows.shape}")
    return _bind(launch, "inputs", launch.inputs, program.inputs, (count,))


def bind_uniforms(program: Program, launch: Launch, arguments: Mapping[str, Array]) -> dict[str, Array]:
    """A uniform that is not given by name comes from the kernel's arguments, or else from the default block, UBO 0."""
    given = {**arguments, **launch.uniforms}
    if 0 in launch.ubo:
        block = launch.ubo[0].to_bytes()
        for variable in program.variables:
            needed = program.uniforms.get(variable.name)
            if needed and variable.mode == "uniform" and variable.name not in given:
                dtype = stored_as(needed.dtype)
                start, size = 4 * (variable.driver_location or 0), math.prod(needed.shape) * dtype.itemsize
                raw = block[start : start + size]
                if raw.size == size:
                    given[variable.name] = raw.view(dtype).astype(needed.dtype)
    return _bind(launch, "uniforms", given, program.uniforms, ())


def find_entry(shader: Shader, launch: Launch) -> Function | None:
    if launch.kernel is None:
        return shader.entrypoint
    for function in shader.impls:
        if function.name == launch.kernel:
            return function
    names = ", ".join(function.name for function in shader.impls)
    raise launch.error("kernel", f"the shader has no function {launch.kernel}; it has {names or 'none'}")


def check_arguments(entry: Function, launch: Launch) -> None:
    params, args = entry.params or (), launch.args or ()
    if params and len(params) != len(args):
        raise launch.error("args", f"has {len(args)} entries, but {entry.name} takes {len(params)}")
    for position, argument in enumerate(args):
        if isinstance(argument, Image):
            raise launch.error(f"args[{position}]", "the interpreter takes no image arguments")
        size = params[position].bit_size // 8 if params else 0
        if isinstance(argument, Scalar):
            kind, suits = argument.kind, np.dtype(argument.kind).itemsize == size
        else:
            kind, suits = "local" if isinstance(argument, Local) else "buffer", size >= _MIN_POINTER_BYTES
        if size and not suits:
            raise launch.error(f"args[{position}]", f"is a {kind}, but the parameter has {size * 8} bits")


def _missing(line: int) -> str:
    user = f"line {line} of the shader" if line else "the shader"
    return f"is missing, but {user} uses it"


def _bind(
    launch: Launch, key: str, given: Mapping[str, Array], needs: Mapping[str, NamedInput], rows: tuple[int, ...]
) -> dict[str, Array]:
    """Each array that the shader needs, in its type and shape. `rows` is the shape of the axes that come before."""
    bound = {}
    for name, needed in needs.items():
        if name not in given:
            if needed.required:
                raise launch.error(f"{key}.{name}", _missing(needed.line))
            continue
        array, shape = given[name], (*rows, *needed.shape)
        if needed.is_slot:
            array = _as_slots(array, needed.dtype, rows)
        if array.size != math.prod(shape) or (array.dtype.kind == "f" and needed.dtype.kind != "f"):
            got = f"{given[name].dtype} of shape {given[name].shape}"
            raise launch.error(f"{key}.{name}", f"expected {needed.dtype} of shape {shape}, got {got}")
        bound[name] = array.astype(needed.dtype).reshape(shape)
    return bound


def _as_slots(array: Array, dtype: np.dtype[Any], rows: tuple[int, ...]) -> Array:
    """Rows of at least four words. A slot has no type, so 32-bit numbers keep their bits and others are converted."""
    if array.itemsize == 4:
        words = array.astype(array.dtype.name)
    else:
        words = array.astype(np.float32 if array.dtype.kind == "f" else dtype)
    words = words.view(dtype).reshape(*rows, -1)
    return np.pad(words, ((0, 0), (0, max(SLOT_WORDS - words.shape[1], 0))))
