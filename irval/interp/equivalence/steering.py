"""Changing inputs so that comparisons come out the other way.

Chance seldom makes `f(a, b) == expected` true. But once a run has shown what `f(a, b)` is, the input word that held
`expected` can be given that value. A word is known by its values across the copies, so this works however a
shader reads it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from irval.interp.alu import OPCODES, evaluate
from irval.interp.alu.bits import unsigned
from irval.interp.equivalence.execution import Execution
from irval.ir import Alu, Const, Def, Instr, Intrinsic, Src, ops
from irval.launch.model import Array

_MAX_GOALS = 96
_MAX_EDGE_GOALS = 12
_MAX_DEPTH = 8
_SHARES = (1.0, 1.0, 1.0, 0.5, 0.5, 0.15)
"""Of the goals, how many one copy takes on. All are needed for a long `&&`, and few for one that follows an `||`."""
_EDGE_SHARES = (0.3, 0.6, 1.0, 1.0)
_WITH_ORDERINGS = 0.4
_BY_VALUE_EVERY = 5
_SAMPLE = 24
_NUDGES = (0, 0, 0, 0, 0, 0, 1, -1)
_SELF_INVERSE = ("fneg", "ineg", "inot")
_PASSED_THROUGH = ("fabs", "iabs", "ffloor", "ftrunc", "fsat", "iand", "imin", "imax", "umin", "umax", "fmin", "fmax")
_INVERSES = {
    "iadd": "isub",
    "imul": "idiv",
    "fadd": "fsub",
    "fmul": "fdiv",
    "ixor": "ixor",
    "ushr": "ishl",
    "ishr": "ishl",
    "ishl": "ushr",
}
_CONVERSIONS = {"i2f32": "f2i32", "u2f32": "f2u32", "f2i32": "i2f32", "f2u32": "u2f32"}
_UNDOABLE = {"mov", *_SELF_INVERSE, *_PASSED_THROUGH, *_INVERSES, *_CONVERSIONS}

Reader: TypeAlias = Callable[[Def, int], Array]
"""Gives one component of a value, for each copy."""


class Goal(NamedTuple):
    """For each copy, what a load gave, and what it should give."""

    loaded: Array
    wanted: Array
    applies: Array
    """In which copies the load's value gets past the selects on its way."""
    lossy_steps: int
    """How many operations on that way may have lost bits."""
    is_integer: bool = False
    is_ordering: bool = False
    """Whether it comes from a test for less or greater, which chance often turns either way."""


class Steering:
    """Rewrites the words of each input. `loaded`, `wanted` and `is_taken` have a row for each goal's word."""

    def __init__(self, loaded: Array, wanted: Array, is_taken: Array) -> None:
        self._loaded, self._wanted, self._is_taken = loaded, wanted, is_taken

    def __call__(self, words: Array) -> Array:
        """`words` has a row for each copy."""
        steered = words.copy()
        # Where the index of a load varies, no one word has its values. So some copies change all that are equal.
        some = slice(None, None, _BY_VALUE_EVERY)
        goals, copies = np.nonzero(self._is_taken[:, some])
        keys, firsts = np.unique(_keys(copies, self._loaded[:, some][goals, copies]), return_index=True)
        if keys.size:
            own = _keys(np.arange(len(words[some]))[:, None], words[some])
            places = np.searchsorted(keys, own).clip(max=keys.size - 1)
            wanted = self._wanted[:, some][goals, copies][firsts]
            steered[some] = np.where(keys[places] == own, wanted[places], words[some])
        for goal, column in self._columns(words):
            steered[:, column] = np.where(self._is_taken[goal], self._wanted[goal], steered[:, column])
        return steered

    def _columns(self, words: Array) -> Iterator[tuple[int, int]]:
        """Each goal that reads one word in all copies, and that word. A load that did not run gave zero."""
        for goal, loaded in enumerate(self._loaded):
            copies = np.flatnonzero(loaded)[:_SAMPLE]
            columns = np.flatnonzero(words[copies[0]] == loaded[copies[0]]) if copies.size else copies
            if columns.size:
                columns = columns[(words[copies[:, None], columns] == loaded[copies, None]).all(axis=0)]
                yield from ((goal, column) for column in columns[:1].tolist())


