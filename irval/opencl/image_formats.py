"""OpenCL's pairs of channel order and channel type, and the device's formats that they stand for."""

import numpy as np

from irval.device.runtime.image_arguments import format_codes
from irval.device.shared.texels import stored_values
from irval.launch.model import CHANNEL_ORDERS, OPENCL_FORMATS, channel_order
from irval.opencl.core.status import Status
from irval.opencl.validation import require

SUPPORTED = {format_codes(name): name for name in OPENCL_FORMATS}

# Which types the specification allows with each order, whether or not a device has them.
_NORMALISED = {0x10D0, 0x10D1, 0x10D2, 0x10D3}
_FLOATS = {0x10DD, 0x10DE}
_INTEGERS = {0x10D7, 0x10D8, 0x10D9, 0x10DA, 0x10DB, 0x10DC}
_BYTES = {0x10D0, 0x10D2, 0x10D7, 0x10DA}
_PACKED = {0x10D4, 0x10D5, 0x10D6}
_UNPACKED = _NORMALISED | _FLOATS | _INTEGERS
_ALLOWED_TYPES = {
    **dict.fromkeys((0x10B0, 0x10B1, 0x10B2, 0x10B3, 0x10BA, 0x10BB), _UNPACKED),  # R, A, RG, RA, Rx, RGx.
    0x10B5: _UNPACKED | {0x10E0},  # RGBA, which may be packed as 10, 10, 10 and 2 bits.
    **dict.fromkeys((0x10B4, 0x10BC), _PACKED),  # RGB, RGBx.
    **dict.fromkeys((0x10B6, 0x10B7, 0x10C3), _BYTES),  # BGRA, ARGB, ABGR.
    **dict.fromkeys((0x10B8, 0x10B9), _NORMALISED | _FLOATS),  # Intensity, luminance.
    0x10BD: {0x10D3, 0x10DE},  # Depth.
    **{order: {0x10D2} for order in range(0x10BF, 0x10C3)},  # The four of sRGB.
}


def format_name(order: int, channel_type: int) -> str:
    require(channel_type in _ALLOWED_TYPES.get(order, ()), Status.INVALID_IMAGE_FORMAT_DESCRIPTOR)
    require((order, channel_type) in SUPPORTED, Status.IMAGE_FORMAT_NOT_SUPPORTED)
    return SUPPORTED[order, channel_type]


def texel_of(format: str, colour: bytes) -> bytes:
    """What a kernel would store for these four dwords of red, green, blue and alpha."""
    dtype, channels, kind = OPENCL_FORMATS[format]
    sources = CHANNEL_ORDERS[channel_order(format)]
    components = np.frombuffer(colour, np.uint32)[[sources.index(channel) for channel in range(channels)]]
    with np.errstate(over="ignore"):  # A float that is too large for a half becomes infinite.
        return stored_values(components, np.dtype(dtype), kind).astype(dtype).tobytes()
