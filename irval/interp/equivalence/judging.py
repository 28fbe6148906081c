"""The careful comparison on one launch. Whatever is called different has come through here."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np
from attrs import evolve

from irval.interp.binding import make_grid
from irval.interp.checking import subject_of
from irval.interp.equivalence import matching
from irval.interp.equivalence.execution import DISCARDED, Execution
from irval.interp.equivalence.ordering import Ordering
from irval.interp.equivalence.tracking import Tracker
from irval.interp.equivalence.trial import AFTER, BEFORE, Mismatch, Trial
from irval.interp.equivalence.verdicts import CannotCompare, Difference, Outcome
from irval.interp.made_up.outputs import Output
from irval.ir import Intrinsic
from irval.launch.events import Listener, MemoryAccess
from irval.launch.faults import Fault, FaultKind
from irval.launch.invocations import Invocation
from irval.launch.model import Array, LaunchError

UNDEFINED_PATH = "the first shader's path depends on an undefined value, or on how floats round"
_FOLLOWED_STEPS = 200
"""Following a run is slow, and an endless one shows its doubts early."""
_UNBOUNDED_LOADS = frozenset({"load_uniform", "load_push_constant", "load_kernel_input"})
"""These run on past the end of the array that they were lowered from. What they are lowered to may fault there."""


class NoEvidence(NamedTuple):
    """A launch shows nothing either way, but another may."""

    reason: str


Finding: TypeAlias = Difference | CannotCompare | NoEvidence | None
"""None says that the shaders agree."""


class Judgement(NamedTuple):
    finding: Finding
    before: Execution
    after: Execution | None


class _WriteLog(Listener):
    """Every write of one run, in order."""

    reads = False

    def __init__(self) -> None:
        self.writes: list[MemoryAccess] = []

    def on_access(self, access: MemoryAccess) -> None:
        self.writes.append(access)


def judge(trial: Trial, *, races: bool = True) -> Judgement:
    """Compare on a trial of one launch. A `Fault` of the first shader is raised, since the launch then shows nothing.

    Without `races`, the interpreter's order of invocations counts as the only one.
    """
    old = trial.run(BEFORE)
    races = races and old.invocations > 1
    try:
        new, order = _run_for_races(trial, old.steps) if races else (trial.run(AFTER), None)
    except (Fault, LaunchError) as fault:
        return Judgement(_judge_fault(trial, old, fault, races), old, None)
    return Judgement(_judge_results(trial, old, new, order), old, new)


def _run_for_races(trial: Trial, likely_steps: int) -> tuple[Execution, Ordering]:
    """Run the second shader. Listening is slow, so one that runs long must first show that it ends."""
    order = _ordering(trial, AFTER)
    try:
        return trial.shortened(likely_steps).run(AFTER, listeners=[order]), order
    except Fault as fault:
        if fault.kind is not FaultKind.STEP_LIMIT:
            raise
    trial.run(AFTER)
    order = _ordering(trial, AFTER)
    return trial.run(AFTER, listeners=[order]), order


def _judge_fault(trial: Trial, old: Execution, fault: Fault | LaunchError, races: bool) -> Finding:
    if isinstance(fault, Fault) and fault.kind is FaultKind.OUT_OF_BOUNDS:
        if _gains_bounds(trial):
            return NoEvidence("the second shader goes out of bounds that the first does not show")
        if old.has_speculated:  # It may be the same load, in a form that is not known to be guarded.
            return NoEvidence("both shaders read out of bounds, though the first throws the result away")
    return _unless_path_is_open(_with_orders(trial, [_first_order(trial)] if races else []), Difference(fault=fault))


def _judge_results(trial: Trial, old: Execution, new: Execution, order: Ordering | None) -> Finding:
    """`order` has heard the second shader's run."""
    mismatches = trial.unequal(old, new)
    if not mismatches and not (order and order.reports):
        return None
    orders = [_first_order(trial), order] if order else []
    for space, race in order.first_races.items() if order else ():
        if space not in orders[BEFORE].first_races:
            return _unless_path_is_open(_with_orders(trial, orders[:1]), Difference(race=race))
    if not mismatches:
        return None
    mismatches, lost = trial.beyond_doubt(mismatches)
    if not mismatches:
        return NoEvidence(UNDEFINED_PATH) if lost.all() else None
    if any(each.racy or each.contended for each in orders):
        mismatches, _ = _with_orders(trial, orders).beyond_doubt(mismatches)
    if mismatches:
        return _describe(trial, mismatches[0], (old, new))
    if own := next(iter(orders[BEFORE].reports), None):
        return CannotCompare(f"the results depend on a data race that the first shader has too:\n{own}")
    return CannotCompare("the results depend on the order of atomics")


