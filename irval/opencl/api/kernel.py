"""Kernel objects and their arguments."""

import os

import numpy as np

from irval.launch import model
from irval.opencl.api.buffer import Buffer
from irval.opencl.api.context import ContextObject
from irval.opencl.api.image import Image
from irval.opencl.api.program import Program
from irval.opencl.api.sampler import Sampler
from irval.opencl.constants.memory import MemFlags, MemType
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, uint
from irval.opencl.core.status import CLError, Status
from irval.opencl.programs.binding import Setting
from irval.opencl.programs.signature import Slot, slots_of
from irval.opencl.validation import require

_HANDLE_BYTES = 8
_IMAGE_TYPES = {
    "image_1d": MemType.IMAGE1D,
    "image_buffer": MemType.IMAGE1D_BUFFER,
    "image_1d_array": MemType.IMAGE1D_ARRAY,
    "image_2d": MemType.IMAGE2D,
    "image_2d_array": MemType.IMAGE2D_ARRAY,
    "image_3d": MemType.IMAGE3D,
}
_FORBIDDING_FLAGS = {
    "__read_only": MemFlags.WRITE_ONLY,
    "__write_only": MemFlags.READ_ONLY,
    "__read_write": MemFlags.READ_ONLY | MemFlags.WRITE_ONLY,
}


class Kernel(ContextObject):
    invalid = Status.INVALID_KERNEL

    def __init__(self, program: Program, name: str) -> None:
        self.program = program
        self.loaded = program.kernel(name)
        self.slots = slots_of(self.loaded.info)
        self.settings: dict[int, Setting] = {}
        """The arguments that are set. As the specification says, it does not keep their objects alive."""
        program.retain()
        program.kernel_objects += 1
        super().__init__(program.context)

    def destroy(self) -> None:
        self.program.kernel_objects -= 1
        self.program.release()
        super().destroy()

    def slot(self, index: int) -> Slot:
        require(index < len(self.slots), Status.INVALID_ARG_INDEX)
        return self.slots[index]

    @property
    def local_bytes(self) -> int:
        """The local memory that a work group needs, with the arguments that are set so far."""
        sizes = (each.size for each in self.settings.values() if isinstance(each, model.Local))
        return self.loaded.info.slm_size + sum(sizes)


@entry_point
def clCreateKernel(program: Program, name: Address) -> Kernel:
    program.kernel_names()  # Raises if it is not built.
    require(name)
    return Kernel(program, os.fsdecode(host.read_string(name)))


@entry_point
def clCreateKernelsInProgram(program: Program, room: int, kernels: Address, count_ret: Address) -> None:
    names = program.kernel_names()
    if kernels:
        require(room >= len(names))
        for name in names:
            program.kernel(name)  # Raises before any object is made.
        host.write(kernels, handles(*(Kernel(program, name) for name in names)))
    host.put(count_ret, uint(len(names)))


@entry_point
def clCloneKernel(kernel: Kernel) -> Kernel:
    clone = Kernel(kernel.program, kernel.loaded.name)
    clone.settings = dict(kernel.settings)
    return clone


@entry_point
def clRetainKernel(kernel: Kernel) -> None:
    kernel.retain()


@entry_point
def clReleaseKernel(kernel: Kernel) -> None:
    kernel.release()


@entry_point
def clSetKernelArg(kernel: Kernel, index: int, size: int, value: Address) -> None:
    slot = kernel.slot(index)
    if slot.kind is model.Local:
        kernel.settings[index] = _local(size, value)
    elif not value and slot.kind is not model.Buffer:
        raise CLError(Status.INVALID_ARG_VALUE)
    elif slot.kind is model.Scalar:
        kernel.settings[index] = _by_value(slot, size, value)
    elif size != _HANDLE_BYTES:
        raise CLError(Status.INVALID_ARG_SIZE)
    else:
        kernel.settings[index] = _object(kernel, slot, host.read_words(value, 1)[0] if value else 0)


@entry_point
def clSetKernelArgSVMPointer(kernel: Kernel, index: int, pointer: Address) -> None:
    raise CLError(Status.INVALID_OPERATION)  # The device has no shared virtual memory.


@entry_point
def clSetKernelExecInfo(kernel: Kernel, name: int, size: int, value: Address) -> None:
    raise CLError(Status.INVALID_OPERATION)  # All that it can set concerns shared virtual memory.


def _local(size: int, value: Address) -> model.Local:
    if value or not size:
        raise CLError(Status.INVALID_ARG_VALUE if value else Status.INVALID_ARG_SIZE)
    return model.Local(size)


def _by_value(slot: Slot, size: int, value: Address) -> model.Scalar | model.Struct:
    if not size or slot.size not in (0, size):
        raise CLError(Status.INVALID_ARG_SIZE)
    data = host.read(value, size)
    if slot.numbers:
        return model.Scalar(slot.numbers, data)
    return model.Struct(model.Buffer(slot.name, np.frombuffer(data, np.uint8)))


def _object(kernel: Kernel, slot: Slot, handle: int) -> Setting:
    if slot.kind is model.Sampler:
        return Sampler.lookup(handle).state
    if slot.kind is model.Buffer and not handle:
        return model.Null()
    memory = Image.lookup(handle) if slot.kind is model.Image else Buffer.lookup(handle)
    if memory.context is not kernel.context or (slot.image_type and _IMAGE_TYPES.get(slot.image_type) != memory.type):
        raise CLError(Status.INVALID_MEM_OBJECT)
    if slot.kind is model.Image and memory.flags & _FORBIDDING_FLAGS.get(slot.declared.access_qualifier, 0):
        raise CLError(Status.INVALID_ARG_VALUE)
    return memory
