"""The memory behind each variable. It is made, and filled from the launch or the initializer, when first reached."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from irval.interp.batch import Batch
from irval.interp.faults import Trap
from irval.interp.intrinsics.system_values import system_value
from irval.interp.layout import round_up, stored
from irval.interp.program import system_value_name
from irval.interp.regions import Region, Scope
from irval.ir import Variable
from irval.launch.model import Array

_SCOPES: dict[str, Scope] = {
    **dict.fromkeys(("function_temp", "shader_temp", "shader_in", "shader_out", "system"), "lane"),
    **dict.fromkeys(("uniform", "ubo", "push_const", "image", "constant", "global"), "run"),
    "shared": "group",
}


def locate(batch: Batch, variable: Variable) -> tuple[Region, int]:
    """The region that holds a variable, and that region's address."""
    if variable.mode == "ssbo":
        region = batch.bound("ssbo", variable.binding or 0)
        return region, batch.run.addresses.map(("ssbo", variable.binding or 0), region)
    if variable.mode not in _SCOPES:
        raise Trap("unsupported", f"{variable.mode} variables are not supported")
    is_local = variable.mode == "function_temp"
    owner = batch.frame if is_local else batch.run if _SCOPES[variable.mode] == "run" else batch
    if variable not in owner.regions:
        owner.regions[variable] = _create(batch, variable)
    region = owner.regions[variable]
    return region, batch.run.addresses.map((variable, batch.frame.depth if is_local else 0), region)


def block_offset(batch: Batch, variable: Variable) -> int:
    """Where a variable starts in its region. Those of one SSBO follow each other, in the order of their locations."""
    if variable.mode != "ssbo":
        return 0
    block = [v for v in batch.program.shader.variables if v.mode == "ssbo" and v.binding == variable.binding]
    by_location = {member.location: member for member in block}
    start = 0
    for position in range(len(block)):
        member = by_location.get(str(position)) if len(block) > 1 else variable
        if member is None or len(by_location) < len(block):
            break
        shape = batch.program.layout.shape(member.type)
        start = round_up(start, shape.alignment)
        if member is variable:
            return start
        if member.type.without_array.kind == "struct" or not shape.size:
            break
        start += shape.size
    raise Trap("unsupported", f"the text does not show where {variable.name} lies in its buffer")


def contents(batch: Batch, variable: Variable) -> dict[str, Array]:
    """What a variable holds, with a row for each lane, by its name and those of its members."""
    region, _ = locate(batch, variable)
    found = {}
    for leaf in batch.program.layout.leaves(variable):
        dtype = np.dtype("uint32") if leaf.dtype == bool else leaf.dtype
        found[variable.name + leaf.suffix] = region.rows(dtype)[:, leaf.offsets // dtype.itemsize].astype(leaf.dtype)
    return found


def _create(batch: Batch, variable: Variable) -> Region:
    layout = batch.program.layout
    name = f"out:{variable.name}" if variable.mode == "shader_out" else variable.name
    region = batch.allocate(name, layout.size_of(variable), _SCOPES[variable.mode])
    given = _given(batch, variable)
    leaves = list(layout.leaves(variable)) if given else []
    if variable.initializer is not None and not (leaves and all(variable.name + x.suffix in given for x in leaves)):
        initial = layout.initial_bytes(variable)
        region.rows(np.uint8)[:, : initial.size] = initial
    for leaf in leaves:
        if variable.name + leaf.suffix in given:
            bits = stored(given[variable.name + leaf.suffix])
            if variable.mode == "shader_in":
                bits = bits.take(batch.first + np.arange(batch.lanes), axis=0, mode="clip")
            region.rows(bits.dtype)[:, leaf.offsets // bits.itemsize] = bits
    return region


def _given(batch: Batch, variable: Variable) -> Mapping[str, Array]:
    if variable.mode == "system":
        leaf = next(batch.program.layout.leaves(variable), None)
        if leaf is None or leaf.offsets.ndim > 1:
            raise Trap("unsupported", f"a system value of type {variable.type} is not supported")
        lanes = np.arange(batch.lanes)
        value = system_value(batch, system_value_name(variable), lanes, leaf.dtype.itemsize * 8, leaf.offsets.size)
        bits = value.astype(bool) if leaf.dtype == bool else value.astype(f"u{leaf.dtype.itemsize}")
        return {variable.name: bits.T.reshape(-1, *leaf.offsets.shape)}
    if variable.mode == "shader_in":
        return batch.run.inputs
    return batch.run.uniforms if variable.mode in ("uniform", "ubo", "push_const") else {}
