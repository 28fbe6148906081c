"""What the values in the fields of `structures` stand for."""

from irval.backend_gen.isa.targets import Target

GPGPU_PIPELINE = 2
PIPELINE_MASK = 0b11
"""In PIPELINE_SELECT's `mask`, the bits that let the command change `pipeline`."""
SIMD_SIZES = (8, 16, 32)

# Registers for MI_LOAD_REGISTER_IMM. The high half of a value for a masked one says which low bits to change.
INSTPM, CS_DEBUG_MODE1, TD_CTL = 0x20C0, 0x20EC, 0xE400
L3CNTLREG = 0x7034
L3SQCREG1, L3CNTLREG2, L3CNTLREG3, SCRATCH1, CHICKEN3 = 0xB010, 0xB020, 0xB024, 0xB038, 0xE49C  # Haswell's.
L3_REGISTER_NAMES = {
    L3CNTLREG: "L3CNTLREG",
    L3SQCREG1: "L3SQCREG1",
    L3CNTLREG2: "L3CNTLREG2",
    L3CNTLREG3: "L3CNTLREG3",
    SCRATCH1: "SCRATCH1",
    CHICKEN3: "CHICKEN3",
}
REGISTER_NAMES = {INSTPM: "INSTPM", CS_DEBUG_MODE1: "CS_DEBUG_MODE1", TD_CTL: "TD_CTL", **L3_REGISTER_NAMES}
MASKED_REGISTERS = frozenset({INSTPM, CS_DEBUG_MODE1, CHICKEN3})
GLOBAL_DEBUG_ENABLE = {
    Target.HSW: (INSTPM, 1 << 4),
    Target.BDW: (CS_DEBUG_MODE1, 1 << 6),
    Target.SKL: (CS_DEBUG_MODE1, 1 << 6),
}
"""The register, and the bit in it."""
TD_CTL_BREAKPOINTS, TD_CTL_EXTERNAL_HALT = 1 << 4, 1 << 7


def scratch_sizes(target: Target) -> list[int]:
    """The bytes per thread that each value of MEDIA_VFE_STATE's `scratch_size` stands for."""
    return _doublings(target.min_scratch_bytes, target.max_scratch_bytes)


def shared_memory_sizes(target: Target) -> dict[int, int]:
    """The values of the interface descriptor's `shared_memory_size`, with the bytes that they stand for."""
    sizes = [0, *_doublings(target.min_shared_bytes, target.max_shared_bytes)]
    if target.shared_size_is_logarithmic:
        return dict(enumerate(sizes))
    return {size // target.min_shared_bytes: size for size in sizes}


def _doublings(least: int, most: int) -> list[int]:
    return [least << power for power in range((most // least).bit_length())]
