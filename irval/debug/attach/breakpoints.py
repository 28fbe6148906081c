"""Breakpoints that last from one launch to the next, and are set in each kernel that they fit."""

import re
from collections.abc import Iterator

from attrs import define, evolve

from irval.debug.attach.wire import LinkLost
from irval.debug.debuggee import set_breakpoint
from irval.debug.prompt import wording
from irval.debug.results import Breakpoint, DebugError
from irval.debug.running.breakpoints import parse_condition
from irval.debug.session import Session
from irval.debug.symbols.locations import names_file

# No location, a bare line number or an address: these mean something only in one kernel.
_NEEDS_CONTEXT = re.compile(r"[0-9]*|\*.*")


@define
class _Persistent:
    """What the user asked for, and what the latest session that took it made of it (`bound`).

    It `is_set` while the present session has it. `only_kernel` is where a bare line number or an address was first set.
    """

    request: Breakpoint
    bound: Breakpoint | None = None
    is_set: bool = False
    only_kernel: object = None
    earlier_hits: int = 0
    refusal: str = ""

    @property
    def shown(self) -> Breakpoint:
        request, bound = self.request, self.bound or self.request
        hits = self.earlier_hits + (bound.hits if self.is_set else 0)
        return evolve(bound, condition=request.condition, enabled=request.enabled, hits=hits)


class PersistentBreakpoints:
    def __init__(self) -> None:
        self._points: dict[int, _Persistent] = {}
        self._last_number = 0
        self._session: Session | None = None

    def all(self) -> tuple[Breakpoint, ...]:
        return tuple(point.shown for point in self._points.values())

    def add(self, request: Breakpoint) -> Breakpoint:
        """If the present kernel lacks the file or function that it names, it stays pending for a later kernel."""
        parse_condition(request.condition)
        if not (request.location or self._session):
            raise DebugError("No kernel is stopped, so give a location, such as kernel.cl:18.")
        point = _Persistent(evolve(request, number=self._last_number + 1))
        if self._session:
            try:
                self._set(point, self._session)
            except DebugError as error:
                if isinstance(error, LinkLost) or not _may_fit_another(request, self._session):
                    raise
                point.refusal = str(error)
        self._last_number += 1
        self._points[self._last_number] = point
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

    def delete(self, number: int) -> None:
        if self._points.pop(number).is_set and self._session:
            self._session.delete_breakpoint(number)

    def enter(self, session: Session) -> Iterator[str]:
        """Set them in a new launch, and say what is new: where one now is, or why it does not fit."""
        self._session = session
        for point in self._points.values():
            if point.only_kernel not in (None, _identity(session)):
                continue
            before = point.bound
            try:
                bound = self._set(point, session)
            except LinkLost:
                raise
            except DebugError as error:
                if str(error) != point.refusal and before is None:
                    yield f"{wording.title(point.request)} stays pending. {error}"
                point.refusal = str(error)
            else:
                if before is None or (before.path, before.addresses) != (bound.path, bound.addresses):
                    yield from filter(None, [bound.notice, wording.announcement(bound)])

    def refresh(self) -> None:
        """After a stop: take the hit counts, and forget those that the session has deleted."""
        now = {each.number: each for each in self._session.breakpoints} if self._session else {}
        for number, point in list(self._points.items()):
            if number in now:
                point.bound = now[number]
            elif point.is_set:
                del self._points[number]

    def leave(self) -> None:
        """The launch is over. Hit counts carry on into the next."""
        self._session = None
        for point in self._points.values():
            point.earlier_hits, point.is_set = point.shown.hits, False

    def never_set(self) -> Iterator[str]:
        for point in self._points.values():
            if point.bound is None:
                name = f"{wording.title(point.request)} ({point.request.location})"
                yield f"{name} was never hit: it was set in no kernel. {point.refusal}".rstrip()

    def _set(self, point: _Persistent, session: Session) -> Breakpoint:
        request = point.request
        point.bound, point.is_set = set_breakpoint(session, request), True
        if not request.enabled:
            session.change_breakpoint(request.number, enabled=False)
        if request.kind == "breakpoint" and _NEEDS_CONTEXT.fullmatch(request.location):
            point.only_kernel, point.request = _identity(session), evolve(request, location=point.bound.location)
        return point.bound


def _identity(session: Session) -> object:
    return session.kernel_name, session.files


def _may_fit_another(request: Breakpoint, session: Session) -> bool:
    if request.kind == "watchpoint" or _NEEDS_CONTEXT.fullmatch(request.location):
        return False
    name = request.location.rpartition(":")[0] or request.location
    return name not in session.functions and not any(names_file(name, file) for file in session.files)
