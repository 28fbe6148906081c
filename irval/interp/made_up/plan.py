"""The inputs that two shaders share, and how the launch of each is put together from them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from attrs import Factory, define

from irval.interp.made_up.bounds import Bound
from irval.interp.made_up.numbers import Kind
from irval.interp.made_up.outputs import Reader
from irval.interp.made_up.survey import Survey
from irval.interp.variable_data import Leaf
from irval.ir import Variable
from irval.launch.model import Array

Scope: TypeAlias = Literal["launch", "group", "quad", "invocation"]
"""Who shares one row of an input."""
Rows: TypeAlias = Callable[["Data"], Array]
"""Gives the words of an input, in the shape (copies, rows, words). A row is an invocation, unless all share one."""
Place: TypeAlias = tuple[str, int]
"""A key of a launch and an index in it, such as `("ssbo", 0)`."""

_FIRST_FREE_INDEX = 10_000
"""Past any real binding, and any that stands for a descriptor."""
_NUMBER_SUFFIX = re.compile(r"[#@]\d+$")


@define(eq=False)
class Data:
    """One input, whichever way a shader reads it: a row of words."""

    name: str
    size: int = 0
    scope: Scope = "launch"
    is_buffer: bool = False
    """A buffer is at least as large as the recipe asks."""
    grows: bool = False
    """Whether it is reached at computed offsets, so that it needs room for each invocation."""
    hints: list[tuple[Array | slice, Kind, Bound | None]] = Factory(list)
    system_value: str = ""
    """If set, the words are those of this system value, and are not drawn."""

    def hint(self, words: Array | slice, kind: Kind, bound: Bound | None = None) -> None:
        """Say what the numbers that start at these words are read as."""
        self.hints.append((words, kind, bound))

    def traits(self, size: int) -> Array:
        """The kind, the bound and the step of each word."""
        traits = np.zeros((3, size + 1), np.int32)
        # A hint that names its words outranks one for a whole range.
        for words, kind, bound in sorted(self.hints, key=lambda hint: (_rank(*hint[:2]), hint[1])):
            for half in range(2 if kind.is_wide else 1):
                part = traits[:, half : size + half]
                if kind:
                    part[0, words] = kind + half
                if bound:
                    known = part[1, words]
                    part[1, words] = np.where(known, np.minimum(known, bound.limit), bound.limit)
                    part[2, words] = np.maximum(part[2, words], bound.step)
        return traits[:, :size]


def _rank(words: Array | slice, kind: Kind) -> int:
    return 2 if kind is Kind.BOOL else int(not isinstance(words, slice) or words.stop is not None)


class View(NamedTuple):
    """An array of numbers, taken from inputs that are laid end to end. A narrow number has a whole word."""

    sources: tuple[Data, ...]
    words: Array
    """The first word of each number."""
    dtype: np.dtype[Any]

    def numbers(self, rows: Rows) -> Array:
        """In the shape (copies, rows, *words.shape)."""
        drawn = rows(self.sources[0]) if len(self.sources) == 1 else np.concatenate([*map(rows, self.sources)], -1)
        if self.dtype.itemsize == 8:
            return drawn.take(self.words[..., None] + np.arange(2), axis=-1).view(self.dtype)[..., 0]
        words = drawn.take(self.words, axis=-1)
        with np.errstate(all="ignore"):
            return np.asarray(words.view(f"{self.dtype.kind.replace('b', 'u')}4").astype(self.dtype, copy=False))


@define(eq=False)
class Block:
    """The contents of a buffer: an input, with variables laid over it."""

    name: str
    """What the results call it."""
    data: Data
    overlays: list[tuple[Array, View]] = Factory(list)
    """The offset in bytes of each number, and the numbers."""
    end: int | None = None
    """Its exact size in bytes, where that gives an unsized array the same length in both shaders."""


@define(eq=False)
class Side:
    """The launch of one shader."""

    survey: Survey
    inputs: dict[str, View] = Factory(dict)
    uniforms: dict[str, View] = Factory(dict)
    blocks: dict[Place, Block] = Factory(dict)
    uniform_unit: int = 4
    """The bytes in which `load_uniform` counts."""
    image_formats: dict[int, str] = Factory(dict)
    readers: dict[str, Reader] = Factory(dict)
    """How to get each canonical output from the results."""
    covered: set[str] = Factory(set)
    """The results that those stand for. Any other is an output as it is."""

    def buffers(self, key: str) -> list[Block]:
        """Those under one key of the launch, such as `ssbo`."""
        return [block for (own_key, _), block in self.blocks.items() if own_key == key]

    def free_index(self) -> int:
        """Where to bind what the shader finds by its name, or does not use."""
        return _FIRST_FREE_INDEX + len(self.blocks)


class Plan:
    """What is known of a pair of shaders. For one shader alone, both sides are the same one."""

    def __init__(self, before: Survey, after: Survey) -> None:
        self.before = Side(before)
        self.after = self.before if after is before else Side(after)
        self.sides = list(dict.fromkeys((self.before, self.after)))
        self.doubts: list[str] = []
        self.moved: list[str] = []
        self.unseen = ""
        self.data: dict[str, Data] = {}
        self._former: dict[str, dict[Variable, Variable]] = {}

    def input(self, name: str, size: int = 0, scope: Scope = "launch") -> Data:
        """The input of this name, which has at least `size` words."""
        data = self.data.setdefault(name, Data(name, size, scope))
        data.size = max(data.size, size)
        return data

    def buffer(self, name: str) -> Data:
        data = self.input(name)
        data.is_buffer = True
        return data

    def counterparts(self, mode: str) -> dict[Variable, Variable]:
        """For each variable that the second shader declares, the same one in the first, if it has it."""
        if mode not in self._former:
            old, new = self.before.survey.declared(mode), self.after.survey.declared(mode)
            self._former[mode] = _match(old, new)
            if name := _confusable(old, new):
                self.doubts.append(f"several variables are named {name}, and the text does not show which is which")
        return self._former[mode]

    def earlier(self, variable: Variable) -> Variable | None:
        """The first shader's counterpart of a variable of the second."""
        return self.counterparts(variable.mode).get(variable)

    def later(self, variable: Variable) -> Variable | None:
        """The second shader's counterpart of a variable of the first."""
        return next((new for new, old in self.counterparts(variable.mode).items() if old is variable), None)

    def name_of(self, variable: Variable) -> str:
        """One name for a variable of either shader and its counterpart."""
        return (self.earlier(variable) or variable).name

    def variable(self, side: Side, variable: Variable, leaf: Leaf, scope: Scope = "launch") -> View:
        """The numbers of a variable that is known by its name."""
        width, shape = (2 if leaf.dtype.itemsize == 8 else 1), leaf.offsets.shape
        words = np.arange(0, width * math.prod(shape), width)
        data = self.input(f"{variable.mode} {self.name_of(variable)}{leaf.suffix}", width * words.size, scope)
        data.hint(words, kind_in_words(leaf), side.survey.bounds.get(variable))
        return View((data,), words.reshape(shape), leaf.dtype)


