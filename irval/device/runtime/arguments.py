"""Binding a launch to a kernel: its surfaces, its shared local memory and its cross-thread data."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

from irval.backend_gen.binary import Kernel
from irval.backend_gen.binary.model import NirInterface, NirPush, PayloadArgument
from irval.backend_gen.isa.targets import Target
from irval.device.memory import BufferObject
from irval.device.runtime.local_memory import lay_out_locals
from irval.device.runtime.nir_limits import require_within_limits
from irval.device.runtime.parameters import KIND_NAMES
from irval.device.surfaces import BINDING_TABLE_ENTRIES, MAX_IMAGE_SIDE, buffer_state, image_state, texel_size
from irval.errors import IrvalError
from irval.launch.model import IMAGE_FORMATS, Argument, Buffer, Image, Launch, Local, Scalar, Size
from irval.text import plural


class UnsupportedKernelError(IrvalError):
    """A kernel needs something of the runtime that it does not have."""


class Bindings:
    """`surfaces` maps binding table indices to surface states. Raises if the launch lacks a binding."""

    def __init__(
        self,
        target: Target,
        kernel: Kernel,
        launch: Launch,
        local_size: Size,
        objects: Mapping[Buffer, BufferObject],
        private: BufferObject | None,
    ) -> None:
        self._target = target
        self._kernel = kernel
        self._launch = launch
        self._objects = objects
        self.surfaces: dict[int, bytes] = {}
        self._local_offsets, self.shared_bytes, self.shared_gaps = lay_out_locals(target, kernel, launch.args or ())
        self.cross_thread = bytearray(kernel.cross_thread_size)
        global_size = [groups * size for groups, size in zip(launch.groups, local_size, strict=True)]
        self._implicit = {
            "global_id_offset": bytes(12),
            "local_size": struct.pack("<3I", *local_size),
            "enqueued_local_size": struct.pack("<3I", *local_size),
            "global_size": struct.pack("<3I", *global_size),
            "group_count": struct.pack("<3I", *launch.groups),
            "work_dimensions": struct.pack("<I", 3),
            "private_base_stateless": struct.pack("<Q", private.address if private else 0),
            "buffer_offset": bytes(4),
        }
        if kernel.nir is None:
            self._bind_arguments()
        else:
            self._bind_nir(kernel.nir)
        for slot in kernel.payload_arguments:
            self._place(slot, self._payload_value(slot))

    def _place(self, slot: PayloadArgument | NirPush, value: bytes) -> None:
        self.cross_thread[slot.offset : slot.offset + slot.size] = value[: slot.size].ljust(slot.size, b"\0")

    def _bind(self, index: int, key: str, item: Buffer | Image, view: str | None = None) -> None:
        if not 0 <= index < BINDING_TABLE_ENTRIES:
            raise UnsupportedKernelError(f"kernel {self._kernel.name}: binding table index {index} is reserved")
        if isinstance(item, Buffer):
            self.surfaces[index] = buffer_state(self._target, self._objects[item])
            return
        format = view or item.format
        if format not in IMAGE_FORMATS or texel_size(item.format) % texel_size(format):
            raise self._launch.error(key, f"is {item.format}, but the kernel was built for texels of another size")
        width = item.width * texel_size(item.format) // texel_size(format)
        if max(width, item.height) > MAX_IMAGE_SIDE:
            raise self._launch.error(key, f"is {width} by {item.height}, but a side is at most {MAX_IMAGE_SIDE}")
        self.surfaces[index] = image_state(self._target, self._objects[item.buffer], format, width, item.height)

    def _bind_nir(self, interface: NirInterface) -> None:
        launch, bound = self._launch, self._launch.bindings
        require_within_limits(interface, launch)
        for surface in interface.surfaces:
            key = f"{surface.kind}.{surface.binding}"
            if surface.binding in bound[surface.kind]:
                self._bind(surface.bti, key, bound[surface.kind][surface.binding], surface.view)
            elif not surface.optional:
                raise launch.error(key, "is missing, and the kernel uses it")
        for push in interface.pushes:
            self._place(push, self._pushed_value(push))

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
        return bytes(4) if image is None else _side(image, push.kind)

    def _bind_arguments(self) -> None:
        for entry in self._kernel.binding_table_indices:
            item = self._argument(entry.arg_index, (Buffer, Image))
            assert isinstance(item, Buffer | Image)
            self._bind(entry.bti_value, f"args[{entry.arg_index}]", item)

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
        kinds: tuple[type, ...] = ()
        if kind == "arg_byvalue":
            kinds = (Scalar, Buffer)
        elif kind in ("arg_bypointer", "buffer_address") and slot.addrspace not in ("image", "sampler"):
            kinds = (Local,) if slot.addrmode == "slm" else (Buffer,)
        elif kind == "buffer_size":
            kinds = (Buffer, Local)
        elif kind in ("image_width", "image_height"):
            kinds = (Image,)
        else:
            raise UnsupportedKernelError(f"kernel {self._kernel.name} needs `{kind}`, which the runtime does not have")
        item = self._argument(slot.arg_index, kinds)
        if kind == "buffer_size" and isinstance(item, Buffer | Local):
            return struct.pack("<Q", item.size if isinstance(item, Local) else self._objects[item].size)
        if isinstance(item, Local):
            return struct.pack("<Q", self._local_offsets[slot.arg_index])
        if isinstance(item, Image):
            return _side(item, kind)
        if isinstance(item, Buffer) and kind != "arg_byvalue":
            return struct.pack("<Q", self._objects[item].address)
        value = item.data if isinstance(item, Scalar) else self._objects[item].data
        return bytes(value[max(slot.source_offset or 0, 0) :][: slot.size])


def _side(image: Image, kind: str) -> bytes:
    return struct.pack("<I", image.width if kind == "image_width" else image.height)
