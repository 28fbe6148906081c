"""2D storage images, named by index or by deref."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from irval.interp import memory
from irval.interp.alu.bits import signed, unsigned
from irval.interp.alu.conversions import denormalize, normalize
from irval.interp.batch import Batch, Handler
from irval.interp.intrinsics.buffers import atomics
from irval.interp.intrinsics.derefs import element_number
from irval.interp.memory import Place
from irval.interp.operands import has_source, result_of, source
from irval.interp.program import Program
from irval.interp.regions import partition
from irval.ir import Deref, Intrinsic, ops
from irval.ir.accesses import deref_chain
from irval.ir.indices import bool_index, name_index
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import IMAGE_FORMATS, Array, Image, ImageFormat

_FLOAT_KINDS = ("float", "unorm", "snorm")


def missing_model(program: Program, instr: Intrinsic) -> str | None:
    """Why no image of a launch can serve an intrinsic of this module, if none can."""
    deref = _deref(instr)
    if deref and deref.dest not in program.roots:
        return "the text does not show which variable this image is"
    if deref and any(link.kind == "struct" for link in deref_chain(deref.dest)):
        return "the text does not show the binding of an image inside a struct"
    dim, arrayed = shape_of(instr)
    if dim not in ("2D", "Rect", "2DRect") or arrayed:
        return f"only 2D images are supported, and this is {dim}{' array' if arrayed else ''}"
    return None


def shape_of(instr: Intrinsic) -> tuple[str, bool]:
    """The dimensions of the image, such as `2D`, and whether it is an array."""
    if deref := _deref(instr):
        return f"{deref.type.dim}{'MS' if deref.type.multisample else ''}", deref.type.arrayed
    return name_index(instr, "image_dim", "2D"), bool_index(instr, "image_array")


def _deref(instr: Intrinsic) -> Deref | None:
    deref = source(instr, "deref").value.instr if has_source(instr, "deref") else None
    return deref if isinstance(deref, Deref) else None


def _images(batch: Batch, instr: Intrinsic) -> Iterator[tuple[int, Image, Array | slice]]:
    """Each image that the active lanes name. A robust run leaves out those that are not bound."""
    if deref := _deref(instr):
        indices = element_number(batch, deref.dest) + (batch.program.roots[deref.dest].driver_location or 0)
    else:
        indices = batch.integers(instr.srcs[0])
    _require_first_level(batch, instr)
    for index, which in partition(indices):
        if index in batch.run.launch.image:
            yield index, batch.run.launch.image[index], which
        elif not batch.run.robust:
            raise Trap(
                FaultKind.OUT_OF_BOUNDS, f"the launch does not bind image.{index}", int((indices == index).argmax())
            )


def _require_first_level(batch: Batch, instr: Intrinsic) -> None:
    """A launch's images have no mipmaps."""
    position = ops.intrinsic(instr.op).position("lod")
    if position is not None and position < len(instr.srcs) and not batch.run.robust:
        levels = batch.integers(instr.srcs[position])
        if levels.any():
            raise Trap(FaultKind.OUT_OF_BOUNDS, f"the image has no mipmap level {levels.max()}", int(levels.argmax()))


def _texels(batch: Batch, instr: Intrinsic) -> Iterator[tuple[ImageFormat, Place, Array]]:
    """For each image that lanes name: its format, where their texels lie, and which of those are inside it."""
    coordinates = signed(batch.read(source(instr, "coord"))).astype(np.int64)
    for index, image, which in _images(batch, instr):
        x, y = coordinates[0, which], coordinates[1, which]
        inside = (x >= 0) & (x < image.width) & (y >= 0) & (y < image.height)
        if not batch.run.robust and not inside.all():
            at = int(inside.argmin())
            problem = f"texel ({x[at]}, {y[at]}) is outside image.{index}, which is {image.width} by {image.height}"
            raise Trap(FaultKind.OUT_OF_BOUNDS, problem, int(np.arange(batch.count)[which][at]))
        region = batch.run.buffers[image.buffer]
        offsets = (y * image.width + x) * (region.size // (image.width * image.height))
        yield IMAGE_FORMATS[image.format], Place(region, np.where(inside, offsets, region.size), which), inside


def _load(batch: Batch, instr: Intrinsic) -> Array:
    dest = result_of(instr)
    size = max(dest.bit_size // 8, 1)
    result = np.zeros((max(4, dest.num_components), batch.count), f"u{size}")
    for (dtype, channels, kind), place, inside in _texels(batch, instr):
        raw = memory.load(batch, [place], np.dtype(dtype).itemsize * 8, channels)[:, place.which].view(dtype)
        texel = np.zeros((4, inside.size), f"f{max(size, 2)}" if kind in _FLOAT_KINDS else f"i{size}")
        texel[3] = 1  # The alpha of a format that has none.
        texel[:channels] = denormalize(raw) if kind.endswith("norm") else raw
        result[:4, place.which] = np.where(inside, unsigned(texel), 0)
    return result


def _store(batch: Batch, instr: Intrinsic) -> None:
    bits = batch.read(source(instr, "value"))
    for (dtype, channels, kind), place, _ in _texels(batch, instr):
        value = bits[:channels].view(f"f{max(bits.itemsize, 2)}") if kind in _FLOAT_KINDS else bits[:channels]
        if kind.endswith("norm"):
            value = normalize(value, dtype)
        elif kind != "float":
            limits = np.iinfo(dtype)
            value = (signed(value) if kind == "sint" else value).astype(np.int64).clip(limits.min, limits.max)
        memory.store(batch, [place], value.astype(dtype), range(len(value)))


def _size(batch: Batch, instr: Intrinsic) -> Array:
    sizes = np.zeros((max(2, result_of(instr).num_components), batch.count), np.int64)
    for _, image, which in _images(batch, instr):
        sizes[:2, which] = [[image.width], [image.height]]
    return sizes


def _find(batch: Batch, instr: Intrinsic) -> list[Place]:
    return [place for _, place, _ in _texels(batch, instr)]


_BY_VERB: dict[str, Handler] = {"load": _load, "store": _store, "size": _size}

HANDLERS: dict[str, Handler] = {
    **{f"{stem}_{name}": handler for stem in ("image", "image_deref") for name, handler in _BY_VERB.items()},
    **atomics("image", _find),
    **atomics("image_deref", _find),
}
