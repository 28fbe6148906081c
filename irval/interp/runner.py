"""Running a shader on a launch: work groups go through the executor in batches, and the results are gathered."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from irval.errors import InputError, require_type
from irval.interp import binding
from irval.interp.batch import Batch, Run
from irval.interp.executor import Executor
from irval.interp.faults import fault_at, unsupported
from irval.interp.grid import Grid
from irval.interp.intrinsics import unmodelled
from irval.interp.intrinsics.outputs import gather_outputs
from irval.interp.program import Program
from irval.interp.regions import AddressSpace, Region
from irval.ir import Function, Shader
from irval.ir.accesses import DEFAULT_BYTES
from irval.launch.events import Dispatched, Listener, Step
from irval.launch.faults import Fault, Trap
from irval.launch.model import Array, Buffer, Launch, Local, Null, Scalar

MAX_STEPS = 1_000_000
SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)
DEFAULT_SUBGROUP_SIZE = 16
_BATCH_LANES = 1 << 14
_BATCH_BYTES = 1 << 28
_LANE_OVERHEAD_BYTES = 64


class Results(dict[str, Array]):
    """Each buffer and image by its name, and each output as `out:NAME`."""

    def __init__(self, arrays: dict[str, Array], opaque: set[str]) -> None:
        super().__init__(arrays)
        self.opaque = opaque
        """What the run used that has no true model, such as `tex` or `@load_smem_amd`."""


class _StepCallback(Listener):
    """Passes each step to a plain function."""

    reads = False
    steps = True

    def __init__(self, callback: Callable[[Step], object]) -> None:
        self._callback = callback

    def on_step(self, step: Step) -> None:
        self._callback(step)


def run(
    shader: Shader,
    launch: Launch,
    *,
    subgroup_size: int | None = None,
    max_steps: int = MAX_STEPS,
    robust: bool = False,
    listener: Callable[[Step], object] | None = None,
) -> Results:
    """Run a valid shader, and give each buffer and image by its name, and each output as `out:NAME`.

    Neither the shader nor the launch changes. Raises `LaunchError` before it starts, or `Fault`. A step is one
    instruction, run for any number of invocations in one batch of work groups. A `robust` run reads zero and writes
    nothing out of bounds. `listener` is told of every step.

    The result is a dict. Its attribute `opaque` names what the run made up for want of a model, such as `tex`.
    """
    require_type("shader", shader, Shader, "a Shader")
    require_type("launch", launch, Launch, "a Launch")
    listeners = [] if listener is None else [_StepCallback(listener)]
    program = Program(shader)
    program.require_understood(launch)
    binding.check_fit(program, launch)
    return run_program(program, launch, subgroup_size, max_steps, robust, listeners=listeners)


def default_subgroup_size(shader: Shader) -> int:
    """The size that the header requires, or else 16."""
    required = shader.info.required_subgroup_size
    return required if required in SUBGROUP_SIZES else DEFAULT_SUBGROUP_SIZE


def run_program(
    program: Program,
    launch: Launch,
    subgroup_size: int | None,
    max_steps: int,
    robust: bool,
    *,
    listeners: Sequence[Listener] = (),
    undefined: int = 0,
    driver: Callable[[Run, Function, list[Array]], dict[str, Array]] | None = None,
) -> Results:
    """Like `run`, for a shader that is ready. `undefined` is the byte that fills whatever has no defined value.

    `driver` is given the prepared run, the entry point and its arguments, and runs the batches in its own way.
    """
    shader = program.shader
    program.require_understood(launch)
    if subgroup_size not in (None, *SUBGROUP_SIZES):
        raise InputError(f"a subgroup size is one of {', '.join(map(str, SUBGROUP_SIZES))}, not {subgroup_size}")
    entry = binding.find_entry(shader, launch)
    if entry is None:
        raise unsupported("no function has a body", shader)
    grid = binding.make_grid(shader, launch, subgroup_size or default_subgroup_size(shader))
    binding.check_arguments(shader, entry, launch)
    if not robust:
        binding.check_bindings(program, launch)

    every_buffer = (*launch.buffers, launch.push_constants, launch.constants)
    buffers = {buffer: Region.holding(buffer.name, buffer.to_bytes()) for buffer in every_buffer if buffer}
    made_up_memory = launch.global_memory.get(0) if launch.is_made_up else None
    if made_up_memory:
        buffers[made_up_memory].repeats = buffers[made_up_memory].size > 0
    addresses = AddressSpace({address: buffers[buffer] for address, buffer in launch.global_memory.items()})
    try:
        with np.errstate(all="ignore"):
            arguments = _arguments(launch, buffers, addresses, _wide_arguments(program, entry))
            state = Run(
                program=program,
                launch=launch,
                grid=grid,
                buffers=buffers,
                addresses=addresses,
                inputs=binding.bind_inputs(program, launch, grid.count),
                uniforms=binding.bind_uniforms(
                    program, launch, argument_uniforms(program, [each[:, 0] for each in arguments])
                ),
                max_steps=max_steps,
                robust=robust,
                undefined=undefined,
                listeners=listeners,
                opaque_numbers=made_up_memory.to_bytes(copy=False)[None] if made_up_memory else None,
            )
            outputs = (driver or run_batches)(state, entry, arguments)
    except Trap as trap:
        raise _announced(fault_at(trap, shader), listeners) from None
    except Fault as fault:
        _announced(fault, listeners)
        raise
    arrays = {buffer.name: buffer.from_bytes(buffers[buffer].data, copy=False) for buffer in launch.buffers}
    return Results(arrays | outputs, state.opaque)


def _announced(fault: Fault, listeners: Sequence[Listener]) -> Fault:
    for listener in listeners:
        listener.on_fault(fault)
    return fault


def run_batches(
    state: Run, entry: Function, arguments: list[Array], executor: Executor | None = None
) -> dict[str, Array]:
    """Run every work group, and give the outputs as `out:NAME`, with a row for each invocation."""
    grid, executor = state.grid, executor or Executor(state.listeners)
    outputs: dict[str, Array] = {}
    lanes = grid.count if state.copies > 1 else batch_lanes(state.program, state.launch, grid)
    for first in range(0, grid.count, lanes):
        count = min(lanes, grid.count - first)
        groups = math.ceil(count / grid.group_lanes)
        batch = Batch(state, first, groups * grid.group_lanes)
        _run_batch(batch, executor, entry, arguments)
        for name, rows in _batch_outputs(batch).items():
            key = f"out:{name}"
            if key not in outputs:
                outputs[key] = np.zeros((grid.count, *rows.shape[1:]), rows.dtype)
            outputs[key][first : first + count] = rows[:count]
    return outputs


def _run_batch(batch: Batch, executor: Executor, entry: Function, arguments: list[Array]) -> None:
    state, group_lanes = batch.run, batch.grid.group_lanes
    for position, argument in enumerate(state.launch.args or ()):
        if isinstance(argument, Local):
            state.addresses.map(position, batch.region(f"args[{position}]", argument.size, "shared"))
    for listener in state.listeners:
        listener.on_dispatch(Dispatched(batch.first // group_lanes, batch.lanes // group_lanes))
    if entry.preamble and entry.preamble.body and state.launch.is_made_up:  # What it stores are opaque effects.
        executor.execute(batch, entry.preamble, ())
        batch.select(batch.alive)
    executor.execute(batch, entry, arguments)


def _wide_arguments(program: Program, entry: Function) -> set[str | None]:
    """The positions of the arguments that have 64 bits, spelled as the location of a uniform is."""
    uniforms = [each for each in program.variables if each.mode == "uniform" and each.type.bit_size == 64]
    params = [str(position) for position, param in enumerate(entry.params or ()) if param.bit_size == 64]
    return {*params, *[variable.location for variable in uniforms]}


def _arguments(
    launch: Launch, buffers: dict[Buffer, Region], addresses: AddressSpace, wide: set[str | None]
) -> list[Array]:
    """An OpenCL kernel's arguments, as values. Each batch maps its own local memory at the address reserved here."""
    values = []
    for position, argument in enumerate(launch.args or ()):
        if isinstance(argument, Scalar):
            values.append(np.frombuffer(argument.data, f"u{np.dtype(argument.kind).itemsize}")[:, None])
        elif isinstance(argument, Local):
            address = addresses.map(position, Region.holding("", np.zeros(argument.size, np.uint8)))
            values.append(np.array([[address]], np.uint64))
        elif isinstance(argument, Null):
            values.append(np.zeros((1, 1), np.uint64))
        elif isinstance(argument, Buffer):
            address = addresses.map_argument(argument, buffers[argument], str(position) in wide)
            values.append(np.array([[address]], np.uint64))
    return values


