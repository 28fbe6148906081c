"""Texture instructions, as an opaque function of the texture's number and the operands.

No launch holds a texture: the aim is that two versions of a shader agree only if they sample alike. The function is
smooth, so that a coordinate that is rounded differently gives a result that is close. It also keeps the identities that
lowering relies on: a deref is an index, a projector divides, an offset moves by texels, a missing level is 0, a cube's
coordinate is a direction, and a layer is rounded.
"""

from __future__ import annotations

import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
from attrs import evolve

from irval.interp.alu.bits import dtype_of, signed, unsigned
from irval.interp.batch import Batch
from irval.interp.intrinsics.derefs import element_number
from irval.interp.intrinsics.derivatives import unless_divergent
from irval.interp.program import Program
from irval.ir import Alu, Def, Deref, Instr, Intrinsic, Tex, TexSrc, Variable
from irval.launch.model import Array

SEED = "texture_seed"
"""The name among a launch's `inputs` of numbers that change every texture."""
QUERIES = ("txs", "query_levels", "texture_samples")
_UNITS = ("texture", "sampler")
_MOST_ELEMENTS = 256
_USUAL_SIDE, _LARGEST_SIDE = 32, 16384
_FETCHES = ("txf", "samples_", "fragment_")
"""How the names start of the operations that take a texel's integer coordinates."""
_FLOAT_OPERANDS = ("coord", "projector", "comparator", "bias", "lod", "min_lod", "ddx", "ddy", "backend1", "backend2")
_MAY_COME_AND_GO = frozenset(("projector", "bias", "lod", "offset"))
_SHAPES = {"Cube": "cube", "Rect": "rect", "2DRect": "rect"}
_PROFILE = ((0, 0.15, 0.35, 0.65, 0.85, 1), (-1, 0, 0, 1, 1, 2))
"""From a wave to a texel. Shaders compare texels with exactly 0 and 1, and a dropped `fsat` shows only beyond those."""
_WAVELENGTH = 3
_LARGEST = 1e30
_PERIOD = 1_000_003
"""Integers count modulo this prime, which keeps the sum that they go into precise."""


class Form(NamedTuple):
    """What two instructions must share for the model to say whether they sample alike."""

    operation: str
    kinds: frozenset[str]
    """Of its sources, and of its texture."""
    units: tuple[int, ...]
    """The number of the texture, and of the sampler if it takes one."""

    def __str__(self) -> str:
        units = [f"{unit} {number}" for unit, number in zip(_UNITS, self.units, strict=False)]
        return f"{self.operation} ({', '.join([*sorted(self.kinds), *units])})"


def form(program: Program, instr: Tex) -> Form:
    kinds = {src.kind for src in instr.srcs if not _unit_of(src) or src.kind.endswith("_handle")} - _MAY_COME_AND_GO
    makers = [src.value.instr for src in instr.srcs if src.kind == "coord"]
    if any(map(_is_clamped, makers)):  # Lowering may have taken this from the sampler's state.
        kinds.add("clamped")
    units = tuple(_first_unit(program, instr, unit) for unit in _units(instr))
    return Form(_operation(program, instr), frozenset(kinds | _shape(program, instr)), units)


def size_forms(program: Program, instr: Tex) -> set[Form]:
    """The forms of `txs` that a pass may add to lower an instruction's offset."""
    shape = _shape(program, instr)
    if "rect" in shape or all(src.kind != "offset" for src in instr.srcs):
        return set()
    return {form(program, evolve(instr, op="txs", srcs=[src for src in instr.srcs if _unit_of(src)]))}


def element_forms(program: Program, instr: Tex) -> set[Form]:
    """The forms that an instruction may get when its deref into an array of samplers becomes an index."""
    roots = [program.roots.get(_pointer(src)) for src in instr.srcs if _unit_of(src) == "texture"]
    own, length = (
        form(program, instr),
        max((root.type.length for root in roots if root and is_texture(root)), default=0),
    )
    return {own._replace(units=tuple(unit + at for unit in own.units)) for at in range(min(length, _MOST_ELEMENTS))}


def is_texture(variable: Variable) -> bool:
    return variable.type.without_array.kind in ("sampler", "texture")