def toward_ties(runs: Sequence[tuple[Sequence[Instr], Execution]], random: np.random.Generator) -> Steering | None:
    """Make the two sides of comparisons meet. Each run comes with its instructions, the most urgent first."""
    count = runs[0][1].failed.size
    share, nudge = random.choice(_SHARES, count), random.choice(_NUDGES, count)
    # A goal may change an input from which another's wanted value came, so some copies leave the orderings alone.
    takes_orderings = random.random(count) < _WITH_ORDERINGS
    followed = random.integers(len(runs), size=count)  # Where the shaders disagree, a mix would suit neither.
    goals = []
    for position, (instructions, execution) in enumerate(runs):
        own = list(itertools.islice(_ties(instructions, execution), _MAX_GOALS))
        chance = np.maximum(share, 1 / max(len(own), 1)) * (followed == position)
        for goal in own:
            wanted = goal.wanted + nudge.astype(goal.wanted.dtype) if goal.is_integer else goal.wanted
            goals.append((goal._replace(wanted=wanted), chance * takes_orderings if goal.is_ordering else chance))
    return _steering(goals, random)


def toward_edges(instructions: Sequence[Instr], execution: Execution, random: np.random.Generator) -> Steering | None:
    """Give the operands of these instructions the values at which a rewrite is most often wrong."""
    goals = list(itertools.islice(_edges(instructions, execution, random), _MAX_EDGE_GOALS))
    share = random.choice(_EDGE_SHARES, execution.failed.size)
    return _steering([(goal, share) for goal in goals], random)


def _steering(goals: list[tuple[Goal, Array]], random: np.random.Generator) -> Steering | None:
    """Each goal comes with the chance that each copy takes it on."""
    rows = []
    for position in random.permutation(len(goals)):  # Where two goals want one word, the later one wins.
        goal, share = goals[position]
        is_taken = (random.random(share.size) < share) & goal.applies
        rows += [(old, new, is_taken) for old, new in zip(_words(goal.loaded), _words(goal.wanted), strict=True)]
    return Steering(*map(np.array, zip(*rows, strict=True))) if rows else None


def _keys(copies: Array, words: Array) -> Array:
    return np.asarray(copies.astype(np.int64) << 32 | words)


def _words(row: Array) -> Array:
    return row.view(np.uint32).reshape(row.size, -1).T