def kind_in_words(leaf: Leaf) -> Kind:
    """The kind of a variable's numbers, where a narrow one has a whole word."""
    return Kind.of(leaf.type.base, max(leaf.type.bit_size, 32))


def _match(old: list[Variable], new: list[Variable]) -> dict[Variable, Variable]:
    """By name, and failing that by place. Mesa numbers the names that repeat or are missing, anew in each dump."""
    if old == new:
        return dict(zip(new, old, strict=True))
    keys: tuple[Callable[[Variable], object], ...] = (
        lambda each: (_NUMBER_SUFFIX.sub("", each.name) or each, each.type.without_array.bare),
        lambda each: each if each.location in (None, "~0") else (each.location, each.binding, each.type.bare),
        lambda each: (each.name, each.location, each.binding, each.type.bare),
    )
    found: dict[Variable, Variable] = {}
    for key in keys:
        taken = set(found.values())
        old, new = [each for each in old if each not in taken], [each for each in new if each not in found]
        old_by_key = _unique(old, key)
        found |= {each: old_by_key[name] for name, each in _unique(new, key).items() if name in old_by_key}
    return found


def _confusable(old: list[Variable], new: list[Variable]) -> str:
    """A name that variables with no place share, unless both shaders have the same ones of that name."""

    def stem(variable: Variable) -> str:
        return _NUMBER_SUFFIX.sub("", variable.name)

    unplaced = Counter((stem(each), each.type.bare) for each in old if each.location in (None, "~0"))
    for name in (name for (name, _), count in unplaced.items() if name and count > 1):
        was, now = ({(each.name, each.location) for each in side if stem(each) == name} for side in (old, new))
        if now and was != now:
            return name
    return ""


def _unique(variables: Iterable[Variable], key: Callable[[Variable], object]) -> dict[object, Variable]:
    groups: dict[object, list[Variable]] = {}
    for variable in variables:
        groups.setdefault(key(variable), []).append(variable)
    return {name: group[0] for name, group in groups.items() if len(group) == 1}
