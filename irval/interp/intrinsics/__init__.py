"""What each intrinsic does, a module for each area."""

from irval.interp.batch import Handler
from irval.interp.intrinsics import buffers, control, derefs, derivatives, graphics, images, subgroups, system_values

HANDLERS: dict[str, Handler] = {
    name: handler
    for area in (buffers, control, derefs, derivatives, graphics, images, subgroups, system_values)
    for name, handler in area.HANDLERS.items()
}
