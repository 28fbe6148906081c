"""Statements that compute: inputs, ALU operations, conversions and vectors."""

from __future__ import annotations

from collections.abc import Sequence

from irval.ir import Alu, Def, Intrinsic, Src, ops
from irval.ir.clone import clone_instr
from irval.testing.generator.writer import Base, Value, Writer

INTEGER = (
    *("iadd", "isub", "imul", "iand", "ior", "ixor") * 2,
    *("ineg", "inot", "iabs", "imin", "imax", "umin", "umax", "ishl", "ishr", "ushr"),
)
BITS = (
    *("bit_count", "find_lsb", "ufind_msb", "ifind_msb", "bitfield_reverse", "isign", "imul_high", "umul_high"),
    *("uadd_carry", "usub_borrow", "uadd_sat", "usub_sat", "iadd_sat", "isub_sat", "ubfe", "ibfe", "bitfield_select"),
)
_DIVISIONS = ("udiv", "umod", "idiv", "irem", "imod")
_DIVISORS = (2, 1, 3, 4, 8, 7, 10, 64, -4, -5, 16, 6, -2, -128)
_FLOAT = (
    *("fadd", "fadd", "fsub", "fmul", "fmul", "ffma", "fneg", "fabs", "fmin", "fmax", "fsat"),
    *("ffloor", "fceil", "ftrunc", "fround_even"),
)
_PRODUCTS = ("fmul", "ffma")
_APPROXIMATE = ("fdiv", "frcp", "fsqrt", "frsq", "fexp2", "flog2", "fsin", "fcos", "fpow")
COMPARISONS = {"int": ("ieq", "ine", "ult", "uge", "ilt", "ige"), "float": ("flt", "fge", "feq", "fneu")}
BINARY = {
    "int": ("iadd", "isub", "imul", "iand", "ior", "ixor", "imin", "umax"),
    "float": ("fadd", "fsub", "fmin", "fmax"),
}
_SIGNED_CONSTANTS = (1, -1, 6, -2, -7, 100, -100)
_LOGIC = ("inot", "iand", "ior", "ixor")
_RELOADS = ("load_ssbo", "load_ubo", "load_shared", "load_scratch", "load_deref", "load_reg", "image_load")
# Each intrinsic, and whether its value is uniform.
_SYSTEM_VALUES = (
    ("load_local_invocation_index", False),
    ("load_local_invocation_id", False),
    ("load_workgroup_id", True),
    ("load_num_workgroups", True),
)
# The bytes that make a condition an earlier boolean, an even chance, a uniform one, or a constant.
# The others make a new comparison.
_REUSED_CONDITIONS = range(32)
_EVEN_CONDITIONS = range(32, 128)
_UNIFORM_CONDITIONS = range(200, 240)
_CONSTANT_CONDITIONS = range(240, 256)


def load_input(writer: Writer) -> None:
    base = writer.base()
    writer.fresh(base, writer.choices.one_of([32, *writer.sizes(base)]), writer.width())


def system_value(writer: Writer) -> None:
    op, uniform = writer.choices.one_of(_SYSTEM_VALUES)
    ssa = writer.builder.intrinsic(op)
    writer.add(ssa if "vectors" in writer.features else writer.builder.channel(ssa, 0), "int", uniform=uniform)


def integer(writer: Writer) -> None:
    _apply(writer, writer.choices.one_of(INTEGER), "int")


def bit_operation(writer: Writer) -> None:
    _apply(writer, writer.choices.one_of(BITS), "int", 32)


def floating(writer: Writer) -> None:
    """One operation, or a product and a sum that a pass may want to fuse. Some are `exact`."""
    first, fusable = writer.choices.one_of(_FLOAT), writer.choices.chance(0.25)
    for op in ("fmul", "fadd") if fusable else (first,):
        instr = _apply(writer, op, "float").ssa.instr
        if isinstance(instr, Alu) and writer.choices.chance(0.3):
            instr.flags |= {"exact"}


def approximate(writer: Writer) -> None:
    _apply(writer, writer.choices.one_of(_APPROXIMATE), "float", 32)


def logic(writer: Writer) -> None:
    _apply(writer, writer.choices.one_of(_LOGIC), "bool")


