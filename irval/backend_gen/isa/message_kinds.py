"""Every message that has a name: its shared function, its type, and where its descriptor keeps each field.

A field's key names the attribute of `Message` that it holds, or several where one code settles them together.
"""

from enum import Enum, IntEnum

from irval.backend_gen.isa.fields import BOOLEAN, Field, Fields, Values
from irval.backend_gen.isa.opcodes import Sfid
from irval.backend_gen.isa.targets import EVERY_TARGET, Target, targets_where

# The binding table indices that name no surface: shared local memory, and memory by its address.
BTI_SLM = 254
BTI_STATELESS = 255
BTI_STATELESS_NON_COHERENT = 253

_FLOAT_BASE = 16  # Added to the code of a float operation, to tell it from an integer one in `AtomicOp`.


class AtomicOp(IntEnum):
    """What an atomic message does. CMPWR compares with its first operand and writes its second."""

    CMPWR_DOUBLE = 0  # CMPWR on twice the width.
    AND = 1
    OR = 2
    XOR = 3
    MOV = 4
    INC = 5
    DEC = 6
    ADD = 7
    SUB = 8
    REVSUB = 9
    IMAX = 10
    IMIN = 11
    UMAX = 12
    UMIN = 13
    CMPWR = 14
    PREDEC = 15
    FMAX = _FLOAT_BASE + 1
    FMIN = _FLOAT_BASE + 2
    FCMPWR = _FLOAT_BASE + 3

    @property
    def operands(self) -> int:
        """How many values the payload holds for each channel."""
        if self in (AtomicOp.INC, AtomicOp.DEC, AtomicOp.PREDEC):
            return 0
        return {AtomicOp.CMPWR: 2, AtomicOp.FCMPWR: 2, AtomicOp.CMPWR_DOUBLE: 4}.get(self, 1)


def _field(key: str, bits: str, values: Values | None = None) -> Fields:
    return {key: Field(key.split()[0].replace("_", " "), bits, values)}


LENGTHS = _field("mlen", "28:25") | _field("rlen", "24:20") | _field("header", "19", BOOLEAN)

_DATA_PORTS = (Sfid.SAMPLER_CACHE, Sfid.RENDER_CACHE, Sfid.CONSTANT_CACHE, Sfid.DATA_CACHE_0, Sfid.DATA_CACHE_1)
TYPE_FIELDS: dict[int, Field] = dict.fromkeys(_DATA_PORTS, Field("type", "18:14")) | {
    Sfid.SAMPLER: Field("type", "16:12"),
    Sfid.GATEWAY: Field("type", "2:0"),
    Sfid.SPAWNER: Field("type", "0"),
    Sfid.URB: Field("type", "3:0"),
    Sfid.PIXEL_INTERPOLATOR: Field("type", "13:12"),
    Sfid.VME: Field("type", "14:13"),
    Sfid.CRE: Field("type", "14:13"),
}
HAS_SURFACE = frozenset({Sfid.SAMPLER, *_DATA_PORTS})

SURFACE = _field("bti", "7:0")
_CHANNELS = _field("channels", "11:8", range(15, 0, -1))  # The descriptor lists the channels that are left out.
_INVALIDATE = _field("invalidate", "13", BOOLEAN)
_RETURNS = _field("returns", "13", BOOLEAN)
_INTEGER_OPERATIONS = {op.value: op for op in AtomicOp if op < _FLOAT_BASE}
_FLOAT_OPERATIONS = {op - _FLOAT_BASE: op for op in AtomicOp if op > _FLOAT_BASE}
_INTEGER_ATOMIC = SURFACE | _RETURNS | _field("atomic", "11:8", _INTEGER_OPERATIONS)
_FLOAT_ATOMIC = SURFACE | _RETURNS | _field("atomic", "9:8", _FLOAT_OPERATIONS)
_ATOMIC_WIDTH = _field("simd", "12", (16, 8))
_ATOMIC_SLOTS = _field("slot_group", "12")

