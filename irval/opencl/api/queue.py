"""Command queues, and the order in which their commands run.

A command runs as soon as it may, within the call that enqueued it or that set the user event it waited for.
A failure passes to the commands that have its event in their wait lists. The rest of the queue goes on,
but the next call that waits for it tells the host of a fault that it has not noticed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile

from attrs import frozen

from irval.opencl.api.context import Context, ContextObject
from irval.opencl.api.device import DEVICE, QUEUE_FLAGS, Device
from irval.opencl.api.event import Event, unnoticed_faults, wait_for
from irval.opencl.constants.commands import Command, QueueFlags, QueueInfo, Stage
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.handles import Handle
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, uint, ulong
from irval.opencl.core.status import CLError, Status
from irval.opencl.validation import Properties, answer_from, known_flags, require

Work = Callable[[], object]


def nothing() -> None:
    """The work of a command that only orders others."""


@frozen(eq=False)
class _Task:
    """A command that has not ended."""

    queue: Queue
    event: Event
    work: Work
    waits: list[Event]
    held: list[Handle]

    @property
    def follows_all(self) -> bool:
        """Whether it waits for every earlier command of its queue."""
        return self.queue.is_in_order or (self.event.command in (Command.MARKER, Command.BARRIER) and not self.waits)

    def try_to_run(self) -> None:
        if any(event.has_failed for event in self.waits):
            self._end(Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        elif all(event.has_ended for event in self.waits) and not self._is_held_back():
            self.event.advance(Stage.SUBMITTED)
            self.event.advance(Stage.RUNNING)
            self._end(self._outcome())

    def _is_held_back(self) -> bool:
        earlier = takewhile(lambda task: task is not self, self.queue.tasks)
        return any(self.follows_all or task.event.command == Command.BARRIER for task in earlier)

    def _outcome(self) -> int:
        try:
            self.work()
        except (CLError, MemoryError) as error:
            status = error.status if isinstance(error, CLError) else Status.OUT_OF_HOST_MEMORY
            self.event.context.notify(f"CL_COMMAND_{self.event.command.name} failed with CL_{status.name}")
            unnoticed_faults.add(self.event)
            return status
        return Stage.COMPLETE

    def _end(self, status: int) -> None:
        self.event.advance(status)
        del self.queue.tasks[self], _tasks[self]
        for item in self.held:
            item.release()


_tasks: dict[_Task, None] = {}
"""Those of all queues, in the order in which they were enqueued. A task waits only for tasks that come before it."""


class Queue(ContextObject):
    invalid = Status.INVALID_COMMAND_QUEUE

    def __init__(self, context: Context, bits: int, properties: Properties) -> None:
        self.flags, self.properties = known_flags(QueueFlags, bits), properties
        require(self.flags in QUEUE_FLAGS, Status.INVALID_QUEUE_PROPERTIES)
        self.is_in_order = QueueFlags.OUT_OF_ORDER_EXEC_MODE_ENABLE not in self.flags
        self.tasks: dict[_Task, None] = {}
        super().__init__(context)

    def enqueue(
        self,
        command: Command,
        work: Work,
        count: int,
        wait_list: Address,
        event_ret: Address,
        *,
        uses: Sequence[Handle] = (),
        blocking: bool = False,
    ) -> None:
        """Run `work` after the `count` events of the host's `wait_list`. If it raises `CLError`, its event fails.

        The objects that it `uses` are kept alive until then.
        """
        require(bool(count) == bool(wait_list), Status.INVALID_EVENT_WAIT_LIST)
        waits = Event.read_list(wait_list, count, Status.INVALID_EVENT_WAIT_LIST)
        self.require_shared(*waits, *(item for item in uses if isinstance(item, ContextObject)))
        event = Event(self.context, command, self, QueueFlags.PROFILING_ENABLE in self.flags)
        task = _Task(self, event, work, waits, held=[event, *uses])
        for item in task.held:
            item.retain()
        self.tasks[task] = _tasks[task] = None
        try:
            task.try_to_run()
            if blocking:
                wait_for([event])
            if event_ret:
                event.retain()
                host.write(event_ret, handles(event))
        finally:
            event.release()


@entry_point
def clCreateCommandQueue(context: Context, device: Device, flags: int) -> Queue:
    return Queue(context, flags, Properties())


@entry_point
def clCreateCommandQueueWithProperties(context: Context, device: Device, address: Address) -> Queue:
    properties = Properties(address, (QueueInfo.PROPERTIES, QueueInfo.SIZE))
    flags = properties.get(QueueInfo.PROPERTIES, 0)
    require(flags & QueueFlags.ON_DEVICE or QueueInfo.SIZE not in properties)
    return Queue(context, flags, properties)


@entry_point
def clRetainCommandQueue(queue: Queue) -> None:
    queue.retain()


@entry_point
def clReleaseCommandQueue(queue: Queue) -> None:
    queue.release()


@entry_point
def clGetCommandQueueInfo(queue: Queue, name: int, size: int, value: Address, size_ret: Address) -> None:
    require(name != QueueInfo.SIZE, Status.INVALID_COMMAND_QUEUE)  # Only a queue on the device has one.
    facts: dict[int, bytes] = {
        QueueInfo.CONTEXT: handles(queue.context),
        QueueInfo.DEVICE: handles(DEVICE),
        QueueInfo.REFERENCE_COUNT: uint(queue.references),
        QueueInfo.PROPERTIES: ulong(queue.flags),
        QueueInfo.PROPERTIES_ARRAY: ulong(*queue.properties.words),
        QueueInfo.DEVICE_DEFAULT: handles(None),
    }
    answer_from(facts, name, size, value, size_ret)


@entry_point
def clFlush(queue: Queue) -> None:
    """Every command that can run has run."""


@entry_point
def clFinish(queue: Queue) -> None:
    """A host that still holds the event of a fault is left to ask it, which is the specification's way."""
    events = [task.event for task in queue.tasks]
    host.wait_until(lambda: all(event.has_ended for event in events))
    faults = {fault for fault in unnoticed_faults if fault.queue is queue and not fault.references}
    unnoticed_faults.difference_update(faults)
    require(not faults, Status.OUT_OF_RESOURCES)


