"""The bits of each command and state structure, by generation. One table serves the runtime and the device.

Positions follow Mesa's `genxml`. Only the fields that a compute launch needs are here, and the others must be zero.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from attrs import frozen

from irval.backend_gen.isa import Target
from irval.device.faults import BatchError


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


@frozen(eq=False)
class Layout:
    """A command, whose first dword is `opcode` and its length, or a structure, which has no opcode."""

    name: str
    dwords: int
    fields: Mapping[str, Field]
    opcode: int | None = None

    @property
    def size(self) -> int:
        return 4 * self.dwords

    @property
    def _header(self) -> int:
        return 0 if self.opcode is None else self.opcode | max(self.dwords - 2, 0)

    def pack(self, **values: int) -> bytes:
        bits = self._header
        for name, value in values.items():
            field = self.fields[name]
            if value << field.shift & ~field.mask:
                raise BatchError(f"{value:#x} does not fit the {name} field of {self.name}")
            bits |= value << field.shift
        return bits.to_bytes(self.size, "little")

    def unpack(self, data: bytes) -> dict[str, int]:
        """A bit outside the fields would mean something to hardware, such as tiling or an indirect dispatch."""
        bits = int.from_bytes(data, "little")
        if stray := bits & ~sum(field.mask for field in self.fields.values()) ^ self._header:
            dword, bit = divmod(stray.bit_length() - 1, 32)
            raise BatchError(f"bit {bit} of dword {dword} of {self.name} is not modelled")
        return {name: (bits & field.mask) >> field.shift for name, field in self.fields.items()}


def _bit(position: int) -> Field:
    return Field(position, position)


def _address(low: int, high: int) -> Field:
    return Field(low, high, is_address=True)


def _dword(index: int) -> Field:
    return Field(32 * index, 32 * index + 31)


def _bases(width: int, **dwords: int) -> dict[str, Field]:
    return {
        f"{heap}_{part}": field
        for heap, dword in dwords.items()
        for part, field in (("base", _address(32 * dword + 12, 32 * dword + width - 1)), ("modify", _bit(32 * dword)))
    }


def _limits(kind: str, **dwords: int) -> dict[str, Field]:
    return {
        f"{heap}_{kind}{part}": field
        for heap, dword in dwords.items()
        for part, field in (("", _address(32 * dword + 12, 32 * dword + 31)), ("_modify", _bit(32 * dword)))
    }


def _walker(counters: int, x: int, y: int, z: int, step: int, masks: int) -> dict[str, Field]:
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
    "format": Field(18, 26),
    "width": Field(64, 77),
    "height": Field(80, 93),
    "depth": Field(117, 127),
    "pitch": Field(96, 113),
    "channel_selects": Field(240, 251),
}
_LOAD = {"length": Field(64, 80), "start": _address(96, 127)}
_BASES_8 = {
    **_bases(64, general=1, surface=4, dynamic=6, indirect=8, instruction=10),
    **_limits("size", general=12, dynamic=13, indirect=14, instruction=15),
}
_COMMON = (
    Layout("MI_NOOP", 1, {}, 0),
    Layout("MI_BATCH_BUFFER_END", 1, {}, 0x0500_0000),
    Layout("MI_LOAD_REGISTER_IMM", 3, {"register": _address(34, 54), "value": _dword(2)}, 0x1100_0000),
    Layout("PIPELINE_SELECT", 1, {"pipeline": Field(0, 1)}, 0x6904_0000),
    Layout("MEDIA_CURBE_LOAD", 4, _LOAD, 0x7001_0000),
    Layout("MEDIA_INTERFACE_DESCRIPTOR_LOAD", 4, _LOAD, 0x7002_0000),
    Layout("MEDIA_STATE_FLUSH", 2, {"descriptor": Field(32, 37)}, 0x7004_0000),
)
_FLUSHES = {"data_cache_flush": _bit(37), "stall": _bit(52)}
_GEN7 = (
    Layout(
        "STATE_BASE_ADDRESS",
        10,
        {
            **_bases(32, general=1, surface=2, dynamic=3, indirect=4, instruction=5),
            **_limits("bound", general=6, dynamic=7, indirect=8, instruction=9),
        },
        0x6101_0000,
    ),
    Layout("STATE_SIP", 2, {"pointer": _address(36, 63)}, 0x6102_0000),
    Layout(
        "MEDIA_VFE_STATE",
        8,
        {
            "scratch_size": Field(32, 35),
            "scratch_base": _address(42, 63),
            "gpgpu_mode": _bit(66),
            "urb_entries": Field(72, 79),
            "max_threads": Field(80, 95),
            "curbe_registers": Field(128, 143),
            "urb_entry_size": Field(144, 159),
        },
        0x7000_0000,
    ),
    Layout("GPGPU_WALKER", 11, _walker(counters=2, x=3, y=5, z=7, step=1, masks=9), 0x7105_0000),
    Layout("PIPE_CONTROL", 5, _FLUSHES, 0x7A00_0000),
    Layout("INTERFACE_DESCRIPTOR_DATA", 8, _descriptor(0)),
    Layout("RENDER_SURFACE_STATE", 8, {**_SURFACE, "base": _address(32, 63)}),
)
_GEN8 = (
    Layout("STATE_BASE_ADDRESS", 16, _BASES_8, 0x6101_0000),
    Layout("STATE_SIP", 3, {"pointer": _address(36, 95)}, 0x6102_0000),
    Layout(
        "MEDIA_VFE_STATE",
        9,
        {
            "scratch_size": Field(32, 35),
            "scratch_base": _address(42, 79),
            "urb_entries": Field(104, 111),
            "max_threads": Field(112, 127),
            "curbe_registers": Field(160, 175),
            "urb_entry_size": Field(176, 191),
        },
        0x7000_0000,
    ),
    Layout("GPGPU_WALKER", 15, _walker(counters=4, x=5, y=8, z=11, step=2, masks=13), 0x7105_0000),
    Layout("PIPE_CONTROL", 6, _FLUSHES, 0x7A00_0000),
    Layout("INTERFACE_DESCRIPTOR_DATA", 8, _descriptor(32)),
    Layout("RENDER_SURFACE_STATE", 16, {**_SURFACE, "base": _address(256, 319)}),
)
_GEN9 = (
    Layout("PIPELINE_SELECT", 1, {"pipeline": Field(0, 1), "mask": Field(8, 15)}, 0x6904_0000),
    Layout("STATE_BASE_ADDRESS", 19, _BASES_8, 0x6101_0000),
)
_BY_TARGET = {Target.HSW: _GEN7, Target.BDW: _GEN8, Target.SKL: (*_GEN8, *_GEN9)}

GPGPU_PIPELINE = 2
SIMD_SIZES = (8, 16, 32)

# Registers for MI_LOAD_REGISTER_IMM. The high half of a value for a masked one says which low bits to change.
INSTPM, CS_DEBUG_MODE1, TD_CTL = 0x20C0, 0x20EC, 0xE400
REGISTER_NAMES = {INSTPM: "INSTPM", CS_DEBUG_MODE1: "CS_DEBUG_MODE1", TD_CTL: "TD_CTL"}
MASKED_REGISTERS = frozenset({INSTPM, CS_DEBUG_MODE1})
GLOBAL_DEBUG_ENABLE = {Target.HSW: (INSTPM, 1 << 4), Target.BDW: (INSTPM, 1 << 4), Target.SKL: (CS_DEBUG_MODE1, 1 << 6)}
TD_CTL_BREAKPOINTS, TD_CTL_EXTERNAL_HALT = 1 << 4, 1 << 7


@cache
def layouts(target: Target) -> Mapping[str, Layout]:
    return {layout.name: layout for layout in (*_COMMON, *_BY_TARGET[target])}


def scratch_sizes(target: Target) -> list[int]:
    """The bytes per thread that each value of MEDIA_VFE_STATE's `scratch_size` stands for."""
    return [1 << power for power in range(11 if target is Target.HSW else 10, 22)]


def shared_memory_sizes(target: Target) -> dict[int, int]:
    """The values of the interface descriptor's `shared_memory_size`, with the bytes that they stand for."""
    if target is Target.SKL:
        return {0: 0} | {code: 512 << code for code in range(1, 8)}
    return {code: code * 4096 for code in (0, 1, 2, 4, 8, 16)}
