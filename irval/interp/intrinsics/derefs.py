"""Derefs, and the intrinsics that go through them.

A deref's value is an address, so it can pass through phis, selects, casts and parameters as any number can.
"""

from __future__ import annotations

import itertools

import numpy as np

from irval.interp import memory
from irval.interp.alu.bits import dtype_of, signed
from irval.interp.batch import Batch, Handler
from irval.interp.descriptors import descriptor_index
from irval.interp.intrinsics import fragments, variables
from irval.interp.intrinsics.buffers import at_addresses, atomics, loader, storer
from irval.interp.memory import Place
from irval.interp.operands import result_of
from irval.interp.program import EXPLICIT_MODES, described_memory
from irval.interp.regions import INVALID_ADDRESS, partition
from irval.interp.variable_data import Leaf, leaves, stored_as
from irval.ir import Def, Deref, Intrinsic, Type
from irval.ir.accesses import deref_chain, escapes, pointer_stride
from irval.ir.layout import Layout
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

_PATH_RADIX = 31
_MAX_COPY_BYTES = 1 << 26
_ADDRESS_BITS = 62
"""As many of a 64-bit pointer's as leave room for a sum."""


def address(batch: Batch, instr: Deref) -> Array:
    """The value of a deref, for all lanes. Where a driver's pointers are vectors, each component has the address."""
    if instr.dest.num_components == 1:
        return _address(batch, instr)
    batch.run.rest_on("a driver's pointers", "a deref of several components is not supported")
    return _address(batch, instr).repeat(instr.dest.num_components, axis=0)


def _address(batch: Batch, instr: Deref) -> Array:
    dtype = dtype_of(instr.dest.bit_size)
    if instr.var is not None:
        _, start = variables.locate(batch, instr.var)
        return np.array([[start + variables.block_offset(batch, instr.var)]]).astype(dtype)
    if (key := described_memory(instr)) and batch.run.launch.is_made_up:
        return _described(batch, key, instr.srcs[0].value).astype(dtype)
    value = _step(batch, instr)
    variable = batch.program.roots.get(instr.dest)
    if variable is not None and variable.mode not in EXPLICIT_MODES and escapes(instr):
        # What gets the pointer can tell its variable only by its address. It may point just past the end.
        region, start = variables.locate(batch, variable)
        value = np.where((value - start).view(np.uint64) <= region.size, value, INVALID_ADDRESS)
    return value.astype(dtype)


def _described(batch: Batch, key: str, descriptor: Def) -> Array:
    """The address of the buffer that a descriptor stands for."""
    batch.run.opaque.add("a driver's descriptors")
    indices = np.asarray(descriptor_index(batch.activation.values[descriptor].astype(np.uint64)))
    starts = np.empty((1, indices.size), np.int64)
    for index, which in partition(indices):
        region = batch.described(key, index)
        starts[0, which] = batch.run.addresses.map(region.name, region)
    return starts


def _step(batch: Batch, instr: Deref) -> Array:
    base = batch.activation.values[instr.srcs[0].value][:1].astype(np.int64)
    parent = instr.parent
    if instr.kind in ("cast", "array_wildcard"):
        return base
    if parent is None:
        raise Trap(FaultKind.UNSUPPORTED, "the parent of this deref is not a deref")
    if instr.kind == "struct":
        _require_own_layout(batch, instr, parent.type)
        return base + batch.program.layout(parent).offset(parent.type, instr.member, instr.type)
    index = _index(batch, instr)
    given_stride = pointer_stride(instr) % INVALID_ADDRESS if instr.kind == "ptr_as_array" else 0
    stride = given_stride or _stride(batch, instr)
    element: Array = base + index * stride
    if instr.kind == "array" and parent.type.length:
        return np.where(index.view(np.uint64) < parent.type.length, element, INVALID_ADDRESS)
    # An index so large that the address wraps must not lead back in bounds.
    farthest = (1 << min(instr.dest.bit_size, _ADDRESS_BITS)) // 2 // max(stride, 1)
    return np.where((-farthest < index) & (index < farthest), element, INVALID_ADDRESS)


def element_number(batch: Batch, pointer: Def) -> Array:
    """For a deref of a sampler or an image: which one of its variable's it is, for each active lane."""
    variable = batch.program.roots.get(pointer)
    if variable is None:
        raise Trap(FaultKind.UNSUPPORTED, "the text does not show which variable this sampler or image is")
    (place,) = places(batch, pointer)
    if variable.type.without_array.kind == "struct":
        return _place_in_struct(batch, pointer)
    return place.offsets // batch.program.layout(variable).stride(variable.type.without_array)


def _place_in_struct(batch: Batch, pointer: Def) -> Array:
    """A number for the path to a member. Its offset would change when a pass removes the last use of another."""
    number = np.zeros(batch.count, np.int64)
    for link in reversed(deref_chain(pointer)):
        step = batch.narrow(_index(batch, link))[0] if link.kind == "array" else sum(map(ord, link.member))
        number = number * _PATH_RADIX + step
    return number


def places(batch: Batch, pointer: Def, offset: int = 0) -> list[Place]:
    """Where the active lanes point, `offset` bytes past a pointer."""
    addresses = batch.narrow(batch.activation.values[pointer].astype(np.int64))[0]
    variable = batch.program.roots.get(pointer)
    if variable is None:
        return _through_number(batch, pointer, addresses + offset)
    if not batch.run.robust and batch.strays is None and addresses.max() >= INVALID_ADDRESS:
        _blame_index(batch, pointer, int(addresses.argmax()))
    region, start = variables.locate(batch, variable)
    return [Place(region, addresses + (offset - start))]


