"""Checking a launch against a shader before it runs: the grid, the bindings, the inputs and the arguments."""

from __future__ import annotations

import difflib
import math
from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np

from irval.interp.grid import Grid
from irval.interp.io_slots import FRAMEBUFFER, SLOT_WORDS, output_vertices, slot_dtype, slot_name, slot_offsets
from irval.interp.program import NamedInput, Program, constant_index
from irval.interp.uses import buffer_uses, image_uses
from irval.interp.variable_data import stored_as
from irval.ir import Function, Shader, Variable
from irval.ir.accesses import intrinsics_of
from irval.launch.fit import check_buffers, check_images, check_keys, grid_key, scalar_mismatch, whole_groups
from irval.launch.model import Array, Image, Launch, Local, Sampler, Scalar, Struct, SubBuffer

WORKGROUP_STAGES = ("compute", "kernel", "task", "mesh")
DEFAULT_BLOCK = "load_uniform"
"""Among a launch's `uniforms`, what that intrinsic reads in place of UBO 0, with a row for each unit of its offset."""
TASK_PAYLOAD = "task_payload"
"""Among a launch's `uniforms`, the bytes of a mesh shader's lowered payload."""
_MIN_POINTER_BYTES = 4
_MISSPELLING_LIKENESS = 0.7


def check_fit(program: Program, launch: Launch) -> None:
    """Refuse arrays of the wrong type, and keys that the run would ignore."""
    shader = program.shader
    if _is_compute(shader, launch):
        check_keys(launch, _keys_read(program))
    elif key := grid_key(launch):
        raise launch.error(key, "is for compute shaders; this one takes `invocations`, or a row of `inputs` for each")
    _check_names(launch, "inputs", launch.inputs, {*program.inputs, *program.system_values})
    _check_names(launch, "uniforms", launch.uniforms, program.uniforms.keys())
    check_buffers(launch, buffer_uses(shader))
    check_images(launch, image_uses(shader))
    for variable in program.variables:
        _check_declared_argument(variable, launch)


def _keys_read(program: Program) -> list[str]:
    has_pointers = program.accesses("global") or any("deref" in op for op in program.operations)
    has_uniforms = _uniforms(program) or {"load_uniform", "load_task_payload"} & program.operations
    is_read = {"global": has_pointers, "inputs": program.inputs or program.system_values, "uniforms": has_uniforms}
    return [*program.blobs, *(key for key in is_read if is_read[key])]


def _check_names(launch: Launch, key: str, given: Collection[str], read: Set[str]) -> None:
    """A name that the shader lacks may be a misspelling of one that would then take its default."""
    unused = [name for name in given if name not in read]
    for name in () if launch.is_made_up else unused:
        if meant := difflib.get_close_matches(name, sorted(read - set(given)), n=1, cutoff=_MISSPELLING_LIKENESS):
            raise launch.error(f"{key}.{name}", f"would be ignored; the shader reads `{meant[0]}`")


def _check_declared_argument(variable: Variable, launch: Launch) -> None:
    """Mesa makes a kernel's arguments uniforms, whose locations are their positions."""
    for position, argument in enumerate(() if launch.is_made_up else launch.args or ()):
        if variable.mode == "uniform" and variable.location == str(position) and isinstance(argument, Scalar):
            base, bit_size = variable.type.base, variable.type.bit_size
            if base in ("float", "int", "uint") and (problem := scalar_mismatch(argument, [f"{base}{bit_size}"])):
                raise launch.error(f"args[{position}]", problem)


def _is_compute(shader: Shader, launch: Launch) -> bool:
    """Text with no header is a compute shader, unless the launch has inputs and no work-group size."""
    by_rows = launch.invocations is not None or (bool(launch.inputs) and launch.local is None)
    return shader.stage in WORKGROUP_STAGES or (shader.stage is None and not by_rows)


