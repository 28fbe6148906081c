"""What the hosted tests share. `LIBRARY` makes the calls that pyopencl would refuse to."""

import ctypes
from contextlib import contextmanager

import numpy as np
import pyopencl as cl
import pytest

LIBRARY = ctypes.CDLL("libOpenCL.so.1")
CONTEXT = cl.Context(dev_type=cl.device_type.GPU)
(DEVICE,) = CONTEXT.devices
QUEUE = cl.CommandQueue(CONTEXT)
FLAGS = cl.mem_flags


def call(name, *arguments):
    """An array is passed by its address, and an object by its handle."""
    words = [each.ctypes.data if isinstance(each, np.ndarray) else getattr(each, "int_ptr", each) for each in arguments]
    return getattr(LIBRARY, name)(*(ctypes.c_void_p(each) if isinstance(each, int) else each for each in words))


def status(name):
    return getattr(cl.status_code, name)


@contextmanager
def refused(name):
    with pytest.raises(cl.Error) as caught:
        yield
    assert caught.value.code == status(name)


def buffer_of(array, flags=0):
    return cl.Buffer(CONTEXT, flags | FLAGS.COPY_HOST_PTR, hostbuf=array)


def contents(buffer, dtype=np.uint8):
    array = np.empty(buffer.size, np.uint8)
    cl.enqueue_copy(QUEUE, array, buffer)
    return array.view(dtype)
