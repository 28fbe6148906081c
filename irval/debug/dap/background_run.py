"""Running kernels on a thread of their own, so that the adapter can still answer."""

import threading
from collections.abc import Callable

from irval.debug.debuggee import Debuggee, Reports
from irval.debug.results import Stop

_RETRY_SECONDS = 0.01


class BackgroundRun:
    """It follows `reports` to a stop, or to their end. Until `result` has returned, nothing else may use the debuggee.

    `on_news` is called on the run's thread, with each sentence and each end of a kernel.
    """

    def __init__(
        self,
        debuggee: Debuggee,
        reports: Reports,
        on_news: Callable[[Stop | str], object],
        on_end: Callable[["BackgroundRun"], object],
        is_step: bool,
    ) -> None:
        self.reports = reports
        self.is_step = is_step
        self.is_parked = False
        """Whether it was halted while no kernel was under debug. Another run can then go on with its `reports`."""
        self._debuggee = debuggee
        self._on_news = on_news
        self._is_halting = False
        self._outcome: Stop | Exception | None = None
        self._thread = threading.Thread(target=self._run, args=(on_end,), name="kernel", daemon=True)
        self._thread.start()

    def result(self) -> Stop | None:
        """Halts the run, and gives the stop, unless it has ended or is parked. Raises what the run raised."""
        self._is_halting = True
        while self._thread.is_alive():
            self._debuggee.halt(or_next=False)  # Again and again, since it does nothing until a kernel runs.
            self._thread.join(_RETRY_SECONDS)
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def _run(self, on_end: Callable[["BackgroundRun"], object]) -> None:
        try:
            for report in self.reports:
                if isinstance(report, Stop) and not report.is_final:
                    self._outcome = report
                elif report:
                    self._on_news(report)
                elif self._is_halting:
                    self.is_parked = True
                    break
        except Exception as error:  # It is the adapter's to report.
            self._outcome = error
        on_end(self)
