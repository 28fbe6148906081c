"""One expression for every work item of a group, each evaluated where that work item is."""

from irval.debug.execution import Execution
from irval.debug.frames import UnknownName
from irval.debug.namespace import Namespace
from irval.debug.results import DebugError, WorkItem
from irval.debug.values import expressions
from irval.debug.values.scalars import INT
from irval.debug.values.storage import Datum, Missing, Unavailable
from irval.debug.values.syntax import assigns


def across(execution: Execution, item: WorkItem, level: int, text: str) -> dict[WorkItem, tuple[Datum, Namespace]]:
    """Raises DebugError for a mistake in the expression. A work item that has no value gets the reason instead."""
    stack = execution.require_stack(item)
    own = execution.names(item, stack[level])
    syntax = own.parse(text)
    if assigns(syntax):
        raise DebugError("An expression that assigns cannot be shown across the group.")
    depth = len(stack) - level  # From the outermost frame, since other work items may be deeper in calls.
    function = stack[level].frame.function
    expressions.type_of(syntax, own)  # For the mistakes that it finds.

    def evaluate(names: Namespace) -> Datum:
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
    for other in execution.grid.group_of(item):
        stack = execution.stack(other)
        names = execution.names(other, stack[-min(depth, len(stack))] if stack else None)
        try:
            found[other] = evaluate(names), names
        except DebugError as error:
            problem = error.problem if isinstance(error, Unavailable) else str(error).rstrip(".")
            found[other] = Datum(INT, Missing(problem)), names
    return found
