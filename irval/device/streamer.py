"""The command streamer: reads a batch buffer's bytes, keeps the state that they set, and starts each walker."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from irval.backend_gen.isa.targets import GRF_BYTES, Target
from irval.device import encodings, l3
from irval.device.faults import BatchError
from irval.device.memory import Memory
from irval.device.state import Limits, Pipeline
from irval.device.structures import LENGTH_BIAS, Structure, structures
from irval.device.walker import Walker
from irval.launch.events import Listener

_HEAPS = ("general", "surface", "dynamic", "instruction")
_NEED_IDLE = ("PIPELINE_SELECT", "STATE_BASE_ADDRESS", "MEDIA_VFE_STATE")
# A header's top three bits are its type. The MI commands, of type 0, have a shorter opcode than the others.
_TYPE_SHIFT = 29
_MI_OPCODE_MASK, _OPCODE_MASK = 0xFF80_0000, 0xFFFF_0000
_LENGTH_MASK = 0xFF


class Command(NamedTuple):
    address: int
    structure: Structure
    data: bytes

    @property
    def fields(self) -> dict[str, int]:
        return self.structure.unpack(self.data)


def read_commands(target: Target, memory: Memory, address: int) -> Iterator[Command]:
    """The commands from `address` to MI_BATCH_BUFFER_END."""
    by_opcode = {structure.opcode: structure for structure in structures(target).values()}
    while True:
        header = memory.read_dword(address)
        structure = by_opcode.get(header & (_OPCODE_MASK if header >> _TYPE_SHIFT else _MI_OPCODE_MASK))
        if structure is None:
            raise BatchError(f"the command {header:#010x} at {address:#x} is not modelled")
        if structure.dwords > 1 and (header & _LENGTH_MASK) + LENGTH_BIAS != structure.dwords:
            raise BatchError(
                f"{structure.name} at {address:#x} does not have the {structure.dwords} dwords of {target}"
            )
        yield Command(address, structure, memory.read(address, structure.size))
        if structure.name == "MI_BATCH_BUFFER_END":
            return
        address += structure.size


class CommandStreamer:
    def __init__(self, target: Target, memory: Memory, listeners: list[Listener], limits: Limits) -> None:
        self._target = target
        self._memory = memory
        self._listeners = listeners
        self._limits = limits
        self._latest: dict[str, dict[str, int]] = {"STATE_SIP": {"pointer": 0}}  # The fields of each command.
        self._loaded: dict[str, bytes] = {}  # What each load command copied.
        self._bases = dict.fromkeys(_HEAPS, 0)
        self._registers: dict[int, int] = {}
        self._groups_walked = 0
        self._is_idle = False  # Earlier work may be running until a PIPE_CONTROL stalls for it.

    def walkers(self, address: int) -> Iterator[Walker]:
        """Execute a batch buffer. The caller runs each walker to its end before it asks for the next."""
        for command in read_commands(self._target, self._memory, address):
            name, fields = command.structure.name, command.fields
            if name == "PIPELINE_SELECT" and "mask" in fields and ~fields["mask"] & encodings.PIPELINE_MASK:
                continue  # Skylake changes only the bits that the mask names.
            self._latest[name] = fields
            if name in _NEED_IDLE:
                self._require_idle(name)
            if name == "PIPE_CONTROL":
                self._is_idle |= bool(fields["stall"])
            elif name == "STATE_BASE_ADDRESS":
                self._bases |= {heap: fields[f"{heap}_base"] for heap in _HEAPS if fields[f"{heap}_modify"]}
                self._check_heap_limits(fields)
            elif name == "MI_LOAD_REGISTER_IMM":
                self._load_register(fields["register"], fields["value"])
            elif name in ("MEDIA_CURBE_LOAD", "MEDIA_INTERFACE_DESCRIPTOR_LOAD"):
                self._loaded[name] = self._memory.read(self._bases["dynamic"] + fields["start"], fields["length"])
            elif name == "GPGPU_WALKER":
                self._is_idle = False
                yield self._walker(fields)
                self._groups_walked += math.prod(fields[f"groups_{axis}"] - fields[f"start_{axis}"] for axis in "xyz")

    def _require_idle(self, what: str) -> None:
        if not self._is_idle:
            raise BatchError(f"{what} needs a PIPE_CONTROL before it that stalls until earlier work is done")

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
        if register not in encodings.REGISTER_NAMES:
            raise BatchError(f"register {register:#x} is not modelled")
        if register in encodings.L3_REGISTER_NAMES:
            self._require_idle(f"a write to {encodings.REGISTER_NAMES[register]}")
        changed = value >> 16 if register in encodings.MASKED_REGISTERS else 0xFFFF_FFFF
        self._registers[register] = (self._registers.get(register, 0) & ~changed) | (value & changed)

    def _state(self, name: str) -> Mapping[str, int]:
        if name not in self._latest:
            raise BatchError(f"GPGPU_WALKER comes before any {name}")
        return self._latest[name]

    def _descriptor(self, index: int) -> dict[str, int]:
        self._state("MEDIA_INTERFACE_DESCRIPTOR_LOAD")  # Raises if there was none.
        structure = structures(self._target)["INTERFACE_DESCRIPTOR_DATA"]
        data = self._loaded["MEDIA_INTERFACE_DESCRIPTOR_LOAD"][index * structure.size :][: structure.size]
        if len(data) < structure.size:
            raise BatchError(f"interface descriptor {index} was not loaded")
        return structure.unpack(data)

    def _walker(self, walker: Mapping[str, int]) -> Walker:
        target = self._target
        if self._state("PIPELINE_SELECT")["pipeline"] != encodings.GPGPU_PIPELINE:
            raise BatchError("GPGPU_WALKER comes while the GPGPU pipeline is not selected")
        front_end, descriptor = self._state("MEDIA_VFE_STATE"), self._descriptor(walker["descriptor"])
        curbe = self._loaded.get("MEDIA_CURBE_LOAD", b"")
        if len(curbe) > GRF_BYTES * front_end["curbe_registers"]:
            raise BatchError("MEDIA_CURBE_LOAD is larger than the room that MEDIA_VFE_STATE gives it")
        if target.front_end_has_gpgpu_mode and not front_end["gpgpu_mode"]:
            raise BatchError("GPGPU_WALKER comes while MEDIA_VFE_STATE is in media mode")
        instructions = self._memory.find(self._bases["instruction"])
        if instructions is None or instructions.address != self._bases["instruction"]:
            raise BatchError("the instruction base address is not that of a buffer object")
        try:
            simd = encodings.SIMD_SIZES[walker["simd_size"]]
            shared_bytes = encodings.shared_memory_sizes(target)[descriptor["shared_memory_size"]]
            scratch_size = encodings.scratch_sizes(target)[front_end["scratch_size"]]
        except LookupError:
            raise BatchError("the SIMD size, shared memory size or scratch size is a reserved value") from None
        if shared_bytes and not l3.has_shared_memory(target, self._registers):
            raise BatchError("the kernel has shared local memory, and the L3 cache has no part for it")
        debug_register, debug_bit = encodings.GLOBAL_DEBUG_ENABLE[target]
        debugging = self._registers.get(debug_register, 0) & debug_bit
        thread_controls = self._registers.get(encodings.TD_CTL, 0) if debugging else 0
        lanes_in_last_thread = min(walker["right_mask"].bit_count(), simd)
        asked_for = self._limits.shared_bytes
        pipeline = Pipeline(
            target=target,
            memory=self._memory,
            listeners=self._listeners,
            max_steps=self._limits.steps,
            from_intel=self._limits.from_intel,
            doubts=self._limits.doubts,
            bordered_images=self._limits.bordered_images,
            unaddressed_samplers=self._limits.unaddressed_samplers,
            shared_gaps=self._limits.shared_gaps,
            instructions=instructions,
            kernel_start=descriptor["kernel_start"],
            general_base=self._bases["general"],
            scratch_base=front_end["scratch_base"],
            scratch_size=scratch_size,
            surface_base=self._bases["surface"],
            binding_table=descriptor["binding_table"],
            dynamic_base=self._bases["dynamic"],
            sampler_table=descriptor["sampler_table"],
            simd=simd,
            threads_per_group=descriptor["threads"],
            invocations_per_group=self._limits.group_size or (descriptor["threads"] - 1) * simd + lanes_in_last_thread,
            earlier_groups=self._groups_walked,
            max_threads=front_end["max_threads"] + 1,
            shared_bytes=shared_bytes if asked_for is None else min(shared_bytes, asked_for),
            barrier_enable=bool(descriptor["barrier_enable"]),
            rounding_mode=descriptor["rounding_mode"],
            system_routine=self._latest["STATE_SIP"]["pointer"],
            breakpoints_enabled=bool(thread_controls & encodings.TD_CTL_BREAKPOINTS),
            halt_enabled=bool(thread_controls & encodings.TD_CTL_EXTERNAL_HALT),
        )
        return Walker(pipeline, walker, descriptor, curbe)
