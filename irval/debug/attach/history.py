"""What one run of the command has built and launched, and so why it ended without what the user asked for."""

from collections.abc import Iterable, Iterator

from irval.debug.attach.breakpoints import PersistentBreakpoints
from irval.debug.attach.command import Command
from irval.debug.attach.outlines import Outline
from irval.debug.attach.reasons import why_unlaunched
from irval.debug.attach.record import OfferedKernel
from irval.debug.attach.remote import RemoteOffer
from irval.device.runtime.job import DEBUGGER_VARIABLE
from irval.text import plural


class History:
    def __init__(self) -> None:
        self._outlines: dict[str, Outline] = {}
        self._launched: set[OfferedKernel] = set()
        self._failed_builds = 0
        self._said: set[str] = set()

    def note_build(self, offer: RemoteOffer) -> Outline | None:
        """Only an OpenCL program has an outline."""
        if offer.program is None and offer.kernel is None:
            self._failed_builds += 1
        if offer.program and offer.program not in self._outlines:
            self._outlines[offer.program] = offer.outline()
        return self._outlines.get(offer.program or "")

    def note_launch(self, kernel: OfferedKernel) -> None:
        self._launched.add(kernel)

    def unsaid(self, notices: Iterable[str]) -> list[str]:
        """Those that no earlier launch gave."""
        news = [notice for notice in notices if notice not in self._said]
        self._said.update(news)
        return news

    def never_reached(self, command: Command, breakpoints: PersistentBreakpoints) -> Iterator[str]:
        """A sentence for each kernel and breakpoint that the command ended without."""
        names = sorted({kernel.name for kernel in self._launched})
        if not names:
            yield f"The command launched no kernel on the simulated GPU.{self._possible_causes(command)}"
        if self._failed_builds:
            yield f"{plural(self._failed_builds, 'build')} failed. The host can read why in the build log."
        for name in command.kernels:
            if names and name not in names:
                yield f"No kernel named {name} was launched. There were: {', '.join(names)}."
        yield from breakpoints.never_hit(lambda location: self._why_unbound(location, command))

    def _possible_causes(self, command: Command) -> str:
        if self._outlines or self._failed_builds:
            return ""
        obstacle = f" For an OpenCL program: {command.obstacle}." if command.obstacle else ""
        return f" The interpreter cannot be debugged, and child processes must inherit {DEBUGGER_VARIABLE}.{obstacle}"

    def _why_unbound(self, location: str, command: Command) -> str | None:
        if not self._outlines:
            return None if self._launched else "no program was built."
        if any(kernel.outline is None for kernel in self._launched):
            return None  # The text of such a kernel is not known.
        outlines = self._outlines.values()
        claimed = {kernel for kernel in self._launched if command.claims(kernel.name)}
        why = why_unlaunched(location, outlines, self._launched)
        if not why and why_unlaunched(location, outlines, claimed):
            return "--kernel left out each launch that had it."
        return why
