"""Reporting the uses of undefined bits that an engine has found."""

from collections.abc import Hashable
from typing import Literal, NamedTuple, TypeAlias

from irval.checkers.checker import Checker
from irval.checkers.reports import ReportKind
from irval.launch.model import Array

UseKind: TypeAlias = Literal["branch", "address", "output", "atomic"]

_PROBLEMS: dict[UseKind, str] = {
    "branch": "control flow depends on an uninitialized value",
    "address": "an address depends on an uninitialized value",
    "output": "an uninitialized value is written to {}",
    "atomic": "an atomic operation updates an uninitialized value in {}",
}


class Use(NamedTuple):
    """An undefined bit reached something that shows. Copying one, or computing with it, is no use."""

    kind: UseKind
    node: Hashable
    """The instruction, as in the events."""
    invocations: Array
    target: str = ""
    """For an output or an atomic, the words that name it."""


class Uninitialized(Checker):
    """It hears nothing of the events. An engine's tracker of undefined bits calls `on_use`."""

    reads = False

    def on_use(self, use: Use) -> None:
        problem, first = _PROBLEMS[use.kind].format(use.target), int(use.invocations.min())
        count = len(use.invocations)
        self.report(ReportKind.UNINITIALIZED, problem, use.node, first, count=count, alike=problem)
