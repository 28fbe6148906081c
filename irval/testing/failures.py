"""What a check raises or warns of."""

from irval.text import printable

NO_BUILD = "it needs a build of Mesa: pass --mesa=BUILD"
"""Why a test is skipped."""


class CheckFailed(AssertionError):
    """A check of `irval.testing` did not hold. The message says why, and shows the shaders."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message.rstrip()))


class Untestable(CheckFailed):
    """A shader cannot be given to Mesa, or its result cannot be read. That says nothing about a pass."""


class NothingCompared(UserWarning):
    """The warning that a shader ran before and after a pass, but wrote nothing that could have differed."""
