"""A launch's `printf` text, which the host gets once however often the launch begins."""

from collections import Counter
from collections.abc import Callable


class Transcript:
    def __init__(self, on_text: Callable[[str], object]) -> None:
        self._on_text = on_text
        self._given: list[str] = []
        self._expected = ""
        """What the host has had, and the present run has yet to print."""

    def rewind(self) -> None:
        self._expected = "".join(self._given)

    def write(self, text: str) -> None:
        shared = min(len(text), len(self._expected))
        if text[:shared] == self._expected[:shared]:
            text, self._expected = text[shared:], self._expected[shared:]
        else:
            text = self._new_lines(text)
        if text:
            self._given.append(text)
            self._on_text(text)

    def _new_lines(self, text: str) -> str:
        """Stops change the order in which work items print, and `set var` what they print."""
        expected, new = Counter(self._expected.splitlines(keepends=True)), []
        for line in text.splitlines(keepends=True):
            if expected[line]:
                expected[line] -= 1
            else:
                new.append(line)
        self._expected = "".join(expected.elements())
        return "".join(new)
