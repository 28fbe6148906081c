"""Surface states: how the runtime describes a buffer or an image, and what the device reads back from that."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from attrs import frozen

from irval.backend_gen.isa.message_kinds import BTI_STATELESS_NON_COHERENT
from irval.backend_gen.isa.targets import Target
from irval.device.faults import BatchError, illegal, unsupported
from irval.device.memory import BufferObject, Memory
from irval.device.structures import structures
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import OPENCL_FORMATS
from irval.text import plural

_BUFFER, _NULL = 4, 7  # Surface types. That of an image is the number of its sides, less one.
_SIDE_FIELDS = ("width", "height", "depth")
_RAW = 0x1FF  # The format of a buffer.
_RGBA_SELECTS = 0o4567  # Each channel comes from itself.
# A buffer's size, less one, is spread over the fields of an image's width, height and depth.
_WIDTH_BITS, _HEIGHT_BITS = 7, 14
MAX_IMAGE_SIDE = 1 << 14
MAX_IMAGE_DEPTH = 1 << 11
"""It also bounds the layers of an array."""
MAX_BUFFER_TEXELS = 1 << 27
# The indices from this one on stand for stateless and shared local memory.
BINDING_TABLE_ENTRIES = BTI_STATELESS_NON_COHERENT

# The codes of the r, rg and rgba formats with each type of channel.
_FORMAT_ROWS = {
    "32f": (216, 133, 0),
    "32i": (214, 134, 1),
    "32ui": (215, 135, 2),
    "16f": (270, 208, 132),
    "16i": (268, 206, 130),
    "16ui": (269, 207, 131),
    "16": (266, 204, 128),
    "16_snorm": (267, 205, 129),
    "8i": (322, 264, 202),
    "8ui": (323, 265, 203),
    "8": (320, 262, 199),
    "8_snorm": (321, 263, 201),
}
FORMAT_CODES = {
    channels + suffix: code
    for suffix, codes in _FORMAT_ROWS.items()
    for channels, code in zip(("r", "rg", "rgba"), codes, strict=True)
} | {
    "bgra8": 192,
    "a8": 324,
    "a16": 275,
    "a16f": 279,
    "a32f": 229,
    "l8": 326,
    "l16": 274,
    "l16f": 278,
    "l32f": 228,
    "i8": 325,
    "i16": 273,
    "i16f": 277,
    "i32f": 227,
}
_FORMAT_NAMES = {code: name for name, code in FORMAT_CODES.items()}


@frozen
class Surface:
    """`size` bytes of a buffer object from `start`. An image also has a format, and rows `pitch` bytes apart."""

    buffer: BufferObject
    start: int
    size: int
    format: str | None = None
    extent: tuple[int, ...] = ()
    """The texels along each axis, from x on. The last axis of an array counts its layers."""
    pitch: int = 0
    is_array: bool = False

    @property
    def sides(self) -> tuple[int, ...]:
        """The extent of one layer."""
        return self.extent[:-1] if self.is_array else self.extent


def texel_size(format: str) -> int:
    dtype, channels, _ = OPENCL_FORMATS[format]
    return channels * np.dtype(dtype).itemsize


def describe_state(state: Mapping[str, int]) -> str:
    """What a surface state's fields add up to."""
    if state["type"] == _BUFFER and state["format"] == _RAW:
        return f"a buffer of {plural(_buffer_size(state), 'byte')}"
    if extent := _extent(state):
        return f"an image of {' by '.join(map(str, extent))}, {_FORMAT_NAMES.get(state['format'])}"
    return "null" if state["type"] == _NULL else "not modelled"


def _extent_fields(sides: int, is_array: bool) -> tuple[str, ...]:
    return (*_SIDE_FIELDS[:sides], "depth") if is_array else _SIDE_FIELDS[:sides]


