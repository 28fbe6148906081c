"""What a check must know of a pointer, and how address arithmetic changes that."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve, frozen

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.opcodes import Op


class Bounds(NamedTuple):
    """The ids of four numbers. The pointer is `offset` bytes into `region`, and must stay from `start` to `end`."""

    region: int
    start: int
    end: int
    offset: int


class Subscript(NamedTuple):
    """The id of an index, and the length of its array."""

    value: int
    length: int


@frozen
class Origin:
    """A pointer's bounds, and the subscripts of the expression that named its target, as in `a[i].b[j]`.

    A subscript is checked only at an access, since `&a[n]` may point just past the end.
    """

    bounds: Bounds
    subscripts: tuple[Subscript, ...] = ()
    is_part_of_variable: bool = False
    """Whether the target is in bounds and aligned whenever the subscripts are in range."""


def stepped(build: Builder, layout: Layout, origin: Origin, pointee: int, step: int) -> Origin:
    """The origin of `pointer + step`."""
    distance = build.times(build.widen(step), layout.size(pointee))
    if distance == build.zero:
        return origin
    return Origin(origin.bounds._replace(offset=build.add(origin.bounds.offset, distance)))


def selected(build: Builder, layout: Layout, origin: Origin, pointee: int, indices: Sequence[int]) -> Origin:
    """The origin of the member or element that `indices` lead to. A pointer into a member array must stay in it."""
    module, bounds, subscripts = build.module, origin.bounds, origin.subscripts
    for index in indices:
        outer = module[pointee]
        if outer.opcode == Op.TypeStruct:
            member = module.constant_value(index) or 0
            pointee = outer.operands[member]
            offset = build.add(bounds.offset, build.constant(layout.member_offset(outer.result, member)))
            bounds = bounds._replace(offset=offset)
            if module[pointee].opcode == Op.TypeArray and layout.size(pointee):
                end = build.add(offset, build.constant(layout.size(pointee)))
                bounds = bounds._replace(start=build.maximum(bounds.start, offset), end=build.minimum(bounds.end, end))
        else:
            pointee = outer.operands[0]
            length = layout.array_length(outer.result) if outer.opcode == Op.TypeArray else outer.operands[1]
            distance = build.times(build.widen(index), layout.size(pointee))
            bounds = bounds._replace(offset=build.add(bounds.offset, distance))
            if length:
                subscripts += (Subscript(index, length),)
            else:
                origin = evolve(origin, is_part_of_variable=False)
    return evolve(origin, bounds=bounds, subscripts=subscripts)
