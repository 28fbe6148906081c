"""Which texels a sample takes along one axis, and their weights, by the formulas of the OpenCL specification."""

from typing import NamedTuple

import numpy as np

from irval.device.samplers import SamplerState, Wrap
from irval.launch.model import Array


class Tap(NamedTuple):
    """`texels` are unsigned dwords. One that lies outside the image stands for the border."""

    texels: Array
    weights: Array | float = 1.0


def in_texels(state: SamplerState, axis: int, coordinates: Array, side: int) -> Array:
    """Floats that count texels from the image's edge. Repeated images are folded onto the first."""
    if state.wraps[axis] is Wrap.REPEAT:
        coordinates = coordinates - np.floor(coordinates)
    elif state.wraps[axis] is Wrap.MIRROR:
        coordinates = np.abs(coordinates - 2 * np.rint(coordinates / 2))
    return coordinates * np.float32(side) if state.is_normalized else coordinates


def taps(state: SamplerState, axis: int, position: Array, side: int) -> list[Tap]:
    """`position` is from `in_texels`."""
    wrap = state.wraps[axis]
    position = np.nan_to_num(position).clip(-1, side + 1)
    if not state.is_linear:
        return [Tap(_wrapped(np.floor(position), wrap, side))]
    from_centre = position - np.float32(0.5)
    before = np.floor(from_centre)
    weight = (from_centre - before).astype(np.float64)
    return [Tap(_wrapped(before, wrap, side), 1 - weight), Tap(_wrapped(before + 1, wrap, side), weight)]


def layer_tap(coordinates: Array, layers: int) -> Tap:
    """The layers of an array are never blended, and no address mode applies to them."""
    return Tap(_wrapped(np.rint(np.nan_to_num(coordinates).clip(0, layers)), Wrap.CLAMP, layers))


def _wrapped(whole: Array, wrap: Wrap, side: int) -> Array:
    texels = whole.astype(np.int32)
    if wrap is Wrap.REPEAT:
        texels %= side
    elif wrap is not Wrap.BORDER:
        texels = texels.clip(0, side - 1)
    return texels.view(np.uint32)
