"""The race checker keeps only a few accesses for each cell. It must find what a comparison of all pairs finds."""

import random
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest

from irval.checkers.checker import Subject
from irval.checkers.links import Links
from irval.checkers.races import Races
from irval.checkers.reports import Reports
from irval.interp.regions import Region
from irval.launch.events import AccessKind, Barrier, Fence, MemoryAccess
from irval.launch.faults import Place
from irval.launch.invocations import Invocation
from irval.launch.ordering import Ordering, Scope

GROUPS, GROUP_SIZE, SUBGROUP_SIZE = 2, 6, 4
READ, WRITE = AccessKind.READ, AccessKind.WRITE


class Access(NamedTuple):
    kind: AccessKind
    invocation: int
    bytes: set[int]
    barriers: int
    """How many its work group had passed. `meetings` counts those of its subgroup too."""
    meetings: int


def subgroup(invocation):
    return invocation // GROUP_SIZE, invocation % GROUP_SIZE // SUBGROUP_SIZE


def race(first, second):
    is_ordered = (
        first.invocation == second.invocation
        or (subgroup(first.invocation) == subgroup(second.invocation) and first.meetings != second.meetings)
        or (first.invocation // GROUP_SIZE == second.invocation // GROUP_SIZE and first.barriers != second.barriers)
    )
    return first.bytes & second.bytes and WRITE in (first.kind, second.kind) and not is_ordered


@pytest.mark.parametrize("seed", range(3))
def test_the_verdict_is_that_of_all_pairs(seed):
    draw = random.Random(seed)
    verdicts = [_both_verdicts(draw) for _ in range(150)]
    assert set(verdicts) == {(True, True), (False, False)}


def _both_verdicts(draw):
    """Many reads and then one write, with barriers between, so that only an old read may be the one that races."""
    subject = Subject(
        place=lambda line: Place("k", line),
        invocation=Invocation,
        groups=GROUPS,
        group_size=GROUP_SIZE,
        members=lambda _: GROUP_SIZE,
        subgroup_size=SUBGROUP_SIZE,
    )
    races, memory = Races(subject, Reports()), Region.holding("a", np.zeros(16, np.uint8))
    everyone, some = np.arange(GROUPS * GROUP_SIZE), range(draw.choice([2, GROUP_SIZE, GROUP_SIZE + 1]))
    accesses, barriers, meetings = [], 0, 0
    for line, kind in enumerate([*[READ] * draw.randint(1, 5), WRITE], 1):
        size, invocations = draw.choice([1, 2, 4]), draw.sample(some, draw.randint(1, 2) if kind is READ else 1)
        offsets = [draw.randrange(0, 4, draw.choice([1, size])) for _ in invocations]
        event = MemoryAccess(
            kind=kind,
            buffer=memory,
            space="global",
            offsets=np.array(offsets),
            size=size,
            enabled=np.ones(len(offsets), bool),
            invocations=np.array(invocations),
            instruction=line,
        )
        races.on_access(event)
        for invocation, offset in zip(invocations, offsets, strict=True):
            accesses.append(Access(kind, invocation, set(range(offset, offset + size)), barriers, meetings))
        if waits := draw.choice([None, Scope.SUBGROUP, Scope.SUBGROUP, Scope.WORKGROUP]):
            races.on_fence(Fence(everyone, Ordering(waits), line))
            meetings += 1
        if waits is Scope.WORKGROUP:
            races.on_barrier(Barrier(np.arange(GROUPS), line))
            barriers += 1
    return bool(races.reports), any(race(*pair) for pair in combinations(accesses, 2))


def test_links_are_transitive_and_join_whole_groups_only_across_groups():
    links = Links(groups=4, agents_per_group=4)
    links.join(np.array([2, 1, 5]), np.array([1, 0, 14]))
    everyone = np.arange(16)
    for agent, joined in ((0, [0, 1, 2]), (3, [3]), (4, [4, 5, 6, 7, 12, 13, 14, 15]), (8, [8])):
        assert everyone[links.are_joined(everyone, np.full(16, agent))].tolist() == joined
