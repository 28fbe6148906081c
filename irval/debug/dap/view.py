"""The stopped kernel as a client sees it: threads, frames, scopes and variables, under numbers that it can send back.

A thread is a work item, and its id is 1 plus its linear global id. Only the current work group is listed, so that a
launch of millions costs no more than a launch of one group.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

import numpy as np
from attrs import frozen

from irval.debug.dap import requests
from irval.debug.dap.protocol import Json, without_nulls
from irval.debug.dap.sources import Sources
from irval.debug.hardware.grid import Grid
from irval.debug.messages import format_item
from irval.debug.namespace import WORK_ITEM_NAMES
from irval.debug.results import DebugError, Value, WorkItem
from irval.debug.session import Session
from irval.launch.invocations import NDRange
from irval.launch.model import as_size

_Scope: TypeAlias = Literal["Arguments", "Locals", "Work item", "Registers"]
_SCOPE_HINTS: dict[_Scope, str | None] = {
    "Locals": "locals",
    "Arguments": "arguments",
    "Work item": None,
    "Registers": "registers",
}


@frozen
class FrameChoice:
    """A frame of a work item. Without one, expressions see only the launch's buffers."""

    item: WorkItem | None
    level: int = 0


@frozen
class _Parent:
    """What a `variablesReference` stands for. `path` is an expression for a value."""

    choice: FrameChoice
    contents: _Scope | Value
    path: str = ""


