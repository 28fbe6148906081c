"""Statements that compute: inputs, ALU operations, conversions and vectors."""

from __future__ import annotations

from collections.abc import Sequence

from irval.ir import Alu, Def, Intrinsic, Src
from irval.ir.clone import clone_instr
from irval.ir.signatures import ALU
from irval.testing.generator.writer import Base, Value, Writer

_INTEGER = (
    *("iadd", "isub", "imul", "iand", "ior", "ixor") * 2,
    *("ineg", "inot", "iabs", "imin", "imax", "umin", "umax", "ishl", "ishr", "ushr"),
)
_BITS = (
    *("bit_count", "find_lsb", "ufind_msb", "ifind_msb", "bitfield_reverse", "isign", "imul_high", "umul_high"),
    *("uadd_carry", "usub_borrow", "uadd_sat", "usub_sat", "iadd_sat", "isub_sat", "ubfe", "ibfe", "bitfield_select"),
)
_DIVISIONS = ("udiv", "umod", "idiv", "irem", "imod")
_DIVISORS = (2, 1, 3, 4, 8, 7, 10, 64, -4, -5)
_FLOAT = (
    *("fadd", "fadd", "fsub", "fmul", "fmul", "ffma", "fneg", "fabs", "fmin", "fmax", "fsat"),
    *("ffloor", "fceil", "ftrunc", "fround_even"),
)
_PRODUCTS = ("fmul", "ffma")
_APPROXIMATE = ("fdiv", "frcp", "fsqrt", "frsq", "fexp2", "flog2", "fsin", "fcos", "fpow")
_COMPARISONS = {"int": ("ieq", "ine", "ult", "uge", "ilt", "ige"), "float": ("flt", "fge", "feq", "fneu")}
_BINARY = {
    "int": ("iadd", "isub", "imul", "iand", "ior", "ixor", "imin", "umax"),
    "float": ("fadd", "fsub", "fmin", "fmax"),
}
_SIGNED = (1, -1, 6, -2, -7, 100, -100)
_LOGIC = ("inot", "iand", "ior", "ixor")
_RELOADS = ("load_ssbo", "load_ubo", "load_shared", "load_scratch", "load_deref", "load_reg")
_SYSTEM_VALUES = (
    ("load_local_invocation_index", False),
    ("load_local_invocation_id", False),
    ("load_workgroup_id", True),
    ("load_num_workgroups", True),
)


def load_input(w: Writer) -> None:
    base = w.base()
    w.fresh(base, w.genes.choice([32, *w.sizes(base)]), w.width())


def system_value(w: Writer) -> None:
    op, uniform = w.genes.choice(_SYSTEM_VALUES)
    ssa = w.b.intrinsic(op)
    w.add(ssa if "vectors" in w.features else w.b.channel(ssa, 0), "int", uniform=uniform)


def integer(w: Writer) -> None:
    _apply(w, w.genes.choice(_INTEGER), "int")


def bit_operation(w: Writer) -> None:
    _apply(w, w.genes.choice(_BITS), "int", 32)


def floating(w: Writer) -> None:
    _apply(w, w.genes.choice(_FLOAT), "float")


def approximate(w: Writer) -> None:
    _apply(w, w.genes.choice(_APPROXIMATE), "float", 32)


def logic(w: Writer) -> None:
    _apply(w, w.genes.choice(_LOGIC), "bool")


def _apply(w: Writer, op: str, base: Base, bits: int = 0) -> Value:
    signature, width = ALU[op][0], w.width()
    operands = [w.operand(base, bits, constant=0.1)]
    for kind in signature.inputs[1:]:
        operands.append(w.operand(base, kind.bit_size or operands[0].ssa.bit_size))
    srcs: list[Def | Src] = [w.read(operand, width) for operand in operands]
    if op in _PRODUCTS:
        srcs[:2] = [src if value.coarse else w.b.ffloor(src) for value, src in zip(operands, srcs[:2], strict=False)]
    coarse = op not in (*_PRODUCTS, *_APPROXIMATE) and all(operand.coarse for operand in operands)
    return w.add(w.b.alu(op, *srcs), base, uniform=_all_uniform(operands), coarse=coarse)


def _all_uniform(values: Sequence[Value]) -> bool:
    return all(value.uniform for value in values)


def constants(w: Writer) -> None:
    """Operations on nothing but constants, of which the first is often negative."""
    bits, width = w.genes.choice(w.sizes("int")), w.width()
    for _ in range(1 + w.genes.below(3)):
        op = w.genes.choice((*dict.fromkeys(_INTEGER), *_COMPARISONS["int"]))
        inputs = ALU[op][0].inputs
        srcs = [w.b.const(w.genes.choice(_SIGNED), bits)]
        srcs += [w.whole(w.constant("int", kind.bit_size or bits), width) for kind in inputs[1:]]
        w.add(w.b.alu(op, *srcs), "bool" if op in _COMPARISONS["int"] else "int", uniform=True)


def twins(w: Writer) -> None:
    """Pairs of operations that are the same, or nearly: the second may swap the operands, or read other components."""
    base, width, swaps = w.base(), w.width(), w.genes.chance(0.6)
    left = w.pick(base)
    right = w.pick(base, left.ssa.bit_size, besides=left)
    srcs = [w.read(left, width), w.read(right, width)]
    others = srcs[::-1] if swaps else [w.read(left, width), srcs[1]]
    for _ in range(1 + w.genes.below(3)):
        op = w.genes.choice((*_BINARY[base], *_COMPARISONS[base]))
        for operands in (srcs, others):
            w.add(w.b.alu(op, *operands), "bool" if op in _COMPARISONS[base] else base)


