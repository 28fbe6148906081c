"""Lowering loads, stores, atomics and barriers, on buffers, shared memory, scratch and variables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from attrs import evolve

from irval.backend_gen.codegen.lower.context import Context, Lowering, Vector, result_of
from irval.backend_gen.codegen.lower.layout import bytes_of
from irval.backend_gen.codegen.lower.subgroups import first_lane, lanes_where
from irval.backend_gen.codegen.scalar.form import MASK, Access, Number, Space, Surface, UnsupportedError, Value, signed
from irval.backend_gen.isa import AtomicOp
from irval.ir import Deref, Intrinsic, Src, Variable
from irval.ir.builder import to_bits
from irval.ir.indices import RENAMED_ATOMICS, flag_set, int_index, mask_channels

MAX_DWORDS = 4
_MAX_ADDRESS_DEPTH = 4

ATOMICS = {
    "iadd": AtomicOp.ADD,
    "isub": AtomicOp.SUB,
    "imin": AtomicOp.IMIN,
    "umin": AtomicOp.UMIN,
    "imax": AtomicOp.IMAX,
    "umax": AtomicOp.UMAX,
    "iand": AtomicOp.AND,
    "ior": AtomicOp.OR,
    "ixor": AtomicOp.XOR,
    "xchg": AtomicOp.MOV,
    "cmpxchg": AtomicOp.CMPWR,
}
# The new contents, from the old and the operands, of those that take a compare-and-swap loop.
_EMULATED_ATOMICS: dict[str, Callable[..., Number]] = {
    "fadd": lambda alu, old, x: alu("fadd", old, x),
    "fmin": lambda alu, old, x: alu("fmin", old, x),
    "fmax": lambda alu, old, x: alu("fmax", old, x),
    "fcmpxchg": lambda alu, old, expected, x: alu("bcsel", alu("feq", old, expected), x, old),
    "inc_wrap": lambda alu, old, x: alu("bcsel", alu("uge", old, x), 0, alu("iadd", old, 1)),
    "dec_wrap": lambda alu, old, x: alu("umin", alu("iadd", old, -1), x),
}
# Before Mesa 23.2 the operation was part of the intrinsic's name.
RENAMED_ATOMICS |= {"fcomp_swap": "fcmpxchg"}
RENAMED_ATOMICS |= {
    name: name for name in ("imin", "umin", "imax", "umax", "fadd", "fmin", "fmax", "inc_wrap", "dec_wrap")
}

VARIABLE_SPACES: dict[str, Space] = {"function_temp": "private", "shader_temp": "private", "shared": "shared"}


class Place(NamedTuple):
    """An address. `alignment` is a power of two that divides it."""

    space: Space
    address: Value
    binding: Value | None = None
    alignment: int = 4
    flags: frozenset[str] = frozenset()


def send(c: Context, op: str, args: Sequence[Value], access: Access, binding: Value | None) -> list[Value]:
    """One message, and the dwords that it returns. A binding that is not constant takes a round for each value."""
    b = c.b
    if binding is None or binding.op == "const":
        surface = access.surface._replace(binding=binding.attr if binding else 0)
        return _message(c, op, args, evolve(access, surface=surface))
    with b.loop():
        chosen = b.add("broadcast", binding, first_lane(c, lanes_where(c, b.const(MASK))), bits=32)
        with b.when(b.op("ieq", binding, chosen)):
            results = _message(c, op, [*args, chosen], evolve(access, surface=access.surface._replace(binding=None)))
            cells = [b.cell(result) for result in results]
            b.control(Value("break"))
    return [b.get(cell) for cell in cells]


def _message(c: Context, op: str, args: Sequence[Value], access: Access) -> list[Value]:
    message = c.b.add(op, *args, bits=32 * op.endswith("atomic"), attr=access)
    if op.endswith("load"):
        return [c.b.add("part", message, bits=32, attr=access.offset + 4 * n) for n in range(access.dwords)]
    return [message] if message.bits else []


def _split(c: Context, address: Value, depth: int = 0) -> tuple[Value, int]:
    """An address as a base and a constant, so that neighbouring accesses share the base."""
    if address.op == "const":
        return c.b.const(0), address.attr
    if depth < _MAX_ADDRESS_DEPTH and address.op == "iadd":
        (x, first), (y, second) = (_split(c, arg, depth + 1) for arg in address.args)
        if first or second:
            return c.b.op("iadd", x, y), first + second
    if depth < _MAX_ADDRESS_DEPTH and address.op in ("ishl", "imul") and (factor := address.args[1].constant):
        base, offset = _split(c, address.args[0], depth + 1)
        if offset:
            return c.b.op(address.op, base, factor), offset << factor if address.op == "ishl" else offset * factor
    return address, 0


def _access(c: Context, op: str, place: Place, offset: int, data: Sequence[Value] = (), **how: Any) -> list[Value]:
    base, constant = _split(c, place.address)
    if place.space == "private" and c.private_base:
        base = c.b.op("iadd", base, c.private_base)
    access = Access(Surface(place.space), signed(constant + offset & MASK), **how)
    access.volatile = bool(place.flags & {"volatile", "coherent"})
    access.reorderable = place.space == "ubo" or "reorderable" in place.flags
    return send(c, op, [base, *data], access, place.binding)


def _pushed(c: Context, place: Place, size: int) -> list[Value] | None:
    """The dwords of a UBO that the payload can hold in place of a load."""
    start = place.address.constant
    if place.space != "ubo" or place.binding is None or place.binding.op != "const" or start is None:
        return None
    dwords = [(place.binding.attr, n) for n in range(start // 4, (start + size + 3) // 4)]
    if start % min(size, 4) or len(c.pushed_dwords.union(dwords)) > c.push_limit:
        return None
    c.pushed_dwords.update(dwords)
    return [c.b.leaf("pushed", ("ubo_range", *dword)) for dword in dwords]


def load(c: Context, place: Place, bits: int, count: int) -> list[Number]:
    b, size = c.b, bytes_of(bits)
    if size < 4:
        if (place.address.constant or 0) % size == 0 and (pushed := _pushed(c, place, size * count)):
            starts = [place.address.attr % 4 + n * size for n in range(count)]
            words = [b.op("ushr", pushed[start // 4], start % 4 * 8) for start in starts]
        else:
            words = [_access(c, "load", place, n * size, scattered=size)[0] for n in range(count)]
        return [Number(b.op("iand", word, (1 << bits) - 1), bits) for word in words]
    total, words = size * count // 4, _pushed(c, place, size * count) or []
    while len(words) < total:
        dwords, scattered = (min(total - len(words), MAX_DWORDS), 0) if place.alignment >= 4 else (1, 4)
        words += _access(c, "load", place, 4 * len(words), dwords=dwords, scattered=scattered)
    if bits == 1:
        return [Number(b.op("ine", word, 0), 1) for word in words]
    return [c.alu.from_words(words[n : n + size // 4], bits) for n in range(0, total, size // 4)]


def store(c: Context, place: Place, data: Vector, mask: int = -1) -> None:
    size = bytes_of(data[0].bits)
    runs: list[tuple[int, list[Value]]] = []
    for channel in mask_channels(mask & (1 << len(data)) - 1):
        for n, word in enumerate(c.alu.words(data[channel])):
            offset = channel * size + 4 * n
            if size < 4 or place.alignment < 4:
                _access(c, "store", place, offset, [word], scattered=min(size, 4))
            elif runs and len(runs[-1][1]) < MAX_DWORDS and runs[-1][0] + 4 * len(runs[-1][1]) == offset:
                runs[-1][1].append(word)
            else:
                runs.append((offset, [word]))
    for offset, words in runs:
        _access(c, "store", place, offset, words, dwords=len(words))


def atomic(
    c: Context, instr: Intrinsic, sources: Sequence[Vector], perform: Callable[[AtomicOp, list[Value]], Value]
) -> Vector:
    """An atomic intrinsic with these data sources, by way of `perform`, which emits one that the hardware has."""
    b, data = c.b, [source[0] for source in sources]
    name = str(instr.indices.get("atomic_op") or RENAMED_ATOMICS.get(instr.op.partition("atomic_")[2]))
    if data[0].bits != 32 or len(sources[0]) > 1:
        raise UnsupportedError("only atomics on one 32-bit value are supported")
    if name == "iadd" and data[0].value.constant in (1, MASK):
        return [Number(perform(AtomicOp.INC if data[0].value.constant == 1 else AtomicOp.DEC, []))]
    if name in ATOMICS:
        return [Number(perform(ATOMICS[name], [number.value for number in data]))]
    if name not in _EMULATED_ATOMICS:
        raise UnsupportedError(f"the atomic operation `{name}` is not supported")
    guess = b.cell(b.const(0))
    with b.loop():
        old = b.get(guess)
        found = perform(AtomicOp.CMPWR, [old, _EMULATED_ATOMICS[name](c.alu, Number(old), *data).value])
        b.set(guess, found)
        b.break_if(b.op("ieq", found, old))
    return [Number(b.get(guess))]


def atomic_names(prefix: str) -> list[str]:
    return [f"{prefix}_atomic", f"{prefix}_atomic_swap", *(f"{prefix}_atomic_{name}" for name in RENAMED_ATOMICS)]


def _atomic_at(c: Context, instr: Intrinsic, place: Place, sources: Sequence[Vector]) -> Vector:
    return atomic(c, instr, sources, lambda op, data: _access(c, "atomic", place, 0, data, atomic=op)[0])


def _place(c: Context, instr: Intrinsic, space: Space, sources: Sequence[Vector]) -> tuple[Place, Sequence[Vector]]:
    """The address that the first sources give, and the sources after them."""
    binding = None
    if space in ("ssbo", "ubo"):
        binding, sources = c.alu("u2u32", sources[0][0]).value, sources[1:]
    address = c.b.op("ishl", c.alu("u2u32", sources[0][0]).value, int_index(instr, "offset_shift"))
    combined = int_index(instr, "align_mul") | int_index(instr, "align_offset") or 4
    address = c.b.op("iadd", address, int_index(instr, "base"))
    return Place(space, address, binding, combined & -combined, flag_set(instr.indices.get("access"))), sources[1:]


def _load(space: Space, c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    dest, place = result_of(instr), _place(c, instr, space, sources)[0]
    size = bytes_of(dest.bit_size) * dest.num_components
    if instr in c.guarded_loads and not _pushed(c, place, size):
        place = _in_bounds(c, instr, place, size)
    return load(c, place, dest.bit_size, dest.num_components)


def _in_bounds(c: Context, instr: Intrinsic, place: Place, size: int) -> Place:
    """The shader throws away what it reads out of bounds, so the load must not fault: it reads the last element."""
    end = int_index(instr, "range_base") + (int_index(instr, "range") & MASK)
    if place.binding is None:
        limit = c.b.const((c.shared if place.space == "shared" else c.private).size)
    elif place.space == "ubo" and size <= end < MASK:
        limit = c.b.const(end)
    else:
        limit = pushed_size(c, f"{place.space}_size", Number(place.binding)).value
    last = c.b.op("iand", c.b.op("iadd", limit, -size), -min(place.alignment, 4))
    return place._replace(address=c.b.op("umin", place.address, last))


def _store(space: Space, c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> None:
    store(c, _place(c, instr, space, sources[1:])[0], sources[0], int_index(instr, "write_mask", -1))


def _atomic(space: Space, c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    return _atomic_at(c, instr, *_place(c, instr, space, sources))


def _deref(src: Src) -> Deref:
    deref = src.value.instr
    if not isinstance(deref, Deref):
        raise UnsupportedError("a pointer must come straight from a deref")
    return deref


def _variable(c: Context, src: Src, pointer: Vector) -> Place:
    modes = _deref(src).modes
    spaces = {VARIABLE_SPACES.get(mode) for mode in modes}
    if len(spaces) != 1 or (space := spaces.pop()) is None:
        raise UnsupportedError(f"`{'|'.join(modes)}` variables must be lowered to explicit loads and stores first")
    return Place(space, c.alu("u2u32", pointer[0]).value)


def _load_deref(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    dest = result_of(instr)
    return load(c, _variable(c, instr.srcs[0], sources[0]), dest.bit_size, dest.num_components)


def _store_deref(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> None:
    store(c, _variable(c, instr.srcs[0], sources[0]), sources[1], int_index(instr, "write_mask", -1))


def _copy_deref(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> None:
    target, origin = (_variable(c, src, pointer) for src, pointer in zip(instr.srcs, sources, strict=True))
    type, b = _deref(instr.srcs[0]).type, c.b
    size, step = c.layout.size(type), min(bytes_of(type.without_array.bit_size), 4)
    if size:
        end = Value("endloop")
        position = b.cell(b.const(0), end)
        with b.loop(end):
            at = b.get(position)
            data = load(c, origin._replace(address=b.op("iadd", origin.address, at)), 8 * step, 1)
            store(c, target._replace(address=b.op("iadd", target.address, at)), data)
            b.set(position, following := b.op("iadd", at, step))
            b.break_if(b.op("uge", following, size))


def initialize(c: Context, variable: Variable, place: Place) -> None:
    numbers, pending = [], [variable.initializer]
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending += reversed(item)
        elif isinstance(item, int | float) and variable.type.without_array.kind != "struct":
            numbers.append(item)
        elif item != "null":
            raise UnsupportedError("only numbers, and arrays of them, can be initial values")
    if place.space == "shared":
        raise UnsupportedError("a shared variable cannot have an initial value")
    numbers.reverse()
    for type, offset in c.layout.vectors(variable.type):
        values = [numbers.pop() if numbers else 0 for _ in range(type.components)]
        patterns = [to_bits(float(it) if type.base == "float" else it, type.bit_size) for it in values]
        store(
            c,
            place._replace(address=c.b.op("iadd", place.address, offset)),
            [c.alu.constant(it, type.bit_size) for it in patterns],
        )


def _register(c: Context, instr: Intrinsic, handle: Src, sources: Sequence[Vector]) -> Place:
    """A register's handle is its private address. An index may follow it."""
    declaration = handle.value.instr
    if not isinstance(declaration, Intrinsic) or declaration.op != "decl_reg":
        raise UnsupportedError("a register must come straight from @decl_reg")
    stride = int_index(declaration, "num_components", 1) * bytes_of(int_index(declaration, "bit_size", 32))
    index = c.b.op("iadd", sources[1][0].value if len(sources) > 1 else 0, int_index(instr, "base"))
    return Place("private", c.b.op("iadd", c.b.op("imul", index, stride), sources[0][0].value))


