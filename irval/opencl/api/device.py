"""The device, of which there is one: the simulated GPU."""

import time
from functools import cache

from irval.backend_gen.isa.targets import Target
from irval.device.runtime.printing import PRINTF_BUFFER_BYTES
from irval.device.surfaces import MAX_BUFFER_TEXELS, MAX_IMAGE_DEPTH, MAX_IMAGE_SIDE
from irval.launch.model import MAX_ARRAY_BYTES
from irval.opencl import capabilities
from irval.opencl.api import platform
from irval.opencl.api.platform import PLATFORM, Platform, named_versions, numeric_version, require_room
from irval.opencl.constants.commands import QueueFlags
from irval.opencl.constants.devices import AtomicCapabilities, DeviceType, FloatConfig
from irval.opencl.constants.devices import DeviceInfo as Info
from irval.opencl.core import host, run
from irval.opencl.core.calls import entry_point
from irval.opencl.core.handles import Handle
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, size_t, string, uint, ulong
from irval.opencl.core.status import CLError, Status
from irval.opencl.validation import answer_from, require

QUEUE_FLAGS = QueueFlags.OUT_OF_ORDER_EXEC_MODE_ENABLE | QueueFlags.PROFILING_ENABLE
_ALL_TYPES = 0xFFFF_FFFF
_INTEL = 0x8086
_YES, _NO = uint(True), uint(False)
# The end of a version's text is the vendor's. Some hosts, such as Piglit, search the text for the version they need.
_EARLIER_VERSIONS = "(includes OpenCL 1.1 and OpenCL 1.2)"
_EARLIER_C = "(includes OpenCL C 1.1)"


class Device(Handle):
    invalid = Status.INVALID_DEVICE


DEVICE = Device()


def require_device_type(wanted: int) -> None:
    """Raise unless the device is of one of the `wanted` types."""
    require(wanted == _ALL_TYPES or (wanted and not wanted & ~sum(DeviceType)), Status.INVALID_DEVICE_TYPE)
    require(wanted & (DeviceType.GPU | DeviceType.DEFAULT), Status.DEVICE_NOT_FOUND)


def require_devices(count: int, devices: Address) -> None:
    """A list of devices, which may be left out."""
    require(bool(count) == bool(devices))
    Device.read_list(devices, count)


@entry_point
def clGetDeviceIDs(platform: Platform | None, wanted: int, capacity: int, devices: Address, count_ret: Address) -> None:
    require_room(capacity, devices, count_ret)
    host.put(count_ret, uint(0))  # Hosts read it without looking at the status.
    require_device_type(wanted)
    host.put(devices, handles(DEVICE))
    host.put(count_ret, uint(1))


@entry_point
def clGetDeviceInfo(device: Device, name: int, size: int, value: Address, size_ret: Address) -> None:
    if name == Info.DRIVER_VERSION:
        from importlib.metadata import version  # Slow to load, and few hosts ask.

        facts: dict[int, bytes] = {name: string(version("irval"))}
    else:
        facts = _facts()
    answer_from(facts, name, size, value, size_ret)


@entry_point
def clRetainDevice(device: Device) -> None:
    """Only sub-devices are counted."""


entry_point(clRetainDevice, name="clReleaseDevice")


@entry_point
def clCreateSubDevices(device: Device, properties: Address, capacity: int, parts: Address, count_ret: Address) -> None:
    raise CLError(Status.INVALID_VALUE)  # The device supports no way to divide it.


@entry_point
def clGetDeviceAndHostTimer(device: Device, device_time: Address, host_time: Address) -> None:
    require(device_time and host_time)
    now = ulong(time.monotonic_ns())
    host.write(device_time, now)
    host.write(host_time, now)


@entry_point
def clGetHostTimer(device: Device, host_time: Address) -> None:
    clGetDeviceAndHostTimer(device, host_time, host_time)


@cache
def _facts() -> dict[int, bytes]:
    return _identity() | _languages() | _execution() | _arithmetic() | _memory() | _images() | _absent_features()