def _apply(writer: Writer, op: str, base: Base, bits: int = 0) -> Value:
    """Apply an opcode to operands of one base type."""
    signature, width = ops.alu(op).signature, writer.width()
    operands = [writer.operand(base, bits, constant=0.1)]
    for kind in signature.inputs[1:]:
        operands.append(writer.operand(base, kind.bit_size or operands[0].ssa.bit_size))
    srcs: list[Def | Src] = [writer.read(operand, width) for operand in operands]
    if op in _PRODUCTS:
        for position in (0, 1):  # Rounding the factors keeps the product from being denormal.
            if not operands[position].is_coarse:
                srcs[position] = writer.builder.ffloor(srcs[position])
    coarse = op not in (*_PRODUCTS, *_APPROXIMATE) and all(operand.is_coarse for operand in operands)
    return writer.add(writer.builder.alu(op, *srcs), base, uniform=_all_uniform(operands), coarse=coarse)


def _all_uniform(values: Sequence[Value]) -> bool:
    return all(value.uniform for value in values)


def constants(writer: Writer) -> None:
    """Operations on nothing but constants, of which the first is often negative."""
    bits, width = writer.choices.one_of(writer.sizes("int")), writer.width()
    for _ in range(1 + writer.choices.below(3)):
        op = writer.choices.one_of((*dict.fromkeys(INTEGER), *COMPARISONS["int"]))
        inputs = ops.alu(op).signature.inputs
        srcs = [writer.builder.const(writer.choices.one_of(_SIGNED_CONSTANTS), bits)]
        srcs += [writer.read_def(writer.constant("int", kind.bit_size or bits), width) for kind in inputs[1:]]
        writer.add(writer.builder.alu(op, *srcs), "bool" if op in COMPARISONS["int"] else "int", uniform=True)


def similar_pairs(writer: Writer) -> None:
    """Pairs of operations that are the same, or nearly: the second may swap the operands, or read other components."""
    base, width, swaps = writer.base(), writer.width(), writer.choices.chance(0.6)
    left = writer.pick(base)
    right = writer.pick(base, left.ssa.bit_size, besides=left)
    srcs = [writer.read(left, width), writer.read(right, width)]
    others = srcs[::-1] if swaps else [writer.read(left, width), srcs[1]]
    for _ in range(1 + writer.choices.below(3)):
        op = writer.choices.one_of((*BINARY[base], *COMPARISONS[base]))
        for operands in (srcs, others):
            writer.add(writer.builder.alu(op, *operands), "bool" if op in COMPARISONS[base] else base)


def divide(writer: Writer) -> None:
    """A division or a remainder. The divisor is never 0 or -1."""
    op, width, dividend = writer.choices.one_of(_DIVISIONS), writer.width(), writer.pick("int")
    bits = dividend.ssa.bit_size
    if writer.choices.chance(0.4):
        divisor = writer.builder.ior(
            writer.builder.ushr(writer.read(writer.pick("int", bits), width), writer.choices.one_of((1, bits - 4))), 1
        )
    else:
        count = width if writer.choices.chance(0.4) else 1
        divisor = writer.builder.const(
            [writer.choices.one_of((*_DIVISORS, 1 << (bits - 1))) for _ in range(count)], bits
        )
    writer.add(writer.builder.alu(op, writer.read(dividend, width), divisor), "int")


def _comparison(writer: Writer, width: int, *, uniform: bool = False) -> tuple[Value, Src, Src, Base]:
    """A new comparison, its two operands, and their base type."""
    base = "int" if uniform else writer.base()
    op, left = writer.choices.one_of(COMPARISONS[base]), writer.pick(base, uniform=uniform)
    bits = left.ssa.bit_size
    right = writer.constant(base, bits) if uniform else writer.operand(base, bits, besides=left, constant=0.4)
    srcs = writer.read(left, width), writer.read(right, width)
    return writer.add(writer.builder.alu(op, *srcs), "bool", uniform=left.uniform and right.uniform), *srcs, base


def compare(writer: Writer) -> None:
    test = _comparison(writer, writer.width())[0]
    if writer.choices.chance(0.3):
        test.used = True
        writer.add(writer.builder.inot(test.ssa), "bool", uniform=test.uniform)


def coin(writer: Writer) -> Def:
    """A boolean that is true in about half of the invocations. In a loop it may change from round to round."""
    b, word = writer.builder, writer.fresh("int", 32)
    word.used = True
    bits = b.iadd(word.ssa, writer.read(writer.pick("int", 32, besides=word))) if writer.current.loops else word.ssa
    return b.alu(writer.choices.one_of(("ine", "ieq")), b.iand(bits, writer.choices.one_of((1, 2))), 0)


