"""Images and samplers, as far as no kernel is needed."""

import numpy as np
import pyopencl as cl
import pytest
from common import CONTEXT, FLAGS, QUEUE, buffer_of, call, contents, refused

ORDER, TYPE, KIND = cl.channel_order, cl.channel_type, cl.mem_object_type
WORDS = cl.ImageFormat(ORDER.R, TYPE.UNSIGNED_INT32)
SHAPES = {
    KIND.IMAGE1D: (5,),
    KIND.IMAGE1D_ARRAY: (3, 5),
    KIND.IMAGE2D: (4, 5),
    KIND.IMAGE2D_ARRAY: (3, 4, 5),
    KIND.IMAGE3D: (3, 4, 5),
}


def make_image(kind, shape, format=WORDS, flags=0, host=None, pitches=(0, 0), buffer=None):
    """`shape` is in NumPy's order."""
    descriptor = cl.ImageDescriptor()
    is_array = kind in (KIND.IMAGE1D_ARRAY, KIND.IMAGE2D_ARRAY)
    descriptor.image_type, descriptor.pitches, descriptor.buffer = kind, pitches, buffer
    descriptor.shape = shape[:0:-1] if is_array else shape[::-1]
    descriptor.array_size = shape[0] if is_array else 0
    image = cl.Image.__new__(cl.Image)
    cl.Image._custom_init(image, CONTEXT, flags, format, descriptor, host)
    return image


def texels(image, shape, dtype=np.uint32):
    array = np.empty((*shape, image.element_size), np.uint8)
    origin, region = np.zeros(3, np.uintp), np.uintp([*shape[::-1], 1, 1])
    assert call("clEnqueueReadImage", QUEUE, image, 1, origin, region, 0, 0, array, 0, 0, 0) == 0
    return array.view(dtype)


@pytest.mark.parametrize("flags", [FLAGS.COPY_HOST_PTR, FLAGS.USE_HOST_PTR])
@pytest.mark.parametrize("kind", SHAPES)
def test_each_type_from_padded_rows(kind, flags):
    shape = SHAPES[kind]
    padded = np.arange(np.prod(np.add(shape, 2)), dtype=np.uint32).reshape(np.add(shape, 2))
    expected = padded[tuple(map(slice, shape))].copy()
    strides = padded.strides[-2::-1]
    pitches = strides * 2 if kind == KIND.IMAGE1D_ARRAY else (*strides, 0, 0)[:2]
    image = make_image(kind, shape, flags=flags, host=padded, pitches=pitches)
    assert np.array_equal(texels(image, shape)[..., 0], expected)

    origin, region, part = (1,) * len(shape), (2,) * len(shape), (slice(1, 3),) * len(shape)
    buffer = cl.Buffer(CONTEXT, 0, 4 * 2 ** len(shape))
    triples = np.uintp([*origin, 0, 0]), np.uintp([*region, 1, 1])
    assert call("clEnqueueCopyImageToBuffer", QUEUE, image, buffer, *triples, 0, 0, 0, 0) == 0
    assert np.array_equal(contents(buffer, np.uint32), expected[part].ravel())

    cl.enqueue_fill_image(QUEUE, image, np.uint32([999, 0, 0, 0]), origin, region)
    expected[part] = 999
    view, _, row, slice_ = cl.enqueue_map_image(QUEUE, image, cl.map_flags.WRITE, origin, region, (1,), np.uint32)
    assert (row, slice_) == (image.row_pitch, image.slice_pitch)
    view[0] = expected[origin] = 777
    view.base.release(QUEUE)
    assert np.array_equal(texels(image, shape)[..., 0], expected)
    assert (padded[origin] == 777) == (flags == FLAGS.USE_HOST_PTR)


