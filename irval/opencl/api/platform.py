"""The platform, of which there is one."""

from collections.abc import Iterable

from irval.opencl.capabilities import EXTENSIONS, OPENCL_VERSION
from irval.opencl.constants.devices import PlatformInfo
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.handles import Handle
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, string, uint, ulong
from irval.opencl.core.status import Status
from irval.opencl.validation import answer_from, require

VENDOR = "irval"
PROFILE = "FULL_PROFILE"
Version = tuple[int, int]
_NAME_BYTES = 64  # In a `cl_name_version`.


class Platform(Handle):
    invalid = Status.INVALID_PLATFORM


PLATFORM = Platform()


def numeric_version(version: Version) -> bytes:
    major, minor = version
    return uint(major << 22 | minor << 12)


def named_versions(items: Iterable[tuple[str, Version]]) -> bytes:
    """An array of `cl_name_version`."""
    return b"".join(numeric_version(version) + name.encode().ljust(_NAME_BYTES, b"\0") for name, version in items)


VERSION = "OpenCL {}.{} irval".format(*OPENCL_VERSION)
VERSIONED_EXTENSIONS = named_versions((name, (1, 0)) for name in EXTENSIONS)
_FACTS: dict[int, bytes] = {
    PlatformInfo.PROFILE: string(PROFILE),
    PlatformInfo.VERSION: string(VERSION),
    PlatformInfo.NUMERIC_VERSION: numeric_version(OPENCL_VERSION),
    PlatformInfo.NAME: string("irval"),
    PlatformInfo.VENDOR: string(VENDOR),
    PlatformInfo.EXTENSIONS: string(" ".join(EXTENSIONS)),
    PlatformInfo.EXTENSIONS_WITH_VERSION: VERSIONED_EXTENSIONS,
    PlatformInfo.HOST_TIMER_RESOLUTION: ulong(1),
    PlatformInfo.ICD_SUFFIX_KHR: string("IRVAL"),
}


def require_room(capacity: int, items: Address, count_ret: Address) -> None:
    """A call that lists objects must have somewhere to put them, or their number."""
    require(capacity if items else count_ret)


@entry_point
def clGetPlatformIDs(capacity: int, platforms: Address, count_ret: Address) -> None:
    require_room(capacity, platforms, count_ret)
    host.put(platforms, handles(PLATFORM))
    host.put(count_ret, uint(1))


@entry_point
def clGetPlatformInfo(platform: Platform | None, name: int, size: int, value: Address, size_ret: Address) -> None:
    answer_from(_FACTS, name, size, value, size_ret)
