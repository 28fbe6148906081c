"""What a kernel runs on: the grid, and the arrays bound to it. Both engines take this, and neither changes it.

This module loads neither the IR nor the interpreter, so that running a binary stays quick to start.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from attrs import Factory, frozen
from numpy.typing import NDArray

from irval.errors import InputError
from irval.launch.options import NO_OPTIONS, BuildOptions
from irval.text import shown_path

Array: TypeAlias = NDArray[Any]
Size: TypeAlias = tuple[int, int, int]
ChannelKind: TypeAlias = Literal["float", "unorm", "snorm", "uint", "sint"]
Addressing: TypeAlias = Literal["none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"]
Filter: TypeAlias = Literal["nearest", "linear"]

MAX_INVOCATIONS = 1 << 26
MAX_GROUP_SIZE = 1024
_CHOSEN_GROUP_SIZE = 256
MAX_ARRAY_BYTES = 1 << 30
MAX_SHARED_BYTES = 1 << 16
SCALAR_KINDS = (
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
)


class LaunchError(InputError):
    """A launch is malformed, or does not fit its kernel."""

    def __init__(self, origin: str, key: str, problem: str) -> None:
        origin = shown_path(origin)
        super().__init__(f"{origin}: {key}: {problem}" if key else f"{origin}: {problem}")
        self.key = key


class ImageFormat(NamedTuple):
    dtype: str
    channels: int
    kind: ChannelKind


_CHANNEL_TYPES: dict[str, tuple[str, ChannelKind]] = {
    "32f": ("float32", "float"),
    "16f": ("float16", "float"),
    **{f"{bits}ui": (f"uint{bits}", "uint") for bits in (8, 16, 32)},
    **{f"{bits}i": (f"int{bits}", "sint") for bits in (8, 16, 32)},
    **{f"{bits}": (f"uint{bits}", "unorm") for bits in (8, 16)},
    **{f"{bits}_snorm": (f"int{bits}", "snorm") for bits in (8, 16)},
}

CHANNEL_ORDERS: dict[str, tuple[int | None, ...]] = {
    "r": (0, None, None, None),
    "rg": (0, 1, None, None),
    "rgba": (0, 1, 2, 3),
    "bgra": (2, 1, 0, 3),
    "a": (None, None, None, 0),
    "l": (0, 0, 0, None),
    "i": (0, 0, 0, 0),
}
"""Which stored channel gives red, green, blue and alpha. `l` is luminance, and `i` is intensity."""


def _formats(orders: tuple[str, ...], suffixes: tuple[str, ...]) -> dict[str, ImageFormat]:
    return {
        order + suffix: ImageFormat(dtype, len(order), kind)
        for order in orders
        for suffix, (dtype, kind) in _CHANNEL_TYPES.items()
        if suffix in suffixes
    }


IMAGE_FORMATS = _formats(("r", "rg", "rgba"), tuple(_CHANNEL_TYPES))
"""Under GLSL's names: `r32f`, `rgba8`, `rg16ui`, ..."""
OPENCL_FORMATS = IMAGE_FORMATS | _formats(("bgra",), ("8",)) | _formats(("a", "l", "i"), ("8", "16", "16f", "32f"))


def channel_order(format: str) -> str:
    """The key of `CHANNEL_ORDERS` that a format's name starts with."""
    return format[: OPENCL_FORMATS[format].channels]


@frozen(eq=False)
class Buffer:
    """An array, and its key in the results. One that is bound twice is one object, and one piece of memory."""

    name: str
    array: Array
    file: Path | None = None

    @property
    def label(self) -> str:
        """What messages call it."""
        return shown_path(self.file) if self.file else "the array"

    def to_bytes(self, copy: bool = True) -> NDArray[np.uint8]:
        """What the kernel sees: little-endian, in C order. Without `copy`, it may be a view of the array."""
        stored = self.array.astype(self.array.dtype.newbyteorder("<"), order="C", copy=False)
        raw = stored.reshape(-1).view(np.uint8)
        # Copying the bytes, and not the elements, keeps the padding of records.
        return raw.copy() if copy and np.may_share_memory(raw, self.array) else raw

    def from_bytes(self, raw: NDArray[np.uint8], copy: bool = True) -> Array:
        """The start of `raw`, with this array's type and shape. Without `copy`, it may be a view of `raw`."""
        stored = np.frombuffer(raw.copy() if copy else raw, self.array.dtype.newbyteorder("<"), self.array.size)
        return stored.astype(self.array.dtype, copy=False).reshape(self.array.shape)


@frozen(eq=False)
class Image:
    """Its array is indexed `[x]`, `[y, x]` or `[z, y, x]`, and then by channel if the format has several.

    In an array of images, the layer comes first.
    """

    buffer: Buffer
    format: str

    @property
    def extent(self) -> tuple[int, ...]:
        """How many texels it has along each of its axes, from x on."""
        shape = self.buffer.array.shape
        return tuple(reversed(shape[:-1] if OPENCL_FORMATS[self.format].channels > 1 else shape))

    @property
    def width(self) -> int:
        return self.extent[0]

    @property
    def height(self) -> int:
        return self.extent[1] if len(self.extent) > 1 else 1


@frozen
class SubBuffer:
    """An OpenCL argument that points to `size` bytes of an array, which other arguments may share."""

    buffer: Buffer
    offset: int
    size: int