@entry_point
def clCreateUserEvent(context: Context) -> Event:
    event = Event(context, Command.USER)
    event.advance(Stage.SUBMITTED)
    return event


@entry_point
def clSetUserEventStatus(event: Event, status: int) -> None:
    require(event.command == Command.USER, Status.INVALID_EVENT)
    require(status <= Stage.COMPLETE)
    require(not event.has_ended, Status.INVALID_OPERATION)
    event.advance(status)
    for task in list(_tasks):
        task.try_to_run()


@entry_point
def clEnqueueMarkerWithWaitList(queue: Queue, count: int, wait_list: Address, event_ret: Address) -> None:
    queue.enqueue(Command.MARKER, nothing, count, wait_list, event_ret)


@entry_point
def clEnqueueBarrierWithWaitList(queue: Queue, count: int, wait_list: Address, event_ret: Address) -> None:
    queue.enqueue(Command.BARRIER, nothing, count, wait_list, event_ret)


@entry_point
def clEnqueueMarker(queue: Queue, event_ret: Address) -> None:
    require(event_ret)
    clEnqueueMarkerWithWaitList(queue, 0, 0, event_ret)


@entry_point
def clEnqueueBarrier(queue: Queue) -> None:
    clEnqueueBarrierWithWaitList(queue, 0, 0, 0)


@entry_point
def clEnqueueWaitForEvents(queue: Queue, count: int, wait_list: Address) -> None:
    require(count and wait_list)
    Event.read_list(wait_list, count)  # This older call has another code for a bad event.
    clEnqueueBarrierWithWaitList(queue, count, wait_list, 0)
