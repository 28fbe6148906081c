"""The GPUs that irval knows, and the one table of what each has, needs and allows.

Code asks for a capability by name (`target.has_doubles`); it never asks which target it has. Only tables of
encodings, such as where a field lies, have a column for each target.
"""

from collections.abc import Callable
from enum import StrEnum
from functools import cached_property
from typing import Self, TypeVar

from irval.errors import InputError

GRF_COUNT = 128  # The general registers of a thread.
GRF_BYTES = 32

_KIB = 1024
_T = TypeVar("_T")


def _row(*, hsw: _T, bdw: _T, skl: _T) -> "cached_property[_T]":
    """An attribute that has a value for each target."""
    values = {"hsw": hsw, "bdw": bdw, "skl": skl}
    return cached_property(values.__getitem__)


class _Capabilities:
    """The attributes of a `Target`. They stand outside the enum, which would take them for members."""

    # Limits that all the targets share.
    max_threads_per_group = 64
    portable_threads_per_group = 42  # What every part can give a work group. Broadwell GT1 has no more.
    max_surfaces = 240  # The binding table indices that a kernel may use. The next is the debugger's.
    max_shared_bytes = 64 * _KIB  # For a work group.
    max_scratch_bytes = 2048 * _KIB  # For a thread.

    # Intel's tools.
    # The PRODUCT_FAMILY numbers in a zebin. irval writes the first; Kaby Lake and Coffee Lake run Skylake's code.
    product_families = _row(hsw=(14,), bdw=(16,), skl=(18, 19, 20))
    is_built_by_ocloc = _row(hsw=False, bdw=True, skl=True)

    # Data types and arithmetic.
    has_doubles = _row(hsw=False, bdw=True, skl=True)  # Full :df. Haswell needs `dim` for a :df immediate.
    has_half_type = _row(hsw=False, bdw=True, skl=True)  # :hf. Without it, f32to16 and f16to32 convert.
    has_half_math = _row(hsw=False, bdw=False, skl=True)  # `math` works on :hf.
    has_mixed_float = _row(hsw=False, bdw=False, skl=True)  # Arithmetic on :f and :hf together.
    has_denormal_control = _row(hsw=False, bdw=True, skl=True)  # Bits of cr0 keep denormal floats.
    has_math_macros = _row(hsw=False, bdw=True, skl=True)  # madm, invm, rsqtm, and their accumulators.
    has_dword_multiply = _row(hsw=False, bdw=True, skl=True)  # Without it, mul reads the low 16 bits of src1.
    negate_inverts_logic_sources = _row(hsw=False, bdw=True, skl=True)  # A bitwise not, on and, or, xor and not.
    has_conditional_select = _row(hsw=False, bdw=True, skl=True)  # csel.
    has_scattered_move = _row(hsw=False, bdw=True, skl=True)  # smov.

    # Registers.
    address_subregisters = _row(hsw=8, bdw=16, skl=16)  # The words of a0.
    has_readable_channel_enables = _row(hsw=False, bdw=True, skl=True)  # Without it, ce0 is all ones under NoMask.

    # Control flow and instruction formats.
    has_goto = _row(hsw=False, bdw=True, skl=True)  # goto and join.
    else_has_uip = _row(hsw=False, bdw=True, skl=True)
    has_word_jumps = _row(hsw=True, bdw=False, skl=False)  # JIP and UIP are 16 bits each, and share src1's place.
    else_can_skip_endif = _row(hsw=False, bdw=True, skl=True)  # If that is where it jumps: Wa_220160235.
    has_compact_ternary = _row(hsw=False, bdw=True, skl=True)

    # Restrictions on instructions.
    null_compare_needs_switch = _row(hsw=True, bdw=False, skl=False)  # A comparison into null needs {Switch}.
    has_long_math_hazard = _row(hsw=False, bdw=True, skl=True)  # Writing two registers after pow or fdiv can hang.
    flag_writes_outlast_thread = _row(hsw=False, bdw=False, skl=True)  # Unless the flag is read before the end.
    has_restricted_math_operands = _row(hsw=True, bdw=False, skl=False)  # No immediate, and a packed result.
    has_restricted_accumulator = _row(hsw=True, bdw=False, skl=False)  # No mul reads it; no comparison writes it.
    can_accumulate_dword_product = _row(hsw=True, bdw=False, skl=True)  # A mul of two dwords may write acc0.
    has_full_simd32 = _row(hsw=False, bdw=True, skl=True)  # Without it, 32 channels use no mask and set no flag.
    has_simd16_bit_insert = _row(hsw=False, bdw=True, skl=True)  # bfi1 and bfi2.
    splits_by_register = _row(hsw=True, bdw=False, skl=False)  # A two-register dst is done one register at a time.
    dst_needs_even_split = _row(hsw=True, bdw=True, skl=False)  # Its elements divide evenly between the halves.

    # Messages.
    has_split_sends = _row(hsw=False, bdw=False, skl=True)  # sends, whose data need not follow its addresses.
    has_send_thread_control = _row(hsw=False, bdw=False, skl=True)
    has_last_register_send_hazard = _row(hsw=False, bdw=True, skl=True)  # A response in r127 must avoid the payload.
    has_a64_messages = _row(hsw=False, bdw=True, skl=True)  # Messages with 64-bit addresses.
    has_simd16_a64_untyped = _row(hsw=False, bdw=False, skl=True)
    has_float_atomics = _row(hsw=False, bdw=False, skl=True)
    has_render_target_read = _row(hsw=False, bdw=False, skl=True)
    has_level_zero_sampling = _row(hsw=False, bdw=False, skl=True)  # sample_lz, sample_c_lz and ld_lz.
    has_wide_multisample_load = _row(hsw=False, bdw=False, skl=True)  # ld2dms_w.
    fence_needs_commit = _row(hsw=False, bdw=False, skl=True)
    typed_messages_need_header = _row(hsw=True, bdw=True, skl=False)
    typed_reads_convert_formats = _row(hsw=False, bdw=False, skl=True)  # Integer and float formats; never *norm.
    sampler_load_has_level_second = _row(hsw=True, bdw=True, skl=False)  # `ld` takes u, lod, v; otherwise u, v, lod.
    barrier_id_mask = _row(hsw=0x0F00_0000, bdw=0x0F00_0000, skl=0x8F00_0000)  # In r0.2.

    # Dispatch and memory.
    address_bits = _row(hsw=32, bdw=48, skl=48)
    min_scratch_bytes = _row(hsw=2 * _KIB, bdw=_KIB, skl=_KIB)  # The least that a thread with any is given.
    min_shared_bytes = _row(hsw=4 * _KIB, bdw=4 * _KIB, skl=_KIB)  # The least that a work group with any is given.
    shared_size_is_logarithmic = _row(hsw=False, bdw=False, skl=True)  # Otherwise its code counts `min_shared_bytes`.
    thread_sets_shared_memory_index = _row(hsw=True, bdw=False, skl=False)  # It copies the index from r0 to sr0.
    heaps_have_upper_bounds = _row(hsw=True, bdw=False, skl=False)  # In STATE_BASE_ADDRESS, in place of sizes.
    front_end_has_gpgpu_mode = _row(hsw=True, bdw=False, skl=False)  # In MEDIA_VFE_STATE, in place of URB entries.
    front_end_can_bypass_gateway = _row(hsw=True, bdw=True, skl=False)  # Else no gateway need ever be opened.
    pipeline_select_has_mask = _row(hsw=False, bdw=False, skl=True)
    pipeline_select_needs_no_colour_state = _row(hsw=False, bdw=True, skl=True)  # It is marked invalid first.
    has_one_l3_register = _row(hsw=False, bdw=True, skl=True)  # L3CNTLREG divides the whole cache.


