"""Binding a launch to a kernel: its surfaces, its shared local memory and its cross-thread data."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

from irval.backend_gen.binary import Kernel
from irval.backend_gen.binary.model import InlineSampler, NirInterface, NirPush, PayloadArgument
from irval.backend_gen.isa.targets import Target
from irval.device import surfaces
from irval.device.memory import BufferObject
from irval.device.runtime.image_arguments import IMAGE_TYPES, ImageType, image_facts, image_types, sampler_facts
from irval.device.runtime.local_memory import lay_out_locals
from irval.device.runtime.nir_limits import require_within_limits
from irval.device.runtime.parameters import KIND_NAMES
from irval.errors import IrvalError
from irval.launch.fit import shape_mismatch
from irval.launch.invocations import NDRange
from irval.launch.model import (
    OPENCL_FORMATS,
    Addressing,
    Argument,
    Buffer,
    Filter,
    Image,
    Launch,
    Local,
    Null,
    Sampler,
    Scalar,
    Size,
    Struct,
    SubBuffer,
)
from irval.text import plural

_INLINE_ADDRESSING: dict[str, Addressing] = {
    "none": "none",
    "clamp_border": "clamp",
    "clamp_edge": "clamp_to_edge",
    "repeat": "repeat",
    "mirror": "mirrored_repeat",
}
_INLINE_FILTERS: dict[str, Filter] = {"nearest": "nearest", "linear": "linear"}
_MOST_SAMPLERS = 256


class UnsupportedKernelError(IrvalError):
    """A kernel needs something of the runtime that it does not have."""


class Bindings:
    """`surfaces` maps binding table indices to surface states, and `samplers` has each sampler by its index.

    `provided` is the memory that the runtime adds, by the `arg_type` that asks for it. Raises if the launch lacks a
    binding.
    """

    def __init__(
        self,
        target: Target,
        kernel: Kernel,
        launch: Launch,
        grid: NDRange,
        objects: Mapping[Buffer, BufferObject],
        provided: Mapping[str, BufferObject | None],
    ) -> None:
        self._target = target
        self._kernel = kernel
        self._launch = launch
        self._objects = objects
        self.surfaces: dict[int, bytes] = {}
        self.samplers: dict[int, Sampler] = {}
        self._local_offsets, self.shared_bytes, self.shared_gaps = lay_out_locals(target, kernel, launch.args or ())
        self._cross_thread = bytearray(kernel.cross_thread_size)
        self._implicit = {
            "global_id_offset": struct.pack("<3I", *grid.offset),
            "local_size": struct.pack("<3I", *grid.local_size),
            "enqueued_local_size": struct.pack("<3I", *grid.local_size),
            "global_size": struct.pack("<3I", *grid.global_size),
            "group_count": struct.pack("<3I", *grid.groups),
            "work_dimensions": struct.pack("<I", launch.dimensions),
            "buffer_offset": bytes(4),
        } | {kind: struct.pack("<Q", buffer.address if buffer else 0) for kind, buffer in provided.items()}
        if kernel.nir is None:
            self._bind_arguments()
            self._bind_samplers()
        else:
            self._bind_nir(kernel.nir)
        for slot in kernel.payload_arguments:
            self._place(slot, self._payload_value(slot))

    def cross_thread(self, local_size: Size) -> bytes:
        """The cross-thread data of the work groups that have this size."""
        for slot in self._kernel.payload_arguments:
            if slot.arg_type == "local_size":
                self._place(slot, struct.pack("<3I", *local_size))
        return bytes(self._cross_thread)

    def _place(self, slot: PayloadArgument | NirPush, value: bytes) -> None:
        self._cross_thread[slot.offset : slot.offset + slot.size] = value[: slot.size].ljust(slot.size, b"\0")

    def _unsupported(self, need: str) -> UnsupportedKernelError:
        return UnsupportedKernelError(f"kernel {self._kernel.name} needs `{need}`, which the runtime does not have")

    def _bind(self, index: int, state: bytes) -> None:
        if not 0 <= index < surfaces.BINDING_TABLE_ENTRIES:
            raise UnsupportedKernelError(f"kernel {self._kernel.name}: binding table index {index} is reserved")
        self.surfaces[index] = state

    def _image_state(self, key: str, image: Image, kind: ImageType, view: str | None = None) -> bytes:
        """`view` is as in `NirSurface`."""
        if len(image.extent) != len(kind.axes):
            raise self._launch.error(key, shape_mismatch(image, kind.axes))
        format, stored = view or image.format, surfaces.texel_size(image.format)
        if format not in OPENCL_FORMATS or stored % surfaces.texel_size(format):
            raise self._launch.error(key, f"is {image.format}, but the kernel was built for texels of another size")
        extent = (image.width * stored // surfaces.texel_size(format), *image.extent[1:])
        for axis, count in zip(reversed(kind.axes), extent, strict=True):
            if count > (limit := kind.limit(axis)):
                size = " by ".join(map(str, extent))
                raise self._launch.error(key, f"is {size}, but a side is at most {limit} along its {axis}")
        if kind.is_buffer:
            return surfaces.buffer_state(self._target, self._objects[image.buffer], format)
        return surfaces.image_state(self._target, self._objects[image.buffer], format, extent, kind.is_array)

    def _bind_nir(self, interface: NirInterface) -> None:
        launch, bound = self._launch, self._launch.bindings
        require_within_limits(interface, launch)
        self._require_table_entries(interface)
        for surface in interface.surfaces:
            key = f"{surface.kind}.{surface.binding}"
            item = bound[surface.kind].get(surface.binding)
            if isinstance(item, Image):
                self._bind(surface.bti, self._image_state(key, item, IMAGE_TYPES["image_2d"], surface.view))
            elif item is not None:
                self._bind(surface.bti, surfaces.buffer_state(self._target, self._objects[item]))
            elif not surface.optional:
                raise launch.error(key, "is missing, and the kernel uses it")
        for push in interface.pushes:
            self._place(push, self._pushed_value(push))

    def _require_table_entries(self, interface: NirInterface) -> None:
        """Intel's runtime binds a surface only through an argument's entry. Older zebins list no such arguments."""
        kernel = self._kernel
        arguments = {slot.arg_index for slot in kernel.payload_arguments if slot.addrmode == "stateful"}
        if arguments or kernel.binding_table_indices:
            listed = {entry.bti_value for entry in kernel.binding_table_indices if entry.arg_index in arguments}
            if lacking := [f"{each.kind}.{each.binding}" for each in interface.surfaces if each.bti not in listed]:
                raise UnsupportedKernelError(f"kernel {kernel.name} has no binding table entry for {lacking[0]}")

    def _pushed_value(self, push: NirPush) -> bytes:
        launch = self._launch
        if push.kind in ("ssbo_size", "ubo_size"):
            buffer = (launch.ssbo if push.kind == "ssbo_size" else launch.ubo).get(push.binding)
            return struct.pack("<I", 0 if buffer is None else self._objects[buffer].size)
        if push.kind == "ubo_range":
            if push.binding not in launch.ubo:
                raise launch.error(f"ubo.{push.binding}", "is missing, and the kernel uses it")
            return self._objects[launch.ubo[push.binding]].data[push.start :][: push.size].tobytes()
        image = launch.image.get(push.binding)
        return bytes(4) if image is None else struct.pack("<I", image_facts(image)[push.kind])

    def _bind_arguments(self) -> None:
        types = image_types(self._kernel)
        for entry in self._kernel.binding_table_indices:
            item = self._argument(entry.arg_index, (Buffer, SubBuffer, Image, Null))
            state = surfaces.null_state(self._target)
            if isinstance(item, Image):
                if (name := types.get(entry.arg_index, "image_2d")) not in IMAGE_TYPES:
                    raise self._unsupported(name)
                state = self._image_state(f"args[{entry.arg_index}]", item, IMAGE_TYPES[name])
            elif isinstance(item, Buffer):
                state = surfaces.buffer_state(self._target, self._objects[item])
            elif isinstance(item, SubBuffer):
                part = range(item.offset, item.offset + item.size)
                state = surfaces.buffer_state(self._target, self._objects[item.buffer], part=part)
            self._bind(entry.bti_value, state)

    def _bind_samplers(self) -> None:
        self.samplers = {each.sampler_index: self._inline_sampler(each) for each in self._kernel.inline_samplers}
        for slot in self._kernel.payload_arguments:
            if slot.addrspace == "sampler" and slot.sampler_index is not None:
                sampler = self._argument(slot.arg_index, (Sampler,))
                assert isinstance(sampler, Sampler)
                self.samplers[slot.sampler_index] = sampler
        if stray := [index for index in self.samplers if not 0 <= index < _MOST_SAMPLERS]:
            raise self._unsupported(f"sampler {stray[0]}")

    def _inline_sampler(self, inline: InlineSampler) -> Sampler:
        if inline.addrmode not in _INLINE_ADDRESSING or inline.filtermode not in _INLINE_FILTERS:
            raise self._unsupported(f"{inline.addrmode} {inline.filtermode}")
        return Sampler(_INLINE_ADDRESSING[inline.addrmode], _INLINE_FILTERS[inline.filtermode], inline.normalized)

    def _argument(self, index: int | None, kinds: Sequence[type]) -> Argument:
        """The launch's argument at `index`, which must be of one of these `kinds`."""
        given = self._launch.args or ()
        if index is None or not 0 <= index < len(given):
            raise self._launch.error("args", f"has {plural(len(given), 'item')}, but the kernel uses argument {index}")
        if type(given[index]) not in kinds:
            raise self._launch.error(f"args[{index}]", f"must be {KIND_NAMES[kinds[0]]}")
        return given[index]

    def _payload_value(self, slot: PayloadArgument) -> bytes:
        kind = slot.arg_type
        if kind in self._implicit:
            return self._implicit[kind]
        if kind == "arg_bypointer" and not slot.size:
            return b""
        if kind == "arg_byvalue":
            return self._by_value(slot)
        if kind in ("arg_bypointer", "buffer_address") and slot.addrspace not in ("image", "sampler"):
            return struct.pack("<Q", self._address(slot))
        if kind == "buffer_size":
            return struct.pack("<Q", self._size(slot))
        if kind.startswith(("image_", "sampler_")) and kind in (facts := self._facts(slot)):
            return struct.pack("<I", facts[kind])
        raise self._unsupported(kind)

    def _by_value(self, slot: PayloadArgument) -> bytes:
        item = self._argument(slot.arg_index, (Scalar, Struct, Buffer))
        assert isinstance(item, Scalar | Struct | Buffer)
        item = item.buffer if isinstance(item, Struct) else item
        value = item.data if isinstance(item, Scalar) else item.to_bytes(copy=False)
        return bytes(value[max(slot.source_offset or 0, 0) :][: slot.size])

    def _address(self, slot: PayloadArgument) -> int:
        item = self._argument(slot.arg_index, (Local,) if slot.addrmode == "slm" else (Buffer, SubBuffer, Null))
        if isinstance(item, Local):
            return self._local_offsets[slot.arg_index]
        if isinstance(item, SubBuffer):
            return self._objects[item.buffer].address + item.offset
        return self._objects[item].address if isinstance(item, Buffer) else 0

    def _size(self, slot: PayloadArgument) -> int:
        item = self._argument(slot.arg_index, (Buffer, SubBuffer, Local, Null))
        if isinstance(item, Local | SubBuffer):
            return item.size
        return self._objects[item].size if isinstance(item, Buffer) else 0

    def _facts(self, slot: PayloadArgument) -> dict[str, int]:
        item = self._argument(slot.arg_index, (Image,) if slot.arg_type.startswith("image_") else (Sampler,))
        assert isinstance(item, Image | Sampler)
        return image_facts(item) if isinstance(item, Image) else sampler_facts(item)
