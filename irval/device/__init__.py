"""A simulated Intel GPU, and the runtime that builds batch buffers for it.

kernel = load_kernel("saxpy.zebin")
outputs = run(kernel, make_launch(groups=(8, 1, 1), local=(64, 1, 1), args=[x, y, np.float32(2.5)]))
"""

from typing import TYPE_CHECKING

from irval.device.events import Attention, Faulted, Stalled
from irval.device.faults import KernelFault
from irval.device.runtime.job import Job, run
from irval.device.runtime.loader import load_kernel
from irval.device.runtime.setup import DebugSetup
from irval.launch.events import Dispatched, Listener
from irval.launch.files import load_launch, make_launch
from irval.launch.model import Local, Sampler
from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.device.runtime.checking import check

__all__ = [
    "Attention",
    "DebugSetup",
    "Dispatched",
    "Faulted",
    "Job",
    "KernelFault",
    "Listener",
    "Local",
    "Sampler",
    "Stalled",
    "check",
    "load_kernel",
    "load_launch",
    "make_launch",
    "run",
]

__getattr__ = lazy_names(__name__, {"runtime.checking": ["check"]})  # A plain run need not load the checkers.
