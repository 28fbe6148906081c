"""Enqueueing a kernel."""

import math
from collections.abc import Sequence

from irval.launch.model import Launch, Size, dividing_size, padded
from irval.launch.options import allows_uneven_groups
from irval.opencl.api.kernel import Kernel
from irval.opencl.api.memory import MemoryObject
from irval.opencl.api.queue import Queue
from irval.opencl.capabilities import MAX_WORK_GROUP_SIZE
from irval.opencl.constants.commands import Command
from irval.opencl.core import host
from irval.opencl.core.calls import entry_point
from irval.opencl.core.host import Address
from irval.opencl.core.status import CLError, Status
from irval.opencl.programs.binding import Binding
from irval.opencl.programs.running import execute
from irval.opencl.validation import require

_ID_LIMIT = 1 << 32
"""The device counts work items in dwords."""


@entry_point
def clEnqueueNDRangeKernel(
    queue: Queue,
    kernel: Kernel,
    dimensions: int,
    global_offset: Address,
    global_size: Address,
    local_size: Address,
    wait_count: int,
    wait_list: Address,
    event: Address,
) -> None:
    require(1 <= dimensions <= 3, Status.INVALID_WORK_DIMENSION)
    offset, size, local = (
        host.read_words(at, dimensions) if at else () for at in (global_offset, global_size, local_size)
    )
    require(size, Status.INVALID_GLOBAL_WORK_SIZE)
    _enqueue(queue, Command.NDRANGE_KERNEL, kernel, _grid(kernel, offset, size, local), wait_count, wait_list, event)


@entry_point
def clEnqueueTask(queue: Queue, kernel: Kernel, wait_count: int, wait_list: Address, event: Address) -> None:
    _enqueue(queue, Command.TASK, kernel, _grid(kernel, (), (1,), (1,)), wait_count, wait_list, event)


def _enqueue(
    queue: Queue, command: Command, kernel: Kernel, grid: Launch, wait_count: int, wait_list: Address, event: Address
) -> None:
    """The arguments are those that are set now, and memory is read when the command runs."""
    settings = [each for _, each in sorted(kernel.settings.items())]
    memory = [each for each in settings if isinstance(each, MemoryObject)]
    if len(settings) < len(kernel.slots) or not all(each.references for each in memory):
        raise CLError(Status.INVALID_KERNEL_ARGS)
    require(kernel.local_bytes <= kernel.loaded.binary.target.max_shared_bytes, Status.OUT_OF_RESOURCES)

    def work() -> None:
        if grid.global_size and all(grid.global_size):
            execute(kernel.loaded, grid, Binding(kernel.slots, settings))

    queue.enqueue(command, work, wait_count, wait_list, event, uses=[kernel, *memory])


def _grid(kernel: Kernel, offset: Sequence[int], size: Sequence[int], local: Sequence[int]) -> Launch:
    """A launch that lacks only its arguments. Since OpenCL 2.1 it may have no work items."""
    firsts, totals = padded(offset, 0), padded(size, 1)
    require(max(totals) < _ID_LIMIT, Status.INVALID_GLOBAL_WORK_SIZE)
    if any(first + total > _ID_LIMIT for first, total in zip(firsts, totals, strict=True)):
        raise CLError(Status.INVALID_GLOBAL_OFFSET)
    name = kernel.loaded.name
    group = _group_size(kernel, totals, padded(local, 1) if local else None)
    return Launch(global_size=totals, global_offset=firsts, local=group, dimensions=len(size), kernel=name, origin=name)


def _group_size(kernel: Kernel, totals: Size, given: Size | None) -> Size:
    required = kernel.loaded.info.required_work_group_size
    group = given or required or dividing_size(totals)
    if not 0 < math.prod(group) <= MAX_WORK_GROUP_SIZE or required not in (None, group):
        raise CLError(Status.INVALID_WORK_GROUP_SIZE)
    is_even = not any(total % each for total, each in zip(totals, group, strict=True))
    if not is_even and not allows_uneven_groups(kernel.loaded.binary.build_options):
        raise CLError(Status.INVALID_WORK_GROUP_SIZE)
    return group
