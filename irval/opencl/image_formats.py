"""OpenCL's pairs of channel order and channel type, and the device's formats that they stand for."""

import numpy as np

from irval.device.runtime.channels import ChannelOrder as Order
from irval.device.runtime.channels import ChannelType as Type
from irval.device.runtime.channels import format_codes
from irval.device.shared.texels import stored_values
from irval.launch.model import CHANNEL_ORDERS, OPENCL_FORMATS, channel_order
from irval.opencl.core.status import Status
from irval.opencl.validation import require

SUPPORTED = {format_codes(name): name for name in OPENCL_FORMATS}

# Which types the specification allows with each order, whether or not a device has them.
_NORMALISED = {Type.SNORM_INT8, Type.SNORM_INT16, Type.UNORM_INT8, Type.UNORM_INT16}
_BYTES = {Type.SNORM_INT8, Type.UNORM_INT8, Type.SIGNED_INT8, Type.UNSIGNED_INT8}
_THREE_PACKED = {Type.UNORM_SHORT_565, Type.UNORM_SHORT_555, Type.UNORM_INT_101010}
_UNPACKED = set(Type) - _THREE_PACKED - {Type.UNORM_INT_101010_2}
_ALLOWED_TYPES: dict[int, set[Type]] = {
    **dict.fromkeys((Order.R, Order.A, Order.RG, Order.RA, Order.RX, Order.RGX), _UNPACKED),
    **dict.fromkeys((Order.RGB, Order.RGBX), _THREE_PACKED),
    **dict.fromkeys((Order.BGRA, Order.ARGB, Order.ABGR), _BYTES),
    **dict.fromkeys((Order.INTENSITY, Order.LUMINANCE), _NORMALISED | {Type.HALF_FLOAT, Type.FLOAT}),
    **{order: {Type.UNORM_INT8} for order in (Order.SRGB, Order.SRGBX, Order.SRGBA, Order.SBGRA)},
    Order.RGBA: _UNPACKED | {Type.UNORM_INT_101010_2},
    Order.DEPTH: {Type.UNORM_INT16, Type.FLOAT},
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
