"""The bits of each command and state structure, by generation. One table serves the runtime and the device.

Positions follow Mesa's `genxml`. Only the fields that a compute launch needs are here, and the others must be zero.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, cached_property
from typing import NamedTuple

from attrs import frozen

from irval.backend_gen.isa.targets import Target
from irval.device.faults import BatchError

LENGTH_BIAS = 2
"""A command's header gives its length in dwords, less this."""
_PAGE_BITS = 12


class Field(NamedTuple):
    """Bits `low` to `high`. An address keeps its place in its dword: its low bits are implied, not shifted out."""

    low: int
    high: int
    is_address: bool = False

    @property
    def shift(self) -> int:
        return self.low - self.low % 32 if self.is_address else self.low

    @property
    def mask(self) -> int:
        return (2 << self.high) - (1 << self.low)


@frozen(eq=False, slots=False)
class Structure:
    """A command, whose first dword is `opcode` and its length, or a structure, which has no opcode."""

    name: str
    dwords: int
    fields: Mapping[str, Field]
    opcode: int | None = None

    @property
    def size(self) -> int:
        return 4 * self.dwords

    @cached_property
    def _header(self) -> int:
        return 0 if self.opcode is None else self.opcode | max(self.dwords - LENGTH_BIAS, 0)

    @cached_property
    def _masks_and_shifts(self) -> dict[str, tuple[int, int]]:
        return {name: (field.mask, field.shift) for name, field in self.fields.items()}

    @cached_property
    def _in_fields(self) -> int:
        return sum(field.mask for field in self.fields.values())

    def pack(self, **values: int) -> bytes:
        bits = self._header
        for name, value in values.items():
            mask, shift = self._masks_and_shifts[name]
            if (value << shift) & ~mask:
                raise BatchError(f"{value:#x} does not fit the {name} field of {self.name}")
            bits |= value << shift
        return bits.to_bytes(self.size, "little")

    def unpack(self, data: bytes) -> dict[str, int]:
        """A bit outside the fields would mean something to hardware, such as tiling or an indirect dispatch."""
        bits = int.from_bytes(data, "little")
        if stray := (bits & ~self._in_fields) ^ self._header:
            dword, bit = divmod(stray.bit_length() - 1, 32)
            raise BatchError(f"bit {bit} of dword {dword} of {self.name} is not modelled")
        return {name: (bits & mask) >> shift for name, (mask, shift) in self._masks_and_shifts.items()}


def _bit(position: int) -> Field:
    return Field(position, position)


def _address(low: int, high: int) -> Field:
    return Field(low, high, is_address=True)


def _dword(index: int) -> Field:
    return Field(32 * index, 32 * index + 31)


def _bases(address_bits: int, **dword_of_heap: int) -> dict[str, Field]:
    """The base address of each heap in STATE_BASE_ADDRESS, and the bit that lets the command change it."""
    fields = {}
    for heap, dword in dword_of_heap.items():
        fields[f"{heap}_base"] = _address(32 * dword + _PAGE_BITS, 32 * dword + address_bits - 1)
        fields[f"{heap}_modify"] = _bit(32 * dword)
    return fields


def _limits(kind: str, **dword_of_heap: int) -> dict[str, Field]:
    """The same for the end of each heap, whose `kind` is "size" or "bound"."""
    fields = {}
    for heap, dword in dword_of_heap.items():
        fields[f"{heap}_{kind}"] = _address(32 * dword + _PAGE_BITS, 32 * dword + 31)
        fields[f"{heap}_{kind}_modify"] = _bit(32 * dword)
    return fields


def _walker(counters: int, x: int, y: int, z: int, step: int, masks: int) -> dict[str, Field]:
    """GPGPU_WALKER's fields, given their dwords. The count of groups in x or y is `step` dwords after its start."""
    return {
        "descriptor": Field(32, 37),
        "thread_width_max": Field(32 * counters, 32 * counters + 5),
        "thread_height_max": Field(32 * counters + 8, 32 * counters + 13),
        "thread_depth_max": Field(32 * counters + 16, 32 * counters + 21),
        "simd_size": Field(32 * counters + 30, 32 * counters + 31),
        "start_x": _dword(x),
        "groups_x": _dword(x + step),
        "start_y": _dword(y),
        "groups_y": _dword(y + step),
        "start_z": _dword(z),
        "groups_z": _dword(z + 1),
        "right_mask": _dword(masks),
        "bottom_mask": _dword(masks + 1),
    }


def _descriptor(extra: int) -> dict[str, Field]:
    """From Gen8 on the kernel's pointer has a second dword, which moves the rest along by `extra` bits."""
    return {
        "kernel_start": _address(6, 47 if extra else 31),
        "sampler_count": Field(66 + extra, 68 + extra),
        "sampler_table": _address(69 + extra, 95 + extra),
        "binding_table_entries": Field(96 + extra, 100 + extra),
        "binding_table": _address(101 + extra, 111 + extra),
        "per_thread_registers": Field(144 + extra, 159 + extra),
        "threads": Field(160 + extra, (169 if extra else 167) + extra),
        "shared_memory_size": Field(176 + extra, 180 + extra),
        "barrier_enable": _bit(181 + extra),
        "rounding_mode": Field(182 + extra, 183 + extra),
        "cross_thread_registers": Field(192 + extra, 199 + extra),
    }