def argument_uniforms(program: Program, arguments: list[Array]) -> dict[str, Array]:
    """Mesa makes a kernel's arguments uniforms, whose locations are their positions. The last axis is the component."""
    by_location = {str(position): value for position, value in enumerate(arguments)}
    found = {}
    for variable in program.variables:
        needed, value = program.uniforms.get(variable.name), by_location.get(variable.location or "")
        if needed and value is not None and variable.mode == "uniform":
            numbers = value.astype(f"u{needed.dtype.itemsize}").view(needed.dtype)
            found[variable.name] = numbers[..., : max(needed.shape, default=1)]
    return found


def batch_lanes(program: Program, launch: Launch, grid: Grid) -> int:
    """How many lanes a batch has: as many whole work groups as keep its memory modest."""
    per_lane = program.value_bytes + _LANE_OVERHEAD_BYTES
    per_group = sum(argument.size for argument in launch.args or () if isinstance(argument, Local))
    if program.accesses("scratch"):
        per_lane += program.shader.info.scratch_size or DEFAULT_BYTES["scratch"]
    if program.accesses("shared"):
        per_group += program.shader.info.shared_size or DEFAULT_BYTES["shared"]
    for variable in program.variables:
        with suppress(Trap):
            size = program.size_of(variable)
            per_group += size if variable.mode == "shared" else size * grid.group_lanes
    groups = min(_BATCH_LANES // grid.group_lanes, _BATCH_BYTES // (per_group + per_lane * grid.group_lanes))
    return max(groups, 1) * grid.group_lanes


def _batch_outputs(batch: Batch) -> dict[str, Array]:
    """The outputs of a batch that has run, with a row for each lane. A discarded fragment's are zero."""
    found = gather_outputs(batch) | unmodelled.effects(batch)
    if batch.discarded is not None:
        for rows in found.values():
            rows[batch.discarded] = 0
    if batch.discarded is not None or batch.program.shader.stage == "fragment":
        found["discarded"] = np.zeros(batch.lanes, bool) if batch.discarded is None else batch.discarded
    return found
