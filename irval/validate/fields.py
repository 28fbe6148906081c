"""Fields that hold what their type does not allow, such as None for a source's value. Only a pass can cause that.

The annotations of the IR's classes say what each field may hold, so a new field needs no code here.
"""

from __future__ import annotations

import reprlib
from collections import deque
from collections.abc import Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from irval.ir import Def, RegisterAccess, Shader, Src
from irval.validate.state import Finding, Node

_NODE_PARTS = (Def, Src, RegisterAccess)
_MOST_REPORTED = 20


class _Field(NamedTuple):
    """A value, and how it is reached from the node that holds it."""

    node: Node
    path: str
    """Such as `srcs[0].value`; empty for the node itself."""
    value: Any


def malformed_fields(shader: Shader) -> list[Finding]:
    """A finding for each spoilt field of anything that the shader refers to. No state of the IR can make this fail."""
    findings: list[Finding] = []
    # Nodes go first, and parts breadth first, so that a part is reached from its own node rather than from a user.
    pending = deque([_Field(shader, "", shader)])
    visited: set[object] = {shader}
    while pending and len(findings) < _MOST_REPORTED:
        node, path, holder = pending.popleft()
        for name, annotation in _annotations(holder.__class__).items():
            field = _Field(node, f"{path}.{name}" if path else name, getattr(holder, name, None))
            for item, wanted in _items(field, annotation):
                if not _is_instance(item.value, wanted):
                    findings.append(_finding(item, wanted))
                elif isinstance(item.value, Node) and item.value not in visited:
                    visited.add(item.value)
                    pending.appendleft(_Field(item.value, "", item.value))
                elif isinstance(item.value, _NODE_PARTS) and item.value not in visited:
                    visited.add(item.value)
                    pending.append(item)
    return findings


@cache
def _annotations(cls: type) -> dict[str, Any]:
    # `Initializer` is recursive, so its alias is a string. Only its outer level is checked.
    return get_type_hints(cls, localns={"Initializer": int | float | str | tuple})


def _choices(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _is_instance(value: object, annotation: Any) -> bool:
    """Whether the value itself fits. The items of a container are not looked at."""
    for choice in _choices(annotation):
        origin = get_origin(choice) or choice
        if origin is Literal:
            if isinstance(value, str) and value in get_args(choice):
                return True
        elif origin is Any or not isinstance(origin, type) or isinstance(value, origin):
            return True
    return False


def _items(field: _Field, annotation: Any) -> Iterator[tuple[_Field, Any]]:
    """The field, and if it is a container of the right class then its items, each with its annotation."""
    yield field, annotation
    node, path, value = field
    container = next((choice for choice in _choices(annotation) if _is_instance(value, choice)), None)
    arguments = get_args(container)
    if not arguments:
        return
    if isinstance(value, dict):
        for position, (key, item) in enumerate(value.items()):
            yield _Field(node, f"{path}.keys()[{position}]", key), arguments[0]
            yield from _items(_Field(node, f"{path}[{_describe(key)}]", item), arguments[1])
    elif isinstance(value, list | tuple | frozenset):
        is_record = len(arguments) > 1 and arguments[1] is not Ellipsis  # As `tuple[str, int]` is.
        for position, item in enumerate(value):
            wanted = arguments[position % len(arguments)] if is_record else arguments[0]
            yield from _items(_Field(node, f"{path}[{position}]", item), wanted)


def _finding(field: _Field, annotation: Any) -> Finding:
    wanted = " or ".join(map(_type_name, _choices(annotation)))
    message = f"`{type(field.node).__name__}.{field.path}` must be {wanted}, but is {_describe(field.value)}"
    return Finding(field.node, "ir-malformed", message)


def _type_name(annotation: Any) -> str:
    origin = get_origin(annotation) or annotation
    if origin is Literal:
        return "one of " + ", ".join(map(repr, get_args(annotation)))
    return "None" if origin is NoneType else f"of type {origin.__name__}"


def _describe(value: object) -> str:
    """The `repr` of a node reads its fields, which may be spoilt too."""
    if value is None or isinstance(value, int | float | str):
        return reprlib.repr(value)
    return f"of type {type(value).__name__}"
