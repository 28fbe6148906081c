"""What buffers and images have in common: their bytes, their flags, and the calls that take either."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from attrs import frozen

from irval.opencl.api.context import Context, ContextObject, Destructors
from irval.opencl.api.queue import Queue, nothing
from irval.opencl.boxes import Box, Bytes
from irval.opencl.constants.commands import Command
from irval.opencl.constants.memory import MemFlags, MemInfo, MemType, MigrationFlags
from irval.opencl.core import host, run
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, size_t, uint, ulong
from irval.opencl.core.status import CLError, Status
from irval.opencl.validation import Properties, answer_from, known_flags, require

_KERNEL_ACCESS = MemFlags.READ_WRITE | MemFlags.WRITE_ONLY | MemFlags.READ_ONLY
_HOST_ACCESS = MemFlags.HOST_WRITE_ONLY | MemFlags.HOST_READ_ONLY | MemFlags.HOST_NO_ACCESS
_FROM_HOST = MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR
_PLACEMENT = _FROM_HOST | MemFlags.ALLOC_HOST_PTR
_EXCLUSIVE = (_KERNEL_ACCESS, _HOST_ACCESS, _FROM_HOST, MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR)
_NEVER_WRITTEN = 0xFF


@frozen(eq=False, slots=False)
class Mapping:
    """A `box` of an object, as the host sees it. An object that uses the host's memory needs no copying."""

    memory: MemoryObject
    box: Box
    base: Address
    is_written: bool

    @property
    def pointer(self) -> Address:
        return self.base + self.box.start

    @cached_property
    def values(self) -> Bytes:
        return self.box.of(self.memory.data)

    def open(self) -> None:
        """What the host has stored through a mapping of the same bytes must not be overwritten."""
        if self.memory.host_ptr:
            return
        lent = self.memory.root.lent
        for other in lent:
            if np.shares_memory(other.values, self.values):
                other.write_back()
        self.box.write_host(self.base, self.values)
        self.memory.root.lent = lent | {self} if self.is_written else lent

    def write_back(self) -> None:
        if self.is_written and not self.memory.host_ptr:
            self.memory.write(self.box, self.box.read_host(self.base))


class MemoryObject(ContextObject):
    """`whole` is where its contents lie in `data`. With a `parent`, `data` is a view of the parent's from `origin` on.

    An object that uses the host's memory acts as if that were its only copy: each read fetches the bytes from there,
    and each write goes through to there.
    """

    invalid = Status.INVALID_MEM_OBJECT
    type: MemType

    def __init__(
        self,
        context: Context,
        flags: MemFlags,
        whole: Box,
        host_ptr: Address = 0,
        parent: MemoryObject | None = None,
        origin: int = 0,
    ) -> None:
        self.flags, self.whole, self.parent, self.origin = flags, whole, parent, origin
        self.size = whole.slice_pitch * whole.region[2]
        self.offset: int = parent.offset + origin if parent else 0
        """Where they start in the root's."""
        self.data: Bytes
        self.unset: Bytes | None = None
        """For `--check`: the bits of `data` that were never written. In the host's memory there is no telling."""
        self.host_ptr = host_ptr if MemFlags.USE_HOST_PTR in flags else 0
        if parent:
            self._share(parent)
        else:
            self.data = np.zeros(self.size, np.uint8)
            if run.settings.check and not self.host_ptr:
                self.unset = np.full(self.size, _NEVER_WRITTEN, np.uint8)
        self.mappings: list[Mapping] = []
        self.lent: set[Mapping] = set()
        """In the root: the mappings for writing whose bytes no command has written since, so the host's are newest."""
        self.properties = Properties()
        self.destructors = Destructors()
        self._staging = 0
        super().__init__(context)

    @property
    def root(self) -> MemoryObject:
        """The object that owns the bytes. As an attribute it would be a cycle, which keeps them after a release."""
        return self.parent.root if self.parent else self

    def _share(self, parent: MemoryObject) -> None:
        part = slice(self.origin, self.origin + self.size)
        self.data = parent.data[part]
        self.unset = None if parent.unset is None else parent.unset[part]
        self.host_ptr = parent.host_ptr and parent.host_ptr + self.origin
        parent.retain()

    def destroy(self) -> None:
        self.root.lent -= set(self.mappings)
        self.mappings.clear()  # Each would keep the object's bytes, in a cycle.
        if self._staging:
            host.free(self._staging)
        self.destructors.call(self)
        if self.parent:
            self.parent.release()
        super().destroy()

    def read(self, box: Box) -> Bytes:
        values = box.of(self.data)
        if self.host_ptr:
            values[...] = box.read_host(self.host_ptr)
        return values

    def write(self, box: Box, values: Bytes, unset: Bytes | int = 0) -> None:
        self._put(box, values)
        if self.unset is not None:
            box.of(self.unset)[...] = np.reshape(unset, box.region[::-1]) if np.ndim(unset) else unset

    def _put(self, box: Box, values: Bytes) -> None:
        written = box.of(self.data)
        written[...] = values.reshape(written.shape)
        if self.host_ptr:
            box.write_host(self.host_ptr, written)
        self.root.lent = {mapping for mapping in self.root.lent if not np.shares_memory(mapping.values, written)}

    def load(self) -> Bytes:
        """All its contents, with no gaps, for a kernel."""
        return self.read(self.whole).reshape(-1)

    def store(self, contents: Bytes) -> None:
        """Take what a kernel made of them. Host memory that it did not change may be read-only, and is not written."""
        if not (self.host_ptr and np.array_equal(contents, self.whole.of(self.data).reshape(-1))):
            self._put(self.whole, contents)

    def mapped_at(self) -> Address:
        """Where its first byte is when it is mapped."""
        if self.host_ptr:
            return self.host_ptr
        self.root._staging = self.root._staging or host.allocate(self.root.size)
        return self.root._staging + self.offset

    def require_host_access(self, reads: object = False, writes: object = False) -> None:
        allowed = MemFlags.HOST_NO_ACCESS not in self.flags
        allowed &= not (reads and MemFlags.HOST_WRITE_ONLY in self.flags)
        allowed &= not (writes and MemFlags.HOST_READ_ONLY in self.flags)
        require(allowed, Status.INVALID_OPERATION)


