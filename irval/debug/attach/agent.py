"""The debugger's agent in a host program, or in the OpenCL platform's server for one.

It is loaded only if `IRVAL_DEBUGGER` names a socket.
"""

import hashlib
import os
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import Any

from irval.backend_gen.binary import Binary
from irval.checkers.reports import Report
from irval.debug.attach.offers import LaunchOffer, Offer
from irval.debug.attach.wire import VERSION, Link, LinkLost, is_own_user
from irval.device import KernelFault
from irval.device.runtime.job import Outputs
from irval.device.runtime.loader import LoadedKernel
from irval.device.runtime.printing import write_to_stdout
from irval.errors import InternalError, IrvalError, as_internal_error
from irval.launch.model import Launch

_RETRY_SECONDS = 0.02


class ShownFault(Exception):
    """The launch ended in a fault that the debugger has shown."""


def offer_launch(address: str, kernel: LoadedKernel, launch: Launch, max_steps: int | None) -> Outputs | None:
    """The outputs of a launch under the debugger at `address`; None if no debugger of this user's there wants it."""
    offer = LaunchOffer(kernel, launch, max_steps, on_printf=None)
    _present(address, offer, process=os.getpid(), kernel=kernel.name)
    results = offer.conclude(lambda report: print(report, file=sys.stderr))
    return results[0] if results else None


def offer_opencl_launch(
    address: str,
    process: int,
    kernel: LoadedKernel,
    launch: Launch,
    max_steps: int | None,
    on_report: Callable[[Report], object],
) -> tuple[Outputs, Outputs] | None:
    """The same for a launch by the OpenCL host `process`, with the bits of the outputs that are unset."""
    offer = LaunchOffer(kernel, launch, max_steps, on_printf=write_to_stdout)
    grid = launch.global_offset, launch.global_size
    _present(address, offer, process=process, kernel=kernel.name, program=_digest(kernel.binary), grid=grid)
    try:
        return offer.conclude(on_report)
    except KernelFault as fault:
        if offer.session and offer.session.has_shown_fault:
            raise ShownFault from fault
        raise


def announce_program(address: str, process: int, binary: Binary) -> None:
    """Tell the debugger of an OpenCL program that has been built, and may never be launched."""
    _present(address, Offer(binary), process=process, program=_digest(binary))


def announce_failed_build(address: str, process: int) -> None:
    _present(address, None, process=process)


def _digest(binary: Binary) -> str:
    parts = [*(section.data for section in binary.debug), *(kernel.code for kernel in binary.kernels)]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def _present(address: str, offer: Offer | None, **greeting: object) -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)  # Whatever the host's default is, the user may think for longer.
    with closing(Link(connection)) as link:
        try:
            connection.connect(address)
            if not is_own_user(connection):
                return
            link.send(version=VERSION, **greeting)
        except (OSError, LinkLost):
            return
        if offer:
            _serve(link, offer)
        else:
            with suppress(LinkLost):
                link.receive()  # Until the debugger has taken note, and closes the link.


def _serve(link: Link, offer: Offer) -> None:
    """Answer calls until the debugger closes the link or dies. A second thread listens while the kernel runs."""
    calls: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
    finished = threading.Event()

    def listen() -> None:
        with suppress(LinkLost):
            while message := link.receive():
                if "interrupt" in message:
                    offer.interrupt()
                else:
                    calls.put(message)
        calls.put(None)
        # A call that has not begun to run would miss a single interrupt.
        while offer.session and not finished.wait(_RETRY_SECONDS):
            offer.interrupt()

    def forward(text: str) -> None:
        with suppress(LinkLost):
            link.send(output=text)

    offer.on_output = forward
    threading.Thread(target=listen, name="irval debugger", daemon=True).start()
    try:
        with suppress(LinkLost):
            for call in iter(calls.get, None):
                link.send(**_answer(offer.session if call.get("to") == "session" else offer, call))
    finally:
        finished.set()


def _answer(receiver: object, call: dict[str, Any]) -> Mapping[str, object]:
    try:
        if call["name"].startswith("_"):
            raise AttributeError(call["name"])
        member = getattr(receiver, call["name"])
        if "arguments" not in call:
            return {"result": member}
        return {"result": member(*call["arguments"], **call["keywords"])}
    except Exception as error:  # A bug in the debugger must not end the host program.
        if isinstance(error, IrvalError) and not isinstance(error, InternalError):
            return {"error": str(error)}
        bug = as_internal_error(error)
        return {"bug": str(bug), "place": bug.place}
