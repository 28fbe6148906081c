"""The memory behind each variable. It is made, and filled from the launch or the initializer, when first reached."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from irval.interp.batch import Batch
from irval.interp.intrinsics.system_values import system_value
from irval.interp.program import system_value_name
from irval.interp.regions import Region
from irval.interp.variable_data import initial_bytes, stored, stored_as
from irval.ir import Variable
from irval.ir.layout import round_up
from irval.launch.events import MemorySpace
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_SPACES: dict[str, MemorySpace] = {
    **dict.fromkeys(("function_temp", "shader_temp", "shader_in", "shader_out", "system"), "private"),
    **dict.fromkeys(("uniform", "ubo", "push_const", "image", "constant", "global"), "global"),
    "shared": "shared",
}


def locate(batch: Batch, variable: Variable) -> tuple[Region, int]:
    """The region that holds a variable, and that region's address."""
    if variable.mode == "ssbo":
        region = batch.bound("ssbo", variable.binding or 0)
        return region, batch.run.addresses.map(("ssbo", variable.binding or 0), region)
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
    """Where a variable starts in its region. Those of one SSBO follow each other, in the order of their locations."""
    if variable.mode != "ssbo":
        return 0
    block = [
        other for other in batch.program.shader.variables if other.mode == "ssbo" and other.binding == variable.binding
    ]
    by_location = {member.location: member for member in block}
    start = 0
    for position in range(len(block)):
        member = by_location.get(str(position)) if len(block) > 1 else variable
        if member is None or len(by_location) < len(block):
            break
        layout = batch.program.layout(member)
        start = round_up(start, layout.alignment(member.type))
        if member is variable:
            return start
        if member.type.without_array.kind == "struct" or not layout.size(member.type):
            break
        start += layout.size(member.type)
    raise Trap(FaultKind.UNSUPPORTED, f"the text does not show where {variable.name} lies in its buffer")


def contents(batch: Batch, variable: Variable) -> dict[str, Array]:
    """What a variable holds, with a row for each lane, by its name and those of its members."""
    region, _ = locate(batch, variable)
    found = {}
    for leaf in batch.program.leaves(variable):
        dtype = stored_as(leaf.dtype)
        found[variable.name + leaf.suffix] = region.rows(dtype)[:, leaf.offsets // dtype.itemsize].astype(leaf.dtype)
    return found


def _create(batch: Batch, variable: Variable) -> Region:
    program = batch.program
    name = f"out:{variable.name}" if variable.mode == "shader_out" else variable.name
    region = batch.allocate(name, program.size_of(variable), _SPACES[variable.mode])
    given = _given(batch, variable)
    leaves = program.leaves(variable) if given else []
    is_all_given = bool(leaves) and all(variable.name + leaf.suffix in given for leaf in leaves)
    if variable.initializer is not None and not is_all_given:
        initial = initial_bytes(program.layout(variable), variable)
        region.rows(np.uint8)[:, : initial.size] = initial
    for leaf in leaves:
        if variable.name + leaf.suffix in given:
            bits = stored(given[variable.name + leaf.suffix])
            if variable.mode == "shader_in":
                bits = batch.own_rows(bits)
            region.rows(bits.dtype)[:, leaf.offsets // bits.itemsize] = bits
    return region


def _given(batch: Batch, variable: Variable) -> Mapping[str, Array]:
    """The arrays, by name, among which to look for the contents of a variable."""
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
    return batch.run.uniforms if variable.mode in ("uniform", "ubo", "push_const") else {}
