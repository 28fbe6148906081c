"""What a check raises or warns of."""

from irval.text import printable


class CheckFailed(AssertionError):
    """A check did not hold. The message says why, with the shaders."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message.rstrip()))


class NothingCompared(UserWarning):
    """A shader ran before and after a pass, but wrote nothing that could have differed."""
