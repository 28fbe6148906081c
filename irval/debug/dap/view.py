"""The stopped kernel as a client sees it: threads, frames, scopes and variables, under numbers that it can send back.

A thread is a work item, and its id is 1 plus its linear global id. Only the current work group is listed, so that a
launch of millions costs no more than a launch of one group.
"""

import math
import os
import re
from collections.abc import Sequence
from itertools import count
from typing import Literal, TypeAlias

import numpy as np
from attrs import frozen

from irval.debug.dap.protocol import Arguments, Json, without_nulls
from irval.debug.messages import format_item
from irval.debug.results import DebugError, Value, WorkItem
from irval.debug.session import Session

_Scope: TypeAlias = Literal["Arguments", "Locals", "Work item", "Registers"]
_SCOPE_HINTS: dict[_Scope, str | None] = {
    "Locals": "locals",
    "Arguments": "arguments",
    "Work item": None,
    "Registers": "registers",
}
_WORK_ITEM_NAMES = ("$global_id", "$local_id", "$group_id", "$lane")


@frozen
class FrameChoice:
    """A frame of a work item. Without one, expressions see only the launch's buffers."""

    item: WorkItem | None
    level: int = 0


@frozen
class _Parent:
    """What a `variablesReference` stands for. `path` is an expression for a value."""

    place: FrameChoice
    contents: _Scope | Value
    path: str = ""


