"""Lowering variables and NIR's registers, which lie in private or shared memory.

The value of a deref is an offset into that memory, or an image's binding. Any other deref is never read.
"""

from __future__ import annotations

from functools import partial
from math import gcd

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower import memory
from irval.backend_gen.codegen.lower.atomics import atomic
from irval.backend_gen.codegen.lower.context import Context, Lowering, Sources, by_role, result_of
from irval.backend_gen.codegen.lower.conversions import i2i, u2u
from irval.backend_gen.codegen.lower.memory import ALL_CHANNELS, Place
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.opcodes import fabs, fneg, fsat, uge, umin
from irval.backend_gen.codegen.scalar.form import DWORD_BYTES, Space, Value
from irval.ir import Deref, Intrinsic, Src, Variable, ops
from irval.ir.builder import to_bits
from irval.ir.indices import bool_index, int_index
from irval.ir.layout import HANDLE_BYTES, bytes_of

SPACES: dict[str, Space] = {"function_temp": "private", "shader_temp": "private", "shared": "shared"}
"""Where the variables of each mode lie."""


def reserve_variable(ctx: Context, variable: Variable) -> int:
    arena = ctx.shared if SPACES[variable.mode] == "shared" else ctx.private
    return arena.reserve(ctx.layouts.of(variable.mode).size(variable.type))


def initialize(ctx: Context, variable: Variable, offset: int) -> None:
    """Store a variable's initial value. What that leaves out is zero."""
    literals = iter(_initial_numbers(variable))
    if SPACES[variable.mode] == "shared":
        raise UnsupportedError("a shared variable cannot have an initial value")
    for type, start in ctx.layouts.of(variable.mode).vectors(variable.type):
        data = []
        for _ in range(type.components):
            literal = next(literals, 0)
            pattern = to_bits(float(literal) if type.base == "float" else literal, type.bit_size)
            data.append(ctx.alu.constant(pattern, type.bit_size))
        memory.store(ctx, Place("private", ctx.alu.constant(offset + start)), data)


def _initial_numbers(variable: Variable) -> list[int | float]:
    numbers, pending = [], [variable.initializer]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending += reversed(item)
        elif isinstance(item, int | float) and variable.type.without_array.kind != "struct":
            numbers.append(item)
        elif item != "null":
            raise UnsupportedError("only numbers, and arrays of them, can be initial values")
    return numbers


def follow_deref(ctx: Context, deref: Deref, sources: Sources) -> Number:
    """The value of a deref that starts from another pointer."""
    parent, layout = deref.parent, ctx.layouts.of(*deref.modes)
    base = u2u(sources[0][0], 32)
    if parent is None:
        return base
    if deref.kind == "cast":
        holds_struct = "struct" in (deref.type.without_array.kind, parent.type.without_array.kind)
        if holds_struct and deref.type.bare != parent.type.bare:
            raise UnsupportedError("a struct cannot be seen as another type: the dump does not give its layout")
        return base
    if deref.kind == "struct":
        return base + layout.offset(parent.type, deref.member, deref.type)
    if deref.kind == "array_wildcard":
        raise UnsupportedError("a wildcard must be lowered to a copy of each element first")
    index = i2i(sources[1][0], 32) if deref.const_index is None else ctx.alu.constant(deref.const_index)
    is_private = all(SPACES.get(mode) == "private" for mode in deref.modes)
    if deref.kind == "array" and parent.type.length and is_private:
        # Mesa moves loads of local arrays ahead of their bounds tests, and spills lie next to the arrays.
        index = umin(index, parent.type.length - 1)
    stride = layout.stride(deref.type)
    if deref.type.without_array.kind == "image":
        stride //= HANDLE_BYTES
    return index * stride + base


def _deref_of(src: Src) -> Deref:
    deref = src.value.instr
    if not isinstance(deref, Deref):
        raise UnsupportedError("a pointer must come straight from a deref")
    return deref