def memory_flags(bits: int) -> MemFlags:
    flags = known_flags(MemFlags, bits)
    require(all((flags & group).bit_count() <= 1 for group in _EXCLUSIVE))
    return flags


def creation_flags(bits: int, host_ptr: Address) -> MemFlags:
    """The flags of an object that has bytes of its own."""
    flags = memory_flags(bits)
    require(MemFlags.KERNEL_READ_AND_WRITE not in flags)  # It is only for asking about formats.
    require(bool(host_ptr) == bool(flags & _FROM_HOST), Status.INVALID_HOST_PTR)
    return flags or MemFlags.READ_WRITE


def inherited_flags(bits: int, parent: MemoryObject) -> MemFlags:
    """The flags of a view of `parent`. It may allow less than the parent does, and by default allows the same."""
    flags = memory_flags(bits)
    require(flags in _KERNEL_ACCESS | _HOST_ACCESS)
    kernel, parents_kernel = flags & _KERNEL_ACCESS, parent.flags & _KERNEL_ACCESS
    require(not kernel or parents_kernel in (kernel, MemFlags.READ_WRITE, 0))
    access, parents_access = flags & _HOST_ACCESS, parent.flags & _HOST_ACCESS
    require(not parents_access or access in (parents_access, MemFlags.HOST_NO_ACCESS, 0))
    return (kernel or parents_kernel) | (access or parents_access) | (parent.flags & _PLACEMENT)


@entry_point
def clRetainMemObject(memory: MemoryObject) -> None:
    memory.retain()


@entry_point
def clReleaseMemObject(memory: MemoryObject) -> None:
    memory.release()


@entry_point
def clSetMemObjectDestructorCallback(memory: MemoryObject, function: Address, user_data: Address) -> None:
    memory.destructors.add(function, user_data)


@entry_point
def clGetMemObjectInfo(memory: MemoryObject, name: int, size: int, value: Address, size_ret: Address) -> None:
    facts: dict[int, bytes] = {
        MemInfo.TYPE: uint(memory.type),
        MemInfo.FLAGS: ulong(memory.flags),
        MemInfo.SIZE: size_t(memory.size),
        MemInfo.HOST_PTR: size_t(memory.host_ptr),
        MemInfo.MAP_COUNT: uint(len(memory.mappings)),
        MemInfo.REFERENCE_COUNT: uint(memory.references),
        MemInfo.CONTEXT: handles(memory.context),
        MemInfo.ASSOCIATED_MEMOBJECT: handles(memory.parent),
        MemInfo.OFFSET: size_t(memory.origin),
        MemInfo.USES_SVM_POINTER: uint(False),
        MemInfo.PROPERTIES: ulong(*memory.properties.words),
    }
    answer_from(facts, name, size, value, size_ret)


@entry_point
def clGetPipeInfo(pipe: Address, name: int, size: int, value: Address, size_ret: Address) -> None:
    raise CLError(Status.INVALID_MEM_OBJECT)  # The device has no pipes, so this is none.


@entry_point
def clEnqueueMigrateMemObjects(
    queue: Queue, number: int, objects: Address, flags: int, count: int, wait_list: Address, event_ret: Address
) -> None:
    require(number and objects)
    known_flags(MigrationFlags, flags)
    uses = MemoryObject.read_list(objects, number)
    queue.enqueue(Command.MIGRATE_MEM_OBJECTS, nothing, count, wait_list, event_ret, uses=uses)
