"""Every ALU opcode, at every bit size, against the interpreter's table."""

import re
import zlib

import numpy as np
import pytest

from irval.backend_gen.codegen import UnsupportedError, compile_shader
from irval.backend_gen.codegen.lower import recipes
from irval.backend_gen.codegen.lower.alu import Arithmetic
from irval.backend_gen.codegen.scalar.builder import Builder as ScalarBuilder
from irval.errors import InternalError
from irval.interp import make_launch
from irval.interp.alu import OPCODES, evaluate
from irval.interp.alu.bits import dtype_of
from irval.ir import ops
from irval.ir.builder import Builder
from irval.ir.float_controls import float_controls
from tests.backend_gen.codegen.support import simulate

LANES = 128
FLUSH_SINGLES, FLUSH_OTHERS, SINGLES_TOWARD_ZERO, OTHERS_TOWARD_ZERO = 0x10, 0x28, 0x400, 0xA00
SIZES = {"float": (16, 32, 64), "int": (1, 8, 16, 32, 64), "uint": (1, 8, 16, 32, 64), "bool": (1, 8, 16, 32)}
NO_CODE = re.compile(r"bffma|bfdot|f2e[45]")
NO_CODE_FOR_DOUBLES = re.compile(r"f(sin|cos|pow)")
APPROXIMATE = re.compile(r"f(sin|cos|exp2|log2|pow|rsq)")
# Doubles whose quotient is near the ends of the range.
APPROXIMATE_AT = {64: re.compile(r"f(div|rcp|mod|rem)")}
# Haswell flushes the denormals between the steps of these too.
HAS_STEPS = re.compile(r"bfmul|f(dot|dph|sum|lrp|mod|rem)")
# Operands that are a position or a count.
SMALL = re.compile(r"(extract|insert)_[iu](8|16)")


def sizes_of(op):
    signature = ops.alu(op).signature
    unsized = [operand for operand in (*signature.inputs, signature.out) if not operand.bit_size]
    sizes = SIZES[unsized[0].base] if unsized else (32,)
    least = max(map(int, re.findall(r"(?:extract|insert)_[iu](\d+)", op)), default=1)
    if op.startswith("ufind_msb"):
        least = 32
    if not re.match(r"i(and|or|xor|not|eq|ne|2)|u2|b\d*(2|csel|a)|mov|vec", op):
        least = max(least, 8)
    return [size for size in sizes if size >= least]


def operand_bits(random, base, bits, count):
    """Edge values in all combinations that chance gives, among ordinary ones."""
    shape, dtype = (count, LANES), dtype_of(bits)
    noise = random.integers(0, 1 << bits, shape, np.uint64).astype(dtype)
    if base == "bool" or bits == 1:
        return (-(noise.astype(np.int64) & 1)).astype(dtype)
    if base == "float":
        info = np.finfo(f"float{bits}")
        edges = [0, 0.5, 1, 1.5, 2.5, 255.5, 65504, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal * 3]
        edges = np.array([*edges, *np.negative(edges)], info.dtype).view(dtype)
        ordinary = (random.normal(size=shape) * 4.0 ** random.integers(-2, 5, shape)).astype(info.dtype).view(dtype)
    else:
        edges = np.array([0, 1, 2, 31, 32, (1 << bits - 1) - 1, 1 << bits - 1, (1 << bits) - 1, (1 << bits) - 5], dtype)
        ordinary = random.integers(0, 34, shape).astype(dtype)
    return np.choose(random.integers(0, 3, shape), [random.choice(edges, shape), ordinary, noise])


class Table:
    """A shader that applies opcodes to operands from one buffer, and stores the results in another."""

    def __init__(self, controls=0):
        self.shader, self.b = Builder.compute_shader((LANES, 1, 1))
        self.shader.info["float_controls_execution_mode"] = hex(controls)
        self.address = self.b.imul(self.b.intrinsic("load_local_invocation_index"), 8)
        self.inputs, self.wanted = [], []

    def _next(self, rows):
        return self.b.iadd(self.address, len(rows) * LANES * 8)

    def _load(self, bits, uniform):
        size = 32 if bits.dtype == bool else 8 * bits.itemsize
        address = len(self.inputs) * LANES * 8 if uniform else self._next(self.inputs)
        value = self.b.intrinsic("load_ssbo", 0, address, num_components=1, bit_size=size, align_mul=8)
        self.inputs.append(bits.astype(np.uint64))
        return self.b.ine(value, 0) if bits.dtype == bool else value

    def add(self, op, size, constants=(), uniform=False):
        """The operands at the positions in `constants` are known to the compiler. Those, or all if `uniform`, are the
        same in all lanes."""
        signature, random = (
            ops.alu(op).signature,
            np.random.default_rng(zlib.crc32(f"{op}{size}{len(self.wanted)}".encode())),
        )
        operands, values = [], []
        for position, (base, bits, count) in enumerate(signature.inputs):
            array = operand_bits(random, base, bits or size, count or 1)
            if position and (field := SMALL.fullmatch(op)):
                array %= size // int(field[2])
            if "normalized" in op:
                array &= ~(array.dtype.type(1) << size - 2)  # Below 2, where a turn is still finely divided.
            if uniform or position in constants:
                array[:] = array[:, :1]
            if position in constants:
                values.append(self.b.const([int(row[0]) for row in array], bits or size))
            else:
                rows = [self._load(row, uniform) for row in array]
                values.append(self.b.vec(*rows) if rows[1:] else rows[0])
            operands.append(array)
        result = self.b.alu(op, *values)
        for channel, row in enumerate(evaluate(op, operands, result.bit_size, float_controls(self.shader))):
            value = self.b.channel(result, channel)
            self.b.effect("store_ssbo", self.b.b2i32(value) if row.dtype == bool else value, 1, self._next(self.wanted))
            self.wanted.append((op, size, signature.out.base, row, operands))

    def differences(self, **build):
        outputs = np.zeros((len(self.wanted), LANES), np.uint64)
        launch = make_launch(groups=(1, 1, 1), ssbo={0: np.array([*self.inputs, outputs[0]]), 1: outputs})
        results = simulate(compile_shader(self.shader, **build), launch)["ssbo1"]
        found = []
        for got, (op, size, base, wanted, operands) in zip(results, self.wanted, strict=True):
            same = agree(op, size, base, got.astype(wanted.dtype), wanted)
            if not same.all():
                lane = same.argmin()
                shown = [[hex(int(row[lane])) for row in operand] for operand in operands]
                found.append(f"{op}.{size}{shown}: {int(got[lane]):#x}, not {int(wanted[lane]):#x} ({(~same).sum()})")
        return found


