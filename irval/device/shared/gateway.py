"""How threads meet and end: the gateway's barrier, the notification registers, and the thread spawner."""

from __future__ import annotations

import numpy as np

from irval.backend_gen.isa import File, Instruction, Reg
from irval.device.eu.threads import (
    AT_BARRIER,
    AT_HOST,
    DISPATCH_MASK,
    ENDED,
    NOTIFICATION,
    RESCHEDULE,
    Cohort,
    Lanes,
    Step,
    Threads,
    lowest_bit,
)
from irval.device.faults import FaultKind, Trap, illegal, unsupported
from irval.device.memory import Array
from irval.device.shared.payload import Plan, Send

BARRIER_ID_DWORD = 2
_BARRIER_ID_BITS = 0x0F00_0000


def barrier_ids(threads: Threads, slots: Array) -> Array:
    """The barrier of each slot's work group, as r0 and the message hold it."""
    ids: Array = slots // threads.pipeline.threads_per_group << 24 & _BARRIER_ID_BITS
    return ids


def barrier(send: Send) -> Plan:
    if not send.pipeline.barrier_enable:
        raise Trap(FaultKind.BARRIER, "a barrier, in a kernel that declares none")
    named = send.header(BARRIER_ID_DWORD)

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        threads, sending = cohort.threads, lanes.bits != 0
        foreign = (cohort[named] & _BARRIER_ID_BITS != barrier_ids(threads, cohort.slots)) & sending
        if foreign.any():
            problem = "the message names another barrier than the one that r0.2 gave this work group"
            raise cohort.trap(FaultKind.BARRIER, problem, int(foreign.argmax()))
        absent = (cohort[DISPATCH_MASK] ^ cohort.mask) * sending
        if np.count_nonzero(absent):
            column = int((absent != 0).argmax())
            problem = "this work item does not reach a barrier that others of its thread do"
            raise cohort.trap(FaultKind.BARRIER, problem, column, lowest_bit(int(absent[column])))
        signalled = threads.barrier.copy()
        signalled[cohort.slots[sending]] = cohort.ip
        by_group = signalled.reshape(threads.groups, -1)
        complete = np.repeat(by_group.min(axis=1) >= 0, by_group.shape[1])
        elsewhere = complete & (signalled != cohort.ip)
        if elsewhere.any():
            problem = "this work item waits at another barrier than others of its group do"
            raise Trap(FaultKind.BARRIER, problem, int(elsewhere.argmax()))
        threads.barrier = np.where(complete, -1, signalled)
        _notify(threads, complete)

    return send.threads(), handle


def _notify(threads: Threads, notified: Array) -> None:
    blocked = notified & (threads.status == AT_BARRIER)
    threads.registers[NOTIFICATION] += notified ^ blocked
    if blocked.any():
        threads.release(blocked)
        threads.interrupted = True


def deadlock(threads: Threads) -> Trap:
    """The fault for when no thread can run, though some wait at a barrier."""
    waiting = int((threads.status == AT_BARRIER).argmax())
    size = threads.pipeline.threads_per_group
    first = waiting - waiting % size
    missing = np.flatnonzero(threads.barrier[first : first + size] < 0) + first
    if waiting in missing:
        trap = Trap(FaultKind.BARRIER, "this work item waits for a barrier that its thread did not signal", waiting)
    else:
        count = f"{len(missing)} of its group's {size} threads did not"
        trap = Trap(FaultKind.BARRIER, f"this work item never reaches a barrier: {count}", int(missing[0]))
    trap.ip = int(threads.ip[waiting])
    return trap


def wait(inst: Instruction, following: int) -> Step:
    """n0.0 counts completed barriers. Waiting on n0.1 or n0.2 calls for the host's attention."""
    register = inst.srcs[0]
    if not isinstance(register, Reg) or register.file is not File.N or register.offset > 8:
        raise illegal("wait needs a notification register")
    if inst.pred is not None:
        raise unsupported("a predicated wait")
    row = NOTIFICATION + register.offset // 4
    state = AT_BARRIER if row == NOTIFICATION else AT_HOST

    def step(cohort: Cohort) -> int | None:
        notified = cohort[row] != 0
        cohort[row] = cohort[row] - notified
        if notified.all():
            return None
        threads, blocked = cohort.threads, cohort.slots[~notified]
        threads.status[blocked] = state
        threads.after_wait[blocked] = following
        if state == AT_HOST:
            threads.attention.append(blocked)
        return cohort.disperse(np.where(notified, following, cohort.ip))

    return step


def end_thread(cohort: Cohort) -> int:
    threads = cohort.threads
    for parked in threads.parked.values():
        waiting = parked[cohort.columns]
        if np.count_nonzero(waiting):
            column = int((waiting != 0).argmax())
            problem = "the thread ends while this work item still waits for control flow to come its way"
            raise cohort.trap(FaultKind.ILLEGAL, problem, column, lowest_bit(int(waiting[column])))
    threads.status[cohort.columns] = ENDED
    return RESCHEDULE