def _extent(state: Mapping[str, int]) -> tuple[int, ...]:
    """Empty for a kind of image that is not modelled."""
    if state["type"] == _BUFFER:
        return (_buffer_size(state),)
    fields = _extent_fields(state["type"] + 1, bool(state["is_array"]))
    has_other_sides = any(state[name] for name in _SIDE_FIELDS if name not in fields)
    if state["type"] + state["is_array"] >= len(_SIDE_FIELDS) or has_other_sides:
        return ()
    return tuple(state[name] + 1 for name in fields)


def _buffer_size(state: Mapping[str, int]) -> int:
    upper = (state["depth"] << _HEIGHT_BITS) | state["height"]
    return ((upper << _WIDTH_BITS) | state["width"]) + 1


def null_state(target: Target) -> bytes:
    return structures(target)["RENDER_SURFACE_STATE"].pack(type=_NULL)


def buffer_state(target: Target, buffer: BufferObject, format: str | None = None, part: range | None = None) -> bytes:
    """With a `format`, its elements are texels and not bytes. `part` is the bytes that it shows, if not all."""
    part = part or range(buffer.size)
    if not part:
        return null_state(target)
    element = texel_size(format) if format else 1
    upper, width = divmod(len(part) // element - 1, 1 << _WIDTH_BITS)
    depth, height = divmod(upper, 1 << _HEIGHT_BITS)
    return structures(target)["RENDER_SURFACE_STATE"].pack(
        type=_BUFFER,
        format=FORMAT_CODES[format] if format else _RAW,
        base=buffer.address + part.start,
        width=width,
        height=height,
        depth=depth,
        pitch=element - 1,
        channel_selects=_RGBA_SELECTS,
    )


def image_state(
    target: Target, buffer: BufferObject, format: str, extent: Sequence[int], is_array: bool = False
) -> bytes:
    """`extent` is as in `Surface`. Each layer or slice follows the one before with no gap."""
    if not buffer.size:
        return null_state(target)
    sides = len(extent) - 1 if is_array else len(extent)
    return structures(target)["RENDER_SURFACE_STATE"].pack(
        type=sides - 1,
        is_array=is_array,
        format=FORMAT_CODES[format],
        base=buffer.address,
        pitch=extent[0] * texel_size(format) - 1,
        channel_selects=_RGBA_SELECTS,
        **{name: count - 1 for name, count in zip(_extent_fields(sides, is_array), extent, strict=True)},
    )


def read_surface(target: Target, memory: Memory, heap: int, table: int, index: int) -> Surface:
    """The surface that entry `index` of a binding table names. `table` counts from `heap`, as the entry does."""
    structure = structures(target)["RENDER_SURFACE_STATE"]
    pointer = memory.read_dword(heap + table + 4 * index)
    try:
        state = structure.unpack(memory.read(heap + pointer, structure.size))
    except BatchError as error:
        raise Trap(FaultKind.UNSUPPORTED, f"binding table index {index}: {error}") from None
    if state["type"] == _NULL:
        problem = f"binding table index {index} is unbound, or bound to an empty array or a null pointer"
        raise Trap(FaultKind.OUT_OF_BOUNDS, problem)
    buffer = memory.find(state["base"])
    if buffer is None:
        raise illegal(f"the surface at binding table index {index} lies in no buffer object")
    start = state["base"] - buffer.address
    if state["type"] == _BUFFER and state["format"] == _RAW:
        surface = Surface(buffer, start, _buffer_size(state))
    elif (extent := _extent(state)) and (format := _FORMAT_NAMES.get(state["format"])):
        if state["channel_selects"] != _RGBA_SELECTS:
            raise unsupported("an image with its channels rearranged")
        row = extent[0] * texel_size(format)
        pitch = row if state["type"] == _BUFFER else state["pitch"] + 1
        surface = Surface(buffer, start, pitch * math.prod(extent[1:]), format, extent, pitch, bool(state["is_array"]))
        if row > pitch:
            raise illegal(f"the rows of the image at binding table index {index} are longer than its pitch")
    else:
        raise unsupported(f"a surface of type {state['type']} and format {state['format']:#x}")
    if start + surface.size > buffer.size:
        raise illegal(f"the surface at binding table index {index} is larger than {buffer.name}")
    return surface
