"""What OpenCL C's work-item functions, such as `get_global_id`, return."""

from collections.abc import Callable, Sequence

from irval.debug.hardware.grid import Grid
from irval.debug.results import DebugError, WorkItem
from irval.debug.values.arithmetic import integer
from irval.debug.values.scalars import SIZE_T, UINT, number, scalar
from irval.debug.values.storage import Datum
from irval.launch.model import Size

_Item = Callable[[], WorkItem]
"""Gives the current work item, or raises DebugError. What is asked about the launch alone needs none."""

_IDS: dict[str, Callable[[Grid, _Item], Size]] = {
    "get_global_id": lambda grid, item: item(),
    "get_local_id": lambda grid, item: grid.local_id(item()),
    "get_group_id": lambda grid, item: grid.group_id(item()),
    "get_global_offset": lambda grid, item: grid.first,
}
_SIZES: dict[str, Callable[[Grid, _Item], Size]] = {
    "get_global_size": lambda grid, item: grid.range.global_size,
    "get_local_size": lambda grid, item: grid.range.local_size if grid.range.is_even else grid.group_size(item()),
    "get_enqueued_local_size": lambda grid, item: grid.range.local_size,
    "get_num_groups": lambda grid, item: grid.range.groups,
}
_LINEAR_IDS: dict[str, Callable[[Grid, WorkItem], tuple[Size, Size]]] = {
    "get_global_linear_id": lambda grid, item: (grid.position(item), grid.range.global_size),
    "get_local_linear_id": lambda grid, item: (grid.local_id(item), grid.group_size(item)),
}
FUNCTION_NAMES = (*_IDS, *_SIZES, *_LINEAR_IDS, "get_work_dim")


def call(name: str, arguments: Sequence[Datum], grid: Grid, dimensions: int, item: _Item) -> Datum | None:
    """None if no work-item function has this name."""
    if name not in FUNCTION_NAMES:
        return None
    if by_axis := _IDS.get(name) or _SIZES.get(name):
        if len(arguments) != 1:
            raise DebugError(f"{name} takes a dimension, as in {name}(0).")
        values, axis = by_axis(grid, item), integer(number(arguments[0]), name)
        beyond = 0 if name in _IDS else 1
        return scalar(values[axis] if 0 <= axis < len(values) else beyond, SIZE_T)
    if arguments:
        raise DebugError(f"{name} takes no arguments.")
    if name in _LINEAR_IDS:
        (x, y, z), (width, height, _) = _LINEAR_IDS[name](grid, item())
        return scalar(x + width * (y + height * z), SIZE_T)
    return scalar(dimensions, UINT)
