"""Writing the state heaps and the batch buffer of one launch, in the target's formats."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import starmap
from typing import TypeAlias

import numpy as np
from attrs import frozen

from irval.backend_gen.binary import Kernel
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT, Target
from irval.device import encodings, l3
from irval.device.memory import PAGE, BufferObject, Memory, align
from irval.device.runtime.arguments import UnsupportedKernelError
from irval.device.structures import structures
from irval.device.surfaces import null_state
from irval.launch.model import Array, Size

Command: TypeAlias = tuple[str, dict[str, int]]
"""A structure's name, and the values of its fields."""

_STATE_ALIGNMENT = 64
_TABLE_BYTES = 4 * 256
_MOST_CURBE_BYTES = (1 << 17) - _STATE_ALIGNMENT  # What the length field of MEDIA_CURBE_LOAD holds.
_MOST_PREFETCHED_SURFACES = 31
_SAMPLER_TABLE = _STATE_ALIGNMENT  # Where it lies in the dynamic state heap.

_FLUSH = "PIPE_CONTROL", {"stall": 1} | {f"{cache}_cache_flush": 1 for cache in ("data", "render", "depth")}
_INVALIDATE = (
    "PIPE_CONTROL",
    {f"{cache}_cache_invalidate": 1 for cache in ("state", "constant", "texture", "instruction")},
)


@frozen(kw_only=True)
class Dispatch:
    """All that the batch buffer has to say of one walker, which runs the groups from `first_group` up to `groups`."""

    target: Target
    kernel: Kernel
    first_group: Size = (0, 0, 0)
    groups: Size
    local_size: Size
    threads: int
    """In one work group."""
    max_threads: int
    cross_thread: bytes
    surfaces: Mapping[int, bytes]
    samplers: bytes = b""
    """The table of sampler states. Their border colour is the zeros at the start of the dynamic state heap."""
    shared_bytes: int
    scratch: BufferObject | None
    instructions: BufferObject
    kernel_start: int
    has_system_routine: bool
    enables_debugging: bool


