"""Register allocation.

Where more is live than fits, the registers that are cheapest for their length are spilled. The rest are placed
first fit: the payloads of messages, which need neighbours, and then all others in order of their start. What finds
no place is spilled too, and the round is repeated.
"""

from __future__ import annotations

from heapq import heappop, heappush
from itertools import accumulate

from attrs import Factory, define

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.machine import REGISTER_LANES, SCALAR_BYTES, Inst, VReg
from irval.backend_gen.codegen.regalloc.liveness import Liveness, Occupancy, Span, read_position
from irval.backend_gen.codegen.regalloc.spill import Spiller
from irval.backend_gen.isa.targets import GRF_BYTES

_SPILL_HEADROOM = 4  # Vectors kept free for the values that spills and fills pass through.


def allocate(code: list[Inst], spiller: Spiller, registers: int) -> list[Inst]:
    """Give every virtual register its address, and return the code with its spills and fills."""
    while True:
        liveness = Liveness(code)
        liveness.hulls[spiller.header] = 0, read_position(len(code))
        headroom = _SPILL_HEADROOM * spiller.simd * SCALAR_BYTES
        victims = _over_pressure(liveness, registers * GRF_BYTES, headroom) or _Placement(liveness, registers).run()
        if not victims:
            return code
        code = spiller.rewrite(code, victims, liveness.hulls)


def _worth(liveness: Liveness, reg: VReg) -> float:
    """What spilling a register would cost, for each byte and position that it would free."""
    start, end = liveness.hulls[reg]
    return liveness.spill_costs[reg] / ((end - start + 1) * reg.size)


def _over_pressure(liveness: Liveness, capacity: int, headroom: int) -> list[VReg]:
    """What to spill so that no more than `capacity` bytes are ever live, less `headroom` once anything spills."""
    victims: dict[VReg, None] = {}
    ending: list[tuple[int, int, VReg]] = []
    cheapest: list[tuple[float, int, VReg]] = []
    live = 0
    for order, (reg, (start, end)) in enumerate(sorted(liveness.hulls.items(), key=lambda item: item[1])):
        while ending and ending[0][0] < start:
            ended = heappop(ending)[2]
            if ended not in victims:
                live -= ended.size
        live += reg.size
        heappush(ending, (end, order, reg))
        if reg.spillable:
            heappush(cheapest, (_worth(liveness, reg), order, reg))
        while cheapest and live > (capacity - headroom if victims else capacity):
            victim = heappop(cheapest)[2]
            if liveness.hulls[victim][1] >= start:
                victims[victim] = None
                live -= victim.size
    return list(victims)


@define(eq=False)
class _Pool:
    """Scalars that share one register."""

    start: int
    free_from: list[int]
    """For each dword, the first position at which it is free."""
    members: list[tuple[VReg, int]] = Factory(list)


class _Placement:
    def __init__(self, liveness: Liveness, registers: int) -> None:
        self._liveness = liveness
        self._hulls: dict[VReg, Span] = {}
        self._pools: dict[VReg, _Pool] = {}
        self._file = [Occupancy() for _ in range(registers)]

    def run(self) -> list[VReg]:
        """Returns what must be spilled; if nothing, every register has its address."""
        self._pool_scalars()
        groups: list[list[VReg]] = []
        for inst in self._liveness.code:
            groups += [list(group) for group in (*inst.payloads, inst.results) if len(group) > 1]
        placed = {reg for group in groups for reg in group}
        groups.sort(key=lambda group: any(reg.spillable for reg in group))
        singles = [reg for reg in self._hulls if reg not in placed and not reg.fixed]
        groups += [[reg] for reg in sorted(singles, key=self._hulls.__getitem__)]
        for reg in self._hulls:
            if reg.fixed:
                self._occupy(reg, (reg.address or 0) // GRF_BYTES)
        victims = [reg for group in groups for reg in self._place(group)]
        for reg, pool in self._pools.items():
            for member, slot in pool.members:
                member.address = (reg.address or 0) + slot * SCALAR_BYTES
        return list(dict.fromkeys(member for reg in victims for member in self._members(reg)))

    def _members(self, reg: VReg) -> list[VReg]:
        return [member for member, _ in self._pools[reg].members] if reg in self._pools else [reg]

    def _pool_scalars(self) -> None:
        open_pools: list[_Pool] = []
        for reg, (start, end) in sorted(self._liveness.hulls.items(), key=lambda item: item[1]):
            if reg.size >= GRF_BYTES:
                self._hulls[reg] = start, end
                continue
            open_pools = [pool for pool in open_pools if max(pool.free_from) >= start]
            pool = next((pool for pool in open_pools if min(pool.free_from) <= start), None)
            if pool is None:
                pool = _Pool(start, [0] * REGISTER_LANES)
                open_pools.append(pool)
                self._pools[VReg(GRF_BYTES, scalar=True)] = pool
            slot = next(slot for slot, free in enumerate(pool.free_from) if free <= start)
            pool.free_from[slot] = end + 1
            pool.members.append((reg, slot))
        self._hulls |= {reg: (pool.start, max(pool.free_from) - 1) for reg, pool in self._pools.items()}

    def _occupy(self, reg: VReg, number: int) -> None:
        reg.address = number * GRF_BYTES
        for occupancy in self._file[number : number + reg.size // GRF_BYTES]:
            occupancy.add(*self._hulls[reg], reg)

    def _place(self, group: list[VReg]) -> list[VReg]:
        """Place registers side by side, or return what to spill so that they fit.

        Each register is aligned to its size, so that two of one size overlap wholly or not at all.
        """
        offsets = [0, *accumulate(reg.size // GRF_BYTES for reg in group)]
        needs = [self._hulls[reg] for reg in group for _ in range(reg.size // GRF_BYTES)]
        step, file = group[-1].size // GRF_BYTES, self._file
        last_offset = offsets[-2]
        bases = range(-last_offset % step, len(file) - len(needs) + 1, step)
        first, rest = needs[0], list(enumerate(needs))[1:]
        for base in bases:
            if file[base].is_free(*first) and all(file[base + n].is_free(*span) for n, span in rest):
                for reg, offset in zip(group, offsets, strict=False):
                    self._occupy(reg, base + offset)
                return []
        if spillable := [reg for reg in group if reg.spillable]:
            return [max(spillable, key=lambda reg: self._hulls[reg][1] - self._hulls[reg][0])]
        blockers = [self._blockers(base, needs) for base in bases]
        choices = [regs for regs in blockers if all(reg.spillable for reg in regs)]
        if not choices:
            raise UnsupportedError(f"one instruction needs more than {len(file)} registers")
        return min(choices, key=lambda regs: sum(self._liveness.spill_costs.get(reg, 0) for reg in regs))

    def _blockers(self, base: int, needs: list[Span]) -> list[VReg]:
        """What already holds the registers from `base` on, during the spans for which each is needed."""
        return [reg for number, span in enumerate(needs, base) for reg in self._file[number].meeting(*span)]