def sample(batch: Batch, instr: Tex) -> Array:
    """Floats lie in [-1, 2], or [0, 1] from a comparison; integers in 0 to 255; the answer to a query in 1 to 16384."""
    batch.run.opaque.add("tex")
    dest, operands = instr.dest, _operands(batch, instr)
    if instr.op in QUERIES:
        return _query(batch, instr, operands)
    components = np.arange(dest.num_components)[:, None]
    angles = np.full((dest.num_components, batch.count), _weight(_operation(batch.program, instr), 0))
    for kind, value in sorted((operands | _seed(batch)).items()):
        for channel, numbers in enumerate(value):
            angles += _weight(kind, channel) * _moderate(numbers)
    # Each component has its own frequency, so that every mixture of zeros and ones comes up.
    bits = _texel(instr, np.abs((angles * np.sqrt(components + 2) / _WAVELENGTH + components / 7) % 2 - 1))
    return unless_divergent(batch, bits, dest) if _takes_derivatives(batch.program, instr) else bits


def _query(batch: Batch, instr: Tex, operands: dict[str, Array]) -> Array:
    sizes = _size(batch, operands["texture"], instr.dest.num_components)
    if instr.op != "txs" or "lod" not in operands:
        return sizes
    is_minified = np.arange(len(sizes))[:, None] < len(sizes) - ("array" in _shape(batch.program, instr))
    return np.where(is_minified, np.maximum(sizes >> operands["lod"], 1), sizes)


def _seed(batch: Batch) -> dict[str, Array]:
    """The operand by which a made-up launch picks the contents of its textures."""
    given = batch.run.launch.inputs.get(SEED)
    return {} if given is None else {SEED: batch.own_rows(given).reshape(batch.lanes, -1)[batch.active].T.astype(int)}


def _texel(instr: Tex, wave: Array) -> Array:
    """The bits of a result, from numbers in [0, 1]."""
    bit_size, numbers = instr.dest.bit_size, np.interp(wave, *_PROFILE)
    if bit_size < 16 or (instr.result_type is not None and instr.result_type.base in ("int", "uint", "bool")):
        return np.where(numbers % 1 == 0, np.abs(numbers), wave * 255).astype(dtype_of(bit_size))
    if any(src.kind == "comparator" for src in instr.srcs):
        numbers = numbers.clip(0, 1)
    return unsigned(numbers.astype(f"float{bit_size}"))


def _takes_derivatives(program: Program, instr: Tex) -> bool:
    is_implicit = instr.op in ("tex", "txb", "lod") or "implicit lod" in instr.flags
    return is_implicit and program.shader.stage in ("fragment", None)


def _operation(program: Program, instr: Tex) -> str:
    """`txb` is `tex` with a bias, and outside a fragment shader `tex` is `txl` at level 0."""
    if instr.op in ("tex", "txb"):
        return "tex" if _takes_derivatives(program, instr) else "txl"
    if instr.op == "tg4":
        return f"tg4 of component {instr.indices.get('gather_component', 0)} {instr.gather_offsets or ''}".rstrip()
    return instr.op


def _operands(batch: Batch, instr: Tex) -> dict[str, Array]:
    """By kind, with the projector and the offset worked into the others."""
    operands = {unit: np.full((1, 1), _first_unit(batch.program, instr, unit)) for unit in _units(instr)}
    for src in instr.srcs:
        unit = _unit_of(src)
        if not unit:
            operands[src.kind] = _numbers(batch, instr, src)
        elif unit in operands:
            pointer = _pointer(src)
            is_element = pointer in batch.program.roots
            further = element_number(batch, pointer) if is_element else _numbers(batch, instr, src).sum(axis=0)
            operands[unit] = operands[unit] + further
    if "projector" in operands:
        scale = 1 / operands.pop("projector")
        operands |= {kind: operands[kind] * scale for kind in ("coord", "comparator") if kind in operands}
    if "coord" in operands:
        offset = operands.pop("offset", np.zeros((0, 1), int))[: len(operands["coord"])]
        shape = _shape(batch.program, instr)
        operands["coord"] = _position(operands["coord"], offset, _size(batch, operands["texture"], len(offset)), shape)
    return operands