def _identity() -> dict[int, bytes]:
    return {
        Info.TYPE: ulong(DeviceType.GPU),
        Info.NAME: string(f"irval simulated GPU ({run.settings.target})"),
        Info.VENDOR: string(platform.VENDOR),
        Info.VENDOR_ID: uint(_INTEL),
        Info.PLATFORM: handles(PLATFORM),
        Info.PROFILE: string(platform.PROFILE),
        Info.VERSION: string(f"{platform.VERSION} {_EARLIER_VERSIONS}"),
        Info.NUMERIC_VERSION: numeric_version(capabilities.OPENCL_VERSION),
        Info.LATEST_CONFORMANCE_VERSION_PASSED: string("v0000-01-01-00"),  # None.
        Info.AVAILABLE: _YES,
        Info.REFERENCE_COUNT: uint(1),
    }


def _languages() -> dict[int, bytes]:
    return {
        Info.COMPILER_AVAILABLE: _YES,
        Info.LINKER_AVAILABLE: _YES,
        Info.OPENCL_C_VERSION: string(f"OpenCL C 1.2 irval {_EARLIER_C}"),  # The latest of which it has all.
        Info.OPENCL_C_ALL_VERSIONS: named_versions(("OpenCL C", each) for each in capabilities.C_VERSIONS),
        Info.OPENCL_C_FEATURES: named_versions((name, (3, 0)) for name in capabilities.C_FEATURES),
        Info.IL_VERSION: string(" ".join(f"SPIR-V_{major}.{minor}" for major, minor in capabilities.IL_VERSIONS)),
        Info.ILS_WITH_VERSION: named_versions(("SPIR-V", each) for each in capabilities.IL_VERSIONS),
        Info.EXTENSIONS: string(" ".join(capabilities.EXTENSIONS)),
        Info.EXTENSIONS_WITH_VERSION: platform.VERSIONED_EXTENSIONS,
        Info.GENERIC_ADDRESS_SPACE_SUPPORT: _YES,
        Info.WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT: _YES,
        Info.PRINTF_BUFFER_SIZE: size_t(PRINTF_BUFFER_BYTES),
    }


def _execution() -> dict[int, bytes]:
    largest = capabilities.MAX_WORK_GROUP_SIZE
    return {
        Info.EXECUTION_CAPABILITIES: ulong(1),  # Kernels, but no native ones.
        # Hosts size their launches by these. The device is quickest with many groups; the figures are Skylake GT2's.
        Info.MAX_COMPUTE_UNITS: uint(24),
        Info.MAX_CLOCK_FREQUENCY: uint(1000),
        Info.MAX_WORK_ITEM_DIMENSIONS: uint(3),
        Info.MAX_WORK_ITEM_SIZES: size_t(largest, largest, largest),
        Info.MAX_WORK_GROUP_SIZE: size_t(largest),
        Info.PREFERRED_WORK_GROUP_SIZE_MULTIPLE: size_t(32),  # The widest SIMD.
        Info.NON_UNIFORM_WORK_GROUP_SUPPORT: _YES,
        Info.MAX_NUM_SUB_GROUPS: uint(Target.max_threads_per_group),
        Info.SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS: _YES,
        Info.MAX_PARAMETER_SIZE: size_t(capabilities.MAX_PARAMETER_BYTES),
        Info.QUEUE_ON_HOST_PROPERTIES: ulong(QUEUE_FLAGS),
        Info.PROFILING_TIMER_RESOLUTION: size_t(1),
        Info.PREFERRED_INTEROP_USER_SYNC: _YES,
    }


