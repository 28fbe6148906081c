import itertools
import math
import re
from fractions import Fraction

import numpy as np
import pytest

from irval.interp.alu import OPCODES, evaluate, fold
from irval.interp.alu.bits import dtype_of
from irval.ir.signatures import ALU

pytestmark = pytest.mark.filterwarnings("error")
VENDOR = re.compile("_(amd|ir3|pan|agx|nv|intel|v3d|vc4|r600|mali|pco|etna|dxil|mdg)$")
SIZES = {"float": (16, 32, 64), "bool": (1, 8, 16, 32), "int": (1, 8, 16, 32, 64), "uint": (1, 8, 16, 32, 64)}


def test_every_vendor_neutral_opcode_has_a_meaning():
    neutral = {name for name in ALU.names() if not VENDOR.search(name) and not name.startswith(("fddx", "fddy"))}
    assert neutral == OPCODES


def test_every_opcode_at_every_size_has_its_shape_and_treats_lanes_alike():
    random = np.random.default_rng(0)
    for op in sorted(OPCODES):
        for out, inputs, _, _ in ALU[op]:
            unsized = [operand.base for operand in (out, *inputs) if not operand.bit_size]
            for size in set.intersection(*(set(SIZES[base]) for base in unsized)) if unsized else [0]:
                operands = []
                for operand in inputs:
                    bits, shape = operand.bit_size or size, (operand.components or 2, 6)
                    raw = random.integers(0, 2**64, shape, np.uint64) >> np.array([0, 0, 0, 59, 62, 64], np.uint64)
                    operands.append(raw & 1 == 1 if bits == 1 else raw.astype(dtype_of(bits)))
                result = evaluate(op, operands, out.bit_size or size)
                width = 1 if "_replicated" in op else out.components or 2
                assert (result.dtype, result.shape) == (dtype_of(out.bit_size or size), (width, 6)), (op, size)
                uniform_first = evaluate(op, [operands[0][:, 3:4], *operands[1:]], out.bit_size or size)
                assert (uniform_first[:, min(3, uniform_first.shape[1] - 1)] == result[:, 3]).all(), (op, size)


def truncated(a, b):
    return int(Fraction(a, b)) if b else 0


# Each takes the bit size and Python's unbounded integers, signed if the name starts with `i`.
INTEGER_MODELS = {
    "iadd": lambda n, a, b: a + b,
    "imul": lambda n, a, b: a * b,
    "idiv": lambda n, a, b: truncated(a, b),
    "udiv": lambda n, a, b: truncated(a, b),
    "irem": lambda n, a, b: a - b * truncated(a, b) if b else 0,
    "imod": lambda n, a, b: a % b if b else 0,
    "umod": lambda n, a, b: a % b if b else 0,
    "imul_high": lambda n, a, b: a * b >> n,
    "umul_high": lambda n, a, b: a * b >> n,
    "iadd_sat": lambda n, a, b: max(-(2 ** (n - 1)), min(a + b, 2 ** (n - 1) - 1)),
    "isub_sat": lambda n, a, b: max(-(2 ** (n - 1)), min(a - b, 2 ** (n - 1) - 1)),
    "uadd_sat": lambda n, a, b: min(a + b, 2**n - 1),
    "usub_sat": lambda n, a, b: max(a - b, 0),
    "ihadd": lambda n, a, b: a + b >> 1,
    "urhadd": lambda n, a, b: a + b + 1 >> 1,
    "uadd_carry": lambda n, a, b: a + b >> n,
    "imin": lambda n, a, b: min(a, b),
    "umax": lambda n, a, b: max(a, b),
}


