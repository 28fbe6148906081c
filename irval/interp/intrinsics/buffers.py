"""Memory that is reached by offset or address: SSBOs, UBOs, shared, scratch, global and constant memory, registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from irval.interp import memory
from irval.interp.alu import evaluate
from irval.interp.batch import Batch, Handler
from irval.interp.descriptors import descriptor_index, is_descriptor
from irval.interp.intrinsics import variables
from irval.interp.memory import Place
from irval.interp.operands import has_source, result_of, source
from irval.interp.regions import Region, partition
from irval.ir import Intrinsic, ops
from irval.ir.accesses import DEFAULT_BYTES, promised_offsets
from irval.ir.indices import bool_index, int_index, name_index, written_channels
from irval.ir.layout import bytes_of
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array, Buffer

Finder: TypeAlias = Callable[[Batch, Intrinsic], list[Place]]
"""Finds where the active lanes of a memory access point."""

_WORD_MASK = 0xFFFFFFFF
_FARTHEST = 1 << 32
"""An offset that is out of every buffer, and still fits 64 bits when it is shifted."""


def _promised(batch: Batch, instr: Intrinsic, find: Finder) -> list[Place]:
    """The places of an access, with what it promises of them."""
    alignment, offsets = batch.program.alignment(instr), promised_offsets(instr)
    return [Place(each.region, each.offsets, each.which, alignment, offsets, each.start) for each in find(batch, instr)]


def loader(find: Finder) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> Array:
        dest = result_of(instr)
        return memory.load(batch, _promised(batch, instr, find), dest.bit_size, dest.num_components)

    return handle


def storer(find: Finder) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> None:
        value = batch.read(source(instr, "value"))
        memory.store(batch, _promised(batch, instr, find), value, written_channels(instr, len(value)))

    return handle


def atomics(stem: str, find: Finder, ending: str = "") -> dict[str, Handler]:
    """The handlers of `STEM_atomic` and `STEM_atomic_swap`."""

    def handle(batch: Batch, instr: Intrinsic) -> Array:
        operands = [batch.read(instr.srcs[position]) for position in ops.intrinsic(instr.op).data_sources]
        return memory.atomic(batch, _promised(batch, instr, find), name_index(instr, "atomic_op"), operands)

    return {f"{stem}_atomic{ending}": handle, f"{stem}_atomic_swap{ending}": handle}


def at_addresses(batch: Batch, addresses: Array) -> list[Place]:
    places = []
    for region, start, which in batch.run.addresses.find(addresses):
        places.append(Place(region, addresses[which].astype(np.int64) - start, which, start=start))
    return places


def shared_memory(batch: Batch) -> Region:
    size = batch.program.shader.info.shared_size
    if not size and not batch.grid.is_compute:  # AMD's drivers pass vertices through it, and size it themselves.
        size = None
    return batch.region("shared memory", DEFAULT_BYTES["shared"] if size is None else size, "shared")


def scratch_memory(batch: Batch) -> Region:
    size = batch.program.shader.info.scratch_size
    return batch.region("scratch memory", DEFAULT_BYTES["scratch"] if size is None else size, "private")


def _offsets(batch: Batch, instr: Intrinsic, unit: int = 1) -> Array:
    """In bytes, where the source counts in `unit` bytes. Adding `base` wraps, and scaling does not."""
    src = source(instr, "offset")
    offsets, base, scale = batch.integers(src), int_index(instr, "base"), unit << int_index(instr, "offset_shift")
    if base:
        offsets = offsets + base if src.value.bit_size == 64 else (offsets + base) & _WORD_MASK
    return offsets if scale == 1 else offsets.clip(-_FARTHEST, _FARTHEST - 1) * scale


def _buffers(batch: Batch, instr: Intrinsic, key: str) -> list[tuple[Region, Array | slice]]:
    """Each buffer that the active lanes name, and which of them do."""
    buffer = source(instr, "buffer")
    value = batch.activation.values[buffer.value]
    if value.shape[1] > 1:
        value = batch.narrow(value)
    if is_descriptor(buffer.value) and batch.run.launch.is_made_up:
        batch.run.opaque.add("a driver's descriptors")
        indices = np.asarray(descriptor_index(value.astype(np.uint64)))
        return [(batch.described(key, index), which) for index, which in partition(indices)]
    return [(batch.bound(key, index), which) for index, which in partition(value[0])]


def _in_bound_buffers(batch: Batch, instr: Intrinsic, key: str, offsets: Array) -> list[Place]:
    return [Place(region, offsets[which], which) for region, which in _buffers(batch, instr, key)]


def _bound(key: str) -> Finder:
    return lambda batch, instr: _in_bound_buffers(batch, instr, key, _offsets(batch, instr))


def _ubo_vec4(batch: Batch, instr: Intrinsic) -> list[Place]:
    """Its offset counts in slots of 16 bytes, and its `component` in components of the result."""
    offsets = _offsets(batch, instr, unit=16) + int_index(instr, "component") * bytes_of(result_of(instr).bit_size)
    return _in_bound_buffers(batch, instr, "ubo", offsets)


def _uniform(batch: Batch, instr: Intrinsic) -> list[Place]:
    region, unit = variables.default_block(batch)
    return [Place(region, _offsets(batch, instr, unit))]


def _single(region: Callable[[Batch], Region]) -> Finder:
    """For memory of which there is only one."""
    return lambda batch, instr: [Place(region(batch), _offsets(batch, instr))]


def _blob(batch: Batch, key: str, buffer: Buffer | None) -> Region:
    return batch.run.buffers[buffer] if buffer else Region.absent(f"{key}, which the launch does not give")


def _global(batch: Batch, instr: Intrinsic) -> list[Place]:
    parts = batch.read(source(instr, "address")).astype(np.int64)
    addresses = parts[0] | (parts[1] << 32) if len(parts) == 2 else parts[0]
    if has_source(instr, "offset"):
        addresses = addresses + _offsets(batch, instr)
    return at_addresses(batch, addresses)


def _size(key: str) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> Array:
        sizes = np.empty((1, batch.count), np.int64)
        for region, which in _buffers(batch, instr, key):
            sizes[0, which] = region.size
        return sizes

    return handle


def _register(batch: Batch, instr: Intrinsic) -> list[Place]:
    declaration = source(instr, "register").value.instr
    if not isinstance(declaration, Intrinsic) or declaration.op != "decl_reg":
        raise Trap(FaultKind.UNSUPPORTED, "the register is not named by its @decl_reg")
    element = int_index(declaration, "num_components", 1) * bytes_of(int_index(declaration, "bit_size", 32))
    if declaration not in batch.activation.regions:
        size = element * max(1, int_index(declaration, "num_array_elems"))
        batch.activation.regions[declaration] = batch.allocate(
            f"the register of line {declaration.line}", size, "private"
        )
    is_indirect = has_source(instr, "offset")
    indices = _offsets(batch, instr) if is_indirect else np.full(batch.count, int_index(instr, "base"))
    return [Place(batch.activation.regions[declaration], indices * element)]


def _modified(instr: Intrinsic, value: Array, *modifiers: str) -> Array:
    """A register's value, after those of the modifiers that the access asks for."""
    for op in modifiers:
        if bool_index(instr, f"legacy_{op}"):
            value = evaluate(op, [value], value.itemsize * 8)
    return value


