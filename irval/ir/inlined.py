"""Where inlined code came from.

The record is kept in an instruction's `line`. Passes copy that to whatever replaces it, so none need know of inlining.
"""

from __future__ import annotations

from attrs import define

from irval.errors import require_type
from irval.ir.nodes import CFNode, Function, Instr, Variable

__all__ = ["call_stack"]


@define(eq=False)
class CallSite:
    """One inlined call."""

    callee: Function
    line: int
    """Of the call: itself an `InlinedLine` if the caller was inlined too."""
    variables: dict[Variable, Variable]
    """The copy that this call has of each of the callee's locals."""


class InlinedLine(int):
    """A line of a callee, as one inlined call reaches it. It is equal to the plain number."""

    site: CallSite
    original: Instr | CFNode
    """The callee's own node. An instruction's `dest.index` there is the number that the user's file shows."""

    @staticmethod
    def of(original: Instr | CFNode, site: CallSite) -> InlinedLine:
        line = InlinedLine(original.line)
        line.site, line.original = site, original
        return line


def call_stack(line: int) -> list[CallSite]:
    """The inlined calls that lead to an instruction's `line`, innermost first.

    Each has `callee`, the function that was inlined, and `line`, the line of the call.
    """
    require_type("line", line, int, "an instruction's line")
    sites = []
    while isinstance(line, InlinedLine):
        sites.append(line.site)
        line = line.site.line
    return sites
