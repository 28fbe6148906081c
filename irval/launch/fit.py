"""Whether a launch's arrays, images and keys suit a kernel. Both engines ask here, so that they refuse alike."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from irval.launch.invocations import NDRange
from irval.launch.model import IMAGE_FORMATS, OPENCL_FORMATS, Buffer, Image, Launch, Scalar, Size
from irval.launch.uses import BufferUse, ImageUse

_WIDEST = 8
_TEXEL_KINDS = {"float": ("float", "unorm", "snorm"), "integer": ("uint", "sint")}


def check_keys(launch: Launch, read: Collection[str]) -> None:
    """Refuse what a compute launch gives besides its grid, its bindings and the keys that are `read`."""
    if launch.invocations is not None:
        raise launch.error("invocations", "is for vertex and fragment shaders; a compute shader takes `groups`")
    is_given = {
        "global": bool(launch.global_memory),
        "push_constants": launch.push_constants is not None,
        "constants": launch.constants is not None,
        "inputs": bool(launch.inputs),
        "uniforms": bool(launch.uniforms),
        "unset": bool(launch.unset),
        "access": bool(launch.access),
        "options": bool(launch.options) and launch.args is None,
    }
    for key in is_given:
        if is_given[key] and key not in read and not launch.is_made_up:
            raise launch.error(key, "would be ignored, since this kernel does not read it on this engine; remove it")


def grid_key(launch: Launch) -> str | None:
    """One of the keys that describe work groups, if the launch uses any."""
    is_given = {
        "local": launch.local is not None,
        "groups": launch.groups != (1, 1, 1),
        "global_size": launch.global_size is not None,
        "global_offset": any(launch.global_offset),
    }
    return next((key for key in is_given if is_given[key]), None)


def whole_groups(launch: Launch, required: Size | None) -> NDRange:
    """The grid of a NIR shader, which has no way to learn of an offset or of smaller groups."""
    grid = NDRange.of(launch, required)
    if any(grid.offset):
        raise launch.error("global_offset", "is for OpenCL C and its zebins; NIR runs from id 0")
    if not grid.is_even:
        raise launch.error("global_size", f"must be a multiple of {list(grid.local_size)}: NIR runs in whole groups")
    return grid


def array_mismatch(buffer: Buffer, wanted: Sequence[str]) -> str | None:
    """Why an array cannot stand for memory that holds numbers of these types, such as `float32`."""
    dtype = buffer.array.dtype
    if not wanted or _is_untyped(dtype) or any(_suits(dtype, np.dtype(name)) for name in wanted):
        return None
    nearest = next((name for name in wanted if name.startswith("float") == (dtype.kind in "fc")), wanted[0])
    others = "pass its bytes with `.view(np.uint8)`" if len(wanted) == 1 else "pass records, or bytes"
    return f"{buffer.label} holds {dtype.name}; convert it with `.astype(np.{nearest})`, or {others}"


def record_mismatch(buffer: Buffer, wanted: Sequence[str], size: int) -> str | None:
    """Why an array of records cannot stand for structs of `size` bytes, whose numbers have the `wanted` types."""
    dtype = buffer.array.dtype
    if dtype.names is None:
        return None
    widest = max((np.dtype(name).itemsize for name in wanted), default=_WIDEST)
    for name in dtype.names:
        if (field := dtype[name].base).kind in "fi" and field.itemsize == _WIDEST > widest:
            return f"the field {name!r} of {buffer.label} is {field.name}, but the struct has no number that wide"
    if buffer.array.size > 1 and dtype.itemsize % size and size % dtype.itemsize:
        return (
            f"the records of {buffer.label} have {dtype.itemsize} bytes, but the struct has {size}; "
            f"give their dtype its padding, with `align=True` or with `offsets` and `itemsize`"
        )
    return None


def scalar_mismatch(scalar: Scalar, wanted: Sequence[str]) -> str | None:
    dtype = np.dtype(scalar.kind)
    is_bytes = dtype.itemsize == 1 and len(scalar.data) > 1
    if not wanted or is_bytes or any(_suits(dtype, np.dtype(name)) for name in wanted):
        return None
    return f"is {scalar.kind}; pass {' or '.join(wanted)}"


def image_mismatch(image: Image, wanted: str) -> str | None:
    """`wanted` is as in `ImageUse`."""
    if wanted == image.format or OPENCL_FORMATS[image.format].kind in _TEXEL_KINDS.get(wanted, ()):
        return None
    found = f"{image.buffer.label} is given as {image.format}"
    if wanted in _TEXEL_KINDS:
        example = "rgba32f or rgba8" if wanted == "float" else "rgba32i or rgba8ui"
        return f"{found}, but its texels are used as {wanted}s; give a format such as {example}"
    if wanted not in IMAGE_FORMATS:
        return f"{found}, but the shader says {wanted}, which a launch cannot hold"
    return f"{found}, but the shader says {wanted}; give that format, and an array of {IMAGE_FORMATS[wanted].dtype}"


def shape_mismatch(image: Image, axes: Sequence[str]) -> str:
    """What to say of an image whose array does not have these axes."""
    channels = OPENCL_FORMATS[image.format].channels
    wanted = ", ".join([*axes, str(channels)] if channels > 1 else axes)
    return f"{image.format} needs the shape ({wanted}), but {image.buffer.label} has {image.buffer.array.shape}"


def check_buffers(launch: Launch, uses: Iterable[BufferUse]) -> None:
    """A buffer that the shader does not name by a constant is held to the accesses that compute theirs."""
    by_place: dict[tuple[str, int | None], BufferUse] = {(use.kind, use.binding): use for use in uses}
    for kind, buffers in (("ssbo", launch.ssbo), ("ubo", launch.ubo)):
        for binding, buffer in buffers.items():
            use = next(filter(None, (by_place.get((kind, index)) for index in (binding, None))), None)
            wanted = _telling_types(use, buffer.array.dtype) if use else []
            if problem := array_mismatch(buffer, wanted):
                raise launch.error(f"{kind}.{binding}", f"the shader uses it as {' or '.join(wanted)}, but {problem}")


def check_images(launch: Launch, uses: Sequence[ImageUse]) -> None:
    """An image that the shader does not name by a constant must suit one of the accesses that compute theirs."""
    computed = [use.format for use in uses if use.binding is None]
    for binding, image in launch.image.items():
        if image.format not in IMAGE_FORMATS:
            raise launch.error(f"image.{binding}.format", f"is {image.format}, which only OpenCL C can use")
        if len(image.extent) != 2 and not launch.is_made_up:
            raise launch.error(f"image.{binding}", shape_mismatch(image, ("height", "width")))
        named = [use.format for use in uses if use.binding == binding]
        problems = [image_mismatch(image, format) for format in named or computed]
        if any(problems) and (named or all(problems)) and not launch.is_made_up:
            raise launch.error(f"image.{binding}.format", next(filter(None, problems)))


def _telling_types(use: BufferUse, dtype: np.dtype[Any]) -> list[str]:
    """The types that an array of `dtype` can be held to. NIR's memory has no type, so unsigned words suit any."""
    every_type = sorted({*use.declared, *use.loads, *use.stores})
    if dtype.kind == "u" and not (use.declared and dtype.itemsize == _WIDEST):
        return []
    if dtype.itemsize >= _WIDEST:
        return every_type or (["float32", "int32"] if use.narrow else [])
    if use.binding is None:
        return []
    # A block of uniforms mixes types, and so may a buffer that is only written.
    return every_type if use.declared or (use.loads and (use.kind == "ssbo" or use.all_typed)) else []


def _is_untyped(dtype: np.dtype[Any]) -> bool:
    """Records and bytes."""
    return dtype.kind == "V" or (dtype.kind in "iu" and dtype.itemsize == 1)


def _suits(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    if given.kind == "c":
        return wanted.kind == "f" and given.itemsize == 2 * wanted.itemsize
    is_half_as_bits = wanted == np.float16 and given.kind == "u"
    return given.itemsize == wanted.itemsize and ((given.kind == "f") == (wanted.kind == "f") or is_half_as_bits)
