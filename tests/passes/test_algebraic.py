"""Each rule is built as IR at every bit size that it fits, rewritten, and evaluated on edge values before and after."""

from itertools import product

import numpy as np
import pytest

from irval.interp.alu import OPCODES, evaluate
from irval.interp.alu.bits import dtype_of
from irval.ir import Alu, Const
from irval.ir.builder import Builder, to_bits
from irval.ir.ops import alu
from irval.passes import Algebraic, Rule, rules
from tests.passes.support import ops

SIZES = (1, 8, 16, 32, 64)
ON_BOOLEANS = {"iand", "ior", "ixor", "inot", "ieq", "ine", "bcsel", "b2b1", "b2b32", "b2i32", "b2f32"}
FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, float("inf"), float("-inf"), float("nan"))


def edge_values(size):
    top = 1 << (size - 1)
    bits = {to_bits(n, size) for n in (0, 1, 2, 31, 32, -1, -2, top, top - 1)}
    if size >= 16:
        bits |= {to_bits(n, size) for n in FLOATS} | {to_bits(float("inf"), size) + 1}
    return sorted(bits)


def ordinary_values(size):
    return [to_bits(n, size) for n in (0.25, 1.0, 4.0)] if size > 1 else [0, 1]


def variables(expression):
    if isinstance(expression, tuple):
        return sorted({name for operand in expression[1:] for name in variables(operand)})
    return [expression] if isinstance(expression, str) else []


def build(b, expression, leaves):
    if not isinstance(expression, tuple):
        return leaves[expression] if isinstance(expression, str) else expression
    result = b.alu(expression[0], *[build(b, operand, leaves) for operand in expression[1:]])
    for src, operand in zip(result.instr.srcs, alu(expression[0]).signature.inputs, strict=True):
        size = src.value.bit_size
        if (operand.base == "float" and size < 16) or (size == 1 and expression[0] not in ON_BOOLEANS):
            raise ValueError("no such type")
    return result


def leaf_kinds(rule, name):
    """How a variable can be supplied: as an input, as a comparison of one, or as a constant."""
    condition = rule.where.get(name)
    if condition is rules.is_power_of_two:
        return [2, 16, "top"]
    return [3, -1, "top"] if condition is rules.is_constant else ["input", "compared"][: 2 if condition else 1]


def make_leaf(b, kind, size, inputs):
    if kind not in ("input", "compared"):
        return b.const(1 << (size - 1) if kind == "top" else kind, size)
    inputs.append(b.undef(size))
    return b.ilt32(inputs[-1], 0) if kind == "compared" else inputs[-1]


def compute(value, inputs):
    instr = value.instr
    lanes = next(iter(inputs.values())).shape[1]
    if isinstance(instr, Const):
        return np.full((1, lanes), instr.values[0], dtype_of(value.bit_size))
    if isinstance(instr, Alu):
        return evaluate(instr.op, [compute(src.value, inputs) for src in instr.srcs], value.bit_size)
    return inputs[value]


def outcomes(rule, samples):
    """The bits before and after, for each way to build the pattern that the rule rewrites."""
    names = variables(rule.pattern)
    table = Algebraic((rule,))
    for sizes in product(SIZES, repeat=len(names)):
        for kinds in product(*[leaf_kinds(rule, name) for name in names]):
            _, b = Builder.compute_shader()
            inputs = []
            try:
                leaves = {n: make_leaf(b, k, s, inputs) for n, k, s in zip(names, kinds, sizes, strict=True)}
                root = build(b, rule.pattern, leaves)
            except ValueError:
                continue
            use = b.effect("store_shared", root, 0).srcs[0]
            rows = np.array(list(product(*[samples(value.bit_size) for value in inputs])), np.uint64).T
            arrays = {v: row[None].astype(dtype_of(v.bit_size)) for v, row in zip(inputs, rows, strict=True)}
            before = compute(root, arrays)
            if table.rewrite(root.instr):
                assert use.value.bit_size == root.bit_size
                yield before, compute(use.value, arrays)


def assert_holds(rule, samples):
    pairs = list(outcomes(rule, samples))
    assert pairs, "the rule never applies"
    for before, after in pairs:
        np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("rule", rules.EXACT, ids=lambda rule: str(rule.pattern))
def test_an_exact_rule_changes_no_bit(rule):
    assert_holds(rule, edge_values)


@pytest.mark.parametrize("rule", rules.INEXACT, ids=lambda rule: str(rule.pattern))
def test_an_inexact_rule_holds_for_ordinary_numbers(rule):
    assert_holds(rule, ordinary_values)


@pytest.mark.parametrize(
    "wrong",
    [
        Rule(("fadd", "a", 0.0), "a"),
        Rule(("inot", ("flt", "a", "b")), ("fge", "a", "b")),
        Rule(("idiv", "a", "b"), ("ishr", "a", ("find_lsb", "b")), {"b": rules.is_power_of_two}),
        Rule(("ine32", "a", 0), "a", {"a": rules.has_bits(32)}),
    ],
)
def test_the_edge_values_catch_a_wrong_rule(wrong):
    with pytest.raises(AssertionError, match="not equal"):
        assert_holds(wrong, edge_values)


def cse_commutes(op):
    widths = [operand.components for operand in alu(op).signature.inputs]
    return alu(op).commutes_exactly and widths == [0, 0]


@pytest.mark.parametrize("op", sorted(filter(cse_commutes, OPCODES)))
def test_commutative_opcodes_commute(op):
    assert_holds(Rule((op, "a", "b"), (op, "b", "a")), edge_values)


def test_matching_composes_swizzles(check):
    check(
        "algebraic,dce",
        "32x3 %1 = @load_local_invocation_id\n32x3 %2 = ineg %1.zxy\n32x2 %3 = ineg %2.yx\nout %3 xy",
        "32x3 %1 = @load_local_invocation_id\n32x2 %3 = mov %1.xz\nout %3 xy",
    )


@pytest.mark.parametrize("line", ["32x2 %3 = isub %1.xy, %1.yx", "32x2 %3 = iadd %1.xy, %2"])
def test_every_component_must_match(check_unchanged, line):
    check_unchanged("algebraic", f"32x3 %1 = @load_local_invocation_id\n32x2 %2 = load_const (0x0, 0x1)\n{line}")


def test_constants_gather_on_either_side(check):
    check(
        "algebraic,dce",
        "32 %1 = load_const (0x00000003)\n32 %2 = iadd %1, %0\n32 %3 = iadd %1, %2\nout %3",
        "32 %1 = load_const (0x00000006)\n32 %2 = iadd %0, %1\nout %2",
    )


TIMES_ONE = "32 %1 = load_const (0x3f800000)\n32 %2 = u2f32 %0\n32 %3 = {}\nout %3"


def test_inexact_rules_apply_only_on_request(run, check_unchanged):
    check_unchanged("algebraic", TIMES_ONE.format("fmul %2, %1"))
    assert "fmul" not in ops(run("fast_math", TIMES_ONE.format("fmul %2, %1")))


@pytest.mark.parametrize("line", ["fmul! %2, %1", "fmul %2, %1 // preserve:sz", "fmul %2, %1 // exact"])
def test_inexact_rules_spare_what_is_exact_or_preserved(check_unchanged, line):
    check_unchanged("fast_math", TIMES_ONE.format(line))
