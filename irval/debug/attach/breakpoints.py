"""Breakpoints that last from one launch to the next, and are set in each kernel that they fit."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from attrs import define, evolve, field

from irval.debug.attach.hosted import HostedSession
from irval.debug.attach.outlines import Outline
from irval.debug.attach.wire import LinkLost
from irval.debug.debuggee import set_breakpoint
from irval.debug.messages import format_item
from irval.debug.prompt import wording
from irval.debug.results import Breakpoint, DebugError, Stop, WorkItem
from irval.debug.running.breakpoints import parse_condition
from irval.debug.session import Session
from irval.debug.symbols.locations import names_file

# No location, a bare line number or an address: these mean something only in one kernel.
_NEEDS_CONTEXT = re.compile(r"[0-9]*|\*.*")


class OfferedKernel(NamedTuple):
    """Only a kernel of an OpenCL program has an `outline`."""

    name: str
    outline: Outline | None


@define
class _Persistent:
    """What the user asked for, and what the latest session that took it made of it (`bound`).

    It `is_set` while the present session has it. `only_kernel` is where an address, or a line of no named file, was
    first set. `fits` says of OpenCL kernels whether it may be in them. `places` are those that the user was told of.
    `miss` says why launches that had it ended without it, `refusal` why others did not take it, and `absence` that some
    lacked the chosen work item.
    """

    request: Breakpoint
    bound: Breakpoint | None = None
    is_set: bool = False
    only_kernel: object = None
    earlier_hits: int = 0
    fits: dict[OfferedKernel, bool] = field(factory=dict)
    places: set[object] = field(factory=set)
    miss: str = ""
    was_reached: bool = False
    refusal: str = ""
    absence: str = ""

    def may_fit(self, kernel: OfferedKernel) -> bool:
        if kernel.outline is None:
            return True
        if kernel not in self.fits:
            self.fits[kernel] = self.request.kind == "watchpoint" or kernel.outline.may_hold(self.request.location)
        return self.fits[kernel]

    @property
    def shown(self) -> Breakpoint:
        request, bound = self.request, self.bound or self.request
        hits = self.earlier_hits + (bound.hits if self.is_set else 0)
        return evolve(bound, condition=request.condition, enabled=request.enabled, hits=hits)


class PersistentBreakpoints:
    def __init__(self) -> None:
        self._points: dict[int, _Persistent] = {}
        self._last_number = 0
        self._session: HostedSession | None = None
        self._kernel = OfferedKernel("", None)

    def all(self) -> tuple[Breakpoint, ...]:
        return tuple(point.shown for point in self._points.values())

    def add(self, request: Breakpoint) -> Breakpoint:
        """If the present kernel lacks what it names, it stays pending for a later kernel."""
        parse_condition(request.condition)
        session, number = self._session, request.number or self._last_number + 1
        if not (request.location or session):
            raise DebugError("No kernel is stopped, so give a location, such as kernel.cl:18.")
        if session and self._kernel.outline and request.kind == "breakpoint" and request.location.isdecimal():
            listing = session.source()
            request = evolve(request, location=f"{listing.path or listing.file}:{request.location}")
        point = _Persistent(evolve(request, number=number))
        if session:
            try:
                self._set(point, session)
            except DebugError as error:
                if isinstance(error, LinkLost) or not _may_fit_another(request, session):
                    raise
                point.refusal = str(error)
        self._last_number = max(self._last_number, number)
        self._points[number] = point
        return evolve(point.shown, notice=point.refusal or point.shown.notice)

    def change(self, number: int, enabled: bool | None, condition: str | None) -> None:
        point = self._points[number]
        parse_condition(condition)
        if self._session and point.is_set:
            self._session.change_breakpoint(number, enabled=enabled, condition=condition)
        if enabled is not None:
            point.request = evolve(point.request, enabled=enabled)
        if condition is not None:
            point.request = evolve(point.request, condition=condition or None)
            point.fits.clear()  # The old one may have named a variable that a kernel lacks.

    def delete(self, number: int) -> None:
        if self._points.pop(number).is_set and self._session:
            with suppress(LinkLost):
                self._session.delete_breakpoint(number)

    def may_fit(self, kernel: OfferedKernel) -> bool:
        return any(point.request.enabled and point.may_fit(kernel) for point in self._points.values())

    def are_in_force(self) -> bool:
        return any(point.request.enabled and point.is_set for point in self._points.values())

    def note_absence(self, kernel: OfferedKernel, item: WorkItem) -> None:
        """A launch of this kernel lacks the chosen work item."""
        for point in self._points.values():
            if point.may_fit(kernel):
                point.absence = f"no launch that could have hit it had a work item {format_item(item)}."

    def enter(self, session: HostedSession, kernel: OfferedKernel) -> None:
        self._session, self._kernel = session, kernel

    def set_all(self) -> Iterator[str]:
        """Set them in the new launch, and say what is new: where one now is, or why it does not fit."""
        session, kernel = self._session, self._kernel
        assert session
        for point in self._points.values():
            if point.only_kernel not in (None, _identity(session)) or not point.may_fit(kernel):
                point.fits[kernel] = False
                continue
            known = set(point.places)
            try:
                self._set(point, session)
            except LinkLost:
                raise
            except DebugError as error:
                if str(error) != point.refusal and point.bound is None:
                    yield f"{wording.title(point.request)} stays pending. {error}"
                point.refusal, point.fits[kernel] = str(error), False
            if point.bound and point.places != known:
                yield from filter(None, [point.bound.notice, wording.announcement(point.bound)])

    def refresh(self, stop: Stop) -> None:
        """Take the hit counts, and forget those that the session has deleted."""
        assert self._session
        now = {each.number: each for each in self._session.breakpoints}
        for number, point in list(self._points.items()):
            if number in now:
                point.bound = now[number]
            elif point.is_set:
                del self._points[number]
        misses = self._session.misses() if stop.is_final else {}
        for number, (was_reached, why) in misses.items():
            if was_reached or not self._points[number].was_reached:
                self._points[number].was_reached, self._points[number].miss = was_reached, why

    def leave(self) -> None:
        """The launch is over. Hit counts carry on into the next."""
        self._session = None
        for point in self._points.values():
            point.earlier_hits, point.is_set = point.shown.hits, False

    def never_hit(self, why_unbound: Callable[[str], str | None]) -> Iterator[str]:
        """A sentence for each that the command ended without. `why_unbound` explains a location, if it can."""
        for point in self._points.values():
            request = point.request
            if point.earlier_hits or not request.enabled:
                continue
            why = why_unbound(request.location) if request.kind == "breakpoint" and not point.bound else None
            unset = "its launch did not end." if point.bound else f"it was set in no kernel. {point.refusal}".rstrip()
            name = f"{wording.title(request)} ({request.location})"
            yield point.miss or f"{name} was never hit: {why or point.absence or unset}"

    def _set(self, point: _Persistent, session: HostedSession) -> None:
        """An OpenCL program has many kernels, so it is no error that a line or a function is not in this one."""
        request = point.request
        is_breakpoint = request.kind == "breakpoint"
        is_anywhere = is_breakpoint and self._kernel.outline is not None and request.location[:1] not in ("", "*")
        if is_anywhere and (misfit := session.misfit(request.location)):
            point.refusal, point.fits[self._kernel] = misfit, False
            return
        point.bound, point.is_set = set_breakpoint(session, request), True
        point.places.add((point.bound.file, point.bound.addresses))
        if not request.enabled:
            session.change_breakpoint(request.number, enabled=False)
        if is_breakpoint and not is_anywhere and _NEEDS_CONTEXT.fullmatch(request.location):
            point.only_kernel, point.request = _identity(session), evolve(request, location=point.bound.location)


def _identity(session: Session) -> object:
    return session.kernel_name, session.files


def _may_fit_another(request: Breakpoint, session: Session) -> bool:
    if request.kind == "watchpoint" or _NEEDS_CONTEXT.fullmatch(request.location):
        return False
    name = request.location.rpartition(":")[0] or request.location
    return name not in session.functions and not any(names_file(name, file) for file in session.files)
