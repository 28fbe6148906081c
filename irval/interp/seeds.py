"""Seeded inputs for any shader, so that it can be run with no launch file.

Buffers have no type in NIR, so the seed picks the kind of numbers too. By `seed % 4`:

    0   mostly small integers, with boundary values and floats among them
    1   only small integers, which keep indices in bounds and loops short
    2   floats
    3   for each array one kind: small integers, boundary values, floats or random bits
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from irval.interp import binding
from irval.interp.alu.bits import WIDTHS
from irval.interp.intrinsics.system_values import has_default
from irval.interp.program import Program
from irval.ir import Shader
from irval.launch.model import IMAGE_FORMATS, MAX_GROUP_SIZE, Argument, Array, Buffer, Image, Launch, Scalar

_INVOCATIONS = 32
_MIN_BUFFER_WORDS = 4096
_WORDS_PER_INVOCATION = 32
_DYNAMIC_BINDINGS = 8
_IMAGE_SIDE = 64
_STYLES = ("mixed", "small", "floats", "any")
_SMALL = (0, 0, 1, 1, 2, 3, 4, 5, 7, 8)
_FLOATS = (0.0, 1.0, -1.0, 0.5, -0.5, 2.0, 0.25, 3.0, -2.5, 0.1, 1 / 3, 1.5, -7.75, 100.0, 255.0)
_ODD_FLOATS = (-0.0, math.inf, -math.inf, math.nan, 1e-40, 3e38, 16777217.0)


def seeded_launch(shader: Shader, seed: int = 0) -> Launch:
    """A launch with everything that a valid shader reads. The same shader and seed always give the same one.

    Nothing here knows what the shader does with its numbers, so a run may still fault; then try another seed.
    """
    program, numbers = Program(shader), _Numbers(seed)
    size = shader.info.fixed_workgroup_size
    is_compute = shader.stage in (None, *binding.COMPUTE_STAGES)
    # Groups that do not know which they are would all write to the same place.
    knows_group = any("workgroup_i" in name or "global_invocation" in name for name in program.system_values)
    groups = 2 if is_compute and knows_group else 1
    count = groups * min(math.prod(size), MAX_GROUP_SIZE) if is_compute and size else _INVOCATIONS
    words = max(_MIN_BUFFER_WORDS, _WORDS_PER_INVOCATION * count)

    def buffer(name: str) -> Buffer:
        return Buffer(name, numbers.array(name, np.dtype("uint32"), (words,), untyped=True))

    def indices(key: str) -> list[int]:
        named = {index for kind, index in program.bindings if kind == key}
        if key in program.dynamic:
            named.update(range(_DYNAMIC_BINDINGS))
        return sorted(named)

    inputs = {
        name: numbers.array(name, needed.dtype, (count, *needed.shape)) for name, needed in program.inputs.items()
    }
    for name, value in program.system_values.items():
        if not has_default(name):
            inputs[name] = numbers.array(name, np.dtype("uint32"), (count, value.num_components), untyped=True)
    uniforms = {name: numbers.array(name, needed.dtype, needed.shape) for name, needed in program.uniforms.items()}
    args = _arguments(program, numbers, buffer)
    return Launch(
        groups=(groups, 1, 1),
        local=(size or (count // groups, 1, 1)) if is_compute else None,
        invocations=None if is_compute else count,
        args=args,
        ssbo={index: buffer(f"ssbo{index}") for index in indices("ssbo")},
        ubo={index: buffer(f"ubo{index}") for index in indices("ubo")},
        image={index: numbers.image(index, _image_format(program, index)) for index in indices("image")},
        global_memory={0: buffer("global0")} if program.accesses("global") else {},
        push_constants=buffer("push_constants") if "push_constants" in program.blobs else None,
        constants=buffer("constants") if "constants" in program.blobs else None,
        inputs=inputs,
        uniforms=uniforms if args is None else {},
        origin=f"seeded_launch(shader, {seed})",
        is_made_up=True,
    )


def _image_format(program: Program, index: int) -> str:
    hint = program.image_formats.get(index, "float")
    return hint if hint in IMAGE_FORMATS else {"int": "r32i", "uint": "r32ui"}.get(hint, "rgba32f")


def _arguments(program: Program, numbers: _Numbers, buffer: Callable[[str], Buffer]) -> list[Argument] | None:
    """The arguments of an OpenCL kernel, or None for another shader. A 64-bit argument is taken for a pointer."""
    entry = program.shader.entrypoint
    if entry and entry.params:
        sizes = [(param.bit_size, param.num_components) for param in entry.params]
    elif program.shader.stage == "kernel":
        uniforms = [variable for variable in program.shader.variables if variable.mode == "uniform"]
        sizes = [(variable.type.bit_size, variable.type.components) for variable in uniforms]
    else:
        return None
    args: list[Argument] = []
    for position, (bit_size, components) in enumerate(sizes):
        name, kind = f"args{position}", f"uint{bit_size if bit_size in (8, 16, 64) else 32}"
        scalar = numbers.array(name, np.dtype(kind), (components if components in WIDTHS else 1,), untyped=True)
        args.append(buffer(name) if (bit_size, scalar.size) == (64, 1) else Scalar(kind, scalar.tobytes()))
    return args


class _Numbers:
    """Each array is drawn by its name, so that dropping one from a shader leaves the others as they were."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def array(self, name: str, dtype: np.dtype[Any], shape: tuple[int, ...], untyped: bool = False) -> Array:
        random = np.random.default_rng([self.seed % 2**64, zlib.crc32(name.encode(errors="replace"))])
        if dtype.kind == "b":
            return np.asarray(random.integers(2, size=shape) == 1)
        style = _STYLES[self.seed % len(_STYLES)]
        if style == "any":
            style = ("small", "boundaries", "floats", "bits")[random.integers(4)]
        if style == "bits" and dtype.kind != "f":
            return np.frombuffer(random.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape).copy()
        pool = _pool(dtype, style, untyped)
        return np.asarray(pool[random.integers(pool.size, size=shape)])

    def image(self, index: int, name: str) -> Image:
        dtype, channels, kind = IMAGE_FORMATS[name]
        shape = (_IMAGE_SIDE, _IMAGE_SIDE) if channels == 1 else (_IMAGE_SIDE, _IMAGE_SIDE, channels)
        # In a normalized format small integers are all nearly 0, so it always gets the mixed style.
        numbers = _Numbers(self.seed - self.seed % len(_STYLES)) if kind.endswith("norm") else self
        return Image(Buffer(f"image{index}", numbers.array(f"image{index}", np.dtype(dtype), shape)), name)


@cache
def _pool(dtype: np.dtype[Any], style: str, untyped: bool) -> Array:
    """The numbers to draw from. The shader may read `untyped` words as floats, so some of those hold floats."""
    with np.errstate(all="ignore"):
        if dtype.kind == "f":
            by_style = {"small": _SMALL, "floats": _FLOATS, "boundaries": _ODD_FLOATS + _FLOATS[:3]}
            return np.array(by_style.get(style, _FLOATS * 3 + _ODD_FLOATS)).astype(dtype)
        bits = dtype.itemsize * 8
        edges = [(1 << power) + step for power in (5, 7, 8, 15, 16, 31, bits - 1) for step in (-1, 0)]
        boundaries = [0, 1, -1, -1, -2, -3, -8, 1 << (bits - 1), 0x55555555, 0xDEADBEEF, *edges]
        floats = np.array(_FLOATS, np.float32).view(np.uint32).tolist() if untyped and bits == 32 else []
        numbers = {
            "small": list(_SMALL),
            "boundaries": boundaries,
            "floats": floats or [*_SMALL, -1, -2],
            "mixed": [*_SMALL * 4, *boundaries, *floats],
        }[style]
        return np.array([number % (1 << bits) for number in numbers], f"uint{bits}").view(dtype)
