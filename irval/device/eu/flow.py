"""Control flow.

As on hardware, every channel has an instruction pointer of its own. A branch parks the channels that leave at the
address where they belong, and they wake when their thread arrives there. A thread takes a branch's JIP only when it
has no live channel left.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from irval.backend_gen.isa import Instruction, Op, Type
from irval.backend_gen.isa.operands import Reg
from irval.device.eu.predication import Bits, predicate
from irval.device.eu.regions import reader, writer
from irval.device.eu.threads import CALL_MASK, ONE_LANE, Cohort, Lanes, Step, dword
from irval.device.faults import illegal, unsupported
from irval.launch.model import Array


class Site(NamedTuple):
    """An instruction and its place."""

    inst: Instruction
    address: int
    following: int

    @property
    def jip(self) -> int:
        return self._target(self.inst.jip)

    @property
    def uip(self) -> int:
        return self._target(self.inst.uip)

    def _target(self, offset: object) -> int:
        if not isinstance(offset, int):
            raise unsupported(f"{self.inst.op.mnemonic} through a register")
        if self.address + offset < 0:
            raise illegal("a jump leaves the instruction heap")
        return self.address + offset


def _channels(inst: Instruction, passing: bool = True) -> Bits:
    """The live channels of the instruction that pass its predicate, or that fail it, as bits of the thread's mask."""
    first, none = dword(inst.channel_offset), dword(0)
    covered = dword(((1 << inst.exec_size) - 1) << inst.channel_offset)
    if inst.pred is None:
        return lambda cohort: cohort.mask & (covered if passing else none)
    passed = predicate(inst)
    flip = none if passing else covered
    return lambda cohort: cohort.mask & ((passed(cohort) << first) ^ flip)


def _leave(site: Site, leaving: Bits, destination: int) -> Step:
    """Some channels go ahead to `destination`."""
    following, jip = site.following, site.jip

    def step(cohort: Cohort) -> int:
        channels = leaving(cohort)
        if np.count_nonzero(channels):
            cohort.park(destination, channels)
            cohort.mask = cohort.mask ^ channels
        live = cohort.mask
        # The channels of an else branch wait just after it.
        if (waiting := cohort.threads.parked.get(following)) is not None:
            live = live | waiting[cohort.columns]
        return cohort.branch(live, following, jip)

    return step


def leave_loop(site: Site, after_loop: int) -> Step:
    """`break` points at the loop's `while`, as `cont` does, but its channels must not take part in that."""
    return _leave(site, _channels(site.inst), after_loop)


def _repeat(site: Site, repeating: Bits, start: int) -> Step:
    """Some channels go back to `start`, and the others wait after the loop."""
    following = site.following

    def step(cohort: Cohort) -> int:
        channels = repeating(cohort)
        done = cohort.mask ^ channels
        if np.count_nonzero(done):
            cohort.park(following, done)
            cohort.mask = channels
        return cohort.branch(channels, start, following)

    return step


def _converge(site: Site) -> Step:
    """Channels have woken here. A thread that still has none goes on to the next place where some may."""
    following, jip = site.following, max(site.jip, site.following)
    return lambda cohort: cohort.branch(cohort.mask, following, jip)


def _goto(site: Site) -> Step:
    """As with `if`, the channels that fail the predicate are the ones to jump; branch control reverses that."""
    jumping = _channels(site.inst, passing=site.inst.branch_control)
    return _repeat(site, jumping, site.uip) if site.uip <= site.address else _leave(site, jumping, site.uip)


def _addresses(source: object, origin: int) -> Callable[[Cohort], Array]:
    """Each thread's target, for a jump through a register."""
    if not isinstance(source, Reg):
        raise illegal("the jump has no target")
    read = reader(source.retype(Type.D).scalar(), 1)
    return lambda cohort: np.broadcast_to(read(cohort, cohort.lanes(ONE_LANE))[0], cohort.size) + np.int64(origin)


def _jmpi(site: Site) -> Step:
    passed, following = predicate(site.inst), site.following
    if site.inst.srcs:
        targets = _addresses(site.inst.srcs[0], following)
        return lambda cohort: cohort.disperse(np.where(passed(cohort) & 1, targets(cohort), following))
    target = site.jip
    if site.inst.pred is None:
        return lambda _: target
    return lambda cohort: cohort.branch(passed(cohort) & 1, target, following)


def _callers(inst: Instruction) -> Bits:
    """A call or return with NoMask acts for the whole thread."""
    if not inst.no_mask:
        return _channels(inst)
    passed = predicate(inst)
    return lambda cohort: np.where(passed(cohort) & 1, cohort.mask, 0)


def _call(site: Site) -> Step:
    """The destination receives the return address, and the mask of the call that this one is nested in."""
    inst, following = site.inst, site.following
    if inst.dst is None:
        raise illegal("the call has nowhere to save its return address")
    save = writer(inst.dst.retype(Type.UD).strided(1, 2), 2)
    calling = _callers(inst)
    origin = 0 if inst.op is Op.CALLA else site.address
    computed = _addresses(inst.srcs[0], origin) if inst.srcs else None
    fixed = 0 if computed else site.jip - site.address + origin

    def step(cohort: Cohort) -> int:
        channels, outer = calling(cohort), cohort[CALL_MASK]
        targets = np.where(channels, computed(cohort) if computed else fixed, following)
        link = np.stack([np.full(cohort.size, following, np.uint32), outer])
        both_dwords = Lanes(np.where(channels, np.uint32(0b11), np.uint32(0)), 2)
        save(cohort, both_dwords, link)
        cohort[CALL_MASK] = np.where(channels, channels, outer)
        cohort.park(following, cohort.mask ^ channels)
        cohort.mask = channels
        return cohort.disperse(targets)

    return step


def _ret(site: Site) -> Step:
    """Channels wait at their return address. The thread follows once no channel is left inside the call."""
    source, following = site.inst.srcs[0], site.following
    if not isinstance(source, Reg):
        raise illegal("the return has no address")
    returning, links = _callers(site.inst), _addresses(source, 0)
    outer = reader(source.retype(Type.UD).scalar(1), 1)

    def step(cohort: Cohort) -> int:
        channels, link = returning(cohort), links(cohort)
        for address in set(link.tolist()):
            cohort.park(address, np.where(link == address, channels, 0))
        cohort.mask = cohort.mask ^ channels
        inside = cohort[CALL_MASK] & ~channels
        cohort[CALL_MASK] = np.where(inside, inside, outer(cohort, cohort.lanes(ONE_LANE))[0])
        return cohort.disperse(np.where(inside, following, link))

    return step


BRANCHES: dict[Op, Callable[[Site], Step]] = {
    Op.IF: lambda site: _leave(site, _channels(site.inst, passing=False), site.jip),
    Op.ELSE: lambda site: _leave(site, _channels(site.inst), site.uip if site.inst.branch_control else site.jip),
    Op.ENDIF: _converge,
    Op.JOIN: _converge,
    Op.WHILE: lambda site: _repeat(site, _channels(site.inst), site.jip),
    Op.CONT: lambda site: _leave(site, _channels(site.inst), site.uip),
    Op.HALT: lambda site: _leave(site, _channels(site.inst), site.uip),
    Op.GOTO: _goto,
    Op.JMPI: _jmpi,
    Op.CALL: _call,
    Op.CALLA: _call,
    Op.RET: _ret,
}