def agree(op, size, base, got, wanted):
    if base != "float":
        return got == wanted
    x, y = (bits.view(f"float{8 * bits.itemsize}") for bits in (got, wanted))
    same = (got == wanted) | (np.isnan(x) & np.isnan(y))
    if APPROXIMATE.match(op) or (size in APPROXIMATE_AT and APPROXIMATE_AT[size].match(op)):
        with np.errstate(all="ignore"):
            slack = {16: 2e-2, 32: 1e-5, 64: 1e-14}[size]
            return same | np.isclose(x, y, slack, slack)
    return same


def cases(sizes):
    for op in sorted(OPCODES):
        for size in sizes_of(op) if not NO_CODE.match(op) else ():
            if size in sizes and not (size == 64 and NO_CODE_FOR_DOUBLES.match(op)):
                yield op, size


def table_for(target):
    """Haswell flushes singles whatever the header says."""
    return Table(FLUSH_SINGLES if target == "hsw" else 0)


def has_doubles(op, size):
    signature = ops.alu(op).signature
    return ("float", 64) in [(each.base, each.bit_size or size) for each in (*signature.inputs, signature.out)]


def is_long(op):
    """Those on 5, 8 and 16 components repeat what the shorter ones do."""
    return any(operand.components > 4 for operand in ops.alu(op).signature.inputs)


@pytest.mark.parametrize(
    ("sizes", "target", "simd"),
    [
        ((1, 32), "skl", 16),
        ((8,), "skl", 8),
        pytest.param((1, 32), "hsw", 16, marks=pytest.mark.slow),
        pytest.param((16,), "hsw", 8, marks=pytest.mark.slow),
        pytest.param((64,), "bdw", 16, marks=pytest.mark.slow),
    ],
)
def test_opcodes_compute_what_the_interpreter_does(sizes, target, simd):
    table = table_for(target)
    for op, size in cases(sizes):
        if not is_long(op) and not (target == "hsw" and (has_doubles(op, size) or HAS_STEPS.match(op))):
            table.add(op, size)
    assert table.differences(target=target, simd=simd) == []


@pytest.mark.slow
@pytest.mark.parametrize("controls", [FLUSH_OTHERS | SINGLES_TOWARD_ZERO, FLUSH_SINGLES | OTHERS_TOWARD_ZERO], ids=hex)
def test_float_opcodes_obey_the_header_as_the_interpreter_does(controls):
    table = Table(controls)
    for op, size in cases((16, 32, 64)):
        signature = ops.alu(op).signature
        if "float" in [each.base for each in (*signature.inputs, signature.out)] and not is_long(op):
            table.add(op, size)
    assert table.differences(target="skl", simd=16) == []


@pytest.mark.slow
@pytest.mark.parametrize("target", ["bdw", "hsw"])
def test_uniform_operands(target):
    """These take the one-lane form of each instruction."""
    table = table_for(target)
    for op, size in cases((1, 32)):
        if not is_long(op) and not has_doubles(op, size) and not (target == "hsw" and HAS_STEPS.match(op)):
            table.add(op, size, uniform=True)
    assert table.differences(target=target, simd=16) == []


@pytest.mark.parametrize("target", ["skl", "hsw"])
def test_constant_operands(target):
    table = Table()
    names = "iadd imul udiv idiv umod irem imod ishl ishr ushr iand ior ixor ult ige imul_high umul_high bcsel"
    for op in names.split():
        for constants in [(0,), (0, 1)] + [(1,)] * (10 if op[1:] in ("div", "mod", "rem", "mul") else 3):
            table.add(op, 32, constants)
    assert table.differences(target=target, simd=16) == []


def test_haswell_has_64_bit_integers_but_no_doubles():
    table = Table()
    for op in ("iadd", "imul", "idiv", "ishr", "imin"):
        table.add(op, 64)
    assert table.differences(target="hsw") == []
    table.add("fadd", 64)
    with pytest.raises(UnsupportedError, match="needs doubles, which only bdw and skl have"):
        table.differences(target="hsw")


def test_every_recipe_is_for_an_opcode():
    """A misspelt name would leave its recipe unused."""
    assert {*recipes.ANY_SIZE, *recipes.WIDE, *recipes.NARROW} - set(ops.alu_names()) == set()


def test_a_recipe_cannot_branch_on_a_number():
    with pytest.raises(InternalError, match="must use `bcsel`"):
        bool(Arithmetic(ScalarBuilder(), has_doubles=True).constant(0))
