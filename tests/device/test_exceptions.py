"""The device's side of debugging, with the least system routine that can show it."""

import pytest

from irval.backend_gen.isa import Label, Msg, Target, grf, imm
from irval.backend_gen.isa.operands import File, arf
from irval.device import Attention, DebugSetup, Faulted, KernelFault, Listener, Stalled
from tests.device.assembly import LOCAL_ID, Assembler, zeros

CONTROL, STATUS = arf(File.CR, 0, 0), arf(File.CR, 0, 1)
BREAKPOINT, HALT, ENABLE = 1 << 31, 1 << 30, 1 << 15
SCALAR = {"size": 1, "no_mask": True}


def debug_setup(target=Target.SKL, **options):
    """The routine saves cr0 in the debug surface, waits, and takes cr0.1 back from there."""
    a = Assembler(target)
    a.shl(grf(100, subreg=2), arf(File.SR), 1, **SCALAR)
    a.mov(grf(101), CONTROL.with_region(4, 4, 1), size=4, no_mask=True)
    a.message(Msg.OWORD_BLOCK_WRITE, grf(100), 2, header=True, no_mask=True, bti=240)
    a.wait(None, arf(File.N, 0, 1), **SCALAR)
    a.message(Msg.OWORD_BLOCK_READ, grf(100), 1, grf(101), 1, header=True, no_mask=True, bti=240)
    a.mov(STATUS, grf(101).scalar(1), **SCALAR)
    a.xor(CONTROL, CONTROL, 1 << 31 | 1 << 15, **SCALAR)
    return DebugSetup(a.code(), 32, **options)


def stops(job, status=lambda: ENABLE):
    """Each stop as (slot, offset, cause). The thread is then resumed with the given cr0.1."""
    saved = job.debug_surface.data.view("u4").reshape(-1, 8)
    for event in job.events():
        if isinstance(event, Attention):
            for slot in event.slots.tolist():
                yield slot, int(saved[slot, 2]) - job.kernel_start, int(saved[slot, 1]) & (BREAKPOINT | HALT)
                saved[slot, 1] = status()
            job.resume(event.slots)


def counting(target=Target.SKL):
    a = Assembler(target)
    a.add(grf(10), LOCAL_ID, 1)
    a.add(grf(10), grf(10), 1)
    a.store(grf(10))
    return a


@pytest.mark.parametrize("target", Target)
def test_breakpoints_stop_every_thread_and_change_no_result(target):
    job, seen = counting(target).job(zeros(16), local=16, debug=debug_setup(target)), []
    for stop in stops(job):
        seen.append(stop)
        job.set_breakpoint(32)
    assert seen == [(slot, offset, BREAKPOINT) for offset in (0, 32) for slot in (0, 1)]
    assert job.outputs()["data"].tolist() == list(range(2, 18))


@pytest.mark.parametrize("target", Target)
def test_a_breakpoint_does_nothing_unless_the_batch_enables_debugging(target):
    job = counting(target).job(zeros(), debug=debug_setup(target, enable=False))
    job.halt()
    assert list(stops(job)) == []


def test_a_thread_can_opt_out_of_breakpoints():
    job = counting().job(zeros(), debug=debug_setup())
    job.set_breakpoint(32)
    assert [offset for _, offset, _ in stops(job, lambda: 0)] == [0]


def test_leaving_the_status_set_steps_one_instruction():
    job = counting().job(zeros(), debug=debug_setup())
    assert [offset for _, offset, _ in stops(job, lambda: BREAKPOINT)] == list(range(0, 112, 16))


def test_patching_a_loop_that_has_run_takes_effect_after_a_halt():
    class Halter(Listener):
        def on_access(self, access):
            job.listeners.clear()
            job.halt()

    a, top = Assembler(), Label()
    a.place(top)
    a.load(grf(10))
    a.nop(size=1)
    a.while_(jip=top)
    job = a.job(zeros(), debug=debug_setup(break_at_entry=False), listeners=[Halter()])
    running = stops(job)
    assert next(running) == (0, 48, HALT)
    job.set_breakpoint(16)
    assert next(running) == (0, 16, BREAKPOINT)


def test_a_stopped_thread_holds_the_barrier_and_the_others_can_be_halted_there():
    a = Assembler()
    a.barrier()
    a.store(LOCAL_ID)
    job = a.job(zeros(16), local=16, debug=debug_setup())
    saved, events = job.debug_surface.data.view("u4").reshape(-1, 8), job.events()
    next(event for event in events if isinstance(event, Attention))
    saved[:, 1] = 0
    job.resume([1])
    assert next(events) == Stalled()
    job.halt()
    assert next(events).slots.tolist() == [1]
    assert saved[1, 2] - job.kernel_start == 16
    assert job.finish()["data"].tolist() == list(range(16))


def test_a_fault_stops_before_its_instruction():
    a = Assembler()
    a.store(LOCAL_ID, imm(99))
    job = a.job(zeros(), debug=debug_setup(break_at_entry=False))
    fault = next(event for event in job.events() if isinstance(event, Faulted)).fault
    assert next(stops(job)) == (0, fault.offset, HALT)
    with pytest.raises(KernelFault):
        job.finish()
