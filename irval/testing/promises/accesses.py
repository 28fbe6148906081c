"""Access flags: those that a pass must keep, and those that it may add only where they are true."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from irval.interp.equivalence.trial import SIDES, Trial
from irval.ir import Intrinsic, Shader, Variable, ops
from irval.ir.accesses import deref_chain, intrinsics_of
from irval.ir.indices import flags_index
from irval.ir.rewrite import constant
from irval.launch.events import Listener, MemoryAccess
from irval.launch.model import Array
from irval.print.instructions import operation

_REQUESTS = ("coherent", "atomic")
_PROMISES = {
    "reorderable": "the shader writes what it reads",
    "readonly": "the shader writes what it reads",
    "restrict": "another binding reaches the same bytes",
}
_FLAGS = frozenset({"volatile", *_REQUESTS, *_PROMISES})


class _Access(NamedTuple):
    """One instruction's access, with an element for each byte of each invocation."""

    instr: Intrinsic
    flags: frozenset[str]
    writes: bool
    memory: str
    is_global: bool
    offsets: Array
    invocations: Array
    is_used: Array
    """False for a byte that is loaded into a component that nothing reads, such as the hole in a merged load."""


class _Touch(NamedTuple):
    """One invocation's part of an access."""

    instr: Intrinsic
    writes: bool
    places: Counter[tuple[str, int] | None]
    """The memory and offset of each byte, or None if those do not count."""


class _Log(Listener):
    def __init__(self) -> None:
        self.accesses: list[_Access] = []

    def on_access(self, access: MemoryAccess) -> None:
        instr, made = access.instruction, access.enabled
        if isinstance(instr, Intrinsic) and made.any():
            offsets = (access.offsets[made][:, None] + np.arange(access.size)).ravel()
            where = access.buffer.name, access.space == "global", offsets, access.invocations[made].repeat(access.size)
            is_used = _used_components(instr, access)[made].repeat(access.size)
            self.accesses.append(_Access(instr, flags_of(instr), access.writes, *where, is_used))


def _used_components(instr: Intrinsic, access: MemoryAccess) -> Array:
    """In the shape of the access, which has a row for each component."""
    found = np.ones(access.enabled.shape, bool)
    if not access.writes and instr.dest is not None and instr.dest.num_components == len(found) > 1:
        used = {channel for use in instr.dest.uses for channel in use.channels(len(found))}
        found[[channel not in used for channel in range(len(found))]] = False
    return found


def flags_of(access: Intrinsic) -> frozenset[str]:
    """Its own, and those of its variable."""
    variable = _variable(access)
    return _FLAGS & flags_index(access, "access").union(variable.access if variable else ())


def has_flags(shader: Shader) -> bool:
    return any(map(flags_of, intrinsics_of(shader)))


def misused_flag(trial: Trial) -> str | None:
    """What the pass did, if a run on one launch shows that it dropped a flag or added a false one."""
    logs = _Log(), _Log()
    for side in SIDES:
        trial.run(side, listeners=[logs[side]])
    old, new = (log.accesses for log in logs)
    return next((problem for check in (_volatile, _requests, _promises) for problem in check(old, new)), None)


def _volatile(old: list[_Access], new: list[_Access]) -> Iterator[str]:
    """Each invocation must make the same volatile accesses, in order.

    Mesa forbids only removing, repeating and merging them. So one may be split, and a load may read fewer bytes.
    """
    is_laid_alike = {each.memory for each in new if each.is_global} <= {each.memory for each in old if each.is_global}
    before, after = (_volatile_touches(accesses, is_laid_alike) for accesses in (old, new))
    for invocation, wanted in before.items():
        made, ends = after[invocation], {0}
        for touch in wanted:
            ends = {end for start in ends for end in _ends_of_parts(touch, made, start)}
            if not ends:
                problem = "dropped `volatile` from an access, or removed, merged or reordered it"
                yield f"{problem}\n\n  before: {operation(touch.instr)}"
                return
        if max(ends) < len(made):
            yield f"repeats or adds a volatile access\n\n  after: {operation(made[max(ends)].instr)}"