def write_batch(memory: Memory, *dispatches: Dispatch) -> BufferObject:
    """Several dispatches differ only in their groups, their threads and their cross-thread data."""
    first = dispatches[0]
    surface_heap = _store(memory, "surface state heap", _surface_heap(first))
    dynamic = bytearray()
    if first.samplers:
        _append(dynamic, bytes(_SAMPLER_TABLE) + first.samplers)
    walks, largest_curbe = [], 0
    for dispatch in dispatches:
        curbe = _curbe(dispatch)
        descriptor = _descriptor(dispatch, len(curbe) // dispatch.threads // GRF_BYTES)
        curbe = curbe.ljust(align(len(curbe), _STATE_ALIGNMENT), b"\0")
        walks += _walk(dispatch, _append(dynamic, descriptor), _append(dynamic, curbe))
        largest_curbe = max(largest_curbe, len(curbe))
    dynamic_heap = _store(memory, "dynamic state heap", bytes(dynamic))
    commands = [*_preamble(first, surface_heap, dynamic_heap, largest_curbe), *walks, ("MI_BATCH_BUFFER_END", {})]
    data = b"".join(structures(first.target)[name].pack(**fields) for name, fields in commands)
    return _store(memory, "batch buffer", data.ljust(align(len(data), 8), b"\0"))


def _append(heap: bytearray, state: bytes) -> range:
    """Add a piece of state to a heap, and give its place."""
    place = range(len(heap), len(heap) + len(state))
    heap += state.ljust(align(len(state), _STATE_ALIGNMENT), b"\0")
    return place


def _store(memory: Memory, name: str, data: bytes) -> BufferObject:
    buffer = memory.allocate(name, len(data))
    buffer.write(0, data)
    return buffer


def _surface_heap(dispatch: Dispatch) -> bytes:
    """A null surface, at which unused entries point by being zero; the binding table; the other surfaces."""
    table = np.zeros(_TABLE_BYTES // 4, "<u4")
    table[list(dispatch.surfaces)] = _TABLE_BYTES + _STATE_ALIGNMENT * np.arange(1, len(dispatch.surfaces) + 1)
    parts = (null_state(dispatch.target), table.tobytes(), *dispatch.surfaces.values())
    return b"".join(part.ljust(_STATE_ALIGNMENT, b"\0") for part in parts)


def _curbe(dispatch: Dispatch) -> bytes:
    """Each thread's payload in full.

    From the CURBE, hardware puts cross-thread data before a thread's own. These kernels want it after the local ids,
    so every thread gets a copy of it.
    """
    kernel, threads = dispatch.kernel, dispatch.threads
    # Intel's compiler leaves a register for the thread's own data even if there is none.
    own = np.zeros((threads, kernel.per_thread_size), np.uint8)
    ids = _local_ids(dispatch.local_size, threads, kernel.simd_size)
    for slot in kernel.per_thread_payload_arguments:
        if slot.arg_type != "local_id" or slot.size > ids[0].nbytes:
            raise UnsupportedKernelError(
                f"kernel {kernel.name} needs {slot.size} bytes of `{slot.arg_type}`, which the runtime does not have"
            )
        own[:, slot.offset : slot.offset + slot.size] = ids[:, : slot.size]
    curbe = b"".join(row.tobytes() + dispatch.cross_thread for row in own)
    if len(curbe) > min(_MOST_CURBE_BYTES, threads * GRF_BYTES * (GRF_COUNT - 1)):
        size = len(curbe) // threads
        raise UnsupportedKernelError(f"kernel {kernel.name}: {threads} payloads of {size} bytes do not fit the CURBE")
    return curbe


@lru_cache(maxsize=64)
def _local_ids(local_size: Size, threads: int, simd: int) -> Array:
    """A row of bytes for each thread. Each axis is a word for each lane, and takes whole registers."""
    items = np.arange(threads * simd).reshape(threads, -1) % math.prod(local_size)
    ids = np.zeros((threads, 3, max(simd, GRF_BYTES // 2)), "<u2")
    ids[:, :, :simd] = np.stack(np.unravel_index(items, local_size, order="F"), axis=1)
    return ids.reshape(threads, -1).view(np.uint8)


def _descriptor(dispatch: Dispatch, payload_registers: int) -> bytes:
    sizes = encodings.shared_memory_sizes(dispatch.target)
    return structures(dispatch.target)["INTERFACE_DESCRIPTOR_DATA"].pack(
        kernel_start=dispatch.kernel_start,
        sampler_table=_SAMPLER_TABLE if dispatch.samplers else 0,
        binding_table=_STATE_ALIGNMENT,
        binding_table_entries=min(max(dispatch.surfaces, default=-1) + 1, _MOST_PREFETCHED_SURFACES),
        per_thread_registers=payload_registers,
        threads=dispatch.threads,
        shared_memory_size=min(code for code, size in sizes.items() if size >= dispatch.shared_bytes),
        barrier_enable=dispatch.kernel.barrier_count > 0,
    )


def _base_addresses(target: Target, heaps: Mapping[str, BufferObject | None]) -> dict[str, int]:
    fields: dict[str, int] = {}
    for name, heap in heaps.items():
        base, size = (0, 0) if heap is None else (heap.address, align(heap.size, PAGE))
        fields |= {f"{name}_base": base, f"{name}_modify": 1}
        if name != "surface":
            limit, value = ("bound", base + size) if target.heaps_have_upper_bounds else ("size", size)
            fields |= {f"{name}_{limit}": value, f"{name}_{limit}_modify": 1}
    return fields


def _load_register(register: int, value: int) -> Command:
    return "MI_LOAD_REGISTER_IMM", {"register": register, "value": value}


def _take_over(dispatch: Dispatch) -> list[Command]:
    """Drain whatever ran before, divide the L3 cache, and select the GPGPU pipeline."""
    target = dispatch.target
    # An invalidation does not wait for a stall in its own command, so it stands between two.
    commands = [_FLUSH, _INVALIDATE, _FLUSH]
    commands += starmap(_load_register, l3.register_writes(target, dispatch.shared_bytes > 0).items())
    if target.pipeline_select_needs_no_colour_state:
        commands.append(("3DSTATE_CC_STATE_POINTERS", {}))
    selection = {"pipeline": encodings.GPGPU_PIPELINE}
    if target.pipeline_select_has_mask:
        selection["mask"] = encodings.PIPELINE_MASK
    return [*commands, ("PIPELINE_SELECT", selection)]


def _preamble(
    dispatch: Dispatch, surface_heap: BufferObject, dynamic_heap: BufferObject, curbe_size: int
) -> list[Command]:
    target, scratch = dispatch.target, dispatch.scratch
    heaps = {"general": scratch, "surface": surface_heap, "dynamic": dynamic_heap, "instruction": dispatch.instructions}
    commands = [*_take_over(dispatch), ("STATE_BASE_ADDRESS", _base_addresses(target, heaps)), _INVALIDATE]
    if dispatch.has_system_routine:
        commands.append(("STATE_SIP", {"pointer": 0}))
    if dispatch.enables_debugging:
        register, bit = encodings.GLOBAL_DEBUG_ENABLE[target]
        controls = encodings.TD_CTL_BREAKPOINTS | encodings.TD_CTL_EXTERNAL_HALT
        commands.append(_load_register(register, (bit << 16) | bit))
        commands.append(_load_register(encodings.TD_CTL, controls))
    front_end = {
        "scratch_size": encodings.scratch_sizes(target).index(scratch.per_thread) if scratch else 0,
        "max_threads": dispatch.max_threads - 1,
        "curbe_registers": curbe_size // GRF_BYTES,
    }
    front_end |= {"gpgpu_mode": 1} if target.front_end_has_gpgpu_mode else {"urb_entries": 2, "urb_entry_size": 2}
    if target.front_end_can_bypass_gateway:
        front_end["bypass_gateway"] = 1
    return [*commands, _FLUSH, ("MEDIA_VFE_STATE", front_end)]


def _walk(dispatch: Dispatch, descriptor: range, curbe: range) -> list[Command]:
    """`descriptor` and `curbe` are their places in the dynamic state heap."""
    simd = dispatch.kernel.simd_size
    lanes_in_last_thread = math.prod(dispatch.local_size) - (dispatch.threads - 1) * simd
    walker = {
        "thread_width_max": dispatch.threads - 1,
        "simd_size": encodings.SIMD_SIZES.index(simd),
        "right_mask": (1 << lanes_in_last_thread) - 1,
        "bottom_mask": 0xFFFF_FFFF,
    }
    for axis, start, end in zip("xyz", dispatch.first_group, dispatch.groups, strict=True):
        walker |= {f"start_{axis}": start, f"groups_{axis}": end}
    loads = {"MEDIA_CURBE_LOAD": curbe, "MEDIA_INTERFACE_DESCRIPTOR_LOAD": descriptor}
    return [
        *((name, {"length": len(place), "start": place.start}) for name, place in loads.items() if place),
        ("GPGPU_WALKER", walker),
        ("MEDIA_STATE_FLUSH", {}),
        _FLUSH,
    ]
