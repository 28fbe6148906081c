"""Images: how they are made, and what they say of themselves."""

from __future__ import annotations

import struct
from typing import NamedTuple

from irval.device.runtime.channels import format_codes
from irval.device.runtime.image_arguments import IMAGE_TYPES, ImageType
from irval.device.surfaces import texel_size
from irval.launch.model import MAX_ARRAY_BYTES, OPENCL_FORMATS, Size, as_size
from irval.opencl.api.buffer import Buffer
from irval.opencl.api.context import Context
from irval.opencl.api.memory import MemoryObject, creation_flags, inherited_flags, memory_flags
from irval.opencl.boxes import Box
from irval.opencl.constants.memory import ImageInfo, MemFlags, MemType
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, size_t, uint
from irval.opencl.core.status import CLError, Status
from irval.opencl.image_formats import SUPPORTED, format_name
from irval.opencl.validation import Properties, answer_from, require

TYPES: dict[int, ImageType] = {
    MemType.IMAGE1D: IMAGE_TYPES["image_1d"],
    MemType.IMAGE1D_BUFFER: IMAGE_TYPES["image_buffer"],
    MemType.IMAGE1D_ARRAY: IMAGE_TYPES["image_1d_array"],
    MemType.IMAGE2D: IMAGE_TYPES["image_2d"],
    MemType.IMAGE2D_ARRAY: IMAGE_TYPES["image_2d_array"],
    MemType.IMAGE3D: IMAGE_TYPES["image_3d"],
}
_FORMAT = struct.Struct("<2I")
_DESCRIPTOR = struct.Struct("<I4x6Q2IQ")


class _Descriptor(NamedTuple):
    """A `cl_image_desc`. Its sides are named as the axes of an `ImageType`."""

    type: int
    width: int
    height: int
    depth: int = 0
    layers: int = 0
    row_pitch: int = 0
    slice_pitch: int = 0
    mip_levels: int = 0
    samples: int = 0
    buffer: Address = 0

    @property
    def sides(self) -> dict[str, int]:
        """Those that its type has, from x on."""
        return {axis: getattr(self, axis) for axis in reversed(TYPES[self.type].axes)}

    @property
    def extent(self) -> Size:
        return as_size([*self.sides.values(), 1, 1][:3])


class Image(MemoryObject):
    """`extent` counts texels as origins and regions do: the layers of an array follow its last side."""

    def __init__(
        self,
        context: Context,
        flags: MemFlags,
        whole: Box,
        host_ptr: Address,
        buffer: Buffer | None,
        format: str,
        descriptor: _Descriptor,
    ) -> None:
        self.type, self.format = MemType(descriptor.type), format
        self.sides, self.extent = descriptor.sides, descriptor.extent
        self.dtype, channels, _ = OPENCL_FORMATS[format]
        shape = tuple(reversed(self.sides.values()))
        self.shape = (*shape, channels) if channels > 1 else shape
        """With `dtype`, that of its array in a launch."""
        self.row_pitch = whole.row_pitch
        if self.type == MemType.IMAGE1D_ARRAY:
            self.slice_pitch = whole.row_pitch
        else:
            self.slice_pitch = whole.slice_pitch if has_slices(self.type) else 0
        super().__init__(context, flags, whole, host_ptr, buffer)


def has_slices(image_type: int) -> bool:
    return image_type in (MemType.IMAGE1D_ARRAY, MemType.IMAGE2D_ARRAY, MemType.IMAGE3D)


def in_bytes(texels: Size, format: str) -> Size:
    x, y, z = texels
    return x * texel_size(format), y, z


def host_layout(image_type: int, region: Size, row_pitch: int, slice_pitch: int, invalid: Status) -> Box:
    """How the host lays out a `region` of bytes. A pitch of zero stands for the least that is possible."""
    width, rows, _ = region
    row_pitch = row_pitch or width
    require(row_pitch >= width, invalid)
    if image_type == MemType.IMAGE1D_ARRAY:  # Each of its slices is a row of the box.
        require(not slice_pitch or slice_pitch >= row_pitch, invalid)
        row_pitch, slice_pitch = slice_pitch or row_pitch, 0
    slice_pitch = slice_pitch or rows * row_pitch
    require(slice_pitch >= rows * row_pitch, invalid)
    box = Box(0, region, row_pitch, slice_pitch)
    require(box.is_addressable, invalid)
    return box


def _read_format(address: Address) -> str:
    require(address, Status.INVALID_IMAGE_FORMAT_DESCRIPTOR)
    return format_name(*_FORMAT.unpack(host.read(address, _FORMAT.size)))


def _given_layout(descriptor: _Descriptor, format: str, host_ptr: Address, invalid: Status) -> Box:
    row_pitch, slice_pitch = descriptor.row_pitch, descriptor.slice_pitch if has_slices(descriptor.type) else 0
    require(all(descriptor.extent) and (host_ptr or not (row_pitch or slice_pitch)), invalid)
    for axis, side in descriptor.sides.items():
        require(side <= TYPES[descriptor.type].limit(axis), Status.INVALID_IMAGE_SIZE)
    region = in_bytes(descriptor.extent, format)
    require(row_pitch % texel_size(format) == slice_pitch % (row_pitch or region[0]) == 0, invalid)
    return host_layout(descriptor.type, region, row_pitch, slice_pitch, invalid)


