"""How the L3 cache is divided. Shared local memory is a part of it, and exists only where a register says so."""

from collections.abc import Mapping

from irval.backend_gen.isa.targets import Target
from irval.device.encodings import CHICKEN3, L3CNTLREG, L3CNTLREG2, L3CNTLREG3, L3SQCREG1, SCRATCH1

_SLM_ENABLE = 1  # In L3CNTLREG, or Haswell's L3CNTLREG2.
_URB_LOW_BANDWIDTH = 1 << 7
_QUEUE_CREDITS = 0xC << 19 | 0x4 << 14  # The defaults, with every client cached.
_ATOMIC_DISABLE_MASK = 1 << 22


def _haswell_ways(urb: int, read_only: int, data: int) -> int:
    return urb << 1 | read_only << 14 | data << 21


def register_writes(target: Target, shared_memory: bool) -> Mapping[int, int]:
    """The values of Intel's compute runtime. It has no Haswell, whose values are from Mesa's validated divisions."""
    if target.has_one_l3_register:
        return {L3CNTLREG: 0x6000_0321 if shared_memory else 0x8000_0340}
    ways = _haswell_ways(urb=32, read_only=16, data=16)
    if shared_memory:
        # Shared memory takes its ways in half of the banks, and the URB must take the same ways in the others.
        ways = _haswell_ways(urb=16, read_only=16, data=16) | _SLM_ENABLE | _URB_LOW_BANDWIDTH
    # The last two let atomics run in L3, which is safe once data has ways there.
    return {L3SQCREG1: _QUEUE_CREDITS, L3CNTLREG2: ways, L3CNTLREG3: 0, SCRATCH1: 0, CHICKEN3: _ATOMIC_DISABLE_MASK}


def has_shared_memory(target: Target, registers: Mapping[int, int]) -> bool:
    return bool(registers.get(L3CNTLREG if target.has_one_l3_register else L3CNTLREG2, 0) & _SLM_ENABLE)
