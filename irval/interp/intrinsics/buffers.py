"""Memory that is reached by offset or address: SSBOs, UBOs, shared, scratch, global and constant memory, registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from irval.interp import memory
from irval.interp.alu import evaluate
from irval.interp.batch import Batch, Handler, result_of
from irval.interp.memory import ATOMIC_SUFFIXES, Place
from irval.interp.regions import Region, partition
from irval.ir import Intrinsic, Src
from irval.ir.indices import int_index, mask_channels
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array, Buffer

Finder: TypeAlias = Callable[[Batch, Intrinsic, Sequence[Src]], list[Place]]
"""From the sources that make up an address."""

# For a header that gives no size, as in text written by hand.
DEFAULT_SHARED_BYTES = 1 << 16
DEFAULT_SCRATCH_BYTES = 1 << 12


def written_channels(instr: Intrinsic, value: Array) -> tuple[int, ...]:
    return mask_channels(int_index(instr, "write_mask", -1) & (1 << len(value)) - 1)


def loader(find: Finder) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> Array:
        dest = result_of(instr)
        return memory.load(batch, find(batch, instr, instr.srcs), dest.bit_size, dest.num_components)

    return handle


def storer(find: Finder) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> None:
        value = batch.read(instr.srcs[0])
        memory.store(batch, find(batch, instr, instr.srcs[1:]), value, written_channels(instr, value))

    return handle


def atomics(stem: str, find: Finder, address_sources: int, ending: str = "") -> dict[str, Handler]:
    def handle(batch: Batch, instr: Intrinsic) -> Array:
        name = memory.atomic_name(instr.op, instr.indices.get("atomic_op"))
        operands = [batch.read(src) for src in instr.srcs[address_sources:]]
        return memory.atomic(batch, find(batch, instr, instr.srcs[:address_sources]), name, operands)

    return {f"{stem}_atomic{suffix}{ending}": handle for suffix in ATOMIC_SUFFIXES}


def at_addresses(batch: Batch, addresses: Array) -> list[Place]:
    places = []
    for region, start, which in batch.run.addresses.find(addresses):
        places.append(Place(region, addresses[which].astype(np.int64) - start, which))
    return places


def shared_memory(batch: Batch) -> Region:
    size = batch.program.header_number("shared_size")
    return batch.region("shared memory", DEFAULT_SHARED_BYTES if size is None else size, "shared")


def scratch_memory(batch: Batch) -> Region:
    size = batch.program.header_number("scratch")
    return batch.region("scratch memory", DEFAULT_SCRATCH_BYTES if size is None else size, "private")


def _offsets(batch: Batch, instr: Intrinsic, src: Src, unit: int = 1) -> Array:
    offsets, base, shift = batch.integers(src), int_index(instr, "base"), int_index(instr, "offset_shift")
    if base or shift or unit != 1:
        offsets = (offsets + (base & 0xFFFFFFFF) << min(shift, 31)) * unit & 0xFFFFFFFF
    return offsets


def _indexed(key: str, unit: int = 1) -> Finder:
    def find(batch: Batch, instr: Intrinsic, srcs: Sequence[Src]) -> list[Place]:
        offsets = _offsets(batch, instr, srcs[1], unit)
        if unit != 1:
            offsets = offsets + 4 * (int_index(instr, "component") & 3)
        indices = batch.activation.values[srcs[0].value]
        groups = partition(indices[0] if indices.shape[1] == 1 else batch.integers(srcs[0]))
        return [Place(batch.bound(key, index), offsets[which], which) for index, which in groups]

    return find


def _single(region: Callable[[Batch], Region], unit: int = 1) -> Finder:
    return lambda batch, instr, srcs: [Place(region(batch), _offsets(batch, instr, srcs[0], unit))]


def _blob(batch: Batch, key: str, buffer: Buffer | None) -> Region:
    return batch.run.buffers[buffer] if buffer else Region.absent(f"{key}, which the launch does not give")


def _global(batch: Batch, instr: Intrinsic, srcs: Sequence[Src]) -> list[Place]:
    halves = batch.read(srcs[0]).astype(np.int64)
    addresses = halves[0] | halves[1] << 32 if len(halves) == 2 else halves[0]
    return at_addresses(batch, addresses + _offsets(batch, instr, srcs[1]) if len(srcs) > 1 else addresses)


def _size(key: str) -> Handler:
    def handle(batch: Batch, instr: Intrinsic) -> Array:
        sizes = np.empty((1, batch.count), np.int64)
        for index, which in partition(batch.integers(instr.srcs[0])):
            sizes[0, which] = batch.bound(key, index).size
        return sizes

    return handle


def _register(batch: Batch, instr: Intrinsic, srcs: Sequence[Src]) -> list[Place]:
    declaration = srcs[0].value.instr
    if not isinstance(declaration, Intrinsic) or declaration.op != "decl_reg":
        raise Trap(FaultKind.UNSUPPORTED, "the register is not named by its @decl_reg")
    bit_size = int_index(declaration, "bit_size", 32)
    element = int_index(declaration, "num_components", 1) * (4 if bit_size == 1 else bit_size // 8)
    if declaration not in batch.activation.regions:
        size = element * max(1, int_index(declaration, "num_array_elems"))
        batch.activation.regions[declaration] = batch.allocate(
            f"the register of line {declaration.line}", size, "private"
        )
    if len(srcs) > 1:
        return [Place(batch.activation.regions[declaration], _offsets(batch, instr, srcs[1]) * element)]
    return [Place(batch.activation.regions[declaration], np.full(batch.count, int_index(instr, "base") * element))]


def _modified(instr: Intrinsic, value: Array, *ops: str) -> Array:
    for op in ops:
        if instr.indices.get(f"legacy_{op}") not in (None, 0, "false"):
            value = evaluate(op, [value], value.itemsize * 8)
    return value


def _load_register(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    value = memory.load(batch, _register(batch, instr, instr.srcs), dest.bit_size, dest.num_components)
    return _modified(instr, value, "fabs", "fneg")


def _store_register(batch: Batch, instr: Intrinsic) -> None:
    value = _modified(instr, batch.read(instr.srcs[0]), "fsat")
    memory.store(batch, _register(batch, instr, instr.srcs[1:]), value, written_channels(instr, value))


_READ_WRITE: dict[str, Finder] = {
    "ssbo": _indexed("ssbo"),
    "shared": _single(shared_memory),
    "scratch": _single(scratch_memory),
    "global": _global,
    "global_2x32": _global,
    "global_offset": _global,
}
READABLE: dict[str, Finder] = {
    **_READ_WRITE,
    "ubo": _indexed("ubo"),
    "ubo_vec4": _indexed("ubo", 16),
    "uniform": _single(lambda batch: batch.bound("ubo", 0), 4),
    "push_constant": _single(lambda batch: _blob(batch, "push_constants", batch.run.launch.push_constants)),
    "constant": _single(lambda batch: _blob(batch, "constants", batch.run.launch.constants)),
    "global_constant": _global,
    "global_constant_offset": _global,
}

HANDLERS: dict[str, Handler] = {
    **{f"load_{name}": loader(find) for name, find in READABLE.items()},
    **{f"store_{name}": storer(find) for name, find in _READ_WRITE.items()},
    **atomics("ssbo", _READ_WRITE["ssbo"], 2),
    **atomics("shared", _READ_WRITE["shared"], 1),
    **atomics("global", _global, 1),
    **atomics("global", _global, 1, "_2x32"),
    "get_ssbo_size": _size("ssbo"),
    "get_ubo_size": _size("ubo"),
    "decl_reg": lambda batch, instr: np.zeros((1, 1), int),
    "load_reg": _load_register,
    "load_reg_indirect": _load_register,
    "store_reg": _store_register,
    "store_reg_indirect": _store_register,
}
