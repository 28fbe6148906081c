"""Statements whose operands are chosen for each other: equal, equal in one half, or at the edges of an operation."""

from __future__ import annotations

from irval.ir import Def, Src, ops
from irval.testing.generator.arithmetic import BITS, COMPARISONS, INTEGER
from irval.testing.generator.writer import Writer

_OF_ANY_SIZE = (*dict.fromkeys(INTEGER), *COMPARISONS["int"], "iadd", "isub", "imul", "ult", "ilt")
_SHIFTS = ("ishl", "ishr", "ushr")
_SEARCHES = ("bit_count", "find_lsb", "ufind_msb", "isign", "imul_high", "umul_high", "uadd_sat", "usub_sat")
# The inner operation, its second operand, the outer one, and its second. `x` and `y` are values; `c` and `d` constants.
_IDIOMS = (
    *("iadd c iadd d", "imul c imul d", "iand c iand d", "ior c iand d", "iadd c imul d", "iadd y isub y"),
    *("ishl c ushr c", "ishl c ishr c", "ushr c ishl c", "ishl c ishl d", "ushr c ushr d", "ushr c iand d"),
    *("imul y iadd x", "ixor y ixor x", "imin c imax d", "umax c umin d", "iadd c ult d", "iadd c ilt x"),
    *("isub y ilt 0", "isub y ieq 0", "iand c ieq d", "imul c ushr d", "isub c isub d", "ior y iand x"),
)


def _near(writer: Writer, value: Def) -> Def:
    """A value that, from one invocation to the next, equals this one, equals it in one half, or is far from it."""
    b, bits, width = writer.builder, value.bit_size, value.num_components
    noise, selector = writer.fresh("int", bits, width), writer.fresh("int", 32, width)
    noise.used = selector.used = True
    low = (1 << (bits // 2)) - 1
    masks = [
        b.bcsel(b.ine(b.iand(selector.ssa, bit), 0), b.const(half, bits), b.const(0, bits))
        for bit, half in ((1, low), (2, ~low))
    ]
    return b.ixor(value, b.iand(noise.ssa, b.ior(*masks)))


def _count(writer: Writer, bits: int, width: int) -> Def:
    """A shift count at an edge, or one from the inputs."""
    if writer.choices.chance(0.5):
        count = writer.fresh("int", 32, width)
        count.used = True
        return count.ssa
    half = bits // 2
    return writer.builder.const(writer.choices.one_of((1, 0, half, half - 1, half + 1, bits - 1, bits, bits + 1, 5)))


def related(writer: Writer) -> None:
    """Several operations on one pair of inputs, which a lowering must get right in every half and at every carry."""
    b, choices = writer.builder, writer.choices
    count, first = choices.one_of((1, 4, 5, 6, 7, 8, 8, 8)), choices.one_of(_OF_ANY_SIZE)
    sizes = writer.sizes("int")
    bits = choices.one_of([*sizes, *[64] * 4 * (64 in sizes), 32])
    width = writer.width() if bits < 64 or choices.chance(0.3) else 1
    left = writer.fresh("int", bits, width)
    left.used, right = True, _near(writer, left.ssa) if count > 1 else left.ssa
    extra = (BITS if bits == 32 else _SEARCHES if bits == 64 else ()) if "bit_operations" in writer.features else ()
    for op in [first, *(choices.one_of((*_OF_ANY_SIZE, *extra, "widen", "widen")) for _ in range(count - 1))]:
        if op == "widen":
            sign, size = choices.one_of("ui"), choices.one_of(sizes)
            narrow = b.alu(f"{sign}2{sign}{size}", right)
            writer.add(b.alu(f"{sign}2{sign}{bits}", narrow) if size < bits else narrow, "int")
            continue
        signature, kind = ops.alu(op).signature, choices.below(12)
        srcs: list[Def | Src] = [left.ssa, right, right]
        del srcs[len(signature.inputs) :]
        if op in (*_SHIFTS, "ubfe", "ibfe"):
            srcs[1:] = [_count(writer, bits, width) for _ in srcs[1:]]
        elif kind > 8:
            srcs[-1] = writer.read(left if kind == 11 else writer.constant("int", bits), width)
        writer.add(b.alu(op, *srcs), "bool" if op in COMPARISONS["int"] else "int")


def idiom(writer: Writer) -> None:
    """Two operations in a row, of the kind that algebraic rules match, whether or not the rule would hold."""
    b, width = writer.builder, writer.width()
    inner, first, outer, second = writer.choices.one_of(_IDIOMS).split()
    x = writer.pick("int", 32)
    values = {"x": x}
    for name in sorted({first, second} - {"x", "0"}):
        values[name] = writer.pick("int", 32, besides=x) if name == "y" else writer.constant("int", 32)
    result = b.alu(inner, writer.read(x, width), writer.read(values[first], width))
    result = b.alu(outer, result, writer.read(values[second], width) if second in values else 0)
    writer.add(result, "bool" if outer in COMPARISONS["int"] else "int")