def _ends_of_parts(whole: _Touch, made: list[_Touch], start: int) -> Iterator[int]:
    """Each `end` for which `made[start:end]` can stand for one access."""
    left = whole.places.copy()
    for position in range(start, len(made)):
        part = made[position]
        if part.writes != whole.writes or not part.places <= left:
            return
        left -= part.places
        if not (left and whole.writes):
            yield position + 1


def _volatile_touches(accesses: list[_Access], by_place: bool) -> dict[int, list[_Touch]]:
    """Only in a buffer does the place of a byte count, since a pass may lay out any other memory anew."""
    found = defaultdict(list)
    for access in accesses:
        if "volatile" in access.flags:
            for invocation in np.unique(access.invocations).tolist():
                offsets = access.offsets[access.invocations == invocation].tolist()
                places = Counter((access.memory, each) if by_place and access.is_global else None for each in offsets)
                found[invocation].append(_Touch(access.instr, access.writes, places))
    return found


def _requests(old: list[_Access], new: list[_Access]) -> Iterator[str]:
    """A byte that was reached only with a flag must not now be reached only without it."""
    for flag in _REQUESTS:
        for memory, writes in dict.fromkeys((each.memory, each.writes) for each in old if flag in each.flags):
            before, after = (
                [each for each in accesses if each.is_global and (each.memory, each.writes) == (memory, writes)]
                for accesses in (old, new)
            )
            marked = _bytes([each for each in before if flag in each.flags])
            excused = [each for each in before if flag not in each.flags]
            excused += [each for each in after if each.flags & {flag, "volatile"}]
            lost = np.setdiff1d(marked, _bytes(excused))
            for access in after if lost.size else ():
                if np.isin(access.offsets[access.is_used], lost).any():
                    yield f"dropped `{flag}` from an access\n\n  after: {operation(access.instr)}"


def _promises(old: list[_Access], new: list[_Access]) -> Iterator[str]:
    """A launch on which the first shader breaks a promise shows nothing about that flag."""
    for flag, reason in _PROMISES.items():
        if (instr := _breaking(flag, new)) and not _breaking(flag, old):
            yield f"marked an access `{flag}`, but {reason}\n\n  after: {operation(instr)}"


def _breaking(flag: str, accesses: list[_Access]) -> Intrinsic | None:
    by_instr = defaultdict(list)
    for access in accesses:
        by_instr[access.instr, access.memory, access.writes].append(access)
    merged = [group[0]._replace(offsets=_bytes(group)) for group in by_instr.values()]
    for access in (each for each in merged if flag in each.flags):
        rivals = [other for other in merged if other.memory == access.memory and _forbids(flag, access, other)]
        if rivals and np.isin(access.offsets, _bytes(rivals)).any():
            return access.instr
    return None


def _forbids(flag: str, access: _Access, other: _Access) -> bool:
    """Whether the flag of one access says that another touches none of its bytes."""
    if not (access.writes or other.writes):
        return False
    if flag == "reorderable":
        return not access.writes
    bindings = _binding(access.instr), _binding(other.instr)
    if None in bindings or type(bindings[0]) is not type(bindings[1]):
        return False
    return bindings[0] != bindings[1] if flag == "restrict" else bindings[0] == bindings[1] and other.writes


def _binding(access: Intrinsic) -> object:
    """The variable or the constant index through which a storage buffer is reached, or None."""
    record = ops.intrinsic(access.op)
    if record.memory == "ssbo" and "buffer" in record.roles:
        return constant(access.srcs[record.roles.index("buffer")])
    return _variable(access)


def _variable(access: Intrinsic) -> Variable | None:
    chain = deref_chain(access.srcs[0].value) if ops.intrinsic(access.op).memory == "deref" and access.srcs else []
    return chain[-1].var if chain else None


def _bytes(accesses: list[_Access]) -> Array:
    return np.unique(np.concatenate([np.zeros(0, np.int64), *(access.offsets for access in accesses)]))
