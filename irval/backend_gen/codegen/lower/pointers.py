"""Lowering derefs, and testing the accesses that go through them.

The value of a deref is an offset into private or shared memory, or an image's binding. Any other deref is never read.
A pointer may stray, and only an access through it is a fault. So each deref notes in a `Pointer` what there is to test.
"""

from __future__ import annotations

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower.checks import Tests, region_number
from irval.backend_gen.codegen.lower.context import Context, Failure, Pointer, Sources, Subscript
from irval.backend_gen.codegen.lower.conversions import i2i, u2u
from irval.backend_gen.codegen.lower.number import Number
from irval.backend_gen.codegen.lower.opcodes import bcsel, ieq, uge, ult
from irval.backend_gen.codegen.scalar.form import Space
from irval.ir import Deref, Variable
from irval.ir.accesses import Alignment, escapes, pointer_stride
from irval.ir.layout import HANDLE_BYTES

SPACES: dict[str, Space] = {"function_temp": "private", "shader_temp": "private", "shared": "shared"}
"""Where the variables of each mode lie."""

_NOWHERE = 0xF000_0000
"""What a stray pointer becomes when it escapes, so that it points into no other variable."""
_FARTHEST_STEP = 1 << 24
"""In bytes. It is more than any variable has, and too little for an offset to wrap."""


def point_at(ctx: Context, deref: Deref, variable: Variable, offset: int | None) -> Number:
    """The value of a `deref_var`. `offset` is None for a variable that is not in memory, such as an image."""
    start = ctx.alu.constant((variable.driver_location or 0) if offset is None else offset)
    size = 0 if offset is None else ctx.layouts.of(variable.mode).size(variable.type)
    ctx.pointers[deref.dest] = Pointer(region_number(ctx, variable.name, size), start, ctx.alu.constant(size))
    return start


def pointer_of(ctx: Context, deref: Deref) -> Pointer:
    """A deref that was refused has no record, nor has one that is read before it is made, in code that never runs."""
    return ctx.pointers.get(deref.dest) or _nothing(ctx)


def _nothing(ctx: Context) -> Pointer:
    zero = ctx.alu.constant(0)
    return Pointer(region_number(ctx, "memory that nothing is bound to", 0), zero, zero, may_leave=True)


def follow(ctx: Context, deref: Deref, sources: Sources) -> Number:
    """The value of a deref that starts from another pointer."""
    parent = deref.parent
    if parent is not None:
        pointer = pointer_of(ctx, parent)
    elif deref.kind == "cast":
        pointer = _variable_around(ctx, deref, sources[0][0])
    else:
        raise UnsupportedError("the parent of this deref is not a deref")
    address, pointer = _step(ctx, deref, sources, pointer)
    ctx.pointers[deref.dest] = pointer
    if escapes(deref):
        strays = [subscript.strays for subscript in pointer.subscripts]
        if pointer.may_leave:
            strays.append(ult(pointer.size, address - pointer.start))  # It may point just past the end.
        for stray in strays:
            address = bcsel(stray, _NOWHERE, address)
    return address


def _step(ctx: Context, deref: Deref, sources: Sources, pointer: Pointer) -> tuple[Number, Pointer]:
    parent, layout, base = deref.parent, ctx.layouts.of(*deref.modes), u2u(sources[0][0], 32)
    if parent is None:
        return base, pointer
    if deref.kind == "cast":
        holds_struct = "struct" in (deref.type.without_array.kind, parent.type.without_array.kind)
        if holds_struct and deref.type.bare != parent.type.bare:
            raise UnsupportedError("a struct cannot be seen as another type: the dump does not give its layout")
        return base, pointer._replace(may_leave=True)
    if deref.kind == "struct":
        return base + layout.offset(parent.type, deref.member, deref.type), pointer
    if deref.kind == "array_wildcard":
        raise UnsupportedError("a wildcard must be lowered to a copy of each element first")
    index = sources[1][0] if deref.const_index is None else ctx.alu.constant(deref.const_index, 64)
    index = i2i(index, max(index.bits, 32))
    stride = layout.stride(deref.type)
    if deref.type.without_array.kind == "image":
        stride //= HANDLE_BYTES
    if deref.kind == "array" and parent.type.length:
        subscript = Subscript(uge(index, parent.type.length), index, parent.type.length)
    else:
        stride = (deref.kind == "ptr_as_array" and pointer_stride(deref)) or stride
        farthest = _FARTHEST_STEP // max(stride, 1) + 1
        subscript = Subscript(uge(index + farthest, 2 * farthest), index, 0)
        pointer = pointer._replace(may_leave=True)
    # No access follows an index that always strays. An image's must not name a binding that the launch then needs.
    address = base if subscript.strays.value.constant else u2u(index, 32) * stride + base
    return address, pointer._replace(subscripts=(*pointer.subscripts, subscript))


def _variable_around(ctx: Context, deref: Deref, number: Number) -> Pointer:
    """For a pointer that is made from a number: the variable that it points into, or just past."""
    address, found = u2u(number, 32), _nothing(ctx)
    arena = ctx.shared if "shared" in deref.modes else ctx.private
    is_narrow = ieq(u2u(address, number.bits), number)
    for name, start, size in arena.variables:
        inside = is_narrow & ult(address - start, size + 1)
        region = bcsel(inside, region_number(ctx, name, size), found.region)
        found = found._replace(
            region=region, start=bcsel(inside, start, found.start), size=bcsel(inside, size, found.size)
        )
    return found


def subscript_failures(tests: Tests, pointer: Pointer) -> list[Failure]:
    tests = tests._replace(region=pointer.region)
    return [tests.fails_if(strays, "index", index, length) for strays, index, length in pointer.subscripts]


def failures(tests: Tests, pointer: Pointer, address: Number, alignment: Alignment) -> list[Failure]:
    """The tests of an access to a variable in memory."""
    found = subscript_failures(tests, pointer)
    if pointer.may_leave:
        offset = address - pointer.start
        found += [tests.bounds(offset, pointer.size), tests.alignment(offset, alignment)]
    return found
