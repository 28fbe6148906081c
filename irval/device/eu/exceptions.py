"""Exceptions: how a thread enters the system routine, and how it returns, by way of its control register."""

from __future__ import annotations

import numpy as np

from irval.backend_gen.isa.control_register import FLOAT_MODE_BITS
from irval.device.eu.threads import (
    CONTROL,
    EXCEPTION_STATUS,
    READY,
    RETURN_ADDRESS,
    Cohort,
    Step,
    Threads,
)
from irval.launch.faults import FaultKind
from irval.launch.model import Array

# In cr0.0.
MASTER_EXCEPTION = 1 << 31
BREAKPOINT_SUPPRESS = 1 << 15
# In cr0.1. A breakpoint status that the routine leaves set raises the exception again, which is how to single-step.
BREAKPOINT_STATUS = 1 << 31
EXTERNAL_HALT_STATUS = 1 << 30
BREAKPOINT_ENABLE = 1 << 15

_MODELLED_BITS = {
    CONTROL: MASTER_EXCEPTION | BREAKPOINT_SUPPRESS | FLOAT_MODE_BITS,
    EXCEPTION_STATUS: BREAKPOINT_STATUS | EXTERNAL_HALT_STATUS | BREAKPOINT_ENABLE,
}


def enter(threads: Threads, slots: Array, status: int) -> None:
    """Send threads to the system routine, before the instruction at their `ip`."""
    registers = threads.registers
    for address in threads.parked.keys() & set(threads.ip[slots].tolist()):
        Cohort(threads, slots[threads.ip[slots] == address], address).wake(address)
    registers[RETURN_ADDRESS, slots] = threads.ip[slots]
    registers[CONTROL, slots] |= MASTER_EXCEPTION
    registers[EXCEPTION_STATUS, slots] |= status
    threads.ip[slots] = threads.pipeline.system_routine
    threads.status[slots] = READY
    threads.in_routine[slots] = True


def after_control_write(step: Step, following: int) -> Step:
    """Clearing the master exception bit returns. Any write ends the turn, since cohorts share a float mode."""

    def write(cohort: Cohort) -> int:
        step(cohort)
        for row, known in _MODELLED_BITS.items():
            if (unknown := cohort[row] & ~np.uint32(known)).any():
                problem = f"bit {int(unknown.max()).bit_length() - 1} of cr0.{row - CONTROL} is not modelled"
                raise cohort.trap(FaultKind.UNSUPPORTED, problem, int(unknown.argmax()))
        inside = cohort.threads.in_routine[cohort.columns]
        returning = inside & ((cohort[CONTROL] & MASTER_EXCEPTION) == 0)
        cohort.threads.in_routine[cohort.columns] = inside & ~returning
        return cohort.disperse(np.where(returning, cohort[RETURN_ADDRESS], following))

    return write


def is_stepping(cohort: Cohort) -> bool:
    """Whether any thread is single-stepping, or is to pass a breakpoint, so that its next instruction needs a check."""
    flagged = (cohort[CONTROL] & BREAKPOINT_SUPPRESS) | (cohort[EXCEPTION_STATUS] & BREAKPOINT_STATUS)
    return bool(np.count_nonzero(flagged))


def raise_breakpoints(cohort: Cohort, at_breakpoint: bool) -> bool:
    """Divert the threads that stop before the cohort's instruction. If none does, it uses up their suppression."""
    control = cohort[CONTROL]
    causes = BREAKPOINT_STATUS | (BREAKPOINT_ENABLE if at_breakpoint else 0)
    stopping = ((cohort[EXCEPTION_STATUS] & causes) != 0) & ((control & BREAKPOINT_SUPPRESS) == 0)
    if not stopping.any():
        cohort[CONTROL] = control & ~np.uint32(BREAKPOINT_SUPPRESS)
        return False
    cohort.disperse(cohort.ip)
    enter(cohort.threads, cohort.slots[stopping], BREAKPOINT_STATUS)
    return True
