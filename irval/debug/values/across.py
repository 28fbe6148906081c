"""One expression for every work item of a group, each evaluated where that work item is."""

from irval.debug.frames import UnknownName
from irval.debug.inferior import Inferior
from irval.debug.results import DebugError, WorkItem
from irval.debug.values import expressions
from irval.debug.values.environment import Names
from irval.debug.values.scalars import INT
from irval.debug.values.storage import Datum, Missing, Unavailable


def across(inferior: Inferior, item: WorkItem, level: int, text: str) -> dict[WorkItem, tuple[Datum, Names]]:
    """A mistake in the expression is raised. What keeps one work item from having a value takes that value's place."""
    syntax, stack = expressions.parse(text), inferior.require_stack(item)
    if expressions.assigns(syntax):
        raise DebugError("An expression that assigns cannot be shown across the group.")
    depth, function, own = len(stack) - level, stack[level].frame.function, inferior.names(item, stack[level])
    for name in expressions.names_in(syntax):
        own.lookup(name)

    def evaluate(names: Names) -> Datum:
        if names.activation is None:
            raise Unavailable("finished")
        frame = names.activation.frame
        if frame.function != function:
            raise Unavailable(f"it is in {frame.function}")
        try:
            return expressions.evaluate(syntax, names)
        except UnknownName:
            raise Unavailable(f"not in scope: it is at line {frame.line}") from None

    found = {}
    for other in inferior.grid.group_of(item):
        stack = inferior.stack(other)
        names = inferior.names(other, stack[-min(depth, len(stack))] if stack else None)
        try:
            found[other] = evaluate(names), names
        except DebugError as error:
            problem = error.problem if isinstance(error, Unavailable) else str(error).rstrip(".")
            found[other] = Datum(INT, Missing(problem)), names
    return found