_OWORDS = SURFACE | _field("owords high_oword", "10:8", ((1, False), (1, True), (2, False), (4, False), (8, False)))
_DUAL_OWORDS = SURFACE | _field("owords", "9:8", {0: 1, 2: 4})
_DWORD_SCATTERED = SURFACE | _field("simd", "9:8", {2: 8, 3: 16})
_BYTE_SCATTERED = SURFACE | _field("simd", "8", (8, 16)) | _field("element_size", "11:10", (1, 2, 4))
_FENCE = _field("commit", "13", BOOLEAN) | _field("flush", "12:8")
_SCRATCH = _field("offset", "11:0 z5") | _field("invalidate", "15", BOOLEAN) | _field("dword_channels", "16", BOOLEAN)
_SCRATCH_SIZE = {
    Target.HSW: _field("registers", "13:12", {0: 1, 1: 2, 3: 4}),
    Target.BDW: _field("registers", "13:12", (1, 2, 4, 8)),
    Target.SKL: _field("registers", "13:12", (1, 2, 4, 8)),
}
_UNTYPED = SURFACE | _CHANNELS | _field("simd", "13:12", (4, 16, 8))
_TYPED = SURFACE | _CHANNELS | _field("simd slot_group", "13:12", ((4, 0), (8, 0), (8, 1)))
_A64_SCATTERED = (
    SURFACE
    | _field("element_size", "9:8", (1, 4, 8))
    | _field("elements", "11:10", (1, 2, 4, 8))
    | _field("simd", "12", (8, 16))
)
_A64_ATOMIC = _INTEGER_ATOMIC | _field("element_size", "12", (4, 8))
_A64_OWORDS = _OWORDS | _field("unaligned", "12:11", BOOLEAN)
_A64_HWORDS = SURFACE | _field("registers", "10:8", {1: 1, 2: 2, 3: 4, 4: 8})
_RENDER_TYPED = SURFACE | _CHANNELS | _field("slot_group", "13")
_RENDER_TARGET = SURFACE | _field("subtype", "10:8") | _field("slot_group", "11") | _field("last", "12", BOOLEAN)
_SAMPLE = SURFACE | _field("sampler", "11:8") | _field("simd", "18:17", (4, 8, 16, 32))
_GATEWAY = _field("acknowledge", "14", BOOLEAN) | _field("notify", "16:15")
_THREAD = _field("keep_urb", "4", BOOLEAN)

_DC0, _DC1, _CONSTANT, _RENDER = Sfid.DATA_CACHE_0, Sfid.DATA_CACHE_1, Sfid.CONSTANT_CACHE, Sfid.RENDER_CACHE
_HWORD_SUBTYPE = 3 << 11

_WITH_A64 = targets_where(lambda target: target.has_a64_messages)
_WITH_FLOAT_ATOMICS = targets_where(lambda target: target.has_float_atomics)
_WITH_LEVEL_ZERO = targets_where(lambda target: target.has_level_zero_sampling)
_WITH_WIDE_MULTISAMPLE = targets_where(lambda target: target.has_wide_multisample_load)


