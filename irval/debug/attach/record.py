"""What has become of one breakpoint, over all the builds and launches of a command."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from attrs import define, evolve, field

from irval.debug.attach.outlines import Location, Outline
from irval.debug.prompt import wording
from irval.debug.results import Breakpoint


class OfferedKernel(NamedTuple):
    """Only a kernel of an OpenCL program has an `outline`."""

    name: str
    outline: Outline | None

    def is_said_to_have(self, place: Location) -> bool:
        return self.outline is not None and self.name in self.outline.kernels_with(place)


@define
class Record:
    """What the user asked for, and what has become of it."""

    request: Breakpoint
    bound: Breakpoint | None = None
    """What the latest build or session that has it made of it."""
    is_set: bool = False
    """Whether the present session has it."""
    was_set: bool = False
    only_kernel: object = None
    """Where an address, or a line of no named file, was first set."""
    earlier_hits: int = 0
    fits: dict[OfferedKernel, bool] = field(factory=dict)
    """Whether it may be in each OpenCL kernel."""
    places: set[object] = field(factory=set)
    """Those that the user was told of."""
    miss: str = ""
    """Why launches that had it ended without it."""
    was_reached: bool = False
    refusal: str = ""
    """Why a launch did not take it."""
    absence: str = ""
    """That launches lacked the chosen work item."""

    @property
    def place(self) -> Location:
        return Location.parse(self.request.location)

    @property
    def is_unhit(self) -> bool:
        return self.request.enabled and not self.earlier_hits

    @property
    def name(self) -> str:
        return f"{wording.title(self.request)} ({self.request.location})"

    def news(self) -> Iterator[str]:
        """Where it is bound, unless the user has been told."""
        if self.bound and (place := (self.bound.file, self.bound.addresses)) not in self.places:
            self.places.add(place)
            yield from filter(None, [self.bound.notice, wording.announcement(self.bound)])

    def why_never_hit(self, why_unlaunched: Callable[[str], str | None]) -> str:
        if self.was_set:
            return "its launch did not end."
        if self.refusal:
            return f"it was set in no kernel. {self.refusal}"
        why = why_unlaunched(self.request.location) if self.request.kind == "breakpoint" else None
        return why or self.absence or "no launch had it while it was in force."

    def may_fit(self, kernel: OfferedKernel) -> bool:
        if kernel.outline is None:
            return True
        if kernel not in self.fits:
            self.fits[kernel] = self.request.kind == "watchpoint" or kernel.outline.may_hold(self.place)
        return self.fits[kernel]

    @property
    def shown(self) -> Breakpoint:
        request, bound = self.request, self.bound or self.request
        hits = self.earlier_hits + (bound.hits if self.is_set else 0)
        return evolve(
            bound, condition=request.condition, enabled=request.enabled, hits=hits, ignore_count=request.ignore_count
        )