def _create(
    context: Context, bits: int, format: str, descriptor: _Descriptor, host_ptr: Address, invalid: Status
) -> Image:
    """`invalid` is the code for a descriptor that makes no sense."""
    flags = creation_flags(bits, host_ptr)
    given = _given_layout(descriptor, format, host_ptr, invalid)
    whole = given if MemFlags.USE_HOST_PTR in flags else Box.packed(0, given.region)
    require(whole.end <= MAX_ARRAY_BYTES, Status.MEM_OBJECT_ALLOCATION_FAILURE)
    image = Image(context, flags, whole, host_ptr, None, format, descriptor)
    if MemFlags.COPY_HOST_PTR in flags:
        image.write(whole, given.read_host(host_ptr))
    return image


def _create_over_buffer(context: Context, bits: int, format: str, descriptor: _Descriptor, host_ptr: Address) -> Image:
    invalid = Status.INVALID_IMAGE_DESCRIPTOR
    buffer = Buffer.lookup(descriptor.buffer, invalid)
    flags = inherited_flags(bits, buffer)
    require(not host_ptr, Status.INVALID_HOST_PTR)
    whole = _given_layout(descriptor, format, 0, invalid)
    require(buffer.context is context and whole.end <= buffer.size, invalid)
    return Image(context, flags, whole, 0, buffer, format, descriptor)


@entry_point
def clCreateImage(context: Context, bits: int, format: Address, address: Address, host_ptr: Address) -> Image:
    name, invalid = _read_format(format), Status.INVALID_IMAGE_DESCRIPTOR
    require(address, invalid)
    descriptor = _Descriptor(*_DESCRIPTOR.unpack(host.read(address, _DESCRIPTOR.size)))
    require(descriptor.type in TYPES and not descriptor.mip_levels and not descriptor.samples, invalid)
    if descriptor.type == MemType.IMAGE1D_BUFFER:
        return _create_over_buffer(context, bits, name, descriptor, host_ptr)
    if descriptor.buffer:  # Making a 2D image of a buffer is a feature that the device lacks.
        raise CLError(Status.INVALID_OPERATION if descriptor.type == MemType.IMAGE2D else invalid)
    return _create(context, bits, name, descriptor, host_ptr, invalid)


# fmt: off
@entry_point
def clCreateImageWithProperties(
    context: Context, address: Address, bits: int, format: Address, descriptor: Address, host_ptr: Address
) -> Image:
    properties = Properties(address, invalid=Status.INVALID_PROPERTY)
    image = clCreateImage(context, bits, format, descriptor, host_ptr)
    image.properties = properties
    return image


@entry_point
def clCreateImage2D(
    context: Context, bits: int, format: Address, width: int, height: int, row_pitch: int, host_ptr: Address
) -> Image:
    descriptor = _Descriptor(MemType.IMAGE2D, width, height, row_pitch=row_pitch)
    return _create(context, bits, _read_format(format), descriptor, host_ptr, Status.INVALID_IMAGE_SIZE)


@entry_point
def clCreateImage3D(
    context: Context, bits: int, format: Address, width: int, height: int, depth: int,
    row_pitch: int, slice_pitch: int, host_ptr: Address,
) -> Image:
    require(depth > 1, Status.INVALID_IMAGE_SIZE)
    descriptor = _Descriptor(MemType.IMAGE3D, width, height, depth, row_pitch=row_pitch, slice_pitch=slice_pitch)
    return _create(context, bits, _read_format(format), descriptor, host_ptr, Status.INVALID_IMAGE_SIZE)
# fmt: on


@entry_point
def clGetSupportedImageFormats(
    context: Context, bits: int, image_type: int, capacity: int, formats: Address, count_ret: Address
) -> None:
    memory_flags(bits)
    require(image_type in TYPES and (capacity or not formats))
    host.put(formats, b"".join(_FORMAT.pack(*codes) for codes in list(SUPPORTED)[:capacity]))
    host.put(count_ret, uint(len(SUPPORTED)))


@entry_point
def clGetImageInfo(image: Image, name: int, size: int, value: Address, size_ret: Address) -> None:
    facts: dict[int, bytes] = {
        ImageInfo.FORMAT: _FORMAT.pack(*format_codes(image.format)),
        ImageInfo.ELEMENT_SIZE: size_t(texel_size(image.format)),
        ImageInfo.ROW_PITCH: size_t(image.row_pitch),
        ImageInfo.SLICE_PITCH: size_t(image.slice_pitch),
        ImageInfo.WIDTH: size_t(image.sides["width"]),
        ImageInfo.HEIGHT: size_t(image.sides.get("height", 0)),
        ImageInfo.DEPTH: size_t(image.sides.get("depth", 0)),
        ImageInfo.ARRAY_SIZE: size_t(image.sides.get("layers", 0)),
        ImageInfo.BUFFER: handles(image.parent),
        ImageInfo.NUM_MIP_LEVELS: uint(0),
        ImageInfo.NUM_SAMPLES: uint(0),
    }
    answer_from(facts, name, size, value, size_ret)