class Msg(Enum):
    """A kind of message that a send can carry.

    A row gives the shared function, the type, the title and the descriptor's fields. Two more are optional: the
    targets, if not all have the message, and descriptor bits that are always set. The title is only for people.
    The name says what the message is: it starts with `A64`, holds `BLOCK`, and ends in `WRITE` where those apply.
    """

    OWORD_BLOCK_READ = _DC0, 0, "oword block read", _OWORDS | _INVALIDATE
    UNALIGNED_OWORD_BLOCK_READ = _DC0, 1, "unaligned oword block read", _OWORDS
    OWORD_DUAL_BLOCK_READ = _DC0, 2, "oword dual block read", _DUAL_OWORDS | _INVALIDATE
    DWORD_SCATTERED_READ = _DC0, 3, "dword scattered read", _DWORD_SCATTERED | _INVALIDATE
    BYTE_SCATTERED_READ = _DC0, 4, "byte scattered read", _BYTE_SCATTERED
    MEMORY_FENCE = _DC0, 7, "memory fence", _FENCE
    OWORD_BLOCK_WRITE = _DC0, 8, "oword block write", _OWORDS
    OWORD_DUAL_BLOCK_WRITE = _DC0, 10, "oword dual block write", _DUAL_OWORDS
    DWORD_SCATTERED_WRITE = _DC0, 11, "dword scattered write", _DWORD_SCATTERED
    BYTE_SCATTERED_WRITE = _DC0, 12, "byte scattered write", _BYTE_SCATTERED
    SCRATCH_READ = _DC0, 0x10, "scratch block read", _SCRATCH
    SCRATCH_WRITE = _DC0, 0x18, "scratch block write", _SCRATCH

    UNTYPED_READ = _DC1, 1, "untyped surface read", _UNTYPED
    UNTYPED_ATOMIC = _DC1, 2, "untyped atomic operation", _INTEGER_ATOMIC | _ATOMIC_WIDTH
    UNTYPED_ATOMIC_SIMD4X2 = _DC1, 3, "untyped atomic operation, SIMD4x2", _INTEGER_ATOMIC
    MEDIA_BLOCK_READ = _DC1, 4, "media block read", SURFACE
    TYPED_READ = _DC1, 5, "typed surface read", _TYPED
    TYPED_ATOMIC = _DC1, 6, "typed atomic operation", _INTEGER_ATOMIC | _ATOMIC_SLOTS
    TYPED_ATOMIC_SIMD4X2 = _DC1, 7, "typed atomic operation, SIMD4x2", _INTEGER_ATOMIC
    UNTYPED_WRITE = _DC1, 9, "untyped surface write", _UNTYPED
    MEDIA_BLOCK_WRITE = _DC1, 10, "media block write", SURFACE
    ATOMIC_COUNTER = _DC1, 11, "atomic counter operation", _INTEGER_ATOMIC
    ATOMIC_COUNTER_SIMD4X2 = _DC1, 12, "atomic counter operation, SIMD4x2", _INTEGER_ATOMIC
    TYPED_WRITE = _DC1, 13, "typed surface write", _TYPED
    A64_SCATTERED_READ = _DC1, 0x10, "A64 scattered read", _A64_SCATTERED | _INVALIDATE, _WITH_A64
    A64_UNTYPED_READ = _DC1, 0x11, "A64 untyped surface read", _UNTYPED, _WITH_A64
    A64_ATOMIC = _DC1, 0x12, "A64 untyped atomic operation", _A64_ATOMIC, _WITH_A64
    A64_HWORD_BLOCK_READ = _DC1, 0x14, "A64 hword block read", _A64_HWORDS | _INVALIDATE, _WITH_A64, _HWORD_SUBTYPE
    A64_BLOCK_READ = _DC1, 0x14, "A64 oword block read", _A64_OWORDS | _INVALIDATE, _WITH_A64
    A64_HWORD_BLOCK_WRITE = _DC1, 0x15, "A64 hword block write", _A64_HWORDS, _WITH_A64, _HWORD_SUBTYPE
    A64_BLOCK_WRITE = _DC1, 0x15, "A64 oword block write", _A64_OWORDS, _WITH_A64
    A64_UNTYPED_WRITE = _DC1, 0x19, "A64 untyped surface write", _UNTYPED, _WITH_A64
    A64_SCATTERED_WRITE = _DC1, 0x1A, "A64 scattered write", _A64_SCATTERED, _WITH_A64
    UNTYPED_FLOAT_ATOMIC = (
        _DC1,
        0x1B,
        "untyped float atomic operation",
        _FLOAT_ATOMIC | _ATOMIC_WIDTH,
        _WITH_FLOAT_ATOMICS,
    )
    A64_FLOAT_ATOMIC = _DC1, 0x1D, "A64 untyped float atomic operation", _FLOAT_ATOMIC, _WITH_FLOAT_ATOMICS

    CONSTANT_OWORD_BLOCK_READ = _CONSTANT, 0, "oword block read", _OWORDS | _INVALIDATE
    CONSTANT_UNALIGNED_OWORD_BLOCK_READ = _CONSTANT, 1, "unaligned oword block read", _OWORDS
    CONSTANT_OWORD_DUAL_BLOCK_READ = _CONSTANT, 2, "oword dual block read", _DUAL_OWORDS | _INVALIDATE
    CONSTANT_DWORD_SCATTERED_READ = _CONSTANT, 3, "dword scattered read", _DWORD_SCATTERED | _INVALIDATE

    RENDER_MEDIA_BLOCK_READ = _RENDER, 4, "media block read", SURFACE
    RENDER_TYPED_READ = _RENDER, 5, "typed surface read", _RENDER_TYPED
    RENDER_TYPED_ATOMIC = _RENDER, 6, "typed atomic operation", _INTEGER_ATOMIC | _ATOMIC_SLOTS
    RENDER_MEMORY_FENCE = _RENDER, 7, "memory fence", SURFACE | _field("commit", "13", BOOLEAN)
    RENDER_MEDIA_BLOCK_WRITE = _RENDER, 10, "media block write", SURFACE
    RENDER_TARGET_WRITE = _RENDER, 12, "render target write", _RENDER_TARGET
    RENDER_TYPED_WRITE = _RENDER, 13, "typed surface write", _RENDER_TYPED

    OPEN_GATEWAY = Sfid.GATEWAY, 0, "open gateway", _GATEWAY
    CLOSE_GATEWAY = Sfid.GATEWAY, 1, "close gateway", _GATEWAY
    FORWARD_MESSAGE = Sfid.GATEWAY, 2, "forward message", _GATEWAY
    GET_TIMESTAMP = Sfid.GATEWAY, 3, "get timestamp", _GATEWAY
    BARRIER = Sfid.GATEWAY, 4, "barrier", _GATEWAY
    UPDATE_GATEWAY_STATE = Sfid.GATEWAY, 5, "update gateway state", _GATEWAY
    MMIO_READ_WRITE = Sfid.GATEWAY, 6, "MMIO read or write", _GATEWAY

    END_OF_THREAD = Sfid.SPAWNER, 0, "end of thread", _THREAD
    SPAWN_THREAD = Sfid.SPAWNER, 1, "spawn thread", Fields()

    SAMPLER_SAMPLE = Sfid.SAMPLER, 0, "sample", _SAMPLE
    SAMPLER_SAMPLE_B = Sfid.SAMPLER, 1, "sample_b", _SAMPLE
    SAMPLER_SAMPLE_L = Sfid.SAMPLER, 2, "sample_l", _SAMPLE
    SAMPLER_SAMPLE_C = Sfid.SAMPLER, 3, "sample_c", _SAMPLE
    SAMPLER_SAMPLE_D = Sfid.SAMPLER, 4, "sample_d", _SAMPLE
    SAMPLER_SAMPLE_B_C = Sfid.SAMPLER, 5, "sample_b_c", _SAMPLE
    SAMPLER_SAMPLE_L_C = Sfid.SAMPLER, 6, "sample_l_c", _SAMPLE
    SAMPLER_LD = Sfid.SAMPLER, 7, "ld", _SAMPLE
    SAMPLER_GATHER4 = Sfid.SAMPLER, 8, "gather4", _SAMPLE
    SAMPLER_LOD = Sfid.SAMPLER, 9, "lod", _SAMPLE
    SAMPLER_RESINFO = Sfid.SAMPLER, 10, "resinfo", _SAMPLE
    SAMPLER_SAMPLEINFO = Sfid.SAMPLER, 11, "sampleinfo", _SAMPLE
    SAMPLER_GATHER4_C = Sfid.SAMPLER, 16, "gather4_c", _SAMPLE
    SAMPLER_GATHER4_PO = Sfid.SAMPLER, 17, "gather4_po", _SAMPLE
    SAMPLER_GATHER4_PO_C = Sfid.SAMPLER, 18, "gather4_po_c", _SAMPLE
    SAMPLER_SAMPLE_D_C = Sfid.SAMPLER, 20, "sample_d_c", _SAMPLE
    SAMPLER_SAMPLE_LZ = Sfid.SAMPLER, 24, "sample_lz", _SAMPLE, _WITH_LEVEL_ZERO
    SAMPLER_SAMPLE_C_LZ = Sfid.SAMPLER, 25, "sample_c_lz", _SAMPLE, _WITH_LEVEL_ZERO
    SAMPLER_LD_LZ = Sfid.SAMPLER, 26, "ld_lz", _SAMPLE, _WITH_LEVEL_ZERO
    SAMPLER_LD2DMS_W = Sfid.SAMPLER, 28, "ld2dms_w", _SAMPLE, _WITH_WIDE_MULTISAMPLE
    SAMPLER_LD_MCS = Sfid.SAMPLER, 29, "ld_mcs", _SAMPLE
    SAMPLER_LD2DMS = Sfid.SAMPLER, 30, "ld2dms", _SAMPLE
    SAMPLER_LD2DSS = Sfid.SAMPLER, 31, "ld2dss", _SAMPLE

    __hash__ = object.__hash__

    def __init__(
        self,
        sfid: Sfid,
        type: int,
        title: str,
        fields: Fields,
        targets: frozenset[Target] = EVERY_TARGET,
        always: int = 0,
    ) -> None:
        self.sfid = sfid
        self.type = type
        self.title = title
        self.targets = targets
        self.always = always
        self._fields = fields

    def fields(self, target: Target) -> Fields:
        """The descriptor's fields, but for the type and the lengths."""
        return self._fields | _SCRATCH_SIZE[target] if self.is_scratch else self._fields

    @property
    def is_scratch(self) -> bool:
        return self._fields is _SCRATCH

    @property
    def is_block(self) -> bool:
        """Whether the header holds one address for all the data, rather than the payload one for each channel."""
        return "BLOCK" in self.name or self.is_scratch

    @property
    def is_write(self) -> bool:
        return self.name.endswith("_WRITE")

    @property
    def is_a64(self) -> bool:
        """Whether the payload holds 64-bit addresses."""
        return self.sfid is _DC1 and self.name.startswith("A64")

    def __repr__(self) -> str:
        return f"Msg.{self.name}"
