"""Buffers, sub-buffers, transfers and mappings."""

import numpy as np
import pyopencl as cl
import pytest
from common import CONTEXT, FLAGS, QUEUE, buffer_of, call, contents, refused, status

COUNTING = np.arange(256, dtype=np.uint8)
MAP = cl.map_flags


def mapped(buffer, flags, offset=0, size=4):
    return cl.enqueue_map_buffer(QUEUE, buffer, flags, offset, (size,), np.uint8)[0]


def test_rectangles_leave_the_gaps_alone():
    buffer, host = buffer_of(COUNTING), np.zeros((3, 4, 5), np.uint8)
    where = {"buffer_origin": (1, 2, 1), "host_origin": (2, 1, 0), "region": (3, 2, 2)}
    where |= {"buffer_pitches": (8, 64), "host_pitches": (5, 20)}
    cl.enqueue_copy(QUEUE, host, buffer, **where)
    expected = np.zeros_like(host)
    expected[:2, 1:3, 2:] = COUNTING.reshape(4, 8, 8)[1:3, 2:4, 1:4]
    assert np.array_equal(host, expected)

    cl.enqueue_copy(QUEUE, buffer, ~host, **where)
    expected = COUNTING.reshape(4, 8, 8).copy()
    expected[1:3, 2:4, 1:4] ^= 0xFF
    assert np.array_equal(contents(buffer), expected.ravel())


def test_a_copy_may_interleave_but_not_overlap():
    buffer = buffer_of(COUNTING)
    where = {"src_origin": (0, 0), "region": (4, 8), "src_pitches": (8,), "dst_pitches": (8,)}
    cl.enqueue_copy(QUEUE, buffer, buffer, dst_origin=(4, 0), **where)
    assert contents(buffer)[8:16].tolist() == [8, 9, 10, 11] * 2
    with refused("MEM_COPY_OVERLAP"):
        cl.enqueue_copy(QUEUE, buffer, buffer, dst_origin=(3, 0), **where)
    with refused("MEM_COPY_OVERLAP"):
        cl.enqueue_copy(QUEUE, buffer[128:], buffer[:130], byte_count=8, src_offset=122)


@pytest.mark.parametrize(("offset", "size"), [(253, 4), (2**64 - 1, 2), (1, 2**64 - 1)])
def test_a_read_past_the_end(offset, size):
    arguments = (buffer_of(COUNTING), 1, offset, size, COUNTING.copy(), 0, 0, 0)
    assert call("clEnqueueReadBuffer", QUEUE, *arguments) == status("INVALID_VALUE")


def test_a_pitch_that_no_host_can_have():
    with refused("INVALID_VALUE"):
        where = {"buffer_origin": (0,), "host_origin": (0,), "region": (1, 2), "host_pitches": (2**63,)}
        cl.enqueue_copy(QUEUE, buffer_of(COUNTING), COUNTING, **where)


def test_nothing_is_moved_by_an_empty_transfer():
    buffer = buffer_of(COUNTING)
    for name in ("clEnqueueReadBuffer", "clEnqueueWriteBuffer"):
        assert call(name, QUEUE, buffer, 1, 256, 0, np.zeros(1), 0, 0, 0) == 0
    assert call("clEnqueueCopyBuffer", QUEUE, buffer, buffer, 0, 0, 0, 0, 0, 0) == 0
    assert np.array_equal(contents(buffer), COUNTING)


def test_a_sub_buffer_is_part_of_its_parent():
    parent = buffer_of(COUNTING, FLAGS.READ_ONLY | FLAGS.HOST_WRITE_ONLY)
    child = parent.get_sub_region(128, 4)
    assert (child.flags, child.offset, child.associated_memobject) == (parent.flags, 128, parent)
    cl.enqueue_fill_buffer(QUEUE, child, np.uint16(0x0102), 2, 2)
    copy = cl.Buffer(CONTEXT, 0, 256)
    cl.enqueue_copy(QUEUE, copy, parent)
    assert contents(copy)[128:133].tolist() == [128, 129, 2, 1, 132]
    with refused("INVALID_MEM_OBJECT"):
        child.get_sub_region(0, 1)