def _through_number(batch: Batch, pointer: Def, addresses: Array) -> list[Place]:
    """For a pointer that was made from a number. If that lies in a variable, the access must stay in the same one."""
    chain = deref_chain(pointer)
    if not chain or not EXPLICIT_MODES.isdisjoint(chain[-1].modes):
        return at_addresses(batch, addresses)
    origins = batch.narrow(batch.activation.values[chain[-1].dest].astype(np.int64))[0]
    return [place._replace(offsets=addresses[place.which] - place.start) for place in at_addresses(batch, origins)]


def _blame_index(batch: Batch, pointer: Def, lane: int) -> None:
    """Trap on the array index that made this lane's pointer invalid, if there is one."""
    for link, parent in itertools.pairwise(deref_chain(pointer)):
        if link.kind == "array" and parent.type.length:
            indices = batch.narrow(_index(batch, link))[0]
            if not 0 <= indices[lane] < parent.type.length:
                lane = int(((indices < 0) | (indices >= parent.type.length)).argmax())
                name = batch.program.roots[pointer].name
                raise Trap(
                    FaultKind.OUT_OF_BOUNDS, f"index {indices[lane]} is outside the {parent.type} in {name}", lane
                )


def _index(batch: Batch, instr: Deref) -> Array:
    if instr.const_index is not None:
        return np.array([[instr.const_index % (1 << 64)]], np.uint64).view(np.int64)
    return signed(batch.activation.values[instr.srcs[1].value]).astype(np.int64)


def _layout(batch: Batch, instr: Deref) -> Layout:
    """The layout of what a deref points to. It traps unless the size of that is known."""
    if instr.type.without_array.kind == "struct":
        _require_own_layout(batch, instr, instr.type.without_array)
    return batch.program.layout(instr)


def _stride(batch: Batch, instr: Deref) -> int:
    return min(_layout(batch, instr).stride(instr.type), INVALID_ADDRESS)


def _require_own_layout(batch: Batch, instr: Deref, struct: Type) -> None:
    root = batch.program.roots.get(instr.dest)
    is_explicit = root.mode == "ssbo" if root else not EXPLICIT_MODES.isdisjoint(instr.modes)
    if is_explicit:
        problem = f"the text does not show how {struct} is laid out in {'|'.join(instr.modes)} memory"
        batch.run.rest_on(f"the layout of {struct}", problem)


def find(batch: Batch, instr: Intrinsic) -> list[Place]:
    return places(batch, instr.srcs[0].value)


def _wildcard_offsets(batch: Batch, pointer: Def) -> list[int]:
    """The offset of each element that the wildcards in a chain of derefs stand for."""
    offsets = [0]
    for link, parent in itertools.pairwise(deref_chain(pointer)):
        if link.kind == "array_wildcard":
            offsets = [at * _stride(batch, link) + inner for at in range(parent.type.length) for inner in offsets]
    return offsets


def _copy(batch: Batch, instr: Intrinsic) -> None:
    """It goes part by part, because the two kinds of memory may lay out one type differently."""
    target, source = (src.value.instr for src in instr.srcs)
    if not isinstance(target, Deref) or not isinstance(source, Deref):
        raise Trap(FaultKind.UNSUPPORTED, "the type of this copy is not known")
    target_leaves, source_leaves = (
        list(leaves(_layout(batch, deref), target.type, "this copy")) for deref in (target, source)
    )
    for to, start in zip(_wildcard_offsets(batch, target.dest), _wildcard_offsets(batch, source.dest), strict=False):
        for written, read in zip(target_leaves, source_leaves, strict=True):
            size = stored_as(read.dtype).itemsize
            value = memory.load_channels(batch, places(batch, source.dest, start), size * 8, _channels(read, size))
            memory.store(batch, places(batch, target.dest, to), value, _channels(written, size))


def _channels(leaf: Leaf, size: int) -> list[int]:
    """The offsets of a leaf, counted in numbers of `size` bytes."""
    return list(leaf.offsets.ravel() // size)


def _copy_bytes(batch: Batch, instr: Intrinsic) -> None:
    mask, sizes = batch.mask, batch.activation.values[instr.srcs[2].value][0]
    for size in np.unique(batch.read(instr.srcs[2])).tolist():
        batch.select(mask & (sizes == size))
        if size * batch.count > _MAX_COPY_BYTES:
            raise Trap(FaultKind.LIMIT, f"a copy of {size:,} bytes in each invocation is too large")
        value = memory.load(batch, places(batch, instr.srcs[1].value), 8, size)
        memory.store(batch, places(batch, instr.srcs[0].value), value, range(size))
    batch.select(mask)


def _array_length(batch: Batch, instr: Intrinsic) -> Array:
    array = instr.srcs[0].value.instr
    if not isinstance(array, Deref) or array.type.element is None:
        raise Trap(FaultKind.UNSUPPORTED, "the type of this array is not known")
    stride = _layout(batch, array).stride(array.type.element)
    lengths = np.empty((1, batch.count), np.int64)
    for place in places(batch, array.dest):
        lengths[0, place.which] = np.maximum(place.region.size - place.offsets, 0) // max(stride, 1)
    return lengths


def _load_at_offset(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    value = memory.load(batch, find(batch, instr), dest.bit_size, dest.num_components)
    return fragments.interpolated(batch, value, fragments.barycentrics(batch, batch.read(instr.srcs[1])))


HANDLERS: dict[str, Handler] = {
    "load_deref": loader(find),
    "store_deref": storer(find),
    "copy_deref": _copy,
    "memcpy_deref": _copy_bytes,
    "deref_buffer_array_length": _array_length,
    **atomics("deref", find),
    "interp_deref_at_offset": _load_at_offset,
    **{f"interp_deref_at_{where}": loader(find) for where in ("centroid", "sample", "vertex")},
}
