"""The debugger's agent in a host program. The device's runtime loads it only if `IRVAL_DEBUGGER` names a socket."""

import os
import socket
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import Any

from numpy.typing import NDArray

from irval.debug.attach.wire import VERSION, Link, LinkLost, is_own_user
from irval.debug.interception import run_unclaimed
from irval.debug.session import Session
from irval.device.runtime.loader import LoadedKernel
from irval.errors import InternalError, IrvalError, as_internal_error
from irval.launch.model import Launch

_RETRY_SECONDS = 0.02


def offer_launch(
    address: str, kernel: LoadedKernel, launch: Launch, max_steps: int | None
) -> dict[str, NDArray[Any]] | None:
    """The outputs of a launch under the debugger at `address`; None if there is no debugger of this user's there."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(None)  # Whatever the host's default is, the user may think for longer.
    with closing(Link(connection)) as link:
        try:
            connection.connect(address)
            if not is_own_user(connection):
                return None
            link.send(version=VERSION, kernel=kernel.name, process=os.getpid())
            answer = link.receive() or {}
        except (OSError, LinkLost):
            return None
        session = _open(link, kernel, launch, max_steps) if answer.get("claimed") else None
        if session:
            _serve(link, session)
    return session.detach() if session else run_unclaimed(kernel, launch, max_steps)


def _open(link: Link, kernel: LoadedKernel, launch: Launch, max_steps: int | None) -> Session | None:
    """A kernel that cannot be built for debugging should still run as it would have."""
    try:
        session, answer = Session(kernel, launch, max_steps=max_steps), {"result": ""}
    except Exception as error:  # A bug in the debugger must not end the host program.
        session, answer = None, _failure(error)
    with suppress(LinkLost):
        link.send(**answer)
    return session


def _serve(link: Link, session: Session) -> None:
    """Answer calls until the debugger closes the link or dies. A second thread listens while the kernel runs."""
    calls: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
    finished = threading.Event()

    def listen() -> None:
        with suppress(LinkLost):
            while message := link.receive():
                if "interrupt" in message:
                    session.interrupt()
                else:
                    calls.put(message)
        calls.put(None)
        while not finished.wait(_RETRY_SECONDS):  # A call that has not begun to run would miss a single interrupt.
            session.interrupt()

    threading.Thread(target=listen, name="irval debugger", daemon=True).start()
    try:
        with suppress(LinkLost):
            for call in iter(calls.get, None):
                link.send(**_answer(session, call))
    finally:
        finished.set()


def _answer(session: Session, call: dict[str, Any]) -> Mapping[str, object]:
    try:
        if call["name"].startswith("_"):
            raise AttributeError(call["name"])
        member = getattr(session, call["name"])
        if "arguments" not in call:
            return {"result": member}
        return {"result": member(*call["arguments"], **call["keywords"])}
    except Exception as error:  # A bug in the debugger must not end the host program.
        return _failure(error)


def _failure(error: Exception) -> dict[str, Any]:
    if isinstance(error, IrvalError) and not isinstance(error, InternalError):
        return {"error": str(error)}
    bug = as_internal_error(error)
    return {"bug": str(bug), "place": bug.place}
