"""The server of one host process. It has a thread for each channel, and ends when the host does."""

import importlib
import os
import pkgutil
import signal
import socket
import struct
import threading
from contextlib import suppress

from irval.opencl import api
from irval.opencl.core import host, run
from irval.opencl.core.calls import serve_next_call
from irval.opencl.core.channel import Channel, HostGone
from irval.opencl.native.protocol import Request
from irval.opencl.processes import end_with_parent

_CREDENTIALS = struct.Struct("iII")  # `struct ucred`: the process, the user and the group.


def load_api() -> None:
    """Each module registers its entry points."""
    for module in pkgutil.iter_modules(api.__path__):
        importlib.import_module(f"{api.__name__}.{module.name}")


def serve(connection: socket.socket, listener: int) -> None:
    """Turn a process that the listener has just forked into the server of the host at the other end.

    The process ends here.
    """
    try:
        os.setpgid(0, 0)  # A compiler that the server starts is in this group, and ends with it.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
        end_with_parent(listener, signal.SIGKILL)
        run.note_connection()
        _read_greeting(connection)
        while sockets := socket.recv_fds(connection, 1, 1)[1]:
            threading.Thread(target=_serve_channel, args=(socket.socket(fileno=sockets[0]),), daemon=True).start()
    except (HostGone, ConnectionError):
        pass
    except Exception as error:
        run.report_failure(error)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)  # A thread may be deep in a kernel.


def _read_greeting(connection: socket.socket) -> None:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    pid, _user, _group = _CREDENTIALS.unpack(credentials)
    channel = Channel(connection)
    host.process = host.Process(
        pid, first_handle=channel.receive_word(), dispatch_table=channel.receive_word(), forks=channel.receive_word()
    )


def _serve_channel(connection: socket.socket) -> None:
    channel = Channel(connection)
    with connection, suppress(HostGone):
        try:
            while True:
                serve_next_call(channel)
        except Exception as error:
            # An error code would blame the host, and the objects may be in any state.
            channel.request(Request.EXIT, run.report_failure(error))
            channel.flush()