def test_a_copy_between_types():
    volume = np.arange(60, dtype=np.uint32).reshape(3, 4, 5)
    source = make_image(KIND.IMAGE3D, volume.shape, flags=FLAGS.COPY_HOST_PTR, host=volume)
    target = make_image(KIND.IMAGE2D, (2, 3))
    cl.enqueue_copy(QUEUE, target, source, src_origin=(1, 2, 2), dest_origin=(0, 0), region=(3, 2))
    assert np.array_equal(texels(target, (2, 3))[..., 0], volume[2, 2:, 1:4])
    with refused("MEM_COPY_OVERLAP"):
        cl.enqueue_copy(QUEUE, source, source, src_origin=(0, 0), dest_origin=(1, 1), region=(2, 2))
    with refused("IMAGE_FORMAT_MISMATCH"):
        floats = make_image(KIND.IMAGE2D, (2, 3), cl.ImageFormat(ORDER.R, TYPE.FLOAT))
        cl.enqueue_copy(QUEUE, floats, target, src_origin=(0, 0), dest_origin=(0, 0), region=(1, 1))


def test_an_image_of_a_buffer_shares_its_bytes():
    buffer = buffer_of(np.zeros(40, np.uint32))
    image = make_image(KIND.IMAGE1D_BUFFER, (4,), buffer=buffer[128:])
    cl.enqueue_fill_image(QUEUE, image, np.uint32([7, 0, 0, 0]), (1,), (2,))
    assert contents(buffer, np.uint32)[32:36].tolist() == [0, 7, 7, 0]
    with refused("INVALID_IMAGE_DESCRIPTOR"):
        make_image(KIND.IMAGE1D_BUFFER, (41,), buffer=buffer)


@pytest.mark.parametrize(
    ("order", "channel_type", "colour", "stored"),
    [
        (ORDER.BGRA, TYPE.UNORM_INT8, np.float32([0.5, 2, -1, 0.25]), np.uint8([0, 255, 128, 64])),
        (ORDER.RG, TYPE.SNORM_INT16, np.float32([-3, np.nan, 0, 0]), np.int16([-32767, 0])),
        (ORDER.RG, TYPE.SIGNED_INT8, np.int32([-300, 5, 0, 0]), np.int8([-128, 5])),
        (ORDER.RG, TYPE.HALF_FLOAT, np.float32([1e9, 0.5, 0, 0]), np.float16([np.inf, 0.5])),
        (ORDER.A, TYPE.FLOAT, np.float32([1, 2, 3, 4]), np.float32([4])),
    ],
)
def test_a_fill_converts_its_colour(order, channel_type, colour, stored):
    image = make_image(KIND.IMAGE1D, (1,), cl.ImageFormat(order, channel_type))
    cl.enqueue_fill_image(QUEUE, image, colour, (0,), (1,))
    assert np.array_equal(texels(image, (1,), stored.dtype)[0], stored)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"shape": (1, 16385)}, "INVALID_IMAGE_SIZE"),
        ({"shape": (0, 4)}, "INVALID_IMAGE_DESCRIPTOR"),
        ({"pitches": (16, 0)}, "INVALID_IMAGE_DESCRIPTOR"),
        ({"flags": FLAGS.COPY_HOST_PTR}, "INVALID_HOST_PTR"),
        ({"format": cl.ImageFormat(ORDER.BGRA, TYPE.FLOAT)}, "INVALID_IMAGE_FORMAT_DESCRIPTOR"),
        ({"format": cl.ImageFormat(ORDER.RGB, TYPE.UNORM_SHORT_565)}, "IMAGE_FORMAT_NOT_SUPPORTED"),
    ],
)
def test_bad_images(arguments, error):
    with refused(error):
        make_image(**{"kind": KIND.IMAGE2D, "shape": (4, 4)} | arguments)


def test_samplers():
    sampler = cl.Sampler(CONTEXT, [cl.sampler_properties.FILTER_MODE, cl.filter_mode.LINEAR])
    state = (sampler.normalized_coords, sampler.addressing_mode, sampler.filter_mode)
    assert state == (True, cl.addressing_mode.CLAMP, cl.filter_mode.LINEAR)
    with refused("INVALID_VALUE"):
        cl.Sampler(CONTEXT, True, cl.filter_mode.LINEAR, cl.filter_mode.LINEAR)
