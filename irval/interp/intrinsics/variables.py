"""The memory behind each variable. It is made, and filled from the launch or the initializer, when first reached."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from irval.interp.batch import Batch
from irval.interp.binding import DEFAULT_BLOCK, TASK_PAYLOAD
from irval.interp.intrinsics.system_values import system_value
from irval.interp.io_slots import FRAMEBUFFER, output_space, payload_size
from irval.interp.program import Program, system_value_name
from irval.interp.regions import Region
from irval.interp.variable_data import initial_bytes, stored
from irval.ir import Variable
from irval.ir.layout import round_up
from irval.launch.events import MemorySpace
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array
from irval.launch.saving import file_stem

_SPACES: dict[str, MemorySpace] = {
    **dict.fromkeys(("function_temp", "shader_temp", "shader_in", "shader_out", "system"), "private"),
    **dict.fromkeys(("uniform", "ubo", "push_const", "image", "constant", "global"), "global"),
    **dict.fromkeys(("shader_call_data", "ray_hit_attrib"), "private"),
    **dict.fromkeys(("shared", "task_payload"), "shared"),
}


def locate(batch: Batch, variable: Variable) -> tuple[Region, int]:
    """The region that holds a variable, and that region's address."""
    if variable.mode == "ssbo":
        if offset_in_block(batch.program, variable) is None:
            problem = f"the text does not show where {variable.name} lies in its buffer"
            region = named_buffer(batch, own_buffer_name(variable), problem)
        else:
            region = batch.bound("ssbo", variable.binding or 0)
        return region, batch.run.addresses.map(("ssbo", region.name), region)
    if variable.mode not in _SPACES:
        raise Trap(FaultKind.UNSUPPORTED, f"{variable.mode} variables are not supported")
    is_local = variable.mode == "function_temp"
    if is_local:
        regions = batch.activation.regions
    else:
        regions = batch.run.regions if _SPACES[variable.mode] == "global" else batch.regions
    if variable not in regions:
        regions[variable] = _create(batch, variable)
    region = regions[variable]
    return region, batch.run.addresses.map((variable, batch.activation.depth if is_local else 0), region)


def block_offset(batch: Batch, variable: Variable) -> int:
    """Where a variable starts in its region."""
    return (offset_in_block(batch.program, variable) or 0) if variable.mode == "ssbo" else 0


def offset_in_block(program: Program, variable: Variable) -> int | None:
    """The variables of one SSBO follow each other, in the order of their locations. None if that does not place it."""
    block = [other for other in program.shader.variables if other.mode == "ssbo" and other.binding == variable.binding]
    by_location = {member.location: member for member in block}
    start = 0
    for position in range(len(block)):
        member = by_location.get(str(position)) if len(block) > 1 else variable
        if member is None or len(by_location) < len(block):
            break
        layout = program.layout(member)
        start = round_up(start, layout.alignment(member.type))
        if member is variable:
            return start
        if member.type.without_array.kind == "struct" or not layout.size(member.type):
            break
        start += layout.size(member.type)
    return None


def own_buffer_name(variable: Variable) -> str:
    """What to call the array for a variable whose place the text does not show. It can be the stem of a file."""
    return file_stem(variable.name)


def named_buffer(batch: Batch, name: str, problem: str = "these counters have no memory") -> Region:
    """The SSBO whose array has this name, at whichever index it is bound."""
    for buffer in batch.run.launch.ssbo.values():
        if buffer.name == name:
            return batch.run.buffers[buffer]
    raise Trap(FaultKind.UNSUPPORTED, f"{problem}; bind an array named {name} among the `ssbo`, at any free index")


