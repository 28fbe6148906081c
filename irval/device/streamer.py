"""The command streamer: reads a batch buffer's bytes, keeps the state that they set, and starts each walker."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from irval.backend_gen.isa import GRF_BYTES, Target
from irval.device import layouts as hardware
from irval.device.events import Listener
from irval.device.faults import BatchError
from irval.device.layouts import Layout, layouts
from irval.device.memory import Memory
from irval.device.state import Limits, Pipeline
from irval.device.walker import Walker

_HEAPS = ("general", "surface", "dynamic", "instruction")


class Command(NamedTuple):
    address: int
    layout: Layout
    data: bytes

    @property
    def fields(self) -> dict[str, int]:
        return self.layout.unpack(self.data)


def read_commands(target: Target, memory: Memory, address: int) -> Iterator[Command]:
    """The commands from `address` to MI_BATCH_BUFFER_END."""
    by_opcode = {layout.opcode: layout for layout in layouts(target).values()}
    while True:
        header = int.from_bytes(memory.read(address, 4), "little")
        layout = by_opcode.get(header & (0xFFFF_0000 if header >> 29 else 0xFF80_0000))
        if layout is None:
            raise BatchError(f"the command {header:#010x} at {address:#x} is not modelled")
        if layout.dwords > 1 and (header & 0xFF) + 2 != layout.dwords:
            raise BatchError(f"{layout.name} at {address:#x} does not have the {layout.dwords} dwords of {target}")
        yield Command(address, layout, memory.read(address, layout.size))
        if layout.name == "MI_BATCH_BUFFER_END":
            return
        address += layout.size


class CommandStreamer:
    def __init__(self, target: Target, memory: Memory, listeners: list[Listener], limits: Limits) -> None:
        self._target = target
        self._memory = memory
        self._listeners = listeners
        self._limits = limits
        self._latest: dict[str, dict[str, int]] = {"STATE_SIP": {"pointer": 0}}
        self._loaded: dict[str, bytes] = {}
        self._bases = dict.fromkeys(_HEAPS, 0)
        self._registers: dict[int, int] = {}

    def walkers(self, address: int) -> Iterator[Walker]:
        """Execute a batch buffer. The caller runs each walker to its end before it asks for the next."""
        for command in read_commands(self._target, self._memory, address):
            name, fields = command.layout.name, command.fields
            if name == "PIPELINE_SELECT" and ~fields.get("mask", 3) & 3:
                continue  # Skylake changes only the bits that the mask names.
            self._latest[name] = fields
            if name == "STATE_BASE_ADDRESS":
                self._bases |= {heap: fields[f"{heap}_base"] for heap in _HEAPS if fields[f"{heap}_modify"]}
                self._check_heap_limits(fields)
            elif name == "MI_LOAD_REGISTER_IMM":
                self._load_register(fields["register"], fields["value"])
            elif name in ("MEDIA_CURBE_LOAD", "MEDIA_INTERFACE_DESCRIPTOR_LOAD"):
                self._loaded[name] = self._memory.read(self._bases["dynamic"] + fields["start"], fields["length"])
            elif name == "GPGPU_WALKER":
                yield self._walker(fields)

    def _check_heap_limits(self, fields: Mapping[str, int]) -> None:
        """The device bounds a heap by its buffer object, so it must not be told of a tighter limit."""
        for heap, base in self._bases.items():
            end = None
            if fields.get(f"{heap}_size_modify"):
                end = base + fields[f"{heap}_size"]
            elif fields.get(f"{heap}_bound_modify"):
                end = fields[f"{heap}_bound"] or None
            buffer = self._memory.find(base)
            if buffer and end is not None and end < buffer.address + buffer.size:
                raise BatchError(f"a limit on the {heap} heap that cuts off part of {buffer.name} is not modelled")

    def _load_register(self, register: int, value: int) -> None:
        if register not in hardware.REGISTER_NAMES:
            raise BatchError(f"register {register:#x} is not modelled")
        changed = value >> 16 if register in hardware.MASKED_REGISTERS else 0xFFFF_FFFF
        self._registers[register] = self._registers.get(register, 0) & ~changed | value & changed

    def _state(self, name: str) -> Mapping[str, int]:
        if name not in self._latest:
            raise BatchError(f"GPGPU_WALKER comes before any {name}")
        return self._latest[name]

    def _descriptor(self, index: int) -> dict[str, int]:
        self._state("MEDIA_INTERFACE_DESCRIPTOR_LOAD")
        layout = layouts(self._target)["INTERFACE_DESCRIPTOR_DATA"]
        data = self._loaded["MEDIA_INTERFACE_DESCRIPTOR_LOAD"][index * layout.size :][: layout.size]
        if len(data) < layout.size:
            raise BatchError(f"interface descriptor {index} was not loaded")
        return layout.unpack(data)

    def _walker(self, walker: Mapping[str, int]) -> Walker:
        target = self._target
        if self._state("PIPELINE_SELECT")["pipeline"] != hardware.GPGPU_PIPELINE:
            raise BatchError("GPGPU_WALKER comes while the GPGPU pipeline is not selected")
        front_end, descriptor = self._state("MEDIA_VFE_STATE"), self._descriptor(walker["descriptor"])
        curbe = self._loaded.get("MEDIA_CURBE_LOAD", b"")
        if len(curbe) > GRF_BYTES * front_end["curbe_registers"]:
            raise BatchError("MEDIA_CURBE_LOAD is larger than the room that MEDIA_VFE_STATE gives it")
        if not front_end.get("gpgpu_mode", True):
            raise BatchError("GPGPU_WALKER comes while MEDIA_VFE_STATE is in media mode")
        instructions = self._memory.find(self._bases["instruction"])
        if instructions is None or instructions.address != self._bases["instruction"]:
            raise BatchError("the instruction base address is not that of a buffer object")
        try:
            simd = hardware.SIMD_SIZES[walker["simd_size"]]
            shared_bytes = hardware.shared_memory_sizes(target)[descriptor["shared_memory_size"]]
            scratch_size = hardware.scratch_sizes(target)[front_end["scratch_size"]]
        except LookupError:
            raise BatchError("the SIMD size, shared memory size or scratch size is a reserved value") from None
        debug_register, debug_bit = hardware.GLOBAL_DEBUG_ENABLE[target]
        debugging = self._registers.get(debug_register, 0) & debug_bit
        thread_controls = self._registers.get(hardware.TD_CTL, 0) if debugging else 0
        asked_for = self._limits.shared_bytes
        pipeline = Pipeline(
            target=target,
            memory=self._memory,
            listeners=self._listeners,
            max_steps=self._limits.steps,
            widened_reads=self._limits.widened_reads,
            instructions=instructions,
            kernel_start=descriptor["kernel_start"],
            general_base=self._bases["general"],
            scratch_base=front_end["scratch_base"],
            scratch_size=scratch_size,
            surface_base=self._bases["surface"],
            binding_table=descriptor["binding_table"],
            simd=simd,
            threads_per_group=descriptor["threads"],
            max_threads=front_end["max_threads"] + 1,
            shared_bytes=shared_bytes if asked_for is None else min(shared_bytes, asked_for),
            barrier_enable=bool(descriptor["barrier_enable"]),
            rounding_mode=descriptor["rounding_mode"],
            system_routine=self._latest["STATE_SIP"]["pointer"],
            breakpoints_enabled=bool(thread_controls & hardware.TD_CTL_BREAKPOINTS),
            halt_enabled=bool(thread_controls & hardware.TD_CTL_EXTERNAL_HALT),
        )
        return Walker(pipeline, walker, descriptor, curbe)
