"""Contexts, and what all the objects in one have in common."""

from functools import partial

from irval.opencl.api.device import DEVICE, require_device_type, require_devices
from irval.opencl.api.platform import Platform
from irval.opencl.constants.commands import ContextInfo, ContextProperty
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.handles import Handle
from irval.opencl.core.host import Address
from irval.opencl.core.info import handles, size_t, string, uint
from irval.opencl.core.status import Status
from irval.opencl.validation import Properties, answer_from, require


class Destructors:
    """The functions that the host wants called when an object is gone, the latest first."""

    def __init__(self) -> None:
        self._callbacks: list[tuple[Address, Address]] = []

    def add(self, function: Address, user_data: Address) -> None:
        require(function)
        self._callbacks.append((function, user_data))

    def call(self, gone: Handle) -> None:
        for function, user_data in reversed(self._callbacks):
            host.defer(partial(host.call, function, gone.handle, user_data))


class Context(Handle):
    invalid = Status.INVALID_CONTEXT

    def __init__(self, properties: Address, on_error: Address, user_data: Address) -> None:
        self.properties = Properties(properties, list(ContextProperty), Status.INVALID_PROPERTY)
        if ContextProperty.PLATFORM in self.properties:
            Platform.lookup(self.properties[ContextProperty.PLATFORM])
        require(self.properties.get(ContextProperty.INTEROP_USER_SYNC, 0) in (0, 1), Status.INVALID_PROPERTY)
        require(on_error or not user_data)
        self._on_error, self._user_data = on_error, user_data
        self.destructors = Destructors()
        super().__init__()

    def notify(self, problem: str) -> None:
        """Tell the host's error callback, if it gave one."""
        if self._on_error:
            host.defer(partial(self._call_on_error, string(problem)))

    def _call_on_error(self, text: bytes) -> None:
        address = host.allocate(len(text))
        host.write(address, text)
        host.call(self._on_error, address, 0, 0, self._user_data)
        host.free(address)

    def destroy(self) -> None:
        self.destructors.call(self)


class ContextObject(Handle):
    """An object that belongs to a context, and keeps it alive."""

    def __init__(self, context: Context) -> None:
        self.context = context
        context.retain()
        super().__init__()

    def destroy(self) -> None:
        self.context.release()

    def require_shared(self, *others: "ContextObject") -> None:
        """Objects can be used together only if they have one context."""
        require(all(other.context is self.context for other in others), Status.INVALID_CONTEXT)


@entry_point
def clCreateContext(properties: Address, count: int, devices: Address, notify: Address, user_data: Address) -> Context:
    require(devices)
    require_devices(count, devices)
    return Context(properties, notify, user_data)


@entry_point
def clCreateContextFromType(properties: Address, device_type: int, notify: Address, user_data: Address) -> Context:
    require_device_type(device_type)
    return Context(properties, notify, user_data)


@entry_point
def clRetainContext(context: Context) -> None:
    context.retain()


@entry_point
def clReleaseContext(context: Context) -> None:
    context.release()


@entry_point
def clGetContextInfo(context: Context, name: int, size: int, value: Address, size_ret: Address) -> None:
    facts: dict[int, bytes] = {
        ContextInfo.REFERENCE_COUNT: uint(context.references),
        ContextInfo.NUM_DEVICES: uint(1),
        ContextInfo.DEVICES: handles(DEVICE),
        ContextInfo.PROPERTIES: size_t(*context.properties.words),
    }
    answer_from(facts, name, size, value, size_ret)


@entry_point
def clSetContextDestructorCallback(context: Context, function: Address, user_data: Address) -> None:
    context.destructors.add(function, user_data)