def _first_lanes(values: Mapping[Def, Array], count: int) -> Reader:
    """Reads a component in the first lane of each copy."""

    def read(value: Def, channel: int) -> Array:
        row = values[value][channel]
        return row.repeat(count) if row.size == 1 else np.ascontiguousarray(row[:: row.size // count])

    return read


def _ties(instructions: Sequence[Instr], execution: Execution) -> Iterator[Goal]:
    comparisons = [instr for instr in instructions if isinstance(instr, Alu) and _compares(instr)]
    seen = set()
    for values in execution.values:
        for instr in comparisons:
            if instr.dest in values and id(values[instr.dest]) not in seen:
                seen.add(id(values[instr.dest]))
                yield from _meetings(instr, _first_lanes(values, execution.failed.size))


def _compares(instr: Alu) -> bool:
    """A difference counts, since a test for nearness starts with one."""
    if instr.op not in OPCODES or len(instr.srcs) != 2 or instr.srcs[0].value.bit_size < 32:
        return False
    if instr.srcs[0].value.bit_size != instr.srcs[1].value.bit_size:  # Such as `bitz`, whose operands cannot meet.
        return False
    is_difference = instr.op == "fsub" or (instr.op == "fadd" and any(map(_is_negated, instr.srcs)))
    return is_difference or ops.alu(instr.op).signature.out.base == "bool" or instr.op in ("seq", "sne", "slt", "sge")


def _meetings(instr: Alu, read: Reader) -> Iterator[Goal]:
    kind = ops.alu(instr.op).signature.inputs[0]
    width = kind.components or instr.dest.num_components
    for channel in range(width):
        sides = [_operand(src, channel, width) for src in instr.srcs]
        found = []
        for own, other in (sides, sides[::-1]):
            wanted = evaluate("fneg", [read(*other)], other[0].bit_size) if instr.op == "fadd" else read(*other)
            if goals := _solve(*own, wanted, read):
                found.append(goals)
        # Both sides at once would chase each other. The one nearer to its load is the surer.
        for goal in min(reversed(found), key=lambda goals: max(each.lossy_steps for each in goals), default=[]):
            yield goal._replace(is_integer=kind.base != "float", is_ordering="lt" in instr.op or "ge" in instr.op)


def _edges(instructions: Sequence[Instr], execution: Execution, random: np.random.Generator) -> Iterator[Goal]:
    values, count = execution.values[0], execution.failed.size
    for instr in instructions:
        if not isinstance(instr, Alu) or instr.op not in OPCODES or instr.dest not in values:
            continue
        for src, kind in zip(instr.srcs, ops.alu(instr.op).signature.inputs, strict=True):
            if src.value.bit_size >= 32:
                wanted = random.choice(_edge_values(kind.base == "float", src.value.bit_size), count)
                operand = _operand(src, 0, kind.components or instr.dest.num_components)
                yield from _solve(*operand, wanted, _first_lanes(values, count))


def _edge_values(is_float: bool, bit_size: int) -> Array:
    if is_float:
        return unsigned(np.array([0, 0, 1, -1, 0.5, -0.5, 1.5, 2.5, 2.0**24, 2.0**31], f"float{bit_size}"))
    lowest = -(1 << (bit_size - 1))
    return unsigned(np.array([0, 0, 1, -1, 31, 32, 32, 63, 64, lowest, lowest, ~lowest], f"int{bit_size}"))


def _is_negated(src: Src) -> bool:
    return isinstance(src.value.instr, Alu) and src.value.instr.op == "fneg"


def _operand(src: Src, channel: int, width: int) -> tuple[Def, int]:
    return src.value, src.channels(width)[channel] % src.value.num_components


def _solve(value: Def, channel: int, wanted: Array, read: Reader, depth: int = _MAX_DEPTH) -> list[Goal]:
    """Undo simple arithmetic, back to the loads that would make a component what is wanted."""
    instr, size = value.instr, value.bit_size
    if isinstance(instr, Intrinsic) and size >= 32:
        return [Goal(read(value, channel), wanted, np.ones(wanted.size, bool), 0)]
    if not isinstance(instr, Alu) or size < 32 or not depth:
        return []
    if instr.op.startswith("vec"):
        return _solve(*_operand(instr.srcs[channel], 0, 1), wanted, read, depth - 1)
    if instr.op in ("pack_64_2x32", "pack_64_2x32_split"):
        is_split = len(instr.srcs) == 2
        halves = [_operand(instr.srcs[at], 0, 1) if is_split else _operand(instr.srcs[0], at, 2) for at in (0, 1)]
        parts = zip(halves, map(np.ascontiguousarray, _words(wanted)), strict=True)
        return [goal for half, part in parts for goal in _solve(*half, part, read, depth - 1)]
    record = ops.alu(instr.op)
    if not record.selects_by_boolean and instr.op not in _UNDOABLE:
        return []
    operands = [_operand(src, channel, value.num_components) for src in instr.srcs]
    if record.selects_by_boolean:
        holds = read(*operands[0]) != 0
        return [
            goal._replace(applies=goal.applies & is_chosen)
            for operand, is_chosen in ((operands[1], holds), (operands[2], ~holds))
            if is_chosen.any()
            for goal in _solve(*operand, wanted, read, depth - 1)
        ]
    if record.commutative and isinstance(operands[0][0].instr, Const):
        operands.reverse()
    if operands[0][0].bit_size != size:
        return []
    if instr.op in _INVERSES:
        wanted = evaluate(_INVERSES[instr.op], [wanted, read(*operands[1])], size)
    elif instr.op in (*_SELF_INVERSE, *_CONVERSIONS):
        wanted = evaluate(_CONVERSIONS.get(instr.op, instr.op), [wanted], size)
    lossy = instr.op not in ("mov", *_SELF_INVERSE)
    return [
        goal._replace(lossy_steps=goal.lossy_steps + lossy) for goal in _solve(*operands[0], wanted, read, depth - 1)
    ]
