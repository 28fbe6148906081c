"""Structural comparison. It ignores numbering, lines, divergence marks and the order of a phi's sources."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from attrs import fields

from irval.errors import require_type
from irval.ir.cfg import values_in
from irval.ir.literals import as_signed
from irval.ir.nodes import (
    Block,
    Def,
    Deref,
    Function,
    If,
    Instr,
    Loop,
    Phi,
    Register,
    RegisterAccess,
    Shader,
    Src,
    Variable,
)
from irval.ir.rewrite import constant

__all__ = ["first_difference", "same_structure", "structure"]

_IGNORED = {"index", "divergent", "uses", "instr", "user", "block", "prev", "next", "line", "parent"}


class Difference(NamedTuple):
    """The first nodes that differ. One is None if its side ends there."""

    left: object | None
    right: object | None


def same_structure(left: Shader | Function, right: Shader | Function) -> bool:
    """Whether two shaders, or two functions, are the same but for numbering, lines, divergence and phi order."""
    require_type("left", left, (Shader, Function), "a Shader or a Function")
    require_type("right", right, (Shader, Function), "a Shader or a Function")
    return first_difference(left, right) is None


def first_difference(left: Shader | Function, right: Shader | Function) -> Difference | None:
    """The first pair of nodes, in printed order, that `same_structure` finds different. None if there is none."""
    require_type("left", left, (Shader, Function), "a Shader or a Function")
    require_type("right", right, (Shader, Function), "a Shader or a Function")
    pairs = zip_longest(_describe(left), _describe(right), fillvalue=(None, None))
    for (left_node, left_key), (right_node, right_key) in pairs:
        if left_key != right_key:
            return Difference(left_node, right_node)
    return None


def structure(subject: Shader | Function) -> tuple[object, ...]:
    """A hashable snapshot of a shader or a function. Snapshots are equal where `same_structure` holds.

    Later edits leave it alone, so it can tell whether a pass changed anything.
    """
    require_type("subject", subject, (Shader, Function), "a Shader or a Function")
    return tuple([key for _, key in _describe(subject)])


def _describe(subject: Shader | Function) -> Iterator[tuple[object, object]]:
    """Each node in printed order, with a key for what it says."""
    keys = _Keys()
    if isinstance(subject, Shader):
        yield subject, (subject.stage, frozenset(subject.info.items()), subject.structs)
        yield from keys.declarations(subject.variables)
    for function in subject.functions if isinstance(subject, Shader) else [subject]:
        yield from keys.function(function)


class _Keys:
    """Makes hashable keys. A value, block or variable stands in a key as a number that depends only on its place."""

    def __init__(self) -> None:
        self.numbers: dict[object, int] = {}
        self.field_names: dict[type, list[str]] = {}

    def number(self, thing: object) -> int:
        return self.numbers.setdefault(thing, len(self.numbers))

    def declarations(self, declared: list[Variable] | list[Register]) -> Iterator[tuple[object, object]]:
        for item in declared:
            yield item, (self.number(item), self.record(item))

    def function(self, function: Function) -> Iterator[tuple[object, object]]:
        yield function, self.of((function.name, function.params, function.flags, function.preamble))
        yield from self.declarations(function.variables)
        yield from self.declarations(function.registers)
        # Blocks and values each count down from -1, so an added instruction changes no key above it.
        blocks = [*function.blocks(), function.end_block]
        for things in (blocks, values_in(blocks)):
            self.numbers.update(zip(things, range(-1, -len(things) - 1, -1), strict=True))
        for node in function.nodes():
            if isinstance(node, Block):
                yield node, "block"
                for instr in node:
                    yield instr, self.instr(instr)
            else:
                yield node, self.construct(node)

    def construct(self, node: If | Loop) -> object:
        condition = self.of(node.condition) if isinstance(node, If) else None
        return condition, node.control, *map(len, node.bodies)

    def instr(self, instr: Instr) -> object:
        size = instr.dest and (instr.dest.bit_size, instr.dest.num_components)
        if isinstance(instr, Phi):
            srcs = sorted(instr.srcs, key=lambda src: self.number(src.pred))
            return size, self.of(instr.dest), self.of(srcs)
        if isinstance(instr, Deref) and len(instr.srcs) == 2 and (index := constant(instr.srcs[1])):
            # The text shows a constant index as a bare signed number, so both forms must compare equal.
            number = as_signed(index[0], instr.srcs[1].value.bit_size)
            return size, self.record(instr, srcs=instr.srcs[:1], const_index=number)
        return size, self.record(instr)

    def record(self, node: Instr | Src | Def | Variable | RegisterAccess, **instead: object) -> object:
        """The key of a node's fields. `instead` overrides some."""
        kind = type(node)
        if kind not in self.field_names:
            self.field_names[kind] = [field.name for field in fields(kind) if field.name not in _IGNORED]
        parts = [instead[name] if name in instead else getattr(node, name) for name in self.field_names[kind]]
        return kind.__name__, *[self.of(part) for part in parts]

    def of(self, thing: object) -> object:
        if thing is None or isinstance(thing, str | int):
            return thing
        if type(thing) is Def or isinstance(thing, Block | Register):
            return self.number(thing)
        if isinstance(thing, list | tuple):
            return tuple([self.of(item) for item in thing])
        if isinstance(thing, Src):
            whole = thing.swizzle == tuple(range(thing.value.num_components))
            return self.record(thing, swizzle=None if whole else thing.swizzle)
        if isinstance(thing, Def | RegisterAccess):
            return self.record(thing)
        if isinstance(thing, dict):
            return frozenset(thing.items())
        if isinstance(thing, Variable):
            return thing.name, self.number(thing)
        if isinstance(thing, Function):
            return thing.name
        return repr(thing) if isinstance(thing, float) else thing