def _pointee(instr: Intrinsic, sources: Sources, position: int = 0) -> Place:
    modes = _deref_of(instr.srcs[position]).modes
    spaces = {SPACES.get(mode) for mode in modes}
    space = spaces.pop() if len(spaces) == 1 else None
    if space is None:
        raise UnsupportedError(f"`{'|'.join(modes)}` variables must be lowered to explicit loads and stores first")
    return Place(space, u2u(sources[position][0], 32))


def _load_deref(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest = result_of(instr)
    return memory.load(ctx, _pointee(instr, sources), dest.bit_size, dest.num_components)


def _store_deref(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    write_mask = int_index(instr, "write_mask", ALL_CHANNELS)
    memory.store(ctx, _pointee(instr, sources), by_role(instr, sources)["value"], write_mask)


def _deref_atomic(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    return atomic(ctx, instr, sources, partial(memory.native_atomic, ctx, _pointee(instr, sources)))


def _copy_deref(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    target, origin = _pointee(instr, sources, 0), _pointee(instr, sources, 1)
    target_layout, origin_layout = (ctx.layouts.of(*_deref_of(src).modes) for src in instr.srcs)
    type = _deref_of(instr.srcs[0]).type
    if target_layout is origin_layout:
        _copy_bytes(ctx, target, origin, target_layout.size(type), target_layout.alignment(type))
        return
    for (vector, to), (_, start) in zip(target_layout.vectors(type), origin_layout.vectors(type), strict=True):
        data = memory.load(ctx, origin.plus(start), vector.bit_size, vector.components)
        memory.store(ctx, target.plus(to), data)


def _copy_bytes(ctx: Context, target: Place, origin: Place, size: int, alignment: int) -> None:
    if not size:
        return
    builder, step = ctx.builder, gcd(size, alignment, DWORD_BYTES)
    end = Value("endloop")
    position = builder.cell(builder.const(0), end)
    with builder.loop(end):
        offset = ctx.alu.get(position)
        data = memory.load(ctx, origin.plus(offset), 8 * step, 1)
        memory.store(ctx, target.plus(offset), data)
        following = offset + step
        builder.set(position, following.value)
        builder.break_if(uge(following, size).value)


def reserve_register(ctx: Context, declaration: Intrinsic) -> int:
    """The register's private address, which serves as its handle."""
    return ctx.private.reserve(_element_bytes(declaration) * max(int_index(declaration, "num_array_elems"), 1))


def _element_bytes(declaration: Intrinsic) -> int:
    return int_index(declaration, "num_components", 1) * bytes_of(int_index(declaration, "bit_size", 32))


def _register_element(ctx: Context, instr: Intrinsic, sources: Sources) -> Place:
    handle = instr.srcs[ops.intrinsic(instr.op).roles.index("register")]
    declaration, named = handle.value.instr, by_role(instr, sources)
    if not isinstance(declaration, Intrinsic) or declaration.op != "decl_reg":
        raise UnsupportedError("a register must come straight from @decl_reg")
    index = u2u(named["offset"][0], 32) if "offset" in named else ctx.alu.constant(0)
    return Place("private", (index + int_index(instr, "base")) * _element_bytes(declaration) + named["register"][0])


def _load_reg(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest = result_of(instr)
    data = memory.load(ctx, _register_element(ctx, instr, sources), dest.bit_size, dest.num_components)
    if bool_index(instr, "legacy_fabs"):
        data = [fabs(number) for number in data]
    if bool_index(instr, "legacy_fneg"):
        data = [fneg(number) for number in data]
    return data


def _store_reg(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    data = by_role(instr, sources)["value"]
    if bool_index(instr, "legacy_fsat"):
        data = [fsat(number) for number in data]
    memory.store(ctx, _register_element(ctx, instr, sources), data, int_index(instr, "write_mask", ALL_CHANNELS))


LOWERINGS: dict[str, Lowering] = {
    "load_deref": _load_deref,
    "store_deref": _store_deref,
    "copy_deref": _copy_deref,
    "deref_atomic": _deref_atomic,
    "deref_atomic_swap": _deref_atomic,
    "load_reg": _load_reg,
    "load_reg_indirect": _load_reg,
    "store_reg": _store_reg,
    "store_reg_indirect": _store_reg,
}
