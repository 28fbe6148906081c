"""The client's breakpoints. It sends each kind as a whole list, perhaps before there is a kernel to set them in."""

from collections.abc import Iterator
from itertools import count

from attrs import define, evolve

from irval.debug.dap import requests
from irval.debug.dap.protocol import Json, without_nulls
from irval.debug.dap.view import FrameChoice, View
from irval.debug.debuggee import set_breakpoint
from irval.debug.results import Breakpoint, DebugError

_NOT_LAUNCHED = "The kernel is not loaded yet."


@define
class _Requested:
    """What the client asked for. `bound` is the session's breakpoint for it, or else `refusal` says why none is."""

    request: Breakpoint
    number: int
    bound: Breakpoint | None = None
    refusal: str = _NOT_LAUNCHED


class Breakpoints:
    def __init__(self) -> None:
        self._view: View | None = None
        self._lists: dict[str, list[_Requested]] = {}
        self._numbers = count(1)
        self._data: dict[str, tuple[FrameChoice, str]] = {}

    def attach(self, view: View) -> Iterator[Json]:
        """Set those that came before the launch, and give each as it now is."""
        self._view = view
        for requested in self._all():
            self._bind(requested)
            yield self._shown(requested)

    def lost(self) -> Iterator[Json]:
        """The watchpoints that the session has deleted, because their memory is gone."""
        numbers = {point.number for point in self._view.session.breakpoints} if self._view else set()
        for requested in self._all():
            if requested.bound and requested.number not in numbers:
                requested.bound, requested.refusal = None, "The variable no longer exists."
                yield self._shown(requested)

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
        self._data[name] = where, expression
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
            new.append(kept or self._bind(_Requested(point, next(self._numbers))))
        for requested in old:
            if self._view and requested.bound:
                self._view.session.delete_breakpoint(requested.number)
        self._lists[key] = new
        return {"breakpoints": [self._shown(requested) for requested in new]}

    def _bind(self, requested: _Requested) -> _Requested:
        if self._view is None:
            return requested
        request = evolve(requested.request, number=requested.number)
        try:
            if request.kind == "watchpoint":
                if request.location not in self._data:
                    raise DebugError("That dataId is not from this session. Set the data breakpoint again.")
                where, expression = self._data[request.location]
                self._view.select(where)
                request = evolve(request, location=expression)
            requested.bound = set_breakpoint(self._view.session, request)
        except DebugError as error:
            requested.refusal = str(error)
        return requested

    def _shown(self, requested: _Requested) -> Json:
        bound = requested.bound
        if bound is None or self._view is None:
            reason = "failed" if self._view else "pending"
            return {"id": requested.number, "verified": False, "message": requested.refusal, "reason": reason}
        address = f"{bound.addresses[0]:#x}" if bound.addresses else None
        where = self._view.source(bound.file, bound.path, bound.line)
        return without_nulls(
            id=requested.number, verified=True, message=bound.notice, instructionReference=address, **where
        )


def _request(location: str, condition: str) -> Breakpoint:
    return Breakpoint(0, "breakpoint", location, condition=condition or None)
