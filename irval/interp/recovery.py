"""Going on after a bad access, where a listener asks for that."""

from __future__ import annotations

import numpy as np

from irval.interp.batch import Batch, Compute
from irval.launch.events import Violation, is_survived
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array


def go_on(batch: Batch, compute: Compute, trap: Trap) -> Array | None:
    """Run the instruction that raised `trap` again as a robust run does, or else raise the trap."""
    run = batch.run
    if trap.kind is FaultKind.BARRIER or not any(trap.kind in listener.survives for listener in run.listeners):
        raise trap
    robust, strays = run.robust, np.zeros(batch.lanes, bool)
    run.robust, batch.strays = True, strays
    try:
        result = compute(batch)
    finally:
        run.robust, batch.strays = robust, None
    invocation, count = int(batch.invocations[trap.lane or 0]), max(int(np.count_nonzero(strays)), 1)
    is_survived(run.listeners, Violation(trap.kind, trap.problem, batch.instr, invocation, count))
    return result
