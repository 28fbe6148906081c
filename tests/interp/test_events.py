import numpy as np
import pytest

from irval.interp import Fault, make_launch
from irval.interp.program import Program
from irval.interp.runner import MAX_STEPS, run_program
from irval.launch.events import AccessKind, Dispatched, Listener

from .shaders import MEMORY, kernel, line_of

COUNTING = f"""
    32 %3 = @shared_atomic (%1, %2) (base=0, atomic_op=iadd)
    @barrier (execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared)
    32 %99 = @load_shared (%1) (base=0, {MEMORY})
"""


class Recorder(Listener):
    def __init__(self):
        self.events = []

    def record(self, event):
        self.events.append(event)

    on_dispatch = on_access = on_barrier = on_step = on_fault = record


def listen(program, listener, words=4, robust=False):
    launch = make_launch(groups=(2, 1, 1), ssbo={0: np.arange(words, dtype=np.uint32)})
    run_program(Program(program), launch, None, MAX_STEPS, robust, listeners=[listener])
    return listener.events


def test_a_listener_hears_of_dispatches_accesses_and_barriers():
    program = kernel(COUNTING, size=2, header="shared_size: 4")
    dispatched, read, atomic, barrier, total, write = listen(program, Recorder())
    assert dispatched == Dispatched(first_group=0, groups=2)
    assert [(access.kind, access.space) for access in (read, atomic, total, write)] == [
        (AccessKind.READ, "global"),
        (AccessKind.ATOMIC, "shared"),
        (AccessKind.READ, "shared"),
        (AccessKind.WRITE, "global"),
    ]
    assert (write.buffer.name, write.size, write.offsets.tolist()) == ("ssbo0", 4, [[0, 4, 8, 12]])
    assert write.invocations.tolist() == [[0, 1, 2, 3]]
    assert barrier.groups.tolist() == [0, 1]
    assert barrier.instruction.line == line_of(program, "@barrier")


def test_a_write_that_a_robust_run_drops_is_not_enabled():
    listener = Recorder()
    listener.reads = False
    _, write = listen(kernel("32 %99 = mov %2", size=2), listener, words=3, robust=True)
    assert write.enabled.tolist() == [[True, True, True, False]]


def test_a_listener_hears_of_the_fault_that_is_raised():
    listener = Recorder()
    with pytest.raises(Fault) as raised:
        listen(kernel("32 %99 = mov %2", size=2), listener, words=3)
    assert listener.events[-1] is raised.value
