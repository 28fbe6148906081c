"""Debugging the kernels that a host program launches through `irval.device.run`."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from irval.debug.hardware.threads import Threads, debug_setup
from irval.debug.session import Session
from irval.device.runtime.job import Job, launch_hooks
from irval.device.runtime.loader import LoadedKernel
from irval.launch.model import Launch


@contextmanager
def intercept(handler: Callable[[Session], object], kernels: Container[str] | None = None) -> Iterator[None]:
    """Debug the launches that `irval.device.run` makes within a `with` block.

    `handler` gets a session, not yet started, for each launch of a kernel named in `kernels`, or of any kernel if
    that is None. When the handler returns, the kernel runs on to its end.
    """
    if not callable(handler):
        raise TypeError(f"`handler` must be a function, not {type(handler).__name__}")

    def launch_under_debug(kernel: LoadedKernel, launch: Launch, max_steps: int | None) -> dict[str, NDArray[Any]]:
        if kernels is not None and kernel.name not in kernels:
            return run_unclaimed(kernel, launch, max_steps)
        session = Session(kernel, launch, max_steps=max_steps)
        handler(session)
        return session.detach()

    launch_hooks.append(launch_under_debug)
    try:
        yield
    finally:
        launch_hooks.remove(launch_under_debug)


def run_unclaimed(kernel: LoadedKernel, launch: Launch, max_steps: int | None) -> dict[str, NDArray[Any]]:
    """Launch a kernel with debugging enabled, as for any other, and resume each thread that stops."""
    job = Job(kernel, launch, debug=debug_setup(kernel.binary.target), max_steps=max_steps)
    if fault := Threads(job).run_to_end():
        raise fault
    return job.outputs()
