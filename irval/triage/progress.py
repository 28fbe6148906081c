"""A progress bar on standard error, which appears only once the work has taken a while."""

import sys
import time

_DELAY, _INTERVAL = 1.0, 0.1  # Seconds.
_WIDTH = 30


class Progress:
    """Counts bytes of input. Without a total it shows how many have been read."""

    def __init__(self) -> None:
        self.total: int | None = None
        self.held = False
        """Set while other output has left a line unfinished, which the bar would overwrite."""
        self._done = 0
        self._start, self._due = 0.0, float("inf")
        self._shown = False

    def start(self, total: int | None) -> None:
        """Until this is called, nothing is drawn."""
        self.total, self._start = total, time.monotonic()
        self._due = self._start + _DELAY

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if now >= self._due and not self.held:
            self._due, self._shown = now + _INTERVAL, True
            self._draw(self._text(now - self._start))

    def clear(self) -> None:
        """Take the bar off the screen, so that other output can use its line."""
        if self._shown:
            self._shown = False
            self._draw("")

    def _text(self, elapsed: float) -> str:
        if not self.total:
            return f"{self._done / 1e6:,.1f} MB read"
        share = min(max(self._done, 1) / self.total, 1.0)
        bar = "#" * int(share * _WIDTH)
        return f"[{bar:-<{_WIDTH}}] {share:4.0%} of {self.total / 1e6:,.1f} MB, {elapsed / share - elapsed:,.0f} s left"

    @staticmethod
    def _draw(text: str) -> None:
        print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