def _load_reg(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> Vector:
    dest = result_of(instr)
    data = load(c, _register(c, instr, instr.srcs[0], sources), dest.bit_size, dest.num_components)
    for op in ("fabs", "fneg"):
        data = [c.alu(op, number) for number in data] if int_index(instr, f"legacy_{op}") else data
    return data


def _store_reg(c: Context, instr: Intrinsic, sources: Sequence[Vector]) -> None:
    data = [c.alu("fsat", number) for number in sources[0]] if int_index(instr, "legacy_fsat") else sources[0]
    store(c, _register(c, instr, instr.srcs[1], sources[1:]), data, int_index(instr, "write_mask", -1))


def pushed_size(c: Context, kind: str, binding: Number) -> Number:
    """The size of a buffer, or of an image along one axis, which the runtime puts in the payload."""
    if binding.value.op == "const":
        return Number(c.b.leaf("pushed", (kind, binding.value.attr, 0)))
    size = c.b.const(0)
    for candidate in range(c.binding_counts[kind.partition("_")[0]]):
        size = c.b.op("bcsel", c.b.op("ieq", binding.value, candidate), c.b.leaf("pushed", (kind, candidate, 0)), size)
    return Number(size)


def _barrier(c: Context, instr: Intrinsic, _: Sequence[Vector]) -> None:
    scope = str(instr.indices.get("execution_scope", "NONE")).upper()
    waits = instr.op == "control_barrier" or scope not in ("NONE", "INVOCATION", "SUBGROUP")
    if "memory" in instr.op or flag_set(instr.indices.get("memory_modes")):
        c.b.add("fence")
    # Within one thread nothing need wait, but accesses must still stay on their side.
    c.b.add("barrier" if waits and (c.invocations > c.simd or c.keeps_barriers) else "order")


_BARRIERS = ["barrier", "scoped_barrier", "control_barrier", "memory_barrier", "group_memory_barrier"]
_BARRIERS += [f"memory_barrier_{what}" for what in ("shared", "buffer", "image", "atomic_counter")]
_SPACES: dict[str, Space] = {"ssbo": "ssbo", "shared": "shared", "scratch": "private"}

LOWERINGS: dict[str, Lowering] = {
    "load_ubo": partial(_load, "ubo"),
    **{f"load_{name}": partial(_load, space) for name, space in _SPACES.items()},
    **{f"store_{name}": partial(_store, space) for name, space in _SPACES.items()},
    **dict.fromkeys(atomic_names("ssbo"), partial(_atomic, "ssbo")),
    **dict.fromkeys(atomic_names("shared"), partial(_atomic, "shared")),
    **dict.fromkeys(atomic_names("deref"), lambda c, i, s: _atomic_at(c, i, _variable(c, i.srcs[0], s[0]), s[1:])),
    **dict.fromkeys(("get_ssbo_size", "get_buffer_size"), lambda c, _, s: [pushed_size(c, "ssbo_size", s[0][0])]),
    "get_ubo_size": lambda c, _, s: [pushed_size(c, "ubo_size", s[0][0])],
    **dict.fromkeys(("load_reg", "load_reg_indirect"), _load_reg),
    **dict.fromkeys(("store_reg", "store_reg_indirect"), _store_reg),
    **dict.fromkeys(_BARRIERS, _barrier),
    "nop": lambda *_: None,
    "load_deref": _load_deref,
    "store_deref": _store_deref,
    "copy_deref": _copy_deref,
}
