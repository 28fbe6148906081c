"""Surface states: how the runtime describes a buffer or an image, and what the device reads back from that."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from attrs import frozen

from irval.backend_gen.isa.message_kinds import BTI_STATELESS_NON_COHERENT
from irval.backend_gen.isa.targets import Target
from irval.device.faults import BatchError, illegal, unsupported
from irval.device.memory import BufferObject, Memory
from irval.device.structures import structures
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import IMAGE_FORMATS
from irval.text import plural

_2D, _BUFFER, _NULL = 1, 4, 7  # Surface types.
_RAW = 0x1FF  # The format of a buffer.
_RGBA_SELECTS = 0o4567  # Each channel comes from itself.
# A buffer's size, less one, is spread over the fields of an image's width, height and depth.
_WIDTH_BITS, _HEIGHT_BITS = 7, 14
MAX_IMAGE_SIDE = 1 << 14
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
}
_FORMAT_NAMES = {code: name for name, code in FORMAT_CODES.items()}


@frozen
class Surface:
    """`size` bytes of a buffer object from `start`. An image also has a format, and rows `pitch` bytes apart."""

    buffer: BufferObject
    start: int
    size: int
    format: str | None = None
    width: int = 0
    height: int = 0
    pitch: int = 0


def texel_size(format: str) -> int:
    dtype, channels, _ = IMAGE_FORMATS[format]
    return channels * np.dtype(dtype).itemsize


def describe_state(state: Mapping[str, int]) -> str:
    """What a surface state's fields add up to."""
    if state["type"] == _BUFFER:
        return f"a buffer of {plural(_buffer_size(state), 'byte')}"
    if state["type"] == _2D:
        return f"an image of {state['width'] + 1} by {state['height'] + 1}, {_FORMAT_NAMES.get(state['format'])}"
    return "null" if state["type"] == _NULL else "not modelled"


def _buffer_size(state: Mapping[str, int]) -> int:
    upper = (state["depth"] << _HEIGHT_BITS) | state["height"]
    return ((upper << _WIDTH_BITS) | state["width"]) + 1


def null_state(target: Target) -> bytes:
    return structures(target)["RENDER_SURFACE_STATE"].pack(type=_NULL)


def buffer_state(target: Target, buffer: BufferObject) -> bytes:
    if not buffer.size:
        return null_state(target)
    upper, width = divmod(buffer.size - 1, 1 << _WIDTH_BITS)
    depth, height = divmod(upper, 1 << _HEIGHT_BITS)
    return structures(target)["RENDER_SURFACE_STATE"].pack(
        type=_BUFFER,
        format=_RAW,
        base=buffer.address,
        width=width,
        height=height,
        depth=depth,
        channel_selects=_RGBA_SELECTS,
    )


def image_state(target: Target, buffer: BufferObject, format: str, width: int, height: int) -> bytes:
    if not buffer.size:
        return null_state(target)
    return structures(target)["RENDER_SURFACE_STATE"].pack(
        type=_2D,
        format=FORMAT_CODES[format],
        base=buffer.address,
        width=width - 1,
        height=height - 1,
        pitch=buffer.size // height - 1,
        channel_selects=_RGBA_SELECTS,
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
        raise Trap(FaultKind.OUT_OF_BOUNDS, f"binding table index {index} is unbound, or bound to an empty array")
    buffer = memory.find(state["base"])
    if buffer is None:
        raise illegal(f"the surface at binding table index {index} lies in no buffer object")
    start = state["base"] - buffer.address
    if state["type"] == _BUFFER and state["format"] == _RAW:
        surface = Surface(buffer, start, _buffer_size(state))
    elif state["type"] == _2D and state["format"] in _FORMAT_NAMES:
        if state["depth"] or state["channel_selects"] != _RGBA_SELECTS:
            raise unsupported("an image with layers, or with its channels rearranged,")
        width, height, pitch = state["width"] + 1, state["height"] + 1, state["pitch"] + 1
        surface = Surface(buffer, start, height * pitch, _FORMAT_NAMES[state["format"]], width, height, pitch)
        if width * texel_size(_FORMAT_NAMES[state["format"]]) > pitch:
            raise illegal(f"the rows of the image at binding table index {index} are longer than its pitch")
    else:
        raise unsupported(f"a surface of type {state['type']} and format {state['format']:#x}")
    if start + surface.size > buffer.size:
        raise illegal(f"the surface at binding table index {index} is larger than {buffer.name}")
    return surface
