"""The commands that read, write, copy, fill and map images."""

from irval.opencl.api.buffer import Buffer, read_triple
from irval.opencl.api.image import Image, has_slices, host_layout, in_bytes
from irval.opencl.api.queue import Queue
from irval.opencl.api.transfers import Transfer
from irval.opencl.boxes import Box
from irval.opencl.constants.commands import Command
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.info import size_t
from irval.opencl.core.status import Status
from irval.opencl.image_formats import texel_of
from irval.opencl.validation import require

_COLOUR_BYTES = 16


def _texels(image: Image, origin_address: Address, region_address: Address) -> Box:
    origin, region = read_triple(origin_address), read_triple(region_address)
    require(all(0 < count <= side - first for first, count, side in zip(origin, region, image.extent, strict=True)))
    return image.whole.part(in_bytes(origin, image.format), in_bytes(region, image.format))


def _on_host(image: Image, box: Box, row_pitch: int, slice_pitch: int) -> Box:
    require(has_slices(image.type) or not slice_pitch)
    return host_layout(image.type, box.region, row_pitch, slice_pitch, Status.INVALID_VALUE)


# fmt: off
@entry_point
def clEnqueueReadImage(
    queue: Queue, image: Image, blocking: bool, origin: Address, region: Address, row_pitch: int, slice_pitch: int,
    pointer: Address, count: int, wait_list: Address, event_ret: Address,
) -> None:
    box = _texels(image, origin, region)
    transfer = Transfer(queue, Command.READ_IMAGE, count, wait_list, event_ret, blocking)
    transfer.read(image, box, pointer, _on_host(image, box, row_pitch, slice_pitch))


@entry_point
def clEnqueueWriteImage(
    queue: Queue, image: Image, blocking: bool, origin: Address, region: Address, row_pitch: int, slice_pitch: int,
    pointer: Address, count: int, wait_list: Address, event_ret: Address,
) -> None:
    box = _texels(image, origin, region)
    transfer = Transfer(queue, Command.WRITE_IMAGE, count, wait_list, event_ret, blocking)
    transfer.write(image, box, pointer, _on_host(image, box, row_pitch, slice_pitch))


@entry_point
def clEnqueueCopyImage(
    queue: Queue, source: Image, target: Image, source_origin: Address, target_origin: Address, region: Address,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    require(source.format == target.format, Status.IMAGE_FORMAT_MISMATCH)
    transfer = Transfer(queue, Command.COPY_IMAGE, count, wait_list, event_ret)
    transfer.copy(source, _texels(source, source_origin, region), target, _texels(target, target_origin, region))


@entry_point
def clEnqueueCopyImageToBuffer(
    queue: Queue, image: Image, buffer: Buffer, origin: Address, region: Address, offset: int,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    require(image.parent is not buffer, Status.INVALID_MEM_OBJECT)
    box = _texels(image, origin, region)
    transfer = Transfer(queue, Command.COPY_IMAGE_TO_BUFFER, count, wait_list, event_ret)
    transfer.copy(image, box, buffer, buffer.line(offset, box.size))


@entry_point
def clEnqueueCopyBufferToImage(
    queue: Queue, buffer: Buffer, image: Image, offset: int, origin: Address, region: Address,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    require(image.parent is not buffer, Status.INVALID_MEM_OBJECT)
    box = _texels(image, origin, region)
    transfer = Transfer(queue, Command.COPY_BUFFER_TO_IMAGE, count, wait_list, event_ret)
    transfer.copy(buffer, buffer.line(offset, box.size), image, box)


@entry_point
def clEnqueueFillImage(
    queue: Queue, image: Image, colour: Address, origin: Address, region: Address,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    require(colour)
    transfer = Transfer(queue, Command.FILL_IMAGE, count, wait_list, event_ret)
    transfer.fill(image, _texels(image, origin, region), texel_of(image.format, host.read(colour, _COLOUR_BYTES)))


@entry_point
def clEnqueueMapImage(
    queue: Queue, image: Image, blocking: bool, flags: int, origin: Address, region: Address,
    row_pitch_ret: Address, slice_pitch_ret: Address, count: int, wait_list: Address, event_ret: Address,
) -> Address:
    require(row_pitch_ret and (slice_pitch_ret or not has_slices(image.type)))
    transfer = Transfer(queue, Command.MAP_IMAGE, count, wait_list, event_ret, blocking)
    pointer = transfer.map(image, _texels(image, origin, region), flags)
    host.write(row_pitch_ret, size_t(image.row_pitch))
    host.put(slice_pitch_ret, size_t(image.slice_pitch))
    return pointer
