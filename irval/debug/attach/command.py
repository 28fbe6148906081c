"""The command to debug, and how to run it."""

from collections.abc import Collection, Mapping, Sequence

from attrs import field, frozen


@frozen
class Command:
    """`kernels` are the names to claim; none means all. `environment` adds to the debugger's own.

    The OpenCL platform lies above the debugger, and fills in the last two: the words that run a command on it, and why
    OpenCL programs cannot reach it, if so. `target` and `max_steps` are for the platform.
    """

    words: Sequence[str]
    kernels: Collection[str] = ()
    check: bool = False
    target: str | None = None
    max_steps: int | None = None
    folder: str | None = None
    environment: Mapping[str, str] = field(factory=dict)
    wrapper: Sequence[str] = ()
    obstacle: str = ""

    def claims(self, kernel: str) -> bool:
        return not self.kernels or kernel in self.kernels
