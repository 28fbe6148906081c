"""A simulated Intel GPU, and the runtime that builds batch buffers for it.

kernel = load_kernel("saxpy.zebin")
outputs = run(kernel, make_launch(groups=(8, 1, 1), local=(64, 1, 1), args=[x, y, np.float32(2.5)]))
"""

from irval.device.events import Attention, Event, Faulted, Stalled
from irval.device.faults import KernelFault
from irval.device.memory import AddressError, BufferObject
from irval.device.runtime.job import Job, launch_hooks, run
from irval.device.runtime.loader import LoadedKernel, load_kernel
from irval.device.runtime.setup import DebugSetup
from irval.device.state import DEFAULT_MAX_STEPS
from irval.launch.events import Dispatched, Listener, MemoryAccess
from irval.launch.faults import FaultKind
from irval.launch.files import load_launch, make_launch
from irval.launch.model import Local

__all__ = [
    "DEFAULT_MAX_STEPS",
    "AddressError",
    "Attention",
    "BufferObject",
    "DebugSetup",
    "Dispatched",
    "Event",
    "FaultKind",
    "Faulted",
    "Job",
    "KernelFault",
    "Listener",
    "LoadedKernel",
    "Local",
    "MemoryAccess",
    "Stalled",
    "launch_hooks",
    "load_kernel",
    "load_launch",
    "make_launch",
    "run",
]
