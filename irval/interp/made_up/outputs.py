"""Outputs in a form that does not depend on how a shader writes them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from attrs import Factory, define, frozen

from irval.interp.io_slots import SLOT_WORDS
from irval.launch.model import Array

Index: TypeAlias = tuple[int, ...]


@frozen(eq=False)
class Output:
    """What a run left in one place: a location, a binding, or a variable whose place the text does not show."""

    bits: Array
    """Unsigned. A location has a row for each invocation, an axis for the vertex if it has several, and four words."""
    origin: Callable[[Index], tuple[str, Index]]
    """From an index here, to the name of the result that holds that element, and the index in it."""
    written: Array | None = None
    """Along the last axis, what the shader has a store for. None means all. The rest is zero, and means nothing."""
    float_bits: Array | None = None
    """Along the last axis, the size of the float that an element is part of, or 0. None if no type is known."""
    is_varying: bool = False
    """Whether it only feeds the next stage, so that linking may remove it."""


class Reader(Protocol):
    def read(self, results: Mapping[str, Array]) -> Output | None:
        """None if the results hold nothing of this output."""


def as_it_is(name: str, array: Array, is_varying: bool = False) -> Output:
    bits = array.view(f"u{array.itemsize}")
    float_bits = np.full(array.shape[-1:], array.itemsize * 8) if array.dtype.kind == "f" else None
    return Output(bits, lambda index: (name, index), None, float_bits, is_varying)


@frozen(eq=False)
class Renamed:
    """A whole result, under the name that both shaders have for it."""

    result: str
    is_varying: bool = False

    def read(self, results: Mapping[str, Array]) -> Output | None:
        return as_it_is(self.result, results[self.result], self.is_varying) if self.result in results else None


@frozen(eq=False)
class InBuffer:
    """The numbers of a variable, which lie at `offsets` in a buffer of words."""

    result: str
    offsets: Array
    dtype: np.dtype[Any]

    def read(self, results: Mapping[str, Array]) -> Output:
        offsets, size = self.offsets.ravel(), self.dtype.itemsize
        bits = results[self.result].view(f"u{size}")[..., offsets // size]
        float_bits = np.full(offsets.size, size * 8) if self.dtype.kind == "f" else None
        return Output(bits, lambda at: (self.result, (*at[:-1], int(offsets[at[-1]]) // 4)), None, float_bits)


class Word(NamedTuple):
    """Where one word of a slot comes from."""

    result: str
    position: int
    """Among the words that the result has for one vertex."""
    float_bits: int


@define(eq=False)
class InSlot:
    """The four words of a location, which variables and lowered stores may share."""

    vertices: int
    """The length of the axis for the vertex, or 0 if there is none."""
    is_varying: bool
    words: dict[int, Word] = Factory(dict)
    """By component."""

    def read(self, results: Mapping[str, Array]) -> Output | None:
        present = {component: word for component, word in self.words.items() if word.result in results}
        if not present:
            return None
        axes = 2 if self.vertices else 1
        sources = {name: _words(results[name], axes) for name in {word.result for word in present.values()}}
        rows = len(next(iter(sources.values())))
        bits = np.zeros((rows, max(self.vertices, 1), SLOT_WORDS), np.uint32)
        written, float_bits = np.zeros(SLOT_WORDS, bool), np.zeros(SLOT_WORDS, int)
        for component, word in present.items():
            column = sources[word.result][:, : bits.shape[1], word.position]
            bits[:, : column.shape[1], component] = column
            written[component], float_bits[component] = True, word.float_bits

        def origin(index: Index) -> tuple[str, Index]:
            word = present.get(index[-1]) or next(iter(present.values()))
            array = results[word.result]
            inner = np.unravel_index(word.position // max(array.itemsize // 4, 1), array.shape[axes:])
            return word.result, (*index[:-1], *map(int, inner))

        return Output(bits if self.vertices else bits[:, 0], origin, written, float_bits, self.is_varying)


def _words(array: Array, axes: int) -> Array:
    """In the shape (rows, vertices, words), as lowered stores would leave them."""
    if array.dtype == bool:
        array = -array.astype(np.int32)
    elif array.itemsize < 4:
        array = array.astype(f"{array.dtype.kind}4")
    return np.ascontiguousarray(array).reshape(len(array), array.shape[1] if axes > 1 else 1, -1).view(np.uint32)