_SURFACE = {
    "type": Field(29, 31),
    "is_array": _bit(28),
    "format": Field(18, 26),
    "width": Field(64, 77),
    "height": Field(80, 93),
    "depth": Field(117, 127),
    "pitch": Field(96, 113),
    "channel_selects": Field(240, 251),
}
_SAMPLER = {
    "min_filter": Field(14, 16),
    "mag_filter": Field(17, 19),
    "mip_filter": Field(20, 21),
    "lod_preclamp": Field(27, 28),
    "border_colour": _address(70, 87),
    "wrap_z": Field(96, 98),
    "wrap_y": Field(99, 101),
    "wrap_x": Field(102, 104),
    "unnormalized": _bit(106),
    "address_rounding": Field(109, 114),
}
_LOAD = {"length": Field(64, 80), "start": _address(96, 127)}
_BASES_8 = {
    **_bases(64, general=1, surface=4, dynamic=6, indirect=8, instruction=10),
    **_limits("size", general=12, dynamic=13, indirect=14, instruction=15),
}
_FRONT_END_8 = {
    "scratch_size": Field(32, 35),
    "scratch_base": _address(42, 79),
    "urb_entries": Field(104, 111),
    "max_threads": Field(112, 127),
    "curbe_registers": Field(160, 175),
    "urb_entry_size": Field(176, 191),
}
_COMMON = (
    Structure("MI_NOOP", 1, {}, 0),
    Structure("MI_BATCH_BUFFER_END", 1, {}, 0x0500_0000),
    Structure("MI_LOAD_REGISTER_IMM", 3, {"register": _address(34, 54), "value": _dword(2)}, 0x1100_0000),
    Structure("PIPELINE_SELECT", 1, {"pipeline": Field(0, 1)}, 0x6904_0000),
    Structure("MEDIA_CURBE_LOAD", 4, _LOAD, 0x7001_0000),
    Structure("MEDIA_INTERFACE_DESCRIPTOR_LOAD", 4, _LOAD, 0x7002_0000),
    Structure("MEDIA_STATE_FLUSH", 2, {"descriptor": Field(32, 37)}, 0x7004_0000),
    Structure("SAMPLER_STATE", 4, _SAMPLER),
)
_FLUSHES = {
    "depth_cache_flush": _bit(32),
    "state_cache_invalidate": _bit(34),
    "constant_cache_invalidate": _bit(35),
    "data_cache_flush": _bit(37),
    "texture_cache_invalidate": _bit(42),
    "instruction_cache_invalidate": _bit(43),
    "render_cache_flush": _bit(44),
    "stall": _bit(52),
}
_GEN7 = (
    Structure(
        "STATE_BASE_ADDRESS",
        10,
        {
            **_bases(32, general=1, surface=2, dynamic=3, indirect=4, instruction=5),
            **_limits("bound", general=6, dynamic=7, indirect=8, instruction=9),
        },
        0x6101_0000,
    ),
    Structure("STATE_SIP", 2, {"pointer": _address(36, 63)}, 0x6102_0000),
    Structure(
        "MEDIA_VFE_STATE",
        8,
        {
            "scratch_size": Field(32, 35),
            "scratch_base": _address(42, 63),
            "gpgpu_mode": _bit(66),
            "bypass_gateway": _bit(70),
            "urb_entries": Field(72, 79),
            "max_threads": Field(80, 95),
            "curbe_registers": Field(128, 143),
            "urb_entry_size": Field(144, 159),
        },
        0x7000_0000,
    ),
    Structure("GPGPU_WALKER", 11, _walker(counters=2, x=3, y=5, z=7, step=1, masks=9), 0x7105_0000),
    Structure("PIPE_CONTROL", 5, _FLUSHES, 0x7A00_0000),
    Structure("INTERFACE_DESCRIPTOR_DATA", 8, _descriptor(0)),
    Structure("RENDER_SURFACE_STATE", 8, {**_SURFACE, "base": _address(32, 63)}),
)
_GEN8 = (
    Structure("STATE_BASE_ADDRESS", 16, _BASES_8, 0x6101_0000),
    Structure("STATE_SIP", 3, {"pointer": _address(36, 95)}, 0x6102_0000),
    Structure("3DSTATE_CC_STATE_POINTERS", 2, {}, 0x780E_0000),
    Structure("MEDIA_VFE_STATE", 9, {**_FRONT_END_8, "bypass_gateway": _bit(102)}, 0x7000_0000),
    Structure("GPGPU_WALKER", 15, _walker(counters=4, x=5, y=8, z=11, step=2, masks=13), 0x7105_0000),
    Structure("PIPE_CONTROL", 6, _FLUSHES, 0x7A00_0000),
    Structure("INTERFACE_DESCRIPTOR_DATA", 8, _descriptor(32)),
    Structure("RENDER_SURFACE_STATE", 16, {**_SURFACE, "base": _address(256, 319)}),
)
_GEN9 = (
    Structure("PIPELINE_SELECT", 1, {"pipeline": Field(0, 1), "mask": Field(8, 15)}, 0x6904_0000),
    Structure("STATE_BASE_ADDRESS", 19, _BASES_8, 0x6101_0000),
    Structure("MEDIA_VFE_STATE", 9, _FRONT_END_8, 0x7000_0000),
)
_BY_TARGET = {Target.HSW: _GEN7, Target.BDW: _GEN8, Target.SKL: (*_GEN8, *_GEN9)}


@cache
def structures(target: Target) -> Mapping[str, Structure]:
    """The target's commands and state structures, by name."""
    return {structure.name: structure for structure in (*_COMMON, *_BY_TARGET[target])}
