"""How threads meet and end: the gateway's barrier, the notification registers, and the thread spawner."""

from __future__ import annotations

import numpy as np

from irval.backend_gen.isa import Instruction
from irval.backend_gen.isa.operands import File, Reg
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
from irval.device.faults import illegal, unsupported
from irval.device.shared.addressing import survive, violation_of
from irval.device.shared.payload import BoundSend, Plan
from irval.launch.events import Barrier, is_survived
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array

BARRIER_ID_DWORD = 2
_BARRIER_ID_SHIFT = 24
_LAST_NOTIFICATION_OFFSET = 8  # Of n0.2, in bytes.


def barrier_ids(threads: Threads, slots: Array) -> Array:
    """The barrier of each slot's work group, as r0 and the message hold it."""
    groups = slots // threads.pipeline.threads_per_group
    ids: Array = (groups << _BARRIER_ID_SHIFT) & threads.pipeline.target.barrier_id_mask
    return ids


def barrier(send: BoundSend) -> Plan:
    if not send.pipeline.barrier_enable:
        raise Trap(FaultKind.BARRIER, "a barrier, in a kernel that declares none")
    id_row, id_mask = send.header(BARRIER_ID_DWORD), send.pipeline.target.barrier_id_mask

    def handle(cohort: Cohort, lanes: Lanes) -> None:
        threads, sending = cohort.threads, lanes.bits != 0
        foreign = ((cohort[id_row] & id_mask) != barrier_ids(threads, cohort.slots)) & sending
        if foreign.any():
            problem = "the message names another barrier than the one that r0.2 gave this work group"
            raise cohort.trap(FaultKind.BARRIER, problem, int(foreign.argmax()))
        absent = np.where(sending, cohort[DISPATCH_MASK] ^ cohort.mask, 0)
        if np.count_nonzero(absent):
            column = int((absent != 0).argmax())
            problem = "this work item does not reach a barrier that others of its thread do"
            trap = cohort.trap(FaultKind.BARRIER, problem, column, lowest_bit(int(absent[column])))
            survive(cohort, trap, len(set((cohort.slots[absent != 0] // threads.pipeline.threads_per_group).tolist())))
        signalled = threads.barrier.copy()
        signalled[cohort.slots[sending]] = cohort.ip
        by_group = signalled.reshape(threads.groups, -1)
        complete_groups = by_group.min(axis=1) >= 0
        complete = np.repeat(complete_groups, by_group.shape[1])
        elsewhere = complete & (signalled != cohort.ip)
        if elsewhere.any():
            problem = "this work item waits at another barrier than others of its group do"
            survive(cohort, Trap(FaultKind.BARRIER, problem, slot=int(elsewhere.argmax())))
        threads.barrier = np.where(complete, -1, signalled)
        _notify(threads, complete)
        if threads.pipeline.listeners and complete_groups.any():
            _announce(threads, np.flatnonzero(complete_groups), cohort.ip)

    return send.threads(), handle


def _announce(threads: Threads, groups: Array, ip: int) -> None:
    event = Barrier(threads.first_group + groups, ip - threads.pipeline.kernel_start)
    for listener in threads.pipeline.listeners:
        listener.on_barrier(event)


def _notify(threads: Threads, notified: Array) -> None:
    """Release the threads that wait already. The others find a count in n0.0 when they come to their `wait`."""
    blocked = notified & (threads.status == AT_BARRIER)
    threads.registers[NOTIFICATION, notified & ~blocked] += 1
    if blocked.any():
        threads.release(blocked)
        threads.interrupted = True


class Deadlock(Trap):
    """No thread can run, though some wait at a barrier."""


def deadlock(threads: Threads) -> Deadlock:
    waiting = int((threads.status == AT_BARRIER).argmax())
    size = threads.pipeline.threads_per_group
    first = waiting - waiting % size
    missing = np.flatnonzero(threads.barrier[first : first + size] < 0) + first
    if waiting in missing:
        problem = "this work item waits for a barrier that its thread did not signal"
        trap = Deadlock(FaultKind.BARRIER, problem, slot=waiting)
    else:
        count = f"{len(missing)} of its group's {size} threads did not"
        trap = Deadlock(FaultKind.BARRIER, f"this work item never reaches a barrier: {count}", slot=int(missing[0]))
    trap.ip = int(threads.ip[waiting])
    return trap


def break_deadlock(threads: Threads, trap: Deadlock) -> bool:
    """If a listener wants the run to go on, let the groups that are stuck at the trap's barrier pass it."""
    size = threads.pipeline.threads_per_group
    groups = np.unique(np.flatnonzero((threads.status == AT_BARRIER) & (threads.ip == trap.ip)) // size)
    if not is_survived(threads.pipeline.listeners, violation_of(threads, trap, groups.size)):
        return False
    members = np.isin(np.arange(threads.count) // size, groups)
    threads.barrier[members] = -1
    threads.release(members & (threads.status == AT_BARRIER))
    _announce(threads, groups, trap.ip)
    return True


def wait(inst: Instruction, following: int) -> Step:
    """n0.0 counts completed barriers. Waiting on n0.1 or n0.2 calls for the host's attention."""
    register = inst.srcs[0]
    if not isinstance(register, Reg) or register.file is not File.N or register.offset > _LAST_NOTIFICATION_OFFSET:
        raise illegal("wait needs a notification register")
    if inst.pred is not None:
        raise unsupported("a predicated wait")
    row = NOTIFICATION + register.offset // 4
    state = AT_BARRIER if row == NOTIFICATION else AT_HOST

    def step(cohort: Cohort) -> int | None:
        notified = cohort[row] != 0
        cohort[row] = np.where(notified, cohort[row] - 1, 0)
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
