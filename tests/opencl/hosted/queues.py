"""Contexts, the order of commands, events and their callbacks."""

import ctypes
import threading
from queue import SimpleQueue

import numpy as np
import pyopencl as cl
import pytest
from common import CONTEXT, DEVICE, QUEUE, buffer_of, call, contents, refused, status

COMPLETE = cl.command_execution_status.COMPLETE
FAILED_WAIT = "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"
PROPERTIES = cl.command_queue_properties
KEPT = []
"""Callbacks that may still be returning when their test has ended."""


def fill(queue, buffer, value, wait_for=None):
    return cl.enqueue_fill_buffer(queue, buffer, np.uint8(value), 0, buffer.size, wait_for)


def are_complete(*events):
    return [event.command_execution_status == COMPLETE for event in events]


@pytest.fixture
def byte():
    return buffer_of(np.zeros(1, np.uint8))


@pytest.fixture
def gate():
    return cl.UserEvent(CONTEXT)


@pytest.fixture
def queue():
    return cl.CommandQueue(CONTEXT)


def test_a_waiting_command_holds_back_its_queue_and_no_other(queue, byte, gate):
    first, second, elsewhere = fill(queue, byte, 1, [gate]), fill(queue, byte, 2), fill(QUEUE, byte, 3)
    assert are_complete(first, second, elsewhere) == [False, False, True]
    gate.set_status(COMPLETE)
    assert contents(byte).tolist() == [2]


def test_out_of_order_only_a_barrier_holds_back(byte, gate):
    queue = cl.CommandQueue(CONTEXT, properties=PROPERTIES.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    events = [fill(queue, byte, 1, [gate]), cl.enqueue_marker(queue), fill(queue, byte, 2)]
    events += [cl.enqueue_barrier(queue), fill(queue, byte, 3)]
    assert are_complete(*events) == [False, False, True, False, False]
    gate.set_status(COMPLETE)
    assert all(are_complete(*events))
    assert contents(byte).tolist() == [3]


def test_a_failure_passes_along_wait_lists_at_once(queue, byte, gate):
    never = cl.UserEvent(CONTEXT)
    first = fill(queue, byte, 1, [never, gate])
    second, unrelated = fill(QUEUE, byte, 2, [first]), fill(queue, byte, 3)
    gate.set_status(-1)
    assert [each.command_execution_status for each in (first, second, unrelated)] == [*[status(FAILED_WAIT)] * 2, 0]
    with refused(FAILED_WAIT):
        second.wait()
    with refused(FAILED_WAIT):
        cl.enqueue_copy(queue, np.zeros(1, np.uint8), byte, wait_for=[second])
    assert contents(byte).tolist() == [3]


def test_an_early_failure_lets_nothing_overtake(queue, byte, gate):
    doomed = cl.UserEvent(CONTEXT)
    first, _, last = fill(queue, byte, 1, [gate]), fill(queue, byte, 2, [doomed]), fill(queue, byte, 3)
    doomed.set_status(-1)
    assert are_complete(first, last) == [False, False]
    gate.set_status(COMPLETE)
    assert contents(byte).tolist() == [3]


def test_a_chain_longer_than_the_stack(queue, gate):
    last = gate
    for _ in range(1200):
        last = cl.enqueue_marker(queue, [last])
    gate.set_status(COMPLETE)
    assert are_complete(last) == [True]


def test_another_thread_releases_a_blocking_read(queue, byte, gate):
    fill(queue, byte, 7, [gate])
    result = np.zeros(1, np.uint8)
    reader = threading.Thread(target=cl.enqueue_copy, args=(queue, result, byte))
    references = queue.reference_count
    reader.start()
    while queue.reference_count == references:  # Each command's event holds its queue.
        pass
    gate.set_status(COMPLETE)
    reader.join()
    assert result.tolist() == [7]


def test_a_user_event_is_set_once(gate):
    assert call("clSetUserEventStatus", gate, 1) == status("INVALID_VALUE")
    assert call("clSetUserEventStatus", cl.enqueue_marker(QUEUE), 0) == status("INVALID_EVENT")
    gate.set_status(COMPLETE)
    with refused("INVALID_OPERATION"):
        gate.set_status(COMPLETE)


@pytest.mark.parametrize(("outcome", "expected"), [(COMPLETE, [2, 1, 0, 1]), (-1, [status(FAILED_WAIT)] * 4)])
def test_callbacks(queue, gate, outcome, expected):
    seen = SimpleQueue()
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(lambda _, s, __: seen.put(s))
    KEPT.append(callback)
    event = cl.enqueue_marker(queue, [gate])
    for stage in range(3):
        call("clSetEventCallback", event, stage, callback, 0)
    assert seen.empty()
    call("clSetUserEventStatus", gate, outcome)
    assert [seen.get() for _ in range(3)] == expected[:3]
    call("clSetEventCallback", event, 1, callback, 0)
    assert seen.get() == expected[3]


def test_profiling(byte, gate):
    event = fill(cl.CommandQueue(CONTEXT, properties=PROPERTIES.PROFILING_ENABLE), byte, 1, [gate])
    with refused("PROFILING_INFO_NOT_AVAILABLE"):
        _ = event.profile.start
    gate.set_status(COMPLETE)
    times = event.profile
    assert times.queued < times.submit <= times.start < times.end <= DEVICE.host_timer()
    with refused("PROFILING_INFO_NOT_AVAILABLE"):
        _ = fill(QUEUE, byte, 1).profile.start


def test_destructors_wait_for_commands_and_run_latest_first():
    order = []
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(lambda _, number: order.append(number))
    context = cl.Context([DEVICE])
    queue, gate, parent = cl.CommandQueue(context), cl.UserEvent(context), cl.Buffer(context, 0, 256)
    child = parent[128:]
    call("clSetContextDestructorCallback", context, callback, 4)
    for memory, number in ((parent, 3), (child, 2), (child, 1)):
        call("clSetMemObjectDestructorCallback", memory, callback, number)
    fill(queue, child, 1, [gate])
    del context, queue, parent, child, memory
    assert not order
    gate.set_status(COMPLETE)
    assert order == [1, 2, 3]
    del gate
    assert order == [1, 2, 3, 4]


def test_absent_features_are_refused():
    with refused("INVALID_QUEUE_PROPERTIES"):
        cl.CommandQueue(CONTEXT, properties=PROPERTIES.ON_DEVICE | PROPERTIES.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    with refused("INVALID_VALUE"):
        DEVICE.create_sub_devices([cl.device_partition_property.EQUALLY, 1])
    with refused("INVALID_OPERATION"):
        cl.Pipe(CONTEXT, 0, 4, 4, [])
    assert call("clSVMAlloc", CONTEXT, 0, 64, 0) == 0
    assert DEVICE.platform.get_devices(cl.device_type.CPU) == []
