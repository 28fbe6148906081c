"""The progress bar on standard error."""

from __future__ import annotations

import os
import sys
import time
from typing import TYPE_CHECKING, NoReturn, Self, TextIO

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY_SECONDS = 1.0
BYTES = "B"


def is_terminal(stream: TextIO) -> bool:
    """Whether a stream goes to a terminal that can redraw a line and show colour."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


class Progress:
    """A bar that appears only on a terminal, and only once the work has taken a while. Without a total, it counts.

    Call `clear` before writing to the terminal. Leaving a `with` block wipes the bar for good.
    """

    def __init__(self, unit: str, total: int | None = None) -> None:
        self.on_terminal = is_terminal(sys.stderr)
        self.total = total
        self.paused = False
        """Set this while other output has left a line unfinished, which the bar would overwrite."""
        self._unit = unit
        self._done = 0
        self._status = ""
        self._appears_at = time.monotonic() + DELAY_SECONDS
        self._bar: tqdm[NoReturn] | None = None

    def advance(self, count: int = 1, status: str = "") -> None:
        """Count more work as done. `status` is shown after the figures, until there is another."""
        self._done += count
        self._status = status or self._status
        if not self.on_terminal or self.paused or time.monotonic() < self._appears_at:
            return
        if self._bar is None:
            self._bar = self._open_bar()
        self._bar.set_postfix_str(self._status, refresh=not count and bool(status))
        self._bar.update(self._done - self._bar.n)

    def clear(self) -> None:
        """Take the bar off the screen until the work next advances, so that other output can use its line."""
        if self._bar is not None and not self.paused:
            self._bar.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def _open_bar(self) -> tqdm[NoReturn]:
        from tqdm import tqdm  # A short run never pays for loading it.

        tqdm.monitor_interval = 0  # Its monitor is a thread, which would draw at any time and make forking unsafe.
        return tqdm(
            total=self.total,
            initial=self._done,
            unit=self._unit,
            unit_scale=self._unit == BYTES,
            postfix=self._status,
            miniters=1,
            dynamic_ncols=True,
            leave=False,
        )
