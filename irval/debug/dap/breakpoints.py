"""The client's breakpoints. It sends each kind as a whole list, perhaps before there is a kernel to set them in."""

from collections.abc import Iterator
from itertools import count

from attrs import define, evolve, field

from irval.debug.dap import requests
from irval.debug.dap.protocol import Json, without_nulls
from irval.debug.dap.sources import Sources
from irval.debug.dap.view import FrameChoice, View
from irval.debug.debuggee import Debuggee
from irval.debug.results import Breakpoint, DebugError

_PENDING = "No kernel that has this place has been built yet."


@define
class _Requested:
    """What the client asked for, what the debuggee has made of it, and what the client is told of that."""

    request: Breakpoint
    number: int
    added: Breakpoint | None = None
    shown: Json = field(factory=dict)

    def leave_unverified(self, reason: str, message: str) -> None:
        self.shown = {"id": self.number, "verified": False, "message": message, "reason": reason}


class Breakpoints:
    def __init__(self) -> None:
        self._launched: tuple[Debuggee, Sources] | None = None
        self._lists: dict[str, list[_Requested]] = {}
        self._numbers = count(1)
        self._data: dict[str, tuple[View, FrameChoice, str]] = {}

    def attach(self, debuggee: Debuggee, sources: Sources) -> Iterator[Json]:
        """Set those that came before the launch, and give each as it now is."""
        self._launched = debuggee, sources
        for requested in self._all():
            yield self._add(requested).shown

    def changes(self) -> Iterator[Json]:
        """Those that a kernel has taken since, and the watchpoints that are deleted because their memory is gone."""
        now = {point.number: point for point in self._launched[0].breakpoints} if self._launched else {}
        for requested in self._all():
            before, point = requested.added, now.get(requested.number)
            if before and point is None:
                requested.added = None
                requested.leave_unverified("failed", "The variable no longer exists.")
                yield requested.shown
            elif before and point and _place(point) != _place(before):
                self._show(requested, point)
                yield requested.shown

    def in_source(self, arguments: requests.SetBreakpoints, client: requests.Initialize) -> Json:
        path = client.path_from_client(arguments.source.path) or arguments.source.name
        if not path:
            raise DebugError("`source` needs a `path` or a `name`.")
        wanted = arguments.breakpoints or map(requests.SourceBreakpoint, arguments.lines)
        points = [_request(f"{path}:{each.line - client.line_shift}", each.condition) for each in wanted]
        return self._replace(f"source {path}", points)

    def at_functions(self, arguments: requests.SetFunctionBreakpoints) -> Json:
        return self._replace("functions", [_request(each.name, each.condition) for each in arguments.breakpoints])

    def at_instructions(self, arguments: requests.SetInstructionBreakpoints) -> Json:
        points = [
            _request(f"*{each.instruction_reference + each.offset:#x}", each.condition)
            for each in arguments.breakpoints
        ]
        return self._replace("code", points)

    def on_data(self, arguments: requests.SetDataBreakpoints) -> Json:
        points = [
            evolve(
                _request(each.data_id, each.condition),
                kind="watchpoint",
                access=requests.ACCESS_TYPES[each.access_type],
            )
            for each in arguments.breakpoints
        ]
        return self._replace("data", points)

    def describe_data(self, view: View, arguments: requests.DataBreakpointInfo) -> Json:
        try:
            if arguments.variables_reference:
                where, value, expression = view.child(arguments.variables_reference, arguments.name)
            else:
                where, expression = view.select_frame(arguments.frame_id), arguments.name
                value = view.session.evaluate(expression)
            if value.address is None and not value.problem:
                raise DebugError(f"{expression} is not in memory, so it cannot be watched.")
        except DebugError as error:
            return {"dataId": None, "description": str(error)}
        name = f"{expression} #{len(self._data) + 1}"
        self._data[name] = view, where, expression
        return {
            "dataId": name,
            "description": expression,
            "accessTypes": list(requests.ACCESS_TYPES),
            "canPersist": False,
        }

    def _all(self) -> list[_Requested]:
        return [requested for listed in self._lists.values() for requested in listed]

    def _replace(self, key: str, points: list[Breakpoint]) -> Json:
        """Those that are in both the old list and the new keep their numbers and hit counts."""
        old, new = self._lists.get(key, []), []
        for point in points:
            kept = next((requested for requested in old if requested.request == point), None)
            if kept:
                old.remove(kept)
            new.append(kept or self._add(_Requested(point, next(self._numbers))))
        for requested in old:
            if self._launched and requested.added:
                self._launched[0].delete(requested.number)
        self._lists[key] = new
        return {"breakpoints": [requested.shown for requested in new]}

    def _add(self, requested: _Requested) -> _Requested:
        requested.leave_unverified("pending", _PENDING)
        if self._launched is None:
            return requested
        request = evolve(requested.request, number=requested.number)
        try:
            if request.kind == "watchpoint":
                if request.location not in self._data:
                    raise DebugError("That dataId is not from this session. Set the data breakpoint again.")
                view, where, expression = self._data[request.location]
                view.select(where)
                request = evolve(request, location=expression)
            self._show(requested, self._launched[0].add(request))
        except DebugError as error:
            requested.leave_unverified("failed", str(error))
        return requested

    def _show(self, requested: _Requested, point: Breakpoint) -> None:
        assert self._launched
        debuggee, sources = self._launched
        requested.added = point
        if point.kind == "breakpoint" and not point.addresses:
            requested.leave_unverified("pending", point.notice or _PENDING)
            return
        address = f"{point.addresses[0]:#x}" if point.addresses else None
        try:
            where = sources.place(debuggee.session, point.file, point.path, point.line)
        except DebugError:  # There is no session while a command builds its programs.
            where = sources.place_unlaunched(point.path, point.line)
        requested.shown = without_nulls(
            id=requested.number, verified=True, message=point.notice, instructionReference=address, **where
        )


def _place(point: Breakpoint) -> object:
    return bool(point.addresses), point.file, point.line


def _request(location: str, condition: str) -> Breakpoint:
    return Breakpoint(0, "breakpoint", location, condition=condition or None)