class View:
    def __init__(self, session: Session, sources: Sources, numbers: Iterator[int]) -> None:
        """The views of a command's launches share `numbers`."""
        self.session = session
        self._sources = sources
        self._client = sources.client
        self._grid = Grid(NDRange(session.global_size, session.local_size, session.global_offset))
        self._numbers = numbers
        self._frames: dict[int, FrameChoice] = {}
        self._parents: dict[int, _Parent] = {}
        self._owners: dict[int, WorkItem | None] = {}
        self._group: list[WorkItem] = []
        self.forget_references()

    def forget_references(self) -> None:
        """The kernel has moved. Numbers are never reused, so that a stale one is refused rather than misread."""
        self._frames.clear()
        self._parents.clear()
        self._owners.clear()
        self._group = self._grid.group_of(self.session.work_item or self._grid.first)

    def thread_id(self, item: WorkItem) -> int:
        return 1 + int(np.ravel_multi_index(self._grid.position(item), self._grid.range.global_size, order="F"))

    def work_item(self, thread: int) -> WorkItem:
        sizes = self._grid.range.global_size
        if not 1 <= thread <= math.prod(sizes):
            raise DebugError(f"There is no thread {thread}. The work items are threads 1 to {math.prod(sizes)}.")
        position = np.unravel_index(thread - 1, sizes, order="F")
        return as_size(start + int(index) for start, index in zip(self._grid.first, position, strict=True))

    def select(self, choice: FrameChoice) -> None:
        if choice.item:
            self.session.select(choice.item, exclusive=False)
            if choice.level:
                self.session.select_frame(choice.level)

    def select_frame(self, number: int) -> FrameChoice:
        """Select a frame by its `frameId`. 0 is the innermost of the work item that stopped."""
        stop = self.session.last_stop
        if number and number not in self._frames:
            raise DebugError(f"There is no frame {number}: frames last only until the kernel runs.")
        choice = self._frames[number] if number else FrameChoice(stop.work_item if stop else None)
        self.select(choice)
        return choice

    def select_owner(self, reference: int) -> None:
        """Local and scratch addresses mean something only for the work item that the reference was last given for."""
        self.select(FrameChoice(self._owners.get(reference)))

    def source(self, file: str, path: str | None, line: int) -> Json:
        """The members that say where something is."""
        return self._sources.place(self.session, file, path, line)

    def child(self, reference: int, name: str) -> tuple[FrameChoice, Value, str]:
        """The variable that a request names within a parent, and an expression for it."""
        parent = self._parent(reference)
        index = re.fullmatch(r"\[([0-9]{1,9})\]", name)
        candidates = self._children(parent, int(index[1]), 1) if index else self._children(parent)
        for value in candidates:
            if value.name == name:
                return parent.choice, value, _path(parent, value)
        raise DebugError(f"There is no variable named {name} there.")

    # Requests

    def threads(self) -> list[Json]:
        """This does not touch the session, since a client asks while the kernel runs."""
        return [{"id": self.thread_id(item), "name": f"work item {format_item(item)}"} for item in self._group]

    def stack_trace(self, arguments: requests.StackTrace) -> Json:
        item = self.work_item(arguments.thread_id)
        state = self.session.select(item, exclusive=False)
        frames = self.session.backtrace() if state and state.frame else ()
        is_off = state is not None and state.state == "inactive"
        shown = []
        for frame in frames[arguments.start_frame :][: arguments.levels or None]:
            number = next(self._numbers)
            self._frames[number] = FrameChoice(item, frame.level)
            shown.append(
                {
                    "id": number,
                    "name": f"{frame.function} (lane off)" if is_off and frame.level == 0 else frame.function,
                    "line": 0,
                    "column": 1 if frame.line and self._client.columns_start_at1 else 0,
                    "instructionPointerReference": f"{frame.address:#x}",
                    **self.source(frame.file, frame.path, frame.line),
                }
            )
        return {"stackFrames": shown, "totalFrames": len(frames)}

    def scopes(self, arguments: requests.Scopes) -> Json:
        choice = self.select_frame(arguments.frame_id)
        return {
            "scopes": [
                without_nulls(
                    name=name,
                    presentationHint=hint,
                    variablesReference=self._refer(_Parent(choice, name)),
                    expensive=name == "Registers",
                )
                for name, hint in _SCOPE_HINTS.items()
            ]
        }

    def variables(self, arguments: requests.Variables) -> Json:
        parent = self._parent(arguments.variables_reference)
        kind = "indexed" if _is_indexed(parent.contents) else "named"
        if arguments.filter not in ("", kind):
            return {"variables": []}
        shown = []
        for value in self._children(parent, arguments.start, arguments.count or None, arguments.format.letter):
            path = _path(parent, value)
            details = self._details(parent.choice, value, path)
            shown.append({"name": value.name, "value": value.text, "evaluateName": path, **details})
        return {"variables": shown}

    def set_variable(self, arguments: requests.SetVariable) -> Json:
        choice, value, path = self.child(arguments.variables_reference, arguments.name)
        value = self.session.assign(value, arguments.value, arguments.format.letter)
        return {"value": value.text, **self._details(choice, value, path)}

    def evaluate(self, arguments: requests.Evaluate) -> Json:
        choice = self.select_frame(arguments.frame_id)
        value = self.session.evaluate(arguments.expression, arguments.format.letter)
        return {"result": value.text, **self._details(choice, value, f"({arguments.expression})")}

    def _refer(self, parent: _Parent) -> int:
        number = next(self._numbers)
        self._parents[number] = parent
        return number

    def _parent(self, number: int) -> _Parent:
        if number not in self._parents:
            raise DebugError(f"There is no variablesReference {number}: they last only until the kernel runs.")
        self.select(self._parents[number].choice)
        return self._parents[number]

    def _children(
        self, parent: _Parent, start: int = 0, count: int | None = None, format: str | None = None
    ) -> Sequence[Value]:
        session = self.session
        match parent.contents:
            case Value() as value:
                return session.children(value, start, count, format)
            case "Registers":
                values = session.registers()
            case "Work item":
                values = tuple(session.evaluate(name, format) for name in WORK_ITEM_NAMES)
            case "Locals":
                values = session.locals(format)
            case "Arguments":
                values = session.arguments(format)
        return values[start:][:count]

    def _details(self, choice: FrameChoice, value: Value, path: str) -> Json:
        reference = None
        if value.address is not None:
            reference = f"{value.address:#x}"
            self._owners[value.address] = choice.item
        return without_nulls(
            type=value.type if self._client.supports_variable_type else None,
            variablesReference=self._refer(_Parent(choice, value, path)) if value.length else 0,
            indexedVariables=value.length if _is_indexed(value) else None,
            memoryReference=reference,
        )


def _is_indexed(contents: _Scope | Value) -> bool:
    return isinstance(contents, Value) and isinstance(contents.data, list | tuple)


def _path(parent: _Parent, child: Value) -> str:
    if not isinstance(parent.contents, Value):
        return f"${child.name}" if parent.contents == "Registers" else child.name
    if child.name.startswith("*"):
        return f"{parent.path}[0]"
    return parent.path + ("" if child.name.startswith("[") else ".") + child.name
