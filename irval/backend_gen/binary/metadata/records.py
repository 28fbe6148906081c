"""The shape of the YAML sections. Each field, here and in the model's records, is named after its key."""

from attrs import frozen

from irval.backend_gen.binary.model import (
    BindingTableIndex,
    InlineSampler,
    MemoryBuffer,
    NirPush,
    NirSurface,
    Parameter,
    PayloadArgument,
)
from irval.launch.uses import BufferUse, ImageUse

ZE_INFO_VERSION = "1.20"
NIR_INFO_VERSION = 1


@frozen
class Environment:
    simd_size: int
    grf_count: int = 0
    slm_size: int = 0
    barrier_count: int = 0
    has_stack_calls: bool = False
    required_work_group_size: tuple[int, ...] = ()


@frozen
class KernelEntry:
    name: str
    execution_env: Environment
    payload_arguments: tuple[PayloadArgument, ...] = ()
    per_thread_payload_arguments: tuple[PayloadArgument, ...] = ()
    binding_table_indices: tuple[BindingTableIndex, ...] = ()
    per_thread_memory_buffers: tuple[MemoryBuffer, ...] = ()
    inline_samplers: tuple[InlineSampler, ...] = ()


@frozen
class ParametersEntry:
    name: str
    args_info: tuple[Parameter, ...] = ()


@frozen
class ZeInfo:
    version: str
    kernels: tuple[KernelEntry, ...] = ()
    kernels_misc_info: tuple[ParametersEntry, ...] = ()


@frozen
class NirEntry:
    name: str
    surfaces: tuple[NirSurface, ...] = ()
    pushes: tuple[NirPush, ...] = ()
    buffer_uses: tuple[BufferUse, ...] = ()
    image_uses: tuple[ImageUse, ...] = ()


@frozen
class NirInfo:
    version: int
    kernels: tuple[NirEntry, ...] = ()
