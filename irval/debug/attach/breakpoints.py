"""Breakpoints that last from one launch to the next, and are set in each kernel that they fit."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from attrs import evolve

from irval.debug.attach.hosted import HostedSession
from irval.debug.attach.outlines import Outline
from irval.debug.attach.record import OfferedKernel, Record
from irval.debug.attach.wire import LinkLost
from irval.debug.debuggee import set_breakpoint
from irval.debug.messages import format_item
from irval.debug.prompt import wording
from irval.debug.results import Breakpoint, DebugError, Stop, WorkItem
from irval.debug.running.breakpoints import parse_condition
from irval.debug.session import Session
from irval.debug.symbols.locations import names_file
from irval.text import plural

# No location, a bare line number or an address: these mean something only in one kernel.
_NEEDS_CONTEXT = re.compile(r"[0-9]*|\*.*")


class PersistentBreakpoints:
    def __init__(self) -> None:
        self._points: dict[int, Record] = {}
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
        point = Record(evolve(request, number=number))
        if session:
            try:
                self._set(point, session)
            except DebugError as error:
                if isinstance(error, LinkLost) or not _may_fit_another(request, session):
                    raise
                point.refusal = str(error)
            point.places = {(point.bound.file, point.bound.addresses)} if point.bound else set()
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

    def ignore(self, number: int, count: int) -> None:
        point = self._points[number]
        point.request = evolve(point.request, ignore_count=count)
        if self._session and point.is_set:
            self._session.ignore_hits(number, count)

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

    def begin_command(self) -> None:
        """Forget what became of them in an earlier run of the command."""
        for number, point in self._points.items():
            self._points[number] = Record(
                point.request, point.bound, only_kernel=point.only_kernel, places=point.places
            )

    def bind(
        self,
        outline: Outline,
        is_claimed: Callable[[str], bool],
        locate: Callable[[str, list[str]], Mapping[str, Breakpoint]],
    ) -> Iterator[str]:
        """Place them in a program that has just been built, each by the first kernel that has it."""
        wanted: dict[str, list[Record]] = {}
        for point in self._points.values():
            is_sought = point.request.kind == "breakpoint" and point.request.enabled
            if is_sought and (kernel := next(filter(is_claimed, outline.kernels_with(point.place)), None)):
                wanted.setdefault(kernel, []).append(point)
        for kernel, points in wanted.items():
            found = locate(kernel, [point.request.location for point in points])
            for point in points:
                request = point.request
                if at := found.get(request.location):
                    point.bound = evolve(
                        at, number=request.number, temporary=request.temporary, message=request.message
                    )
                    yield from point.news()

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
            try:
                self._set(point, session)
            except LinkLost:
                raise
            except DebugError as error:
                if str(error) != point.refusal and not point.was_set:
                    point.bound = None
                    yield f"{wording.title(point.request)} stays pending. {error}"
                point.refusal, point.fits[kernel] = str(error), False
            yield from point.news()

    def refresh(self, stop: Stop) -> None:
        """Take the hit counts, and forget those that the session has deleted."""
        assert self._session
        now = {each.number: each for each in self._session.breakpoints}
        for number, point in list(self._points.items()):
            if number in now:
                point.bound = now[number]
                point.request = evolve(point.request, ignore_count=point.bound.ignore_count)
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

    def never_hit(self, why_unlaunched: Callable[[str], str | None]) -> Iterator[str]:
        """A sentence for each that the command ended without. `why_unlaunched` explains a location, if it can."""
        for point in self._points.values():
            if point.is_unhit:
                yield point.miss or f"{point.name} was never hit: {point.why_never_hit(why_unlaunched)}"
            elif point.request.enabled and (count := point.request.ignore_count):
                yield f"{point.name} had {plural(count, 'more hit')} to ignore."

    def left_behind(self) -> Iterator[str]:
        """The same, if the debugger leaves a command that is still running."""
        for point in self._points.values():
            if point.is_unhit:
                yield f"{point.name} was never hit: the debugger left before the command ended."

    def _set(self, point: Record, session: HostedSession) -> None:
        """An OpenCL program has many kernels, so it is no error that a line or a function is not in this one."""
        request = point.request
        is_breakpoint = request.kind == "breakpoint"
        is_anywhere = is_breakpoint and self._kernel.outline is not None and request.location[:1] not in ("", "*")
        if is_anywhere and (misfit := session.misfit(request.location)):
            point.fits[self._kernel] = False
            if self._kernel.is_said_to_have(point.place):
                point.refusal = misfit
            return
        point.bound, point.is_set = set_breakpoint(session, request), True
        point.was_set = True
        if request.ignore_count:
            session.ignore_hits(request.number, request.ignore_count)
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