def _position(coord: Array, offset: Array, size: Array, shape: set[str]) -> Array:
    """One spelling for all the coordinates and offsets that reach the same place."""
    coord, is_float = coord.copy(), coord.dtype.kind == "f"
    coord[: len(offset)] += offset / size if is_float and "rect" not in shape else offset
    if is_float and "cube" in shape:
        coord[:3] *= 1 / np.abs(coord[:3]).max(axis=0)
    if is_float and "array" in shape:
        coord[-1] = np.rint(coord[-1])
    return coord


def _shape(program: Program, instr: Tex) -> set[str]:
    """Which of `cube`, `rect` and `array` the texture is. Before Mesa 26, only its variable shows that."""
    shape = {_SHAPES[flag] for flag in instr.flags if flag in _SHAPES}
    pointers = [_pointer(src).instr for src in instr.srcs if src.kind.startswith("texture_deref")]
    types = [pointer.type for pointer in pointers if isinstance(pointer, Deref)]
    if not types and all(src.kind != "texture_handle" for src in instr.srcs):
        unit = instr.indices.get("texture", 0)
        types = [each.type.without_array for each in program.shader.variables if _holds_unit(each, unit)]
    if types and types[0].dim in _SHAPES:
        shape.add(_SHAPES[types[0].dim])
    if types and types[0].arrayed and instr.op != "lod":  # That query takes no layer.
        shape.add("array")
    return shape


def _holds_unit(variable: Variable, unit: int) -> bool:
    return is_texture(variable) and 0 <= unit - (variable.binding or 0) < max(variable.type.length, 1)


def _is_clamped(maker: Instr | None) -> bool:
    makers = [src.value.instr for src in maker.srcs] if isinstance(maker, Alu) and maker.op.startswith("vec") else []
    return any(isinstance(each, Alu) and each.op in ("fsat", "fmin") for each in (maker, *makers))


def _numbers(batch: Batch, instr: Tex, src: TexSrc) -> Array:
    bits = batch.read(src)
    is_float = src.kind in _FLOAT_OPERANDS and not instr.op.startswith((*_FETCHES, *QUERIES))
    return bits.view(f"f{bits.itemsize}") if is_float and bits.itemsize > 1 else signed(bits).astype(np.int64)


def _moderate(numbers: Array) -> Array:
    """A float goes in by its logarithm if it is large, so that a small relative error stays small."""
    if numbers.dtype.kind != "f":
        return np.asarray(numbers % _PERIOD)
    return np.asarray(np.arcsinh(np.nan_to_num(numbers.astype(float)).clip(-_LARGEST, _LARGEST)))


def _size(batch: Batch, texture: Array, axes: int) -> Array:
    """A small power of two, unless the seed has a word that would do as a greater size."""
    choices = (texture + np.arange(axes)[:, None]) % 4
    seed = _seed(batch).get(SEED) if axes else None
    if seed is None:
        return np.asarray(4 << choices)
    drawn = np.take_along_axis(seed, np.broadcast_to(choices % len(seed), (axes, batch.count)).astype(np.intp), axis=0)
    return np.where((drawn > _USUAL_SIDE) & (drawn <= _LARGEST_SIDE), drawn, 4 << choices)


def _units(instr: Tex) -> tuple[str, ...]:
    return _UNITS[:1] if instr.op.startswith((*_FETCHES, *QUERIES)) else _UNITS


def _unit_of(src: TexSrc) -> str:
    """`texture` or `sampler` for a source that picks one, and otherwise empty."""
    unit = src.kind.partition("_")[0]
    return unit if unit in _UNITS else ""


def _pointer(src: TexSrc) -> Def:
    """Mesa's linker hides a deref in `@deref_texture_src`."""
    wrapper = src.value.instr
    return wrapper.srcs[0].value if isinstance(wrapper, Intrinsic) and wrapper.op == "deref_texture_src" else src.value


def _first_unit(program: Program, instr: Tex, unit: str) -> int:
    """The number of the texture or sampler, before any array index or offset is added."""
    roots = [program.roots.get(_pointer(src)) for src in instr.srcs if _unit_of(src) == unit]
    return (instr.indices.get(unit, 0) + sum(root.binding or 0 for root in roots if root)) % _PERIOD


@cache
def _weight(name: str, channel: int) -> float:
    """An arbitrary number from 1 to 3."""
    return 1 + zlib.crc32(f"{name} {channel}".encode(errors="replace")) / 2**31
