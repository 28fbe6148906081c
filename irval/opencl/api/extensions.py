"""The addresses of the extensions' functions. The loader finds the platform through them."""

from irval.opencl.api.kernel_info import clGetKernelSubGroupInfo
from irval.opencl.api.platform import PLATFORM
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.native.entry_points import ENTRY_POINTS
from irval.opencl.native.protocol import WORD_BYTES

# Each of these functions does what an entry point of the core API does.
_SAME_AS = {
    b"clIcdGetPlatformIDsKHR": "clGetPlatformIDs",
    b"clGetPlatformInfo": "clGetPlatformInfo",
    b"clCreateProgramWithILKHR": "clCreateProgramWithIL",
    b"clCreateCommandQueueWithPropertiesKHR": "clCreateCommandQueueWithProperties",
    b"clGetKernelSubGroupInfoKHR": "clGetKernelSubGroupInfo",
}
entry_point(clGetKernelSubGroupInfo, "clGetKernelSubGroupInfoKHR")  # A loader may hand out its own function for this.


@entry_point
def clGetExtensionFunctionAddress(name: Address) -> Address:
    function = _SAME_AS.get(host.read_string(name)) if name else None
    if function is None:
        return 0
    slot = host.process.dispatch_table + list(ENTRY_POINTS).index(function) * WORD_BYTES
    return host.read_words(slot, 1)[0]


@entry_point
def clGetExtensionFunctionAddressForPlatform(platform: Address, name: Address) -> Address:
    return clGetExtensionFunctionAddress(name) if platform == PLATFORM.handle else 0