@pytest.mark.parametrize("op", INTEGER_MODELS)
@pytest.mark.parametrize("size", [8, 16, 32, 64])
def test_integer_opcodes_agree_with_unbounded_arithmetic(op, size):
    top = 2**size
    edges = [0, 1, 2, 7, top // 2 - 1, top // 2, top // 2 + 1, top - 7, top - 1, 0xDEADBEEFCAFEF00D % top]
    pairs = list(itertools.product(edges, edges))
    got = fold(op, [(size, column) for column in zip(*pairs, strict=True)], size)
    numbers = [[x - top * (op[0] == "i" and x >= top // 2) for x in pair] for pair in pairs]
    assert list(got) == [INTEGER_MODELS[op](size, *pair) % top for pair in numbers]


def f32(number):
    return int(np.float32(number).view(np.uint32))


@pytest.mark.parametrize(
    ("op", "operands", "size", "want"),
    [
        ("ishl", [(8, 1), (32, 9)], 8, 2),
        ("iadd", [(1, 1), (1, 1)], 1, 0),
        ("ilt", [(1, 1), (1, 0)], 1, 1),
        ("i2i32", [(1, 1)], 32, 0xFFFFFFFF),
        ("flt16", [(32, f32(1)), (32, f32(2))], 16, 0xFFFF),
        ("f2i32", [(32, f32(3e9))], 32, 0x7FFFFFFF),
        ("f2u64", [(32, f32(1e30))], 64, 2**64 - 1),
        ("f2u32", [(32, f32(-1))], 32, 0),
        ("f2i8_sat", [(32, f32(math.nan))], 8, 0),
        ("f2i32_rtne", [(32, f32(2.5))], 32, 2),
        ("f2f16_rtz", [(32, f32(1e9))], 16, 0x7BFF),
        ("f2f16_ru", [(32, f32(1.0001))], 16, 0x3C01),
        ("f2f16_rd", [(32, f32(-1.0001))], 16, 0xBC01),
        ("fmin", [(32, 0), (32, f32(-0.0))], 32, f32(-0.0)),
        ("fmax", [(32, f32(math.nan)), (32, f32(2))], 32, f32(2)),
        ("fmulz", [(32, 0), (32, f32(math.inf))], 32, 0),
        ("fmad", [(16, 0x3C01), (16, 0x3C01), (16, 0xBC02)], 16, 0),
        ("ffma", [(16, 0x3C01), (16, 0x3C01), (16, 0xBC02)], 16, 0x0010),
        ("ibitfield_extract", [(32, 0xF0), (32, 4), (32, 4)], 32, 0xFFFFFFFF),
        ("ubitfield_extract", [(32, 0x87654321), (32, 0), (32, 32)], 32, 0x87654321),
        ("ubitfield_extract", [(16, 0xFFFF), (32, 12), (32, 8)], 16, 0),
        ("bitfield_insert", [(32, 0xFFFFFFFF), (32, 0x12), (32, 8), (32, 8)], 32, 0xFFFF12FF),
        ("bitfield_reverse", [(16, 0x0003)], 16, 0xC000),
        ("shfr", [(32, 0x1), (32, 0x80000000), (32, 31)], 32, 3),
        ("interleave", [(16, 0xFFFF), (16, 1)], 32, 0x55555557),
        ("msad_4x8", [(32, 0x00050A01), (32, 0x09070301), (32, 100)], 32, 109),
        ("imul24", [(32, 0x00FFFFFF), (32, 2)], 32, 0xFFFFFFFE),
        ("umul_32x16", [(32, 3), (32, 0x1FFFF)], 32, 3 * 0xFFFF),
        ("f2bf", [(32, 0x3F818000)], 16, 0x3F82),
        ("f2e4m3fn", [(32, f32(464))], 8, 0x7E),
        ("f2e4m3fn", [(32, f32(465))], 8, 0xFF),
        ("f2e4m3fn_sat", [(32, f32(-1e9))], 8, 0xFE),
        ("f2e5m2", [(32, f32(61440))], 8, 0x7C),
        ("e4m3fn_dot4_fadd", [(32, 0x38383838), (32, 0x40404040), (32, f32(1))], 32, f32(9)),
    ],
)
def test_known_results(op, operands, size, want):
    assert fold(op, [(bits, [value]) for bits, value in operands], size) == (want,)


def test_a_replicated_dot_product_fills_the_width_asked_for():
    vector = (32, [f32(1), f32(2)])
    assert fold("fdot2_replicated", [vector, vector], 32, components=3) == (f32(5),) * 3


@pytest.mark.parametrize("name", ["e4m3fn", "e5m2"])
def test_every_finite_8_bit_float_survives_a_round_trip(name):
    codes = np.arange(256, dtype=np.uint8)[None]
    wide = evaluate(f"{name}2f", [codes], 32)
    finite = np.isfinite(wide.view(np.float32))
    assert finite.sum() >= 248
    assert (evaluate(f"f2{name}", [wide], 8) == codes)[finite].all()


@pytest.mark.parametrize(("size", "scales"), [(16, [0]), (32, [0, 55, -70]), (64, [0, 505, -530])])
def test_ffma_rounds_once(size, scales):
    random, dtype = np.random.default_rng(size), np.dtype(f"float{size}")
    for scale in scales:
        a, b = np.ldexp(random.uniform(-4, 4, (2, 1, 300)), scale).astype(dtype)
        c = (-(a * b) * random.choice([1, 1, 0.5, -1e-3, 3], a.shape)).astype(dtype)
        got = evaluate("ffma", [x.view(dtype_of(size)) for x in (a, b, c)], size).view(dtype)
        assert scale < 0 or (got != a * b + c).any()
        for x, y, z, result in zip(a[0].tolist(), b[0].tolist(), c[0].tolist(), got[0], strict=True):
            exact = Fraction(x) * Fraction(y) + Fraction(z)
            with np.errstate(under="ignore"):
                neighbours = np.nextafter(result, np.array([-np.inf, np.inf], dtype)).tolist()
            assert all(abs(Fraction(float(result)) - exact) <= abs(Fraction(n) - exact) for n in neighbours)