def make_grid(shader: Shader, launch: Launch, subgroup_size: int) -> Grid:
    if _is_compute(shader, launch):
        default = None if shader.stage or launch.local or launch.global_size else (1, 1, 1)
        items = whole_groups(launch, shader.info.fixed_workgroup_size or default)
        count, dimensions = math.prod(items.global_size), launch.dimensions if shader.stage == "kernel" else 3
        return Grid(items.groups, items.local_size, count, subgroup_size, is_compute=True, dimensions=dimensions)
    count = launch.invocations or next((len(rows) for rows in launch.inputs.values() if rows.ndim), 0)
    if not count:
        raise launch.error("invocations", f"is missing; give the number of times that this {shader.stage} shader runs")
    if shader.stage == "tess_ctrl":
        patch = output_vertices(shader)
        if count % patch:
            raise launch.error("invocations", f"is {count}, but each patch has {patch}")
        return Grid((count // patch, 1, 1), (patch, 1, 1), count, subgroup_size, is_compute=False)
    return Grid((math.ceil(count / subgroup_size), 1, 1), (subgroup_size, 1, 1), count, subgroup_size, is_compute=False)


def check_bindings(program: Program, launch: Launch) -> None:
    bound = launch.bindings
    for (key, index), line in program.bindings.items():
        has_own_block = DEFAULT_BLOCK in launch.uniforms and "load_ubo" not in program.operations
        if index not in bound[key] and not (has_own_block and key == "ubo"):
            raise launch.error(f"{key}.{index}", _missing(line))
    for key, line in program.blobs.items():
        if getattr(launch, key) is None:
            raise launch.error(key, _missing(line))


def bind_inputs(program: Program, launch: Launch, count: int) -> dict[str, Array]:
    for name, rows in launch.inputs.items():
        if rows.shape[:1] != (count,):
            raise launch.error(f"inputs.{name}", f"needs a row for each of {count} invocations, got shape {rows.shape}")
    return _bind(launch, "inputs", launch.inputs, {**program.inputs, **_framebuffer(program, launch)}, (count,))


def _framebuffer(program: Program, launch: Launch) -> dict[str, NamedInput]:
    """What a fragment shader may fetch. A launch that leaves it out leaves it undefined."""
    if not any(name.startswith(FRAMEBUFFER) for name in launch.inputs):
        return {}
    needs = {}
    for variable, line in program.variables.items():
        for leaf in program.leaves(variable) if variable.mode == "shader_out" else ():
            needs[variable.name + leaf.suffix] = NamedInput(leaf.dtype, leaf.offsets.shape, line, required=False)
    for load in intrinsics_of(program.shader):
        if load.op == "load_output":
            needed = NamedInput(slot_dtype(load, "dest_type"), (SLOT_WORDS,), load.line, required=False, is_slot=True)
            offsets = slot_offsets(load, constant_index(load.srcs[0].value))
            needs |= {slot_name(load, offset): needed for offset in offsets}
    return {FRAMEBUFFER + name: needed for name, needed in needs.items()}


def _uniforms(program: Program) -> dict[str, NamedInput]:
    """The uniform variables, and those of a mesh shader's payload."""
    needs = dict(program.uniforms)
    for variable, line in program.variables.items():
        for leaf in (
            program.leaves(variable) if (variable.mode, program.shader.stage) == ("task_payload", "mesh") else ()
        ):
            needs[variable.name + leaf.suffix] = NamedInput(leaf.dtype, leaf.offsets.shape, line)
    return needs


def bind_uniforms(program: Program, launch: Launch, arguments: Mapping[str, Array]) -> dict[str, Array]:
    """A uniform that is not given by name comes from the kernel's arguments, or else from the default block, UBO 0."""
    given = {**arguments, **launch.uniforms}
    if 0 in launch.ubo:
        block = launch.ubo[0].to_bytes(copy=False)
        for variable in program.variables:
            needed = program.uniforms.get(variable.name)
            if needed and variable.mode == "uniform" and variable.name not in given:
                dtype = stored_as(needed.dtype)
                start, size = 4 * (variable.driver_location or 0), math.prod(needed.shape) * dtype.itemsize
                raw = block[start : start + size]
                if raw.size == size:
                    given[variable.name] = raw.view(dtype).astype(needed.dtype)
    blocks = {name: launch.uniforms[name] for name in (DEFAULT_BLOCK, TASK_PAYLOAD) if name in launch.uniforms}
    for name, array in blocks.items():
        if not array.ndim or not array.size:
            raise launch.error(f"uniforms.{name}", "needs at least one row")
    return blocks | _bind(launch, "uniforms", given, _uniforms(program), ())


def find_entry(shader: Shader, launch: Launch) -> Function | None:
    if launch.kernel is None:
        return shader.entrypoint
    for function in shader.impls:
        if function.name == launch.kernel:
            return function
    names = ", ".join(function.name for function in shader.impls)
    raise launch.error("kernel", f"the shader has no function {launch.kernel}; it has {names or 'none'}")


def check_arguments(shader: Shader, entry: Function, launch: Launch) -> None:
    params, args = entry.params or (), launch.args or ()
    if args and not params and shader.stage not in (None, "kernel"):
        raise launch.error("args", "is for OpenCL C, but this kernel is from NIR: bind `ssbo`, `ubo` and `image`")
    if params and len(params) != len(args):
        raise launch.error("args", f"has {len(args)} entries, but {entry.name} takes {len(params)}")
    for position, argument in enumerate(args):
        if isinstance(argument, Image | Sampler | Struct | SubBuffer):
            raise launch.error(
                f"args[{position}]", "the interpreter takes no image arguments, samplers, structs or parts of buffers"
            )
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
            vertices = array.shape[1:2] if array.ndim == 3 else ()
            array, shape = _as_slots(array, needed.dtype, (*rows, *vertices)), (*rows, *vertices, SLOT_WORDS)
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
    missing = SLOT_WORDS - words.shape[-1]
    return np.pad(words, [(0, 0)] * len(rows) + [(0, missing)]) if missing > 0 else words