def default_block(batch: Batch) -> tuple[Region, int]:
    """The memory that `load_uniform` reads, and the bytes in which it counts."""
    if DEFAULT_BLOCK not in batch.run.uniforms:
        return batch.bound("ubo", 0), 4
    given = batch.run.launch.uniforms[DEFAULT_BLOCK]
    if DEFAULT_BLOCK not in batch.run.regions:
        region = batch.run.regions[DEFAULT_BLOCK] = batch.allocate(DEFAULT_BLOCK, given.nbytes, "global")
        region.rows(np.uint8)[:, : region.size] = _bytes(batch.run.uniforms[DEFAULT_BLOCK], region.size)
    return batch.run.regions[DEFAULT_BLOCK], given[0].nbytes


def task_payload(batch: Batch) -> Region:
    """The lowered payload, which a task shader writes and a mesh shader is given."""
    if batch.program.shader.stage == "task":
        return batch.region(f"out:{TASK_PAYLOAD}", payload_size(batch.program.shader), "shared")
    if TASK_PAYLOAD not in batch.run.uniforms:
        return Region.absent(f"uniforms.{TASK_PAYLOAD}, which the launch does not give")
    if TASK_PAYLOAD not in batch.regions:
        region = batch.region(TASK_PAYLOAD, batch.run.launch.uniforms[TASK_PAYLOAD].nbytes, "shared")
        given = _bytes(batch.run.uniforms[TASK_PAYLOAD], region.size)
        region.rows(np.uint8)[:, : region.size] = _for_each_group(batch, given)
    return batch.regions[TASK_PAYLOAD]


def _bytes(array: Array, size: int) -> Array:
    """A row for each of the launches that run side by side."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).reshape(-1, size)


def _for_each_group(batch: Batch, by_launch: Array) -> Array:
    return by_launch.repeat(batch.lanes // batch.grid.group_lanes // len(by_launch), axis=0)


def _create(batch: Batch, variable: Variable) -> Region:
    program = batch.program
    name, space = variable.name, _SPACES[variable.mode]
    if variable.mode == "shader_out":
        name, space = f"out:{name}", output_space(program.shader)
    region = batch.allocate(name, program.size_of(variable), space)
    given = _given(batch, variable)
    leaves = program.leaves(variable) if given else []
    is_all_given = bool(leaves) and all(variable.name + leaf.suffix in given for leaf in leaves)
    if variable.initializer is not None and not is_all_given:
        initial = initial_bytes(program.layout(variable), variable)
        region.rows(np.uint8)[:, : initial.size] = initial
    for leaf in leaves:
        if variable.name + leaf.suffix in given:
            bits = stored(given[variable.name + leaf.suffix])
            if variable.mode in ("shader_in", "shader_out"):
                bits = batch.own_rows(bits)
            elif variable.mode == "task_payload":
                bits = _for_each_group(batch, bits.reshape(-1, *leaf.offsets.shape))
            region.rows(bits.dtype)[:, leaf.offsets // bits.itemsize] = bits
    return region


def _given(batch: Batch, variable: Variable) -> Mapping[str, Array]:
    """The arrays, by name, among which to look for the contents of a variable."""
    if variable not in batch.program.variables:  # Nothing reads it, and a lowered input may have its name.
        return {}
    if variable.mode == "system":
        leaf = next(iter(batch.program.leaves(variable)), None)
        if leaf is None or leaf.offsets.ndim > 1:
            raise Trap(FaultKind.UNSUPPORTED, f"a system value of type {variable.type} is not supported")
        lanes = np.arange(batch.lanes)
        value = system_value(batch, system_value_name(variable), lanes, leaf.dtype.itemsize * 8, leaf.offsets.size)
        bits = value.astype(bool) if leaf.dtype == bool else value.astype(f"u{leaf.dtype.itemsize}")
        return {variable.name: bits.T.reshape(-1, *leaf.offsets.shape)}
    if variable.mode == "shader_in":
        return batch.run.inputs
    if variable.mode == "shader_out":
        return {name.removeprefix(FRAMEBUFFER): rows for name, rows in batch.run.inputs.items() if FRAMEBUFFER in name}
    return batch.run.uniforms if variable.mode in ("uniform", "ubo", "push_const", "task_payload") else {}
