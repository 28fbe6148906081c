"""What a check must know of a pointer, and how address arithmetic changes that."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import evolve, frozen

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Instruction

_FARTHEST = 1 << 62


class Bounds(NamedTuple):
    """The ids of five numbers. `region` has `size` bytes.

    The pointer is `offset` bytes into it, and must stay from `start` to `end`.
    """

    region: int
    size: int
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
    distance = _distance(build, step, layout.size(pointee))
    if distance == build.zero:
        return origin
    return Origin(origin.bounds._replace(offset=build.add(origin.bounds.offset, distance)))


def widened(build: Builder, origin: Origin) -> Origin:
    """The origin of a pointer that may leave the member array that it came from."""
    return Origin(origin.bounds._replace(start=build.zero, end=origin.bounds.size))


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
            if module[pointee].opcode == Op.TypeArray and not _is_flexible(layout, outer, member):
                end = build.add(offset, build.constant(layout.size(pointee)))
                bounds = bounds._replace(start=build.maximum(bounds.start, offset), end=build.minimum(bounds.end, end))
        else:
            pointee = outer.operands[0]
            length = layout.array_length(outer.result) if outer.opcode == Op.TypeArray else outer.operands[1]
            distance = _distance(build, index, layout.size(pointee))
            bounds = bounds._replace(offset=build.add(bounds.offset, distance))
            if length:
                subscripts += (Subscript(index, length),)
            else:
                origin = evolve(origin, is_part_of_variable=False)
    return evolve(origin, bounds=bounds, subscripts=subscripts)


def _distance(build: Builder, index: int, stride: int) -> int:
    """The bytes in `index` elements. A product that would wrap round, perhaps into the array, stops short of that."""
    steps = build.widen(index)
    is_narrow = steps != index or build.module[index].opcode in (Op.SConvert, Op.UConvert)
    if stride > 1 and not is_narrow:
        most = _FARTHEST // stride
        steps = build.maximum(build.minimum(steps, build.constant(most)), build.constant(-most))
    return build.times(steps, stride)


def _is_flexible(layout: Layout, structure: Instruction, member: int) -> bool:
    """Whether a member array stands for one of any length. Older code ends a structure with `int data[1]` for that."""
    length = layout.array_length(structure.operands[member])
    return length == 0 or (length == 1 and member == len(structure.operands) - 1)
