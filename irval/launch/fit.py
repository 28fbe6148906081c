"""Whether a launch's arrays, images and keys suit a kernel. Both engines ask here, so that they refuse alike."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from irval.launch.model import IMAGE_FORMATS, Buffer, Image, Launch, Scalar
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
    }
    for key in is_given:
        if is_given[key] and key not in read and not launch.is_made_up:
            raise launch.error(key, "would be ignored, since this kernel does not read it on this engine; remove it")


def array_mismatch(buffer: Buffer, wanted: Sequence[str]) -> str | None:
    """Why an array cannot stand for memory that holds numbers of these types, such as `float32`."""
    dtype = buffer.array.dtype
    if not wanted or _is_untyped(dtype) or any(_suits(dtype, np.dtype(name)) for name in wanted):
        return None
    fix = f"convert it with `.astype(np.{wanted[0]})`" if len(wanted) == 1 else "make it an array of records"
    return f"{buffer.label} holds {dtype.name}; {fix}, or pass its bytes with `.view(np.uint8)`"


def scalar_mismatch(scalar: Scalar, wanted: Sequence[str]) -> str | None:
    dtype = np.dtype(scalar.kind)
    is_bytes = dtype.itemsize == 1 and len(scalar.data) > 1
    if not wanted or is_bytes or any(_suits(dtype, np.dtype(name)) for name in wanted):
        return None
    return f"is {scalar.kind}; pass {' or '.join(wanted)}"


def image_mismatch(image: Image, wanted: str) -> str | None:
    """`wanted` is as in `ImageUse`."""
    if wanted == image.format or IMAGE_FORMATS[image.format].kind in _TEXEL_KINDS.get(wanted, ()):
        return None
    found = f"{image.buffer.label} is given as {image.format}"
    if wanted in _TEXEL_KINDS:
        example = "rgba32f or rgba8" if wanted == "float" else "rgba32i or rgba8ui"
        return f"{found}, but its texels are used as {wanted}s; give a format such as {example}"
    if wanted not in IMAGE_FORMATS:
        return f"{found}, but the shader says {wanted}, which a launch cannot hold"
    return f"{found}, but the shader says {wanted}; give that format, and an array of {IMAGE_FORMATS[wanted].dtype}"


def check_buffers(launch: Launch, uses: Iterable[BufferUse]) -> None:
    for use in uses:
        buffer = (launch.ssbo if use.kind == "ssbo" else launch.ubo).get(use.binding)
        wanted = _telling_types(use, buffer.array.dtype) if buffer else []
        if buffer and (problem := array_mismatch(buffer, wanted)):
            raise launch.error(
                f"{use.kind}.{use.binding}", f"the shader uses it as {' and '.join(wanted)}, but {problem}"
            )


def check_images(launch: Launch, uses: Sequence[ImageUse]) -> None:
    """An image that the shader does not name by a constant must suit one of the accesses that compute theirs."""
    computed = [use.format for use in uses if use.binding is None]
    for binding, image in launch.image.items():
        named = [use.format for use in uses if use.binding == binding]
        problems = [image_mismatch(image, format) for format in named or computed]
        if any(problems) and (named or all(problems)) and not launch.is_made_up:
            raise launch.error(f"image.{binding}.format", next(filter(None, problems)))


def _telling_types(use: BufferUse, dtype: np.dtype[Any]) -> list[str]:
    """The types that an array of `dtype` can be held to. NIR's memory has no type, so unsigned words suit any."""
    if dtype.kind == "u":
        return []
    every_type = sorted({*use.loads, *use.stores})
    if dtype.itemsize >= _WIDEST:
        return every_type
    # A block of uniforms mixes types, and so may a buffer that is only written.
    return every_type if use.loads and use.kind == "ssbo" else []


def _is_untyped(dtype: np.dtype[Any]) -> bool:
    """Records and bytes."""
    return dtype.kind == "V" or (dtype.kind in "iu" and dtype.itemsize == 1)


def _suits(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    if given.kind == "c":
        return wanted.kind == "f" and given.itemsize == 2 * wanted.itemsize
    is_half_as_bits = wanted == np.float16 and given.kind == "u"
    return given.itemsize == wanted.itemsize and ((given.kind == "f") == (wanted.kind == "f") or is_half_as_bits)