def divide(w: Writer) -> None:
    """The divisor is never 0 or -1."""
    op, width, dividend = w.genes.choice(_DIVISIONS), w.width(), w.pick("int")
    bits = dividend.ssa.bit_size
    if w.genes.chance(0.4):
        divisor = w.b.ior(w.b.ushr(w.read(w.pick("int", bits), width), w.genes.choice((1, bits - 4))), 1)
    else:
        divisor = w.b.const(w.genes.choice(_DIVISORS), bits)
    w.add(w.b.alu(op, w.read(dividend, width), divisor), "int")


def _comparison(w: Writer, width: int, *, uniform: bool = False) -> tuple[Value, Src, Src, Base]:
    base = "int" if uniform else w.base()
    op, left = w.genes.choice(_COMPARISONS[base]), w.pick(base, uniform=uniform)
    bits = left.ssa.bit_size
    right = w.constant(base, bits) if uniform else w.operand(base, bits, besides=left, constant=0.4)
    srcs = w.read(left, width), w.read(right, width)
    return w.add(w.b.alu(op, *srcs), "bool", uniform=left.uniform and right.uniform), *srcs, base


def compare(w: Writer) -> None:
    test = _comparison(w, w.width())[0]
    if w.genes.chance(0.3):
        test.used = True
        w.add(w.b.inot(test.ssa), "bool", uniform=test.uniform)


def condition(w: Writer, *, uniform: bool = False) -> tuple[Def, bool]:
    """A scalar boolean, and whether it is uniform."""
    kind = w.genes.byte()
    uniform |= 160 <= kind < 208
    if kind >= 232:
        test = w.constant("bool", 1)
    elif kind < 64 or (uniform and kind % 2):
        test = w.pick("bool", uniform=uniform)
    else:
        test = _comparison(w, 1, uniform=uniform)[0]
    test.used = True
    return w.whole(test), test.uniform


def select(w: Writer) -> None:
    width = w.width()
    if w.genes.chance(0.3):  # Between the two that were compared, as in a minimum.
        test, first, second, base = _comparison(w, width)
        test.used = True
        if w.genes.chance(0.5):
            first, second = second, first
    else:
        base = w.base()
        value = w.operand(base)
        first, second = w.read(value, width), w.read(w.operand(base, value.ssa.bit_size, besides=value), width)
        test = w.pick("bool")
    w.add(w.b.bcsel(w.read(test, width), first, second), base)


def convert(w: Writer) -> None:
    source: Base = "bool" if w.genes.chance(0.15) else w.base()
    target = w.base()
    value, bits, sign = w.pick(source), w.genes.choice(w.sizes(target)), w.genes.choice("ui")
    b, src = w.b, w.b.value(w.read(value, w.width())) if source == "float" else w.read(value, w.width())
    if source == "bool":
        result = b.alu(f"b2{target[0]}{bits}", src)
    elif source == target == "int":
        result = b.alu(f"{sign}2{sign}{bits}", src)
    elif source == "int":  # By way of 32 bits, since hardware may round twice between other sizes.
        word = src if value.ssa.bit_size == 32 else b.alu(f"{sign}2{sign}32", src)
        result = _resize_float(w, b.alu(f"{sign}2f32", word), bits)
    elif target == "float":
        result = _resize_float(w, _resize_float(w, b.value(src), 32), bits)
    else:  # A number out of range, or a NaN, has no defined conversion.
        result = b.alu(f"f2{sign}{bits}", b.fmin(b.fmax(src, -127 if sign == "i" else 0), 127))
    w.add(result, target, uniform=value.uniform, coarse=source != "float" or value.coarse)


def _resize_float(w: Writer, value: Def, bits: int) -> Def:
    return value if value.bit_size == bits else w.b.alu("f2f16_rtne" if bits == 16 else f"f2f{bits}", value)


def vector(w: Writer) -> None:
    base, width = w.base(), 2 + w.genes.below(3)
    parts = [w.fresh(base, 32, width) if w.genes.chance(0.4) else w.pick(base)]
    parts[0].used = True
    if w.genes.chance(0.4):
        result = w.b.mov(w.read(parts[0], width))
    else:
        parts += [w.operand(base, parts[0].ssa.bit_size, constant=0.2) for _ in range(width - 1)]
        result = w.b.vec(*[w.read(part) for part in parts])
    w.add(result, base, uniform=_all_uniform(parts), coarse=all(part.coarse for part in parts))
    if w.genes.chance(0.6):  # A reader with a swizzle of its own, which must compose with those above.
        w.add(w.b.alu("ineg" if base == "int" else "fneg", w.read(w.visible()[0], w.width())), base)


def repeat(w: Writer) -> None:
    """Compute or load something again. Memory may have changed since."""
    wanted = _RELOADS if w.genes.chance(0.6) else ALU
    candidates = [
        (value, instr)
        for value in w.visible()
        if isinstance(instr := value.ssa.instr, Alu | Intrinsic) and instr.op in wanted
    ]
    if candidates:
        earlier, instr = w.genes.choice(candidates)
        w.observe(earlier)
        copy = w.b.insert(clone_instr(instr))
        assert copy.dest is not None
        w.add(copy.dest, earlier.base)


def output(w: Writer) -> None:
    w.observe(w.pick(w.base()))
