"""The client's breakpoints. It sends each kind as a whole list, perhaps before there is a kernel to set them in."""

from collections.abc import Iterator
from itertools import count

from attrs import define, evolve

from irval.debug.dap.protocol import Arguments, Json, without_nulls
from irval.debug.dap.view import FrameChoice, View
from irval.debug.debuggee import set_breakpoint
from irval.debug.results import Breakpoint, DebugError

_NOT_LAUNCHED = "The kernel is not loaded yet."


@define
class _Requested:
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

    def in_source(self, arguments: Arguments, first_line: int) -> Json:
        source = arguments.part("source")
        path = source.get("path", str) or source.need("name", str)
        requests = [
            _request(each, f"{path}:{each.need('line', int) + 1 - first_line}")
            for each in arguments.parts("breakpoints")
        ]
        return self._replace(f"source {path}", requests)

    def at_functions(self, arguments: Arguments) -> Json:
        points = arguments.parts("breakpoints")
        return self._replace("functions", [_request(each, each.need("name", str)) for each in points])

    def at_instructions(self, arguments: Arguments) -> Json:
        points = arguments.parts("breakpoints")
        return self._replace("code", [_request(each, f"*{each.address('instructionReference'):#x}") for each in points])

    def on_data(self, arguments: Arguments) -> Json:
        points = arguments.parts("breakpoints")
        if any(each.get("accessType", str) not in (None, "write") for each in points):
            raise DebugError("Only writes can be watched.")
        requests = [evolve(_request(each, each.need("dataId", str)), kind="watchpoint") for each in points]
        return self._replace("data", requests)

    def describe_data(self, view: View, arguments: Arguments) -> Json:
        try:
            if arguments.get("variablesReference", int):
                where, value, expression = view.child(arguments)
            else:
                where, expression = view.place(arguments), arguments.need("name", str)
                value = view.session.evaluate(expression)
            if value.address is None and not value.problem:
                raise DebugError(f"{expression} is not in memory, so it cannot be watched.")
        except DebugError as error:
            return {"dataId": None, "description": str(error)}
        name = f"{expression} #{len(self._data) + 1}"
        self._data[name] = where, expression
        return {"dataId": name, "description": expression, "accessTypes": ["write"], "canPersist": False}

    def _all(self) -> list[_Requested]:
        return [requested for listed in self._lists.values() for requested in listed]

    def _replace(self, key: str, requests: list[Breakpoint]) -> Json:
        """Those that are in both the old list and the new keep their numbers and hit counts."""
        old, new = self._lists.get(key, []), []
        for request in requests:
            kept = next((index for index, requested in enumerate(old) if requested.request == request), None)
            new.append(self._bind(_Requested(request, next(self._numbers))) if kept is None else old.pop(kept))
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


def _request(arguments: Arguments, location: str) -> Breakpoint:
    return Breakpoint(0, "breakpoint", location, condition=arguments.get("condition", str) or None)
