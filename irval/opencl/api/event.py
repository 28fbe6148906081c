"""Events: how far a command has come, and who wants to know."""

import time
from functools import partial
from typing import NamedTuple

from irval.opencl.api.context import Context, ContextObject
from irval.opencl.constants.commands import Command, EventInfo, ProfilingInfo, Stage
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.handles import Handle
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, sint, uint, ulong
from irval.opencl.core.status import Status
from irval.opencl.validation import answer_from, require

_STAGE_OF_TIME = {
    ProfilingInfo.QUEUED: Stage.QUEUED,
    ProfilingInfo.SUBMIT: Stage.SUBMITTED,
    ProfilingInfo.START: Stage.RUNNING,
    ProfilingInfo.END: Stage.COMPLETE,
    ProfilingInfo.COMPLETE: Stage.COMPLETE,
}


class _Callback(NamedTuple):
    stage: int
    function: Address
    user_data: Address


class Event(ContextObject):
    """Its status counts down through the stages, and is negative if it failed. A user event has no `queue`."""

    invalid = Status.INVALID_EVENT

    def __init__(self, context: Context, command: Command, queue: Handle | None = None, is_profiled: bool = False):
        self.command, self.queue, self.is_profiled = command, queue, is_profiled
        self.status: int = Stage.QUEUED
        self.times: dict[int, int] = {self.status: time.monotonic_ns()}
        """When it reached each stage."""
        self._callbacks: list[_Callback] = []
        if queue:
            queue.retain()
        super().__init__(context)

    def destroy(self) -> None:
        if self.queue:
            self.queue.release()
        super().destroy()

    @property
    def has_ended(self) -> bool:
        return self.status <= Stage.COMPLETE

    @property
    def has_failed(self) -> bool:
        return self.status < Stage.COMPLETE

    def follows(self, other: "Event") -> bool:
        """Whether it was put in the same queue, and no earlier."""
        return self.queue is other.queue and self.times[Stage.QUEUED] >= other.times[Stage.QUEUED]

    def advance(self, status: int) -> None:
        self.status = status
        self.times[status] = time.monotonic_ns()
        self._call_those_due()

    def call_at(self, stage: int, function: Address, user_data: Address) -> None:
        self._callbacks.append(_Callback(stage, function, user_data))
        self._call_those_due()

    def _call_those_due(self) -> None:
        for callback in [each for each in self._callbacks if self.status <= each.stage]:
            self._callbacks.remove(callback)
            self.retain()
            status = self.status if self.has_failed else callback.stage
            host.defer(partial(self._call, callback, status), on_new_thread=True)

    def _call(self, callback: _Callback, status: int) -> None:
        if status < Stage.COMPLETE:
            unnoticed_faults.discard(self)
        host.call(callback.function, self.handle, status, callback.user_data)
        self.release()


unnoticed_faults: set[Event] = set()
"""The commands that went wrong while they ran, and that the host has not yet heard of."""


def wait_for(events: list[Event]) -> None:
    """Block the host's thread until they have all ended.

    Raises if one failed, or follows an unnoticed fault in its queue: the host is about to trust what it has read.
    """
    host.wait_until(lambda: all(event.has_ended for event in events))
    faults = {fault for fault in unnoticed_faults if any(event.follows(fault) for event in events)}
    unnoticed_faults.difference_update(faults)
    require(not any(event.has_failed for event in events), Status.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    require(not faults, Status.OUT_OF_RESOURCES)


@entry_point
def clWaitForEvents(count: int, address: Address) -> None:
    require(count and address)
    events = Event.read_list(address, count)
    events[0].require_shared(*events)
    wait_for(events)


@entry_point
def clSetEventCallback(event: Event, stage: int, function: Address, user_data: Address) -> None:
    require(function and stage in (Stage.SUBMITTED, Stage.RUNNING, Stage.COMPLETE))
    event.call_at(stage, function, user_data)


@entry_point
def clRetainEvent(event: Event) -> None:
    event.retain()


@entry_point
def clReleaseEvent(event: Event) -> None:
    event.release()


@entry_point
def clGetEventInfo(event: Event, name: int, size: int, value: Address, size_ret: Address) -> None:
    facts: dict[int, bytes] = {
        EventInfo.COMMAND_QUEUE: handles(event.queue),
        EventInfo.CONTEXT: handles(event.context),
        EventInfo.COMMAND_TYPE: uint(event.command),
        EventInfo.COMMAND_EXECUTION_STATUS: sint(event.status),
        EventInfo.REFERENCE_COUNT: uint(event.references),
    }
    answer_from(facts, name, size, value, size_ret)
    if name == EventInfo.COMMAND_EXECUTION_STATUS and value:
        unnoticed_faults.discard(event)


@entry_point
def clGetEventProfilingInfo(event: Event, name: int, size: int, value: Address, size_ret: Address) -> None:
    require(event.is_profiled and event.status == Stage.COMPLETE, Status.PROFILING_INFO_NOT_AVAILABLE)
    facts: dict[int, bytes] = {key: ulong(event.times[stage]) for key, stage in _STAGE_OF_TIME.items()}
    answer_from(facts, name, size, value, size_ret)
