"""Running the kernel on a thread of its own, so that the adapter can still answer."""

import threading
from collections.abc import Callable

from irval.debug.results import Stop
from irval.debug.session import Session

_RETRY_SECONDS = 0.01


class BackgroundRun:
    """One call that runs the kernel. Until `result` has returned, nothing else may touch the session."""

    def __init__(self, session: Session, call: Callable[[], Stop], on_end: Callable[["BackgroundRun"], object]) -> None:
        self.is_free_run = call in (session.run, session.resume)
        self._session = session
        self._outcome: Stop | Exception = RuntimeError("the kernel's thread died")
        self._thread = threading.Thread(target=self._run, args=(call, on_end), name="kernel", daemon=True)
        self._thread.start()

    def result(self) -> Stop:
        """Stops the kernel if it is still running. Raises what the call raised."""
        while self._thread.is_alive():
            self._session.interrupt()  # Again and again, since it does nothing until the call has begun to run.
            self._thread.join(_RETRY_SECONDS)
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def _run(self, call: Callable[[], Stop], on_end: Callable[["BackgroundRun"], object]) -> None:
        try:
            self._outcome = call()
        except Exception as error:  # It is the adapter's to report.
            self._outcome = error
        on_end(self)