def condition(writer: Writer, *, uniform: bool = False) -> tuple[Def, bool]:
    """A scalar boolean, and whether it is uniform."""
    kind = writer.choices.byte()
    uniform = uniform or kind in _UNIFORM_CONDITIONS
    if kind in _CONSTANT_CONDITIONS:
        test = writer.constant("bool", 1)
    elif kind in _EVEN_CONDITIONS and not uniform:
        return coin(writer), False
    elif kind in _REUSED_CONDITIONS or (uniform and kind % 2 == 1):
        test = writer.pick("bool", uniform=uniform)
    else:
        test = _comparison(writer, 1, uniform=uniform)[0]
    test.used = True
    return writer.read_def(test), test.uniform


def select(writer: Writer) -> None:
    width = writer.width()
    if writer.choices.chance(0.3):  # Between the two that were compared, as in a minimum.
        test, first, second, base = _comparison(writer, width)
        test.used = True
        if writer.choices.chance(0.5):
            first, second = second, first
    else:
        base = writer.base()
        value = writer.operand(base)
        first, second = (
            writer.read(value, width),
            writer.read(writer.operand(base, value.ssa.bit_size, besides=value), width),
        )
        test = writer.pick("bool")
    writer.add(writer.builder.bcsel(writer.read(test, width), first, second), base)


def convert(writer: Writer) -> None:
    source: Base = "bool" if writer.choices.chance(0.15) else writer.base()
    target = writer.base()
    value, bits, sign = writer.pick(source), writer.choices.one_of(writer.sizes(target)), writer.choices.one_of("ui")
    b = writer.builder
    src: Def | Src = writer.read(value, writer.width())
    if source == "float":
        src = b.value(src)
    if source == "bool":
        result = b.alu(f"b2{target[0]}{bits}", src)
    elif source == target == "int":
        result = b.alu(f"{sign}2{sign}{bits}", src)
    elif source == "int":  # By way of 32 bits, since hardware may round twice between other sizes.
        word = src if value.ssa.bit_size == 32 else b.alu(f"{sign}2{sign}32", src)
        result = _resize_float(writer, b.alu(f"{sign}2f32", word), bits)
    elif target == "float":
        result = _resize_float(writer, _resize_float(writer, b.value(src), 32), bits)
    else:  # A number out of range, or a NaN, has no defined conversion.
        result = b.alu(f"f2{sign}{bits}", b.fmin(b.fmax(src, -127 if sign == "i" else 0), 127))
    writer.add(result, target, uniform=value.uniform, coarse=source != "float" or value.is_coarse)


def _resize_float(writer: Writer, value: Def, bits: int) -> Def:
    return value if value.bit_size == bits else writer.builder.alu("f2f16_rtne" if bits == 16 else f"f2f{bits}", value)


def vector(writer: Writer) -> None:
    base, width = writer.base(), 2 + writer.choices.below(3)
    parts = [writer.fresh(base, 32, width) if writer.choices.chance(0.4) else writer.pick(base)]
    parts[0].used = True
    if writer.choices.chance(0.4):
        result = writer.builder.mov(writer.read(parts[0], width))
    else:
        parts += [writer.operand(base, parts[0].ssa.bit_size, constant=0.2) for _ in range(width - 1)]
        result = writer.builder.vec(*[writer.read(part) for part in parts])
    writer.add(result, base, uniform=_all_uniform(parts), coarse=all(part.is_coarse for part in parts))
    if writer.choices.chance(0.6):  # Add a user with a swizzle, which a pass must compose with those above.
        writer.add(
            writer.builder.alu("ineg" if base == "int" else "fneg", writer.read(writer.visible()[0], writer.width())),
            base,
        )


def repeat(writer: Writer) -> None:
    """Compute or load something again. Memory may have changed since."""
    reloads = writer.choices.chance(0.6)
    candidates = []
    for value in writer.visible():
        instr = value.ssa.instr
        is_load = isinstance(instr, Intrinsic) and instr.op in _RELOADS
        if instr is not None and (is_load if reloads else isinstance(instr, Alu)):
            candidates.append((value, instr))
    if candidates:
        earlier, instr = writer.choices.one_of(candidates)
        writer.store_result(earlier)
        copy = writer.builder.insert(clone_instr(instr))
        assert copy.dest is not None
        writer.add(copy.dest, earlier.base)


def output(writer: Writer) -> None:
    writer.store_result(writer.pick(writer.base()))
