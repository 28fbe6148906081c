"""Where the branches and loops of a kernel's code lead."""

from collections.abc import Iterator
from itertools import pairwise

from irval.backend_gen.isa import Decoded, Op

_NOT_JUMPS = (Op.ENDIF, Op.JOIN, Op.CALL, Op.CALLA)


def find_jumps(code: list[Decoded]) -> dict[int, int]:
    """By the address of each jump, the furthest place to which it may send lanes.

    A detour to a patch, and the jump back from it, are left out: the patch stands for one instruction.
    """
    jumps = {}
    for each in code:
        inst = each.instruction
        distance = inst.jip if inst.uip is None else inst.uip
        if isinstance(distance, int) and inst.op not in _NOT_JUMPS:
            jumps[each.offset] = each.offset + distance
    detours = set(_detours(code, jumps))
    return {start: end for start, end in jumps.items() if start not in detours}


def _detours(code: list[Decoded], jumps: dict[int, int]) -> Iterator[int]:
    always = [each for each in code if each.instruction.op is Op.JMPI and not each.instruction.pred]
    ending_at = {each.offset + each.size: each.offset for each in always if each.offset in jumps}
    starts = set(ending_at.values())
    for earlier, back in pairwise(jumps):
        there = ending_at.get(jumps[back])
        if back in starts and there is not None and earlier < jumps[there] <= back:
            yield from (there, back)