class Target(_Capabilities, StrEnum):
    """A generation of Intel's GPUs. It equals its name on the command line, so `Target("skl") == "skl"`.

    Its attributes say what the hardware has, such as `has_doubles`, and what it allows, such as `max_surfaces`.
    """

    # Oldest first, which is the order of the columns in `layouts`.
    HSW = "hsw"  # Haswell, Gen7.5.
    BDW = "bdw"  # Broadwell, Gen8.
    SKL = "skl"  # Skylake, Gen9.

    @classmethod
    def named(cls, name: str) -> Self:
        """The target that a user named. Any other name is an `InputError`."""
        if name not in TARGET_NAMES:
            raise InputError(f"the target is {listed_targets('or')}, not {name!r}")
        return cls(name)


TARGET_NAMES = tuple(target.value for target in Target)
DEFAULT_TARGET = Target.SKL
EVERY_TARGET = frozenset(Target)


def listed_targets(conjunction: str) -> str:
    """The targets' names for a message: `hsw, bdw or skl`."""
    *others, last = TARGET_NAMES
    return f"{', '.join(others)} {conjunction} {last}"


def targets_where(condition: Callable[[Target], bool]) -> frozenset[Target]:
    """The targets that meet `condition`, for a table whose rows each say which targets they hold for."""
    return frozenset(filter(condition, Target))
