"""Barriers, parameters, OpenCL's conversions, and the intrinsics that do nothing here."""

from __future__ import annotations

import numpy as np

from irval.interp.alu.bits import Operation, unsigned
from irval.interp.alu.conversions import float_to_integer, round_directed
from irval.interp.batch import Batch, Handler, result_of
from irval.ir import Intrinsic
from irval.ir.indices import int_index
from irval.launch.events import Barrier
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

# Every lane sees each store at once, so a fence has nothing to do.
_FENCES = ("", "_buffer", "_image", "_shared", "_atomic_counter", "_tcs_patch")
_IGNORED = (
    *(f"memory_barrier{memory}" for memory in _FENCES),
    *("group_memory_barrier", "begin_invocation_interlock", "end_invocation_interlock", "nop", "use"),
)
_ROUNDINGS: dict[str, Operation] = {"rtne": np.rint, "ru": np.ceil, "rd": np.floor}


def _barrier(batch: Batch, instr: Intrinsic) -> None:
    """Lanes run in step, so a barrier only has to check that none is missing."""
    scope = str(instr.indices.get("execution_scope", "WORKGROUP")).upper()
    if not batch.grid.is_compute or scope.endswith(("NONE", "INVOCATION", "SUBGROUP")):
        return
    size = batch.grid.group_lanes
    arrived = batch.mask.reshape(-1, size)
    if not batch.is_full:
        _require_whole_groups(batch, arrived)
    for listener in batch.run.listeners:
        listener.on_barrier(Barrier(batch.first // size + np.flatnonzero(arrived[:, 0]), instr))


def _require_whole_groups(batch: Batch, arrived: Array) -> None:
    """`arrived` has a row for each work group."""
    size, counts = batch.grid.group_lanes, arrived.sum(axis=1)
    partial = np.flatnonzero(counts % size)
    if partial.size:
        group = int(partial[0])
        absent = batch.grid.invocation(batch.first + group * size + int(arrived[group].argmin()))
        problem = f"only {counts[group]} of the work group's {size} invocations reach this barrier; {absent} does not"
        raise Trap(FaultKind.BARRIER, problem, int(counts[:group].sum()))


def _parameter(batch: Batch, instr: Intrinsic) -> Array:
    position, arguments = int_index(instr, "param_idx"), batch.activation.arguments
    if not 0 <= position < len(arguments):
        raise Trap(
            FaultKind.UNSUPPORTED, f"nothing gives parameter {position}; an entry point takes its own from `args`"
        )
    if len(arguments[position]) < result_of(instr).num_components:
        raise Trap(FaultKind.UNSUPPORTED, f"parameter {position} has only {len(arguments[position])} components")
    return batch.narrow(arguments[position])


def _convert(batch: Batch, instr: Intrinsic) -> Array:
    bits, mode = batch.read(instr.srcs[0]), str(instr.indices.get("rounding_mode"))
    kinds = [str(instr.indices.get(index))[:1] for index in ("src_type", "dest_type")]
    sizes = [bits.itemsize, result_of(instr).bit_size // 8]
    source, target = (f"{kind}{size}" for kind, size in zip(kinds, sizes, strict=True))
    if not set(kinds) <= set("iuf") or {source, target} & {"f0", "f1", "i0", "u0"}:
        raise Trap(FaultKind.UNSUPPORTED, "only conversions between integers and floats are supported")
    value = bits.view(source)
    if kinds[1] == "f":
        return unsigned(round_directed(value.astype(np.longdouble), target, mode))
    if kinds[0] == "f":
        return float_to_integer(_ROUNDINGS.get(mode, np.trunc)(value), target)
    if instr.indices.get("saturate") not in (None, 0, "false"):
        have, want = np.iinfo(source), np.iinfo(target)
        return value.clip(max(have.min, want.min), min(have.max, want.max))
    return value


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("barrier", "scoped_barrier", "control_barrier"), _barrier),
    **dict.fromkeys(_IGNORED, lambda batch, instr: None),
    "load_param": _parameter,
    "convert_alu_types": _convert,
    "deref_texture_src": lambda batch, instr: batch.read(instr.srcs[0]),
    "shader_clock": lambda batch, instr: np.zeros((2, 1), int),
}
