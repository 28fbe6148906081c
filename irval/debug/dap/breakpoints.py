"""The client's breakpoints. It sends each kind as a whole list, perhaps before there is a kernel to set them in."""

from collections.abc import Iterator
from itertools import count

from attrs import define, evolve

from irval.debug.dap.protocol import Arguments, Json, present
from irval.debug.dap.view import Place, View
from irval.debug.prompt.debuggee import place
from irval.debug.results import Breakpoint, DebugError

_NOT_LAUNCHED = "The kernel is not loaded yet."


@define
class _Wanted:
    request: Breakpoint
    number: int
    bound: Breakpoint | None = None
    refusal: str = _NOT_LAUNCHED


class Breakpoints:
    def __init__(self) -> None:
        self._view: View | None = None
        self._lists: dict[str, list[_Wanted]] = {}
        self._numbers = count(1)
        self._data: dict[str, tuple[Place, str]] = {}

    def attach(self, view: View) -> Iterator[Json]:
        """Set those that came before the launch, and give each as it now is."""
        self._view = view
        for wanted in self._all():
            self._bind(wanted)
            yield self._shown(wanted)

    def lost(self) -> Iterator[Json]:
        """The watchpoints that the session has deleted, because their memory is gone."""
        numbers = {point.number for point in self._view.session.breakpoints} if self._view else set()
        for wanted in self._all():
            if wanted.bound and wanted.number not in numbers:
                wanted.bound, wanted.refusal = None, "The variable no longer exists."
                yield self._shown(wanted)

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

    def _all(self) -> list[_Wanted]:
        return [wanted for listed in self._lists.values() for wanted in listed]

    def _replace(self, key: str, requests: list[Breakpoint]) -> Json:
        """Those that are in both the old list and the new keep their numbers and hit counts."""
        old, new = self._lists.get(key, []), []
        for request in requests:
            kept = next((index for index, wanted in enumerate(old) if wanted.request == request), None)
            new.append(self._bind(_Wanted(request, next(self._numbers))) if kept is None else old.pop(kept))
        for wanted in old:
            if self._view and wanted.bound:
                self._view.session.delete_breakpoint(wanted.number)
        self._lists[key] = new
        return {"breakpoints": [self._shown(wanted) for wanted in new]}

    def _bind(self, wanted: _Wanted) -> _Wanted:
        if self._view is None:
            return wanted
        request = evolve(wanted.request, number=wanted.number)
        try:
            if request.kind == "watchpoint":
                if request.location not in self._data:
                    raise DebugError("That dataId is not from this session. Set the data breakpoint again.")
                where, expression = self._data[request.location]
                self._view.go_to(where)
                request = evolve(request, location=expression)
            wanted.bound = place(self._view.session, request)
        except DebugError as error:
            wanted.refusal = str(error)
        return wanted

    def _shown(self, wanted: _Wanted) -> Json:
        bound = wanted.bound
        if bound is None or self._view is None:
            reason = "failed" if self._view else "pending"
            return {"id": wanted.number, "verified": False, "message": wanted.refusal, "reason": reason}
        address = f"{bound.addresses[0]:#x}" if bound.addresses else None
        where = self._view.source(bound.file, bound.path, bound.line)
        return present(id=wanted.number, verified=True, message=bound.notice, instructionReference=address, **where)


def _request(arguments: Arguments, location: str) -> Breakpoint:
    return Breakpoint(0, "breakpoint", location, condition=arguments.get("condition", str) or None)
