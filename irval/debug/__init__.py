"""The kernel debugger. The prompt and the DAP server are thin layers on `Session`.

session = Session.open("kernel.cl", "launch.json")
session.select((1, 2, 3))
session.add_breakpoint("kernel.cl:18")
stop = session.run()
session.evaluate("lid").data
"""

from irval.debug.interception import intercept
from irval.debug.results import (
    Breakpoint,
    DebugError,
    Finding,
    Frame,
    Listing,
    MachineInstruction,
    Stop,
    Value,
    WorkItemState,
)
from irval.debug.session import Session

__all__ = [
    "Breakpoint",
    "DebugError",
    "Finding",
    "Frame",
    "Listing",
    "MachineInstruction",
    "Session",
    "Stop",
    "Value",
    "WorkItemState",
    "intercept",
]
