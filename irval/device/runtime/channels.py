"""OpenCL's numbers for the channels of an image. A host names a format by them, and a kernel can ask for them."""

from enum import IntEnum

from irval.launch.model import channel_order


class ChannelOrder(IntEnum):
    R = 0x10B0
    A = 0x10B1
    RG = 0x10B2
    RA = 0x10B3
    RGB = 0x10B4
    RGBA = 0x10B5
    BGRA = 0x10B6
    ARGB = 0x10B7
    INTENSITY = 0x10B8
    LUMINANCE = 0x10B9
    RX = 0x10BA
    RGX = 0x10BB
    RGBX = 0x10BC
    DEPTH = 0x10BD
    SRGB = 0x10BF
    SRGBX = 0x10C0
    SRGBA = 0x10C1
    SBGRA = 0x10C2
    ABGR = 0x10C3


class ChannelType(IntEnum):
    SNORM_INT8 = 0x10D0
    SNORM_INT16 = 0x10D1
    UNORM_INT8 = 0x10D2
    UNORM_INT16 = 0x10D3
    UNORM_SHORT_565 = 0x10D4
    UNORM_SHORT_555 = 0x10D5
    UNORM_INT_101010 = 0x10D6
    SIGNED_INT8 = 0x10D7
    SIGNED_INT16 = 0x10D8
    SIGNED_INT32 = 0x10D9
    UNSIGNED_INT8 = 0x10DA
    UNSIGNED_INT16 = 0x10DB
    UNSIGNED_INT32 = 0x10DC
    HALF_FLOAT = 0x10DD
    FLOAT = 0x10DE
    UNORM_INT_101010_2 = 0x10E0


_ORDERS = {
    "r": ChannelOrder.R,
    "a": ChannelOrder.A,
    "rg": ChannelOrder.RG,
    "rgba": ChannelOrder.RGBA,
    "bgra": ChannelOrder.BGRA,
    "i": ChannelOrder.INTENSITY,
    "l": ChannelOrder.LUMINANCE,
}
_TYPES = {
    "16f": ChannelType.HALF_FLOAT,
    "32f": ChannelType.FLOAT,
    **{f"{bits}": ChannelType[f"UNORM_INT{bits}"] for bits in (8, 16)},
    **{f"{bits}_snorm": ChannelType[f"SNORM_INT{bits}"] for bits in (8, 16)},
    **{f"{bits}i": ChannelType[f"SIGNED_INT{bits}"] for bits in (8, 16, 32)},
    **{f"{bits}ui": ChannelType[f"UNSIGNED_INT{bits}"] for bits in (8, 16, 32)},
}


def format_codes(format: str) -> tuple[int, int]:
    """The channel order and the channel type of one of the device's formats."""
    order = channel_order(format)
    return _ORDERS[order], _TYPES[format.removeprefix(order)]