def _load_register(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    value = memory.load(batch, _register(batch, instr), dest.bit_size, dest.num_components)
    return _modified(instr, value, "fabs", "fneg")


def _store_register(batch: Batch, instr: Intrinsic) -> None:
    value = _modified(instr, batch.read(source(instr, "value")), "fsat")
    memory.store(batch, _register(batch, instr), value, written_channels(instr, len(value)))


_READ_WRITE: dict[str, Finder] = {
    "ssbo": _bound("ssbo"),
    "shared": _single(shared_memory),
    "scratch": _single(scratch_memory),
    "task_payload": _single(variables.task_payload),
    "global": _global,
    "global_2x32": _global,
    "global_offset": _global,
}
_READABLE: dict[str, Finder] = {
    **_READ_WRITE,
    "ubo": _bound("ubo"),
    "ubo_vec4": _ubo_vec4,
    "uniform": _uniform,
    "push_constant": _single(lambda batch: _blob(batch, "push_constants", batch.run.launch.push_constants)),
    "constant": _single(lambda batch: _blob(batch, "constants", batch.run.launch.constants)),
    "global_constant": _global,
    "global_constant_offset": _global,
}

HANDLERS: dict[str, Handler] = {
    **{f"load_{name}": loader(find) for name, find in _READABLE.items()},
    **{f"store_{name}": storer(find) for name, find in _READ_WRITE.items()},
    **atomics("ssbo", _READ_WRITE["ssbo"]),
    **atomics("shared", _READ_WRITE["shared"]),
    **atomics("task_payload", _READ_WRITE["task_payload"]),
    **atomics("global", _global),
    **atomics("global", _global, "_2x32"),
    "get_ssbo_size": _size("ssbo"),
    "get_ubo_size": _size("ubo"),
    "decl_reg": lambda batch, instr: np.zeros((1, 1), int),
    "load_reg": _load_register,
    "load_reg_indirect": _load_register,
    "store_reg": _store_register,
    "store_reg_indirect": _store_register,
}
