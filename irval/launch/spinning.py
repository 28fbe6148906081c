"""Telling a spin lock from a long loop, in a run that goes on and on."""

from collections.abc import Callable, Hashable

import numpy as np

from irval.launch.events import AccessKind, Barrier, Listener, MemoryAccess

_MOST_STEPS_WATCHED = 4096
_FIRST_EARLY_LOOK, _EARLY_STEPS_WATCHED, _GROWTH = 1 << 14, 512, 4
_MOST_STATES = 256
"""Each is a hash of all registers, which is slow."""


def steps_to_watch(steps: int, limit: int) -> range:
    """The next steps after these that a `SpinWatch` should hear: the last before the limit, or an early look.

    An early look spares a spin lock the minutes that the limit takes to reach.
    """
    last = range(limit - min(_MOST_STEPS_WATCHED, limit // 2), limit)
    end = _FIRST_EARLY_LOOK
    while end <= steps:
        end *= _GROWTH
    return range(end - _EARLY_STEPS_WATCHED, end) if end < last.start else last


class SpinWatch(Listener):
    """Invocations spin if they access the same shared bytes again and again, and nothing else happens to memory.

    A long computation may do that too. So the access must be atomic, or find all `registers` as they once were.
    With `needs_proof`, only the latter counts, and private memory must stay as it is too.
    """

    def __init__(self, registers: Callable[[], Hashable], needs_proof: bool) -> None:
        self._needs_proof = needs_proof
        self._registers = registers
        self._outcomes: dict[Hashable, bytes] = {}
        self._states: set[Hashable] = set()
        self._spinning: dict[int, str] = {}
        self._has_progressed = False
        self.is_collective = False
        """Whether a thread spins as a whole. `spinning` then has only its first lane, as `MemoryAccess` does."""

    @property
    def spinning(self) -> dict[int, str]:
        """The index of each invocation that spins, and the name of the memory that it waits on."""
        return {} if self._has_progressed else self._spinning

    def on_barrier(self, barrier: Barrier) -> None:
        self._has_progressed = True

    def on_access(self, access: MemoryAccess) -> None:
        if self._has_progressed or (access.space == "private" and not self._needs_proof):
            return
        invocations, offsets = access.invocations[access.enabled], access.offsets[access.enabled]
        data = access.buffer.data.take(offsets[:, None] + np.arange(access.size), mode="clip")
        key, outcome = (access.instruction, invocations.tobytes()), offsets.tobytes() + data.tobytes()
        if key not in self._outcomes:
            self._outcomes[key] = outcome
        elif self._outcomes[key] != outcome:
            self._has_progressed = True
        elif self._is_waiting(access, key):
            self._spinning |= dict.fromkeys(invocations.tolist(), access.buffer.name)
            self.is_collective |= access.is_collective

    def _is_waiting(self, access: MemoryAccess, key: Hashable) -> bool:
        if access.space == "private" or access.kind is AccessKind.WRITE:
            return False
        if access.kind is AccessKind.ATOMIC and not self._needs_proof:
            return True
        if len(self._states) >= _MOST_STATES:
            return False
        state = (key, hash(self._registers()))
        is_known = state in self._states
        self._states.add(state)
        return is_known


def spin_lock_problem(memory: str) -> str:
    """What to say of an invocation that spins while another lane of its thread waits for it."""
    return (
        f"a spin lock among the lanes of one thread: this lane spins on {memory}, while another waits for it to leave "
        "the loop. Lanes run in step, so that one cannot release it. Take the lock, use it and release it within one "
        "pass of the loop, or let only one lane of a thread ask for it"
    )
