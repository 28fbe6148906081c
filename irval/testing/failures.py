"""What a check raises or warns of."""

from irval.text import printable


class CheckFailed(AssertionError):
    """A check of `irval.testing` did not hold. The message says why, and shows the shaders."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message.rstrip()))


class NothingCompared(UserWarning):
    """The warning that a shader ran before and after a pass, but wrote nothing that could have differed."""
