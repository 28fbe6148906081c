"""Steps are kept from one launch to the next. Nothing of a launch may be kept with them."""

import gc
import weakref

import numpy as np
import pytest

from irval.backend_gen.isa import Cond, Label, Pred, grf
from irval.device import KernelFault, Listener
from tests.device.assembly import LOCAL_ID, Assembler, words, zeros


class Counter(Listener):
    accesses = 0

    def on_access(self, access):
        self.accesses += 1


def incrementing(bti=0):
    a = Assembler()
    a.load(grf(10), bti=bti)
    a.add(grf(10), grf(10), 1)
    a.store(grf(10))
    return a


def test_each_launch_has_its_own_buffers_and_bounds():
    a = incrementing()
    assert a.run(zeros()).tolist() == [1] * 8
    with pytest.raises(KernelFault, match="offset 16 of buffer `data`, which has 16 bytes"):
        a.run(zeros(4))
    assert a.run(words(5, 6, 7, 8), local=4).tolist() == [6, 7, 8, 9]


def test_each_launch_is_judged_by_what_it_has_bound():
    a = incrementing(bti=1)
    image = (np.zeros((2, 8), np.uint32), "r32ui")
    for given, problem in 2 * [(None, "index 1 is unbound"), (image, "bound as an image")]:
        with pytest.raises(KernelFault, match=problem):
            a.run(zeros(), image=given)


def test_a_listener_hears_only_of_its_own_launch():
    a, first, second = incrementing(), Counter(), Counter()
    for listeners in ([], [first], [second], []):
        a.run(zeros(), listeners=listeners)
    assert (first.accesses, second.accesses) == (2, 2)


def test_the_memory_of_a_launch_is_freed():
    a = incrementing()
    a.store(grf(10), index=grf(77))  # No other test has this, so its steps are made here.
    job = a.job(zeros())
    job.finish()
    memory = weakref.ref(job.memory)
    del job
    gc.collect()
    assert memory() is None


def test_equal_branches_at_two_addresses_go_to_their_own_targets():
    a = Assembler()
    a.mov(grf(11), LOCAL_ID)
    a.cmp(grf(12), grf(11), 4, cond=Cond.LT)
    for _ in range(2):
        label, after = Label(), Label()
        a.if_(pred=Pred.NORMAL, jip=label, uip=label)
        a.add(grf(10), grf(10), 1)
        a.place(label)
        a.endif(jip=after)
        a.place(after)
    a.store(grf(10))
    assert a.run(zeros()).tolist() == [2] * 4 + [0] * 4
