"""Lowering variables and NIR's registers, which lie in private or shared memory."""

from __future__ import annotations

from functools import partial
from math import gcd

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower import checks, memory, pointers
from irval.backend_gen.codegen.lower.atomics import atomic
from irval.backend_gen.codegen.lower.checks import AccessKind, Tests
from irval.backend_gen.codegen.lower.context import Context, Failure, Lowering, Pointer, Sources, by_role, result_of
from irval.backend_gen.codegen.lower.conversions import u2u
from irval.backend_gen.codegen.lower.memory import ALL_CHANNELS, Place
from irval.backend_gen.codegen.lower.number import Vector
from irval.backend_gen.codegen.lower.opcodes import fabs, fneg, fsat, uge
from irval.backend_gen.codegen.lower.pointers import SPACES
from irval.backend_gen.codegen.scalar.form import DWORD_BYTES, Value
from irval.ir import Deref, Intrinsic, Src, Variable, ops
from irval.ir.accesses import Alignment, alignment_of
from irval.ir.builder import to_bits
from irval.ir.indices import bool_index, int_index
from irval.ir.layout import bytes_of


def reserve_variable(ctx: Context, variable: Variable) -> int:
    arena = ctx.shared if SPACES[variable.mode] == "shared" else ctx.private
    size = ctx.layouts.of(variable.mode).size(variable.type)
    offset = arena.reserve(size + arena.gap)
    arena.variables.append((variable.name, offset, size))
    return offset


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


def _deref_of(src: Src) -> Deref:
    deref = src.value.instr
    if not isinstance(deref, Deref):
        raise UnsupportedError("a pointer must come straight from a deref")
    return deref


def _pointee(ctx: Context, src: Src, value: Vector, alignment: Alignment) -> tuple[Place, Pointer]:
    deref = _deref_of(src)
    spaces = {SPACES.get(mode) for mode in deref.modes}
    space = spaces.pop() if len(spaces) == 1 else None
    if space is None:
        modes = "|".join(deref.modes)
        raise UnsupportedError(f"`{modes}` variables must be lowered to explicit loads and stores first")
    pointer = pointers.pointer_of(ctx, deref)
    return Place(space, u2u(value[0], 32), alignment=alignment.divisor if pointer.may_leave else DWORD_BYTES), pointer


def _tested(ctx: Context, instr: Intrinsic, sources: Sources) -> tuple[Place, list[Failure]]:
    alignment = alignment_of(instr)
    place, pointer = _pointee(ctx, instr.srcs[0], sources[0], alignment)
    return place, pointers.failures(Tests.of(ctx, instr, pointer.region), pointer, place.address, alignment)


def _load_deref(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest, (place, failures) = result_of(instr), _tested(ctx, instr, sources)
    return checks.load_checked(
        ctx, instr, failures, partial(memory.load, ctx, place, dest.bit_size, dest.num_components)
    )


def _store_deref(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    place, failures = _tested(ctx, instr, sources)
    checks.report(ctx, failures)
    memory.store(ctx, place, by_role(instr, sources)["value"], int_index(instr, "write_mask", ALL_CHANNELS))


def _deref_atomic(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    place, failures = _tested(ctx, instr, sources)
    checks.report(ctx, failures)
    return atomic(ctx, instr, sources, partial(memory.native_atomic, ctx, place))


def _side_of_copy(ctx: Context, src: Src, value: Vector, access: AccessKind) -> Place:
    deref, (place, pointer) = _deref_of(src), _pointee(ctx, src, value, Alignment())
    tests = Tests(ctx, access, ctx.layouts.of(*deref.modes).size(deref.type), pointer.region)
    checks.report(ctx, pointers.failures(tests, pointer, place.address, Alignment()))
    return place


def _copy_deref(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    origin = _side_of_copy(ctx, instr.srcs[1], sources[1], "read")
    target = _side_of_copy(ctx, instr.srcs[0], sources[0], "write")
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
    return ctx.private.reserve(_element_bytes(declaration) * _length(declaration))


def _length(declaration: Intrinsic) -> int:
    return max(int_index(declaration, "num_array_elems"), 1)


def _element_bytes(declaration: Intrinsic) -> int:
    return int_index(declaration, "num_components", 1) * bytes_of(int_index(declaration, "bit_size", 32))


def _register_element(ctx: Context, instr: Intrinsic, sources: Sources) -> tuple[Place, list[Failure]]:
    handle = instr.srcs[ops.intrinsic(instr.op).roles.index("register")]
    declaration, named = handle.value.instr, by_role(instr, sources)
    if not isinstance(declaration, Intrinsic) or declaration.op != "decl_reg":
        raise UnsupportedError("a register must come straight from @decl_reg")
    index = u2u(named["offset"][0], 32) if "offset" in named else ctx.alu.constant(0)
    index, length = index + int_index(instr, "base"), _length(declaration)
    region = checks.region_number(ctx, f"the register of line {declaration.line}", 0)
    place = Place("private", index * _element_bytes(declaration) + named["register"][0])
    return place, [Tests.of(ctx, instr, region).subscript(index, length)]


def _load_reg(ctx: Context, instr: Intrinsic, sources: Sources) -> Vector:
    dest, (place, failures) = result_of(instr), _register_element(ctx, instr, sources)
    data = checks.load_checked(
        ctx, instr, failures, partial(memory.load, ctx, place, dest.bit_size, dest.num_components)
    )
    if bool_index(instr, "legacy_fabs"):
        data = [fabs(number) for number in data]
    if bool_index(instr, "legacy_fneg"):
        data = [fneg(number) for number in data]
    return data


def _store_reg(ctx: Context, instr: Intrinsic, sources: Sources) -> None:
    data = by_role(instr, sources)["value"]
    if bool_index(instr, "legacy_fsat"):
        data = [fsat(number) for number in data]
    place, failures = _register_element(ctx, instr, sources)
    checks.report(ctx, failures)
    memory.store(ctx, place, data, int_index(instr, "write_mask", ALL_CHANNELS))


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
