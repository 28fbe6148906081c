"""Barriers, parameters, OpenCL's conversions, and the intrinsics that do nothing here."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from irval.interp.alu.bits import Operation, unsigned
from irval.interp.alu.conversions import float_to_integer, round_directed
from irval.interp.batch import Batch, Handler
from irval.interp.operands import result_of
from irval.ir import Intrinsic
from irval.ir.accesses import waits_for_work_group
from irval.ir.indices import bool_index, int_index, name_index, type_index
from irval.launch.events import Barrier, Fence, Violation, is_survived
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array
from irval.launch.nir_ordering import ordering_of

_IGNORED = ("begin_invocation_interlock", "end_invocation_interlock", "nop", "use")
_MIN_BIT_SIZES = {"int": 8, "uint": 8, "float": 16}
_ROUNDINGS: dict[str, Operation] = {"rtne": np.rint, "ru": np.ceil, "rd": np.floor}


def _barrier(batch: Batch, instr: Intrinsic) -> None:
    """Lanes run in step, so a barrier only has to check that none is missing. Each sees every store at once."""
    for listener in batch.run.listeners:
        listener.on_fence(Fence(batch.invocations, ordering_of(instr), instr))
    if not batch.grid.is_compute or not waits_for_work_group(instr):
        return
    size = batch.grid.group_lanes
    arrived = batch.mask.reshape(-1, size)
    if not batch.is_full:
        _require_whole_groups(batch, arrived)
    for listener in batch.run.listeners:
        listener.on_barrier(Barrier(batch.first // size + np.flatnonzero(arrived.any(axis=1)), instr))


def _require_whole_groups(batch: Batch, arrived: Array) -> None:
    """`arrived` has a row for each work group."""
    size, counts = batch.grid.group_lanes, arrived.sum(axis=1)
    partial = np.flatnonzero(counts % size)
    if partial.size:
        group = int(partial[0])
        absent = batch.grid.invocation(batch.first + group * size + int(arrived[group].argmin()))
        problem = f"only {counts[group]} of the work group's {size} invocations reach this barrier; {absent} does not"
        lane = int(counts[:group].sum())
        violation = Violation(FaultKind.BARRIER, problem, batch.instr, int(batch.invocations[lane]), partial.size)
        if not is_survived(batch.run.listeners, violation):
            raise Trap(FaultKind.BARRIER, problem, lane)


def _parameter(batch: Batch, instr: Intrinsic) -> Array:
    position, arguments = int_index(instr, "param_idx"), batch.activation.arguments
    if not 0 <= position < len(arguments):
        raise Trap(
            FaultKind.UNSUPPORTED, f"nothing gives parameter {position}; an entry point takes its own from `args`"
        )
    if len(arguments[position]) < result_of(instr).num_components:
        raise Trap(FaultKind.UNSUPPORTED, f"parameter {position} has only {len(arguments[position])} components")
    return batch.narrow(arguments[position])


def _number_type(instr: Intrinsic, index: str, bit_size: int) -> np.dtype[Any]:
    declared = type_index(instr, index)
    if declared is None or bit_size < _MIN_BIT_SIZES.get(declared.base, math.inf):
        raise Trap(FaultKind.UNSUPPORTED, "only conversions between integers and floats are supported")
    return np.dtype(f"{declared.base}{bit_size}")


def _convert(batch: Batch, instr: Intrinsic) -> Array:
    bits, mode = batch.read(instr.srcs[0]), name_index(instr, "rounding_mode")
    source = _number_type(instr, "src_type", bits.itemsize * 8)
    target = _number_type(instr, "dest_type", result_of(instr).bit_size)
    value = bits.view(source)
    if target.kind == "f":
        return unsigned(round_directed(value.astype(np.longdouble), target.name, mode))
    if source.kind == "f":
        return float_to_integer(_ROUNDINGS.get(mode, np.trunc)(value), target.name)
    if bool_index(instr, "saturate"):
        have, want = np.iinfo(source), np.iinfo(target)
        return value.clip(max(have.min, want.min), min(have.max, want.max))
    return value


def _clock(batch: Batch, instr: Intrinsic) -> Array:
    batch.run.opaque.add("@shader_clock")
    return np.zeros((2, 1), int)


HANDLERS: dict[str, Handler] = {
    "barrier": _barrier,
    **dict.fromkeys(_IGNORED, lambda batch, instr: None),
    "load_param": _parameter,
    "convert_alu_types": _convert,
    "deref_texture_src": lambda batch, instr: batch.read(instr.srcs[0]),
    "shader_clock": _clock,
}
