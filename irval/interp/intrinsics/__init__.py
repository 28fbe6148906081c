"""What each intrinsic does, a module for each area."""

from irval.interp.batch import Handler
from irval.interp.intrinsics import (
    buffers,
    control,
    counters,
    derefs,
    derivatives,
    fragments,
    graphics,
    images,
    outputs,
    subgroups,
    system_values,
)

_AREAS = (
    buffers,
    control,
    counters,
    derefs,
    derivatives,
    fragments,
    graphics,
    images,
    outputs,
    subgroups,
    system_values,
)
HANDLERS: dict[str, Handler] = {name: handler for area in _AREAS for name, handler in area.HANDLERS.items()}