def _arithmetic() -> dict[int, bytes]:
    ieee = sum(FloatConfig) - FloatConfig.SOFT_FLOAT - FloatConfig.CORRECTLY_ROUNDED_DIVIDE_SQRT
    atomics = sum(AtomicCapabilities)
    return {
        Info.HALF_FP_CONFIG: ulong(ieee),
        Info.SINGLE_FP_CONFIG: ulong(ieee | FloatConfig.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        Info.DOUBLE_FP_CONFIG: ulong(ieee),
        Info.ATOMIC_MEMORY_CAPABILITIES: ulong(atomics - AtomicCapabilities.SCOPE_WORK_ITEM),
        Info.ATOMIC_FENCE_CAPABILITIES: ulong(atomics),
        **{name: uint(1) for name in Info if "_VECTOR_WIDTH_" in name.name},  # A work item is one lane.
        **{name: uint(0) for name in Info if name.name.endswith("_ATOMIC_ALIGNMENT")},  # That of the type.
    }


def _memory() -> dict[int, bytes]:
    return {
        Info.ADDRESS_BITS: uint(64),
        Info.ENDIAN_LITTLE: _YES,
        Info.GLOBAL_MEM_SIZE: ulong(4 * MAX_ARRAY_BYTES),  # One object must be able to take a quarter.
        Info.MAX_MEM_ALLOC_SIZE: ulong(MAX_ARRAY_BYTES),
        Info.MAX_CONSTANT_BUFFER_SIZE: ulong(MAX_ARRAY_BYTES),
        Info.MAX_CONSTANT_ARGS: uint(capabilities.MAX_CONSTANT_ARGS),
        Info.MEM_BASE_ADDR_ALIGN: uint(8 * capabilities.BASE_ALIGNMENT),
        Info.MIN_DATA_TYPE_ALIGN_SIZE: uint(capabilities.BASE_ALIGNMENT),
        Info.GLOBAL_MEM_CACHE_TYPE: uint(0),
        Info.GLOBAL_MEM_CACHE_SIZE: ulong(0),
        Info.GLOBAL_MEM_CACHELINE_SIZE: uint(64),
        Info.LOCAL_MEM_TYPE: uint(1),  # It has memory of its own.
        Info.LOCAL_MEM_SIZE: ulong(Target.max_shared_bytes),
        Info.ERROR_CORRECTION_SUPPORT: _NO,
        Info.HOST_UNIFIED_MEMORY: _NO,
    }


def _images() -> dict[int, bytes]:
    return {
        Info.IMAGE_SUPPORT: _YES,
        Info.IMAGE2D_MAX_WIDTH: size_t(MAX_IMAGE_SIDE),
        Info.IMAGE2D_MAX_HEIGHT: size_t(MAX_IMAGE_SIDE),
        Info.IMAGE3D_MAX_WIDTH: size_t(MAX_IMAGE_SIDE),
        Info.IMAGE3D_MAX_HEIGHT: size_t(MAX_IMAGE_SIDE),
        Info.IMAGE3D_MAX_DEPTH: size_t(MAX_IMAGE_DEPTH),
        Info.IMAGE_MAX_ARRAY_SIZE: size_t(MAX_IMAGE_DEPTH),
        Info.IMAGE_MAX_BUFFER_SIZE: size_t(MAX_BUFFER_TEXELS),
        Info.MAX_READ_IMAGE_ARGS: uint(capabilities.MAX_READ_IMAGES),
        Info.MAX_WRITE_IMAGE_ARGS: uint(capabilities.MAX_WRITE_IMAGES),
        Info.MAX_READ_WRITE_IMAGE_ARGS: uint(capabilities.MAX_WRITE_IMAGES),
        Info.MAX_SAMPLERS: uint(capabilities.MAX_SAMPLERS),
    }


def _absent_features() -> dict[int, bytes]:
    """What the specification has a device answer for each optional feature that it lacks."""
    return {
        Info.BUILT_IN_KERNELS: string(""),
        Info.BUILT_IN_KERNELS_WITH_VERSION: b"",
        Info.PARENT_DEVICE: handles(None),
        Info.PARTITION_MAX_SUB_DEVICES: uint(0),
        Info.PARTITION_PROPERTIES: size_t(0),
        Info.PARTITION_AFFINITY_DOMAIN: ulong(0),
        Info.PARTITION_TYPE: size_t(0),
        Info.SVM_CAPABILITIES: ulong(0),
        Info.DEVICE_ENQUEUE_CAPABILITIES: ulong(0),
        Info.QUEUE_ON_DEVICE_PROPERTIES: ulong(0),
        Info.QUEUE_ON_DEVICE_PREFERRED_SIZE: uint(0),
        Info.QUEUE_ON_DEVICE_MAX_SIZE: uint(0),
        Info.MAX_ON_DEVICE_QUEUES: uint(0),
        Info.MAX_ON_DEVICE_EVENTS: uint(0),
        Info.PIPE_SUPPORT: _NO,
        Info.MAX_PIPE_ARGS: uint(0),
        Info.PIPE_MAX_ACTIVE_RESERVATIONS: uint(0),
        Info.PIPE_MAX_PACKET_SIZE: uint(0),
        Info.MAX_GLOBAL_VARIABLE_SIZE: size_t(0),
        Info.GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE: size_t(0),
        Info.IMAGE_PITCH_ALIGNMENT: uint(0),  # A 2D image cannot be made of a buffer.
        Info.IMAGE_BASE_ADDRESS_ALIGNMENT: uint(0),
    }
