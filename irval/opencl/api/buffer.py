"""Buffers and sub-buffers."""

from irval.launch.model import MAX_ARRAY_BYTES, Size, as_size
from irval.opencl.api.context import Context
from irval.opencl.api.memory import MemoryObject, creation_flags, inherited_flags
from irval.opencl.api.queue import Queue
from irval.opencl.api.transfers import Transfer
from irval.opencl.boxes import Box
from irval.opencl.capabilities import BASE_ALIGNMENT
from irval.opencl.constants.commands import Command
from irval.opencl.constants.memory import MemFlags, MemType
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.status import Status
from irval.opencl.validation import Properties, require

_CREATE_TYPE_REGION = 0x1220
_PATTERN_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Buffer(MemoryObject):
    type = MemType.BUFFER

    def inside(self, box: Box) -> Box:
        require(box.end <= self.size)
        return box

    def line(self, offset: int, size: int) -> Box:
        return self.inside(Box.line(offset, size))


def read_triple(address: Address) -> Size:
    """An origin or a region."""
    require(address)
    return as_size(host.read_words(address, 3))


def _rectangle(origin: Address, region_address: Address, row_pitch: int, slice_pitch: int) -> Box:
    """A pitch of zero stands for the least that is possible."""
    width, rows, _ = region = read_triple(region_address)
    require(all(region))
    row_pitch = row_pitch or width
    slice_pitch = slice_pitch or rows * row_pitch
    require(row_pitch >= width and slice_pitch >= rows * row_pitch and slice_pitch % row_pitch == 0)
    box = Box(0, region, row_pitch, slice_pitch).part(read_triple(origin), region)
    require(box.is_addressable)
    return box


@entry_point
def clCreateBuffer(context: Context, bits: int, size: int, host_ptr: Address) -> Buffer:
    flags = creation_flags(bits, host_ptr)
    require(0 < size <= MAX_ARRAY_BYTES, Status.INVALID_BUFFER_SIZE)
    buffer = Buffer(context, flags, Box.line(0, size), host_ptr)
    if MemFlags.COPY_HOST_PTR in flags:
        buffer.write(buffer.whole, buffer.whole.read_host(host_ptr))
    return buffer


@entry_point
def clCreateBufferWithProperties(context: Context, address: Address, bits: int, size: int, host_ptr: Address) -> Buffer:
    properties = Properties(address, invalid=Status.INVALID_PROPERTY)
    buffer = clCreateBuffer(context, bits, size, host_ptr)
    buffer.properties = properties
    return buffer


@entry_point
def clCreateSubBuffer(parent: Buffer, bits: int, create_type: int, region: Address) -> Buffer:
    require(parent.parent is None, Status.INVALID_MEM_OBJECT)
    flags = inherited_flags(bits, parent)
    require(create_type == _CREATE_TYPE_REGION and region)
    origin, size = host.read_words(region, 2)
    require(size, Status.INVALID_BUFFER_SIZE)
    require(origin + size <= parent.size)
    require(origin % BASE_ALIGNMENT == 0, Status.MISALIGNED_SUB_BUFFER_OFFSET)
    return Buffer(parent.context, flags, Box.line(0, size), parent=parent, origin=origin)


# fmt: off
@entry_point
def clEnqueueReadBuffer(
    queue: Queue, buffer: Buffer, blocking: bool, offset: int, size: int, pointer: Address,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    transfer = Transfer(queue, Command.READ_BUFFER, count, wait_list, event_ret, blocking)
    transfer.read(buffer, buffer.line(offset, size), pointer, Box.line(0, size))


@entry_point
def clEnqueueWriteBuffer(
    queue: Queue, buffer: Buffer, blocking: bool, offset: int, size: int, pointer: Address,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    transfer = Transfer(queue, Command.WRITE_BUFFER, count, wait_list, event_ret, blocking)
    transfer.write(buffer, buffer.line(offset, size), pointer, Box.line(0, size))


@entry_point
def clEnqueueCopyBuffer(
    queue: Queue, source: Buffer, target: Buffer, source_offset: int, target_offset: int, size: int,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    transfer = Transfer(queue, Command.COPY_BUFFER, count, wait_list, event_ret)
    transfer.copy(source, source.line(source_offset, size), target, target.line(target_offset, size))


@entry_point
def clEnqueueReadBufferRect(
    queue: Queue, buffer: Buffer, blocking: bool, origin: Address, host_origin: Address, region: Address,
    row_pitch: int, slice_pitch: int, host_row_pitch: int, host_slice_pitch: int, pointer: Address,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    box = buffer.inside(_rectangle(origin, region, row_pitch, slice_pitch))
    host_box = _rectangle(host_origin, region, host_row_pitch, host_slice_pitch)
    transfer = Transfer(queue, Command.READ_BUFFER_RECT, count, wait_list, event_ret, blocking)
    transfer.read(buffer, box, pointer, host_box)


@entry_point
def clEnqueueWriteBufferRect(
    queue: Queue, buffer: Buffer, blocking: bool, origin: Address, host_origin: Address, region: Address,
    row_pitch: int, slice_pitch: int, host_row_pitch: int, host_slice_pitch: int, pointer: Address,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    box = buffer.inside(_rectangle(origin, region, row_pitch, slice_pitch))
    host_box = _rectangle(host_origin, region, host_row_pitch, host_slice_pitch)
    transfer = Transfer(queue, Command.WRITE_BUFFER_RECT, count, wait_list, event_ret, blocking)
    transfer.write(buffer, box, pointer, host_box)


@entry_point
def clEnqueueCopyBufferRect(
    queue: Queue, source: Buffer, target: Buffer, source_origin: Address, target_origin: Address, region: Address,
    source_row_pitch: int, source_slice_pitch: int, target_row_pitch: int, target_slice_pitch: int,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    read = source.inside(_rectangle(source_origin, region, source_row_pitch, source_slice_pitch))
    written = target.inside(_rectangle(target_origin, region, target_row_pitch, target_slice_pitch))
    require(source is not target or read.row_pitch == written.row_pitch or read.slice_pitch == written.slice_pitch)
    Transfer(queue, Command.COPY_BUFFER_RECT, count, wait_list, event_ret).copy(source, read, target, written)


@entry_point
def clEnqueueFillBuffer(
    queue: Queue, buffer: Buffer, pattern: Address, pattern_size: int, offset: int, size: int,
    count: int, wait_list: Address, event_ret: Address,
) -> None:
    require(pattern and pattern_size in _PATTERN_SIZES and offset % pattern_size == size % pattern_size == 0)
    transfer = Transfer(queue, Command.FILL_BUFFER, count, wait_list, event_ret)
    transfer.fill(buffer, buffer.line(offset, size), host.read(pattern, pattern_size))


@entry_point
def clEnqueueMapBuffer(
    queue: Queue, buffer: Buffer, blocking: bool, flags: int, offset: int, size: int,
    count: int, wait_list: Address, event_ret: Address,
) -> Address:
    require(size)
    transfer = Transfer(queue, Command.MAP_BUFFER, count, wait_list, event_ret, blocking)
    return transfer.map(buffer, buffer.line(offset, size), flags)
