"""What a host may ask about a kernel: its arguments, its work groups and its sub-groups."""

import math
import os

from irval.opencl.api.device import Device
from irval.opencl.api.kernel import Kernel
from irval.opencl.capabilities import MAX_WORK_GROUP_SIZE
from irval.opencl.constants.programs import (
    AccessQualifier,
    AddressQualifier,
    ArgInfo,
    KernelInfo,
    SubGroupInfo,
    TypeQualifier,
    WorkGroupInfo,
)
from irval.opencl.core import host, run
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.info import answer, handles, size_t, string, uint, ulong
from irval.opencl.core.status import CLError, Status
from irval.opencl.programs.signature import attributes_of
from irval.opencl.validation import require

_SIZE_BYTES = 8
_DIMENSIONS = {_SIZE_BYTES * count: count for count in (1, 2, 3)}
"""By the bytes of a work size."""


@entry_point
def clGetKernelInfo(kernel: Kernel, name: int, size: int, value: Address, size_ret: Address) -> None:
    match name:
        case KernelInfo.FUNCTION_NAME:
            data = string(kernel.loaded.name)
        case KernelInfo.NUM_ARGS:
            data = uint(len(kernel.slots))
        case KernelInfo.REFERENCE_COUNT:
            data = uint(kernel.references)
        case KernelInfo.CONTEXT:
            data = handles(kernel.context)
        case KernelInfo.PROGRAM:
            data = handles(kernel.program)
        case KernelInfo.ATTRIBUTES:
            data = string(attributes_of(kernel.loaded))
        case _:
            raise CLError(Status.INVALID_VALUE)
    answer(data, size, value, size_ret)


@entry_point
def clGetKernelArgInfo(kernel: Kernel, index: int, name: int, size: int, value: Address, size_ret: Address) -> None:
    declared = kernel.slot(index).declared
    options = kernel.loaded.binary.build_options + os.fsdecode(kernel.program.options)
    require(kernel.loaded.info.parameters and "-cl-kernel-arg-info" in options, Status.KERNEL_ARG_INFO_NOT_AVAILABLE)
    match name:
        case ArgInfo.ADDRESS_QUALIFIER:
            data = uint(AddressQualifier.__members__.get(_word(declared.address_qualifier), AddressQualifier.PRIVATE))
        case ArgInfo.ACCESS_QUALIFIER:
            data = uint(AccessQualifier.__members__.get(_word(declared.access_qualifier), AccessQualifier.NONE))
        case ArgInfo.TYPE_NAME:
            data = string(declared.type_name.partition(";")[0])
        case ArgInfo.TYPE_QUALIFIER:
            data = ulong(
                sum(TypeQualifier.__members__.get(_word(each), 0) for each in declared.type_qualifiers.split())
            )
        case ArgInfo.NAME:
            data = string(declared.name)
        case _:
            raise CLError(Status.INVALID_VALUE)
    answer(data, size, value, size_ret)


def _word(qualifier: str) -> str:
    return qualifier.removeprefix("__").upper()


@entry_point
def clGetKernelWorkGroupInfo(
    kernel: Kernel, device: Device | None, name: int, size: int, value: Address, size_ret: Address
) -> None:
    info = kernel.loaded.info
    match name:
        case WorkGroupInfo.WORK_GROUP_SIZE:
            data = size_t(MAX_WORK_GROUP_SIZE)
        case WorkGroupInfo.COMPILE_WORK_GROUP_SIZE:
            data = size_t(*info.required_work_group_size or (0, 0, 0))
        case WorkGroupInfo.LOCAL_MEM_SIZE:
            data = ulong(kernel.local_bytes)
        case WorkGroupInfo.PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
            data = size_t(info.simd_size)
        case WorkGroupInfo.PRIVATE_MEM_SIZE:
            buffers = info.per_thread_memory_buffers
            data = ulong(sum(each.size // (1 if each.type == "global" else info.simd_size) for each in buffers))
        case _:
            raise CLError(Status.INVALID_VALUE)
    answer(data, size, value, size_ret)


@entry_point
def clGetKernelSubGroupInfo(
    kernel: Kernel,
    device: Device | None,
    name: int,
    input_size: int,
    input_value: Address,
    size: int,
    value: Address,
    size_ret: Address,
) -> None:
    """A sub-group is a hardware thread."""
    width = (kernel.loaded.for_checking() if run.settings.check else kernel.loaded).info.simd_size
    given = host.read_words(input_value, _DIMENSIONS[input_size]) if input_value and input_size in _DIMENSIONS else ()
    match name:
        case SubGroupInfo.MAX_SUB_GROUP_SIZE_FOR_NDRANGE if given:
            data = size_t(width)
        case SubGroupInfo.SUB_GROUP_COUNT_FOR_NDRANGE if given:
            data = size_t(math.ceil(math.prod(given) / width))
        case SubGroupInfo.LOCAL_SIZE_FOR_SUB_GROUP_COUNT if len(given) == 1:
            items = given[0] * width
            local = (items, 1, 1) if 0 < items <= MAX_WORK_GROUP_SIZE else (0, 0, 0)
            data = size_t(*local[: _DIMENSIONS.get(size, 3)])
        case SubGroupInfo.MAX_NUM_SUB_GROUPS:
            data = size_t(MAX_WORK_GROUP_SIZE // width)
        case SubGroupInfo.COMPILE_NUM_SUB_GROUPS:
            data = size_t(0)
        case _:
            raise CLError(Status.INVALID_VALUE)
    answer(data, size, value, size_ret)
