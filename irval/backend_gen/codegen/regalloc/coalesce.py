"""Coalescing: merging the two sides of each copy, wherever they are never live together."""

from __future__ import annotations

from irval.backend_gen.codegen.machine import Inst, VReg
from irval.backend_gen.codegen.regalloc.liveness import Liveness, Occupancy
from irval.backend_gen.codegen.regalloc.ranges import live_ranges


def coalesce(code: list[Inst]) -> list[Inst]:
    liveness = Liveness(code)
    positions = [index for index, inst in enumerate(code) if inst.is_copy and inst.writes()]
    positions.sort(key=lambda index: -liveness.depths[index])  # Copies in inner loops get the first chance.
    copies = [(code[index].writes()[0], code[index].reads()[0]) for index in positions]
    occupied: dict[VReg, Occupancy] = {}
    for reg, spans in live_ranges(liveness, dict.fromkeys(reg for copy in copies for reg in copy)).items():
        occupied[reg] = Occupancy([start for start, _ in spans], [end for _, end in spans], [reg] * len(spans))
    merged_into: dict[VReg, VReg] = {}

    def find(reg: VReg) -> VReg:
        while reg in merged_into:
            reg = merged_into[reg]
        return reg

    for copy in copies:
        small, large = sorted(map(find, copy), key=lambda reg: len(occupied[reg].starts))
        if small is large or (small.bundled and large.bundled):
            continue
        spans = list(zip(occupied[small].starts, occupied[small].ends, strict=True))
        if spans and all(occupied[large].is_free(*span) for span in spans):
            for start, end in spans:
                occupied[large].add(start, end, large)
            large.bundled |= small.bundled
            large.size = max(large.size, small.size)
            merged_into[small] = large
    names = {reg: find(reg) for reg in merged_into}
    for inst in code:
        inst.rename(names)
    return [inst for inst in code if not (inst.is_copy and inst.reads() == [*inst.writes()])]
