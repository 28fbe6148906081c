"""Each extension, feature, format and limit that the device reports is one that works."""

from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from common import CONTEXT, DEVICE, FLAGS, QUEUE, buffer_of, contents
from images import KIND, make_image, texels

SOURCE = Path(__file__).with_suffix(".cl").read_text()
PROGRAM = cl.Program(CONTEXT, SOURCE).build("-cl-std=CL3.0 -cl-fp32-correctly-rounded-divide-sqrt")
RANDOM = np.random.default_rng(0)


def run(name, size, *arrays):
    """The last array, after one work group has run."""
    buffers = [buffer_of(array) for array in arrays]
    cl.Kernel(PROGRAM, name)(QUEUE, (size,), (size,), *buffers).wait()
    return contents(buffers[-1], arrays[-1].dtype).reshape(arrays[-1].shape)


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("float", np.float32), ("double", np.float64)])
def test_arithmetic_is_correctly_rounded_and_keeps_denormals(name, dtype):
    x = RANDOM.uniform(0.5, 4, 65).astype(dtype)
    x[0] = np.finfo(dtype).smallest_normal / 8
    a, b = x[:-1], x[1:]
    product, fused, quotient, root = run(f"{name}_arithmetic", 64, x, np.zeros((64, 4), dtype)).T
    assert np.array_equal([product, quotient, root], [a * b, a / b, np.sqrt(a)])
    np.testing.assert_array_max_ulp(fused, a * a + b, 1)


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize(("name", "dtype"), [("int", np.int32), ("long", np.int64)])
def test_atomics(space, name, dtype):
    x = RANDOM.integers(0, np.iinfo(dtype).max >> 6, 40, dtype)
    expected = [x.sum(), -x.sum(), 40, -40, -x.max(), x.max(), 0, np.bitwise_or.reduce(x), np.bitwise_xor.reduce(x)]
    assert run(f"{space}_{name}", 40, x, np.zeros(11, dtype)).tolist() == [*expected, 5, 6]


def test_atomic_orders_and_scopes():
    assert run("ordered_atomics", 40, np.zeros(3, np.int32)).tolist() == [40, 80, 120]


def test_sub_groups_make_independent_progress():
    assert run("forward_progress", 96, np.zeros(1, np.int32))[0] >= 3


def test_collectives_in_the_largest_work_group():
    size = DEVICE.max_work_group_size
    x = RANDOM.integers(0, 100, size, np.int32)
    rows = x.reshape(-1, 8)
    expected = [np.full(size, x.sum()), x.cumsum(), rows.cumsum(axis=1).ravel(), rows[:, 1].repeat(8)]
    assert np.array_equal(run("collectives", size, x, np.zeros((size, 4), np.int32)).T, expected)


def test_generic_pointers():
    assert run("generic_pointers", 3, np.int32([0, 1, 2])).tolist() == [1, 11, 102]


def row_of(format):
    """Eight texels that survive a conversion to floats and back, and the suffix of the functions that read them."""
    name = cl.channel_type.to_string(format.channel_data_type)
    suffix = "ui" if name.startswith("UNSIGNED") else "i" if name.startswith("SIGNED") else "f"
    size = make_image(KIND.IMAGE1D, (1,), format).element_size
    return RANDOM.integers(1, 0x70, (8, size), np.uint8), suffix


@pytest.mark.parametrize("format", cl.get_supported_image_formats(CONTEXT, FLAGS.READ_WRITE, KIND.IMAGE3D), ids=str)
def test_each_format_is_read_and_written(format):
    row, suffix = row_of(format)
    source = make_image(KIND.IMAGE2D, (1, 8), format, FLAGS.COPY_HOST_PTR, row)
    target = make_image(KIND.IMAGE3D, (2, 1, 8), format)
    cl.Kernel(PROGRAM, f"copy_{suffix}")(QUEUE, (8,), None, source, target).wait()
    assert np.array_equal(texels(target, (2, 1, 8), np.uint8)[1, 0], row)


@pytest.mark.parametrize(
    "format", cl.get_supported_image_formats(CONTEXT, FLAGS.KERNEL_READ_AND_WRITE, KIND.IMAGE2D), ids=str
)
def test_one_kernel_reads_and_writes_each_format(format):
    row, suffix = row_of(format)
    image = make_image(KIND.IMAGE2D, (2, 8), format, FLAGS.COPY_HOST_PTR, np.stack([row, 0 * row]))
    cl.Kernel(PROGRAM, f"move_{suffix}")(QUEUE, (8,), None, image).wait()
    assert np.array_equal(texels(image, (2, 8), np.uint8)[1], row)