def _first_order(trial: Trial) -> Ordering:
    order = _ordering(trial, BEFORE)
    trial.run(BEFORE, listeners=[order])
    return order


def _gains_bounds(trial: Trial) -> bool:
    before, after = trial.programs
    return not _UNBOUNDED_LOADS.isdisjoint(before.operations - after.operations)


def _ordering(trial: Trial, side: int) -> Ordering:
    return Ordering(subject_of(trial.programs[side].shader, trial.copies[side].launch, trial.conditions.subgroup_size))


def _with_orders(trial: Trial, orders: list[Ordering]) -> Trial:
    freedoms = list(trial.freedoms)
    for side, order in enumerate(orders):
        freedoms[side] = evolve(freedoms[side], racy=frozenset(order.racy), contended=frozenset(order.contended))
    return evolve(trial, freedoms=(freedoms[BEFORE], freedoms[AFTER]))


def _unless_path_is_open(trial: Trial, difference: Difference) -> Difference | NoEvidence:
    """On another path that it was free to take, the first shader might have done the same.

    That is so too if rounding has chosen the path of the second.
    """
    is_open = may_take_another_path(trial)
    if not is_open and trial.freedoms[AFTER].inexact:
        is_open = _loses_lanes(trial.shortened(_FOLLOWED_STEPS), AFTER)
    return NoEvidence(UNDEFINED_PATH) if is_open else difference


def may_take_another_path(trial: Trial) -> bool:
    """Whether an undefined value, or a float that the pass was free to change, decides a branch or an address."""
    return _loses_lanes(trial, BEFORE)


def _loses_lanes(trial: Trial, side: int) -> bool:
    tracker = Tracker(trial.freedoms[side], trial.conditions.filler)
    with suppress(Fault, LaunchError):
        trial.run(side, tracker=tracker)
    return bool(tracker.lost.any())


def _describe(trial: Trial, mismatch: Mismatch, executions: tuple[Execution, Execution]) -> Difference:
    name, old, new, elements = mismatch
    index = tuple(map(int, np.unravel_index(int(elements.argmax()), elements.shape)))
    byte = matching.first_unequal_byte(old[index], new[index])
    outcomes = []
    for side, bits in enumerate((old, new)):
        results = executions[side].results
        writer = _writer(trial, side, trial.outputs(side, results).get(name), results, index, byte)
        outcomes.append(Outcome(bits[index], *writer, bool(trial.is_filler(bits)[index])))
    return Difference(name, index, outcomes[BEFORE], outcomes[AFTER], int(elements.sum()))


def _writer(
    trial: Trial, side: int, output: Output | None, results: Mapping[str, Array], index: tuple[int, ...], byte: int
) -> tuple[Invocation | None, int]:
    """The last invocation to write a byte of an output's element, and the line at which it did."""
    if output is None:
        return None, 0
    name, index = output.origin(index)
    grid = make_grid(trial.programs[side].shader, trial.copies[side].launch, trial.conditions.subgroup_size)
    if name == DISCARDED:
        return grid.invocation(index[0]), 0
    log = _WriteLog()
    trial.run(side, listeners=[log])
    array = results[name]
    byte += int(np.ravel_multi_index(index, array.shape)) * array.itemsize
    is_buffer = not name.startswith("out:")
    for write in reversed(log.writes):
        if write.buffer.name not in (name, name.partition(".")[0]) or (is_buffer and write.space != "global"):
            continue
        if is_buffer:
            covers = (write.offsets <= byte) & (byte < write.offsets + write.size)
        else:  # An output has a row for each invocation.
            covers = write.invocations == index[0]
        if (covers := covers & write.enabled).any():
            assert isinstance(write.instruction, Intrinsic)
            return grid.invocation(int(write.invocations[covers][-1])), write.instruction.line
    return None, 0