@frozen
class Local:
    """An argument for an OpenCL `__local` pointer, which points to `size` bytes in each work group."""

    size: int


@frozen
class Scalar:
    """An OpenCL argument passed by value. `kind` is one of `SCALAR_KINDS`, and `data` is little-endian."""

    kind: str
    data: bytes


@frozen
class Struct:
    """An OpenCL argument that is passed by value, as the bytes of an array. The results do not hold it."""

    buffer: Buffer


@frozen
class Null:
    """An OpenCL argument for a pointer to nothing."""


@frozen
class Sampler:
    """An argument for an OpenCL `sampler_t`. The modes are OpenCL's, in lower case and without their prefixes."""

    addressing: Addressing = "clamp"
    filter: Filter = "nearest"
    normalized: bool = False


Access: TypeAlias = Literal["read_only", "write_only"]
Argument: TypeAlias = Buffer | SubBuffer | Image | Local | Scalar | Struct | Null | Sampler


@frozen(eq=False, kw_only=True)
class Launch:
    """What a kernel runs on: the grid of work groups, and the arrays that are bound to it.

    Get one from `load_launch` or `make_launch`, which check it. `args` is None in the NIR form.
    """

    groups: Size = (1, 1, 1)
    local: Size | None = None
    """The work-group size. NIR needs it only if its header gives none."""
    global_size: Size | None = None
    """The number of work items. If it is given, it counts and `groups` does not: ask `NDRange.of`."""
    global_offset: Size = (0, 0, 0)
    dimensions: int = 3
    """What `get_work_dim` gives."""
    options: BuildOptions = NO_OPTIONS
    """What OpenCL C is built with."""
    kernel: str | None = None
    args: Sequence[Argument] | None = None
    ssbo: Mapping[int, Buffer] = Factory(dict)
    ubo: Mapping[int, Buffer] = Factory(dict)
    image: Mapping[int, Image] = Factory(dict)
    global_memory: Mapping[int, Buffer] = Factory(dict)
    """By the address of its first byte."""
    push_constants: Buffer | None = None
    constants: Buffer | None = None
    """The shader's constant data, of which Mesa prints only the size."""
    invocations: int | None = None
    """How many vertices or fragments."""
    inputs: Mapping[str, Array] = Factory(dict)
    """A row for each invocation, by the name of the variable, location or system value."""
    uniforms: Mapping[str, Array] = Factory(dict)
    """By the name of the variable."""
    unset: Mapping[str, Array] = Factory(dict)
    """For the checkers, by a buffer's name: a byte for each of its bytes, with the bits that were never written."""
    access: Mapping[str, Access] = Factory(dict)
    """For the checkers, by a buffer's name: what the host has promised that kernels do with it."""
    origin: str = "launch"
    """What messages call it."""
    files: Sequence[Path] = ()
    """Every file that it was read from."""
    is_made_up: bool = False
    """Whether irval made it up. It may then give what its shader has no use for, and what has no model may run."""

    @property
    def bindings(self) -> dict[str, Mapping[int, Buffer | Image]]:
        """`ssbo`, `ubo` and `image`, by those names."""
        return {"ssbo": self.ssbo, "ubo": self.ubo, "image": self.image}

    @property
    def buffers(self) -> list[Buffer]:
        """Each array that the results hold, once."""
        bound = [*self.ssbo.values(), *self.ubo.values(), *self.image.values(), *self.global_memory.values()]
        buffers = []
        for item in (*bound, *(self.args or ())):
            if isinstance(item, Image | SubBuffer):
                buffers.append(item.buffer)
            elif isinstance(item, Buffer):
                buffers.append(item)
        return list(dict.fromkeys(buffers))

    def error(self, key: str, problem: str) -> LaunchError:
        """For an engine to raise, before it runs, when this launch does not fit the kernel."""
        return LaunchError(self.origin, key, problem)

    def group_size(self, required: Size | None) -> Size:
        """The work-group size, given what the kernel fixes. Raises if they disagree, or the grid is too large."""
        size = required or self.local or (self.global_size and dividing_size(self.global_size))
        if size is None:
            raise self.error("local", "is missing, and the kernel does not fix its work-group size")
        if self.local not in (None, size):
            raise self.error("local", f"is {list(self.local or ())}, but the kernel requires {list(size)}")
        if math.prod(size) > MAX_GROUP_SIZE:
            raise self.error("local", f"a work group of {list(size)} is past the limit of {MAX_GROUP_SIZE} invocations")
        total = math.prod(self.global_size or (*self.groups, *size))
        if total > MAX_INVOCATIONS:
            key = "global_size" if self.global_size else "groups"
            raise self.error(key, f"{total:,} invocations are past the limit of {MAX_INVOCATIONS:,}")
        return size


def dividing_size(global_size: Size) -> Size:
    """A work-group size for a host that leaves the choice to the runtime: as large as divides each axis in turn."""
    sizes: list[int] = []
    for total in global_size:
        room = _CHOSEN_GROUP_SIZE // math.prod(sizes)
        sizes.append(next(size for size in range(room, 0, -1) if total % size == 0))
    return as_size(sizes)


def padded(values: Sequence[int], filler: int) -> Size:
    return as_size([*values, filler, filler, filler][:3])


def as_size(values: Iterable[int]) -> Size:
    x, y, z = values
    return x, y, z