class View:
    """`first_line` is the client's number for a file's first line, and `first_column` likewise."""

    def __init__(self, session: Session, first_line: int, first_column: int) -> None:
        self.session = session
        self.line_shift = first_line - 1
        self._first_column = first_column
        self._numbers = count(1)
        self._frames: dict[int, FrameChoice] = {}
        self._parents: dict[int, _Parent] = {}
        self._owners: dict[str, WorkItem | None] = {}
        self._group: list[WorkItem] = []
        self.forget_references()

    def forget_references(self) -> None:
        """The kernel has moved. Numbers are never reused, so that a stale one is refused rather than misread."""
        self._frames.clear()
        self._parents.clear()
        self._owners.clear()
        item, sizes = self.session.work_item or (0, 0, 0), self.session.local_size
        x, y, z = (index - index % size for index, size in zip(item, sizes, strict=True))
        self._group = [(x + i, y + j, z + k) for k, j, i in np.ndindex(sizes[::-1])]

    def thread_id(self, item: WorkItem) -> int:
        return 1 + int(np.ravel_multi_index(item, self.session.global_size, order="F"))

    def work_item(self, arguments: Arguments) -> WorkItem:
        thread, sizes = arguments.need("threadId", int), self.session.global_size
        if not 1 <= thread <= math.prod(sizes):
            raise DebugError(f"There is no thread {thread}. The work items are threads 1 to {math.prod(sizes)}.")
        x, y, z = map(int, np.unravel_index(thread - 1, sizes, order="F"))
        return x, y, z

    def select(self, place: FrameChoice) -> None:
        if place.item:
            self.session.select(place.item, exclusive=False)
            if place.level:
                self.session.select_frame(place.level)

    def place(self, arguments: Arguments) -> FrameChoice:
        """Select the request's frame; by default the innermost of the work item that stopped."""
        number, stop = arguments.get("frameId", int), self.session.last_stop
        if number and number not in self._frames:
            raise DebugError(f"There is no frame {number}: frames last only until the kernel runs.")
        place = self._frames[number] if number else FrameChoice(stop.work_item if stop else None)
        self.select(place)
        return place

    def owner(self, reference: str) -> WorkItem | None:
        """The work item whose variable last had this memory reference."""
        return self._owners.get(reference)

    def source(self, file: str, path: str | None, line: int) -> Json:
        """The members that say where something is."""
        if not line:
            return {}
        source = without_nulls(name=os.path.basename(file), path=path, presentationHint=None if path else "deemphasize")
        return {"source": source, "line": line + self.line_shift}

    def child(self, arguments: Arguments) -> tuple[FrameChoice, Value, str]:
        """The variable that a request names within a parent, and an expression for it."""
        parent, name = self._parent(arguments), arguments.need("name", str)
        index = re.fullmatch(r"\[([0-9]{1,9})\]", name)
        for value in self._children(parent, int(index[1]), 1) if index else self._children(parent):
            if value.name == name:
                return parent.place, value, _path(parent, value)
        raise DebugError(f"There is no variable named {name} there.")

    # Requests

    def threads(self, _: Arguments) -> Json:
        """It does not touch the session, for a client asks while the kernel runs."""
        return {
            "threads": [{"id": self.thread_id(item), "name": f"work item {format_item(item)}"} for item in self._group]
        }

    def stack_trace(self, arguments: Arguments) -> Json:
        item = self.work_item(arguments)
        state = self.session.select(item, exclusive=False)
        frames = self.session.backtrace() if state and state.frame else ()
        is_off = state is not None and state.state == "inactive"
        shown = []
        for frame in frames[arguments.count("startFrame") :][: arguments.count("levels") or None]:
            self._frames[number := next(self._numbers)] = FrameChoice(item, frame.level)
            shown.append(
                {
                    "id": number,
                    "name": frame.function + " (lane off)" * (is_off and frame.level == 0),
                    "line": 0,
                    "column": self._first_column if frame.line else 0,
                    "instructionPointerReference": f"{frame.address:#x}",
                    **self.source(frame.file, frame.path, frame.line),
                }
            )
        return {"stackFrames": shown, "totalFrames": len(frames)}

    def scopes(self, arguments: Arguments) -> Json:
        arguments.need("frameId", int)
        place = self.place(arguments)
        return {
            "scopes": [
                without_nulls(
                    name=name,
                    presentationHint=hint,
                    variablesReference=self._refer(_Parent(place, name)),
                    expensive=name == "Registers",
                )
                for name, hint in _SCOPE_HINTS.items()
            ]
        }

    def variables(self, arguments: Arguments) -> Json:
        parent, wanted = self._parent(arguments), arguments.get("filter", str)
        if wanted and wanted != ("indexed" if _is_indexed(parent.contents) else "named"):
            return {"variables": []}
        values = self._children(parent, arguments.count("start"), arguments.count("count") or None, arguments.format)
        return {
            "variables": [
                {
                    "name": value.name,
                    "value": value.text,
                    "evaluateName": _path(parent, value),
                    **self._details(parent.place, value, _path(parent, value)),
                }
                for value in values
            ]
        }

    def set_variable(self, arguments: Arguments) -> Json:
        place, value, path = self.child(arguments)
        value = self.session.assign(value, arguments.need("value", str))
        return {"value": value.text, **self._details(place, value, path)}

    def evaluate(self, arguments: Arguments) -> Json:
        place, expression = self.place(arguments), arguments.need("expression", str)
        value = self.session.evaluate(expression, arguments.format)
        return {"result": value.text, **self._details(place, value, f"({expression})")}

    def _refer(self, parent: _Parent) -> int:
        self._parents[number := next(self._numbers)] = parent
        return number

    def _parent(self, arguments: Arguments) -> _Parent:
        number = arguments.need("variablesReference", int)
        if number not in self._parents:
            raise DebugError(f"There is no variablesReference {number}: they last only until the kernel runs.")
        self.select(self._parents[number].place)
        return self._parents[number]

    def _children(
        self, parent: _Parent, start: int = 0, count: int | None = None, format: str | None = None
    ) -> Sequence[Value]:
        session = self.session
        match parent.contents:
            case Value() as value:
                return session.children(value, start, count, format)
            case "Registers":
                return session.registers()[start:][:count]
            case "Work item":
                return [session.evaluate(name, format) for name in _WORK_ITEM_NAMES][start:][:count]
        return (session.locals if parent.contents == "Locals" else session.arguments)(format)[start:][:count]

    def _details(self, place: FrameChoice, value: Value, path: str) -> Json:
        reference = None if value.address is None else f"{value.address:#x}"
        if reference:
            self._owners[reference] = place.item
        return without_nulls(
            type=value.type,
            variablesReference=self._refer(_Parent(place, value, path)) if value.length else 0,
            indexedVariables=value.length if _is_indexed(value) else None,
            memoryReference=reference,
        )


def _is_indexed(contents: _Scope | Value) -> bool:
    return isinstance(contents, Value) and isinstance(contents.data, list)


def _path(parent: _Parent, child: Value) -> str:
    if not isinstance(parent.contents, Value):
        return f"${child.name}" if parent.contents == "Registers" else child.name
    if child.name.startswith("*"):
        return f"{parent.path}[0]"
    return parent.path + ("" if child.name.startswith("[") else ".") + child.name