@pytest.mark.parametrize(
    ("origin", "size", "flags", "error"),
    [
        (4, 4, 0, "MISALIGNED_SUB_BUFFER_OFFSET"),
        (128, 129, 0, "INVALID_VALUE"),
        (0, 0, 0, "INVALID_BUFFER_SIZE"),
        (0, 4, FLAGS.READ_WRITE, "INVALID_VALUE"),
        (0, 4, FLAGS.HOST_READ_ONLY, "INVALID_VALUE"),
        (0, 4, FLAGS.ALLOC_HOST_PTR, "INVALID_VALUE"),
    ],
)
def test_bad_sub_buffers(origin, size, flags, error):
    with refused(error):
        buffer_of(COUNTING, FLAGS.READ_ONLY | FLAGS.HOST_WRITE_ONLY).get_sub_region(origin, size, flags)


def test_only_a_mapping_for_writing_is_copied_back():
    buffer = buffer_of(COUNTING)
    for flags, offset in ((MAP.READ, 0), (MAP.WRITE, 4)):
        view = mapped(buffer[128:], flags, offset)
        assert view[0] == 128 + offset
        view[:2] = 0
        view.base.release(QUEUE)
    assert contents(buffer)[128:136].tolist() == [128, 129, 130, 131, 0, 0, 134, 135]


def test_a_pointer_is_unmapped_once():
    buffer = buffer_of(COUNTING)
    view = mapped(buffer, MAP.READ)
    assert buffer.map_count == 1
    view.base.release(QUEUE)
    assert call("clEnqueueUnmapMemObject", QUEUE, buffer, view, 0, 0, 0) == status("INVALID_VALUE")


def test_a_buffer_in_the_hosts_memory_follows_it():
    host = COUNTING.copy()
    buffer = cl.Buffer(CONTEXT, FLAGS.USE_HOST_PTR, hostbuf=host)
    assert mapped(buffer.get_sub_region(128, 8), MAP.WRITE, 4).ctypes.data == host.ctypes.data + 132
    host[0] = 9
    cl.enqueue_copy(QUEUE, buffer, buffer, byte_count=2, dst_offset=2)
    assert host[:5].tolist() == [9, 1, 9, 1, 4]


@pytest.mark.parametrize("flag", [FLAGS.HOST_WRITE_ONLY, FLAGS.HOST_NO_ACCESS])
def test_the_host_may_not_read(flag):
    with refused("INVALID_OPERATION"):
        contents(buffer_of(COUNTING, flag))
    with refused("INVALID_OPERATION"):
        mapped(buffer_of(COUNTING, flag), MAP.READ)


@pytest.mark.parametrize("flag", [FLAGS.HOST_READ_ONLY, FLAGS.HOST_NO_ACCESS])
def test_the_host_may_not_write(flag):
    with refused("INVALID_OPERATION"):
        cl.enqueue_copy(QUEUE, buffer_of(COUNTING, flag), COUNTING)
    with refused("INVALID_OPERATION"):
        mapped(buffer_of(COUNTING, flag), MAP.WRITE_INVALIDATE_REGION)


def test_a_second_mapping_shows_the_newest_bytes():
    whole = buffer_of(np.zeros(256, np.uint8))
    first, _ = cl.enqueue_map_buffer(QUEUE, whole, cl.map_flags.WRITE, 0, 256, np.uint8)
    first[128] = 1
    second, _ = cl.enqueue_map_buffer(QUEUE, whole[128:], cl.map_flags.READ, 0, 2, np.uint8)
    assert (first[128], second.tolist()) == (1, [1, 0])
    cl.enqueue_fill_buffer(QUEUE, whole, np.uint8(2), 0, 256)  # The host has forgotten to unmap.
    third, _ = cl.enqueue_map_buffer(QUEUE, whole, cl.map_flags.READ, 128, 2, np.uint8)
    assert third.tolist() == [2, 2]
