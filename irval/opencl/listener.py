"""The process that loads the API while the host starts, and then forks a server for each host process."""

import gc
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from irval.collector import collector_paused
from irval.opencl.core import run
from irval.opencl.native.protocol import SOCKET_NAME
from irval.opencl.processes import blocking, end_with_parent


@contextmanager
def listening(folder: Path) -> Iterator[None]:
    """Inside, hosts can connect to the socket in the folder. Afterwards no server is left."""
    parent = os.getpid()
    with _bound_socket(folder) as connections, blocking({signal.SIGTERM}):
        pid = os.fork()
        if pid == 0:
            _Listener(connections, folder).run(parent)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGTERM)
        os.waitpid(pid, 0)


def _bound_socket(folder: Path) -> socket.socket:
    connections = socket.socket(socket.AF_UNIX)
    descriptor = os.open(folder, os.O_PATH)
    try:
        # The folder's own path may be too long for the address of a socket.
        connections.bind(f"/proc/self/fd/{descriptor}/{SOCKET_NAME}")
    finally:
        os.close(descriptor)
    connections.listen(socket.SOMAXCONN)
    return connections


class _Listener:
    def __init__(self, connections: socket.socket, folder: Path) -> None:
        self._connections = connections
        self._folder = folder
        self._servers: set[int] = set()

    def run(self, parent: int) -> NoReturn:
        try:
            os.setsid()  # The terminal's signals are for the host, which may handle Ctrl-C and go on.
            signal.signal(signal.SIGTERM, lambda _number, _frame: self._end(parent))
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
            end_with_parent(parent, signal.SIGTERM)
            self._prepare_process()
            self._accept_hosts()
        except Exception as error:
            run.report_failure(error)
        finally:
            self._end(parent)

    def _prepare_process(self) -> None:
        nothing = os.open(os.devnull, os.O_RDWR)
        for input_or_output in (0, 1):
            os.dup2(nothing, input_or_output)
        tempfile.tempdir = str(self._folder)  # A server that is killed cannot remove its own files.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # A process that forks must have no threads.

    def _accept_hosts(self) -> None:
        with collector_paused():
            from irval.opencl import server

            server.load_api()
            gc.freeze()
        listener = os.getpid()
        while True:
            connection, _address = self._connections.accept()
            self._servers -= {pid for pid in self._servers if os.waitpid(pid, os.WNOHANG)[0]}
            with connection, blocking({signal.SIGTERM}):
                pid = os.fork()
                if pid == 0:
                    self._connections.close()
                    server.serve(connection, listener)
                os.setpgid(pid, pid)
                self._servers.add(pid)

    def _end(self, parent: int) -> NoReturn:
        for pid in self._servers:
            with suppress(ProcessLookupError, ChildProcessError):
                os.killpg(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        if os.getppid() != parent:  # It was killed, and cannot clean up.
            shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)
