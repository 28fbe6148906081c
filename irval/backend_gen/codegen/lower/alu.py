"""Lowering NIR's ALU opcodes, at every bit size, to the operations of the scalar form."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from irval.backend_gen.codegen.lower.recipes import ANY_SIZE, NARROW
from irval.backend_gen.codegen.lower.recipes_64 import WIDE
from irval.backend_gen.codegen.scalar.builder import Builder
from irval.backend_gen.codegen.scalar.form import COMPARISONS, MASK, Number, UnsupportedError, Value, names
from irval.backend_gen.codegen.scalar.simplify import float_bits
from irval.ir.signatures import ALU

# What the scalar form has under NIR's own names.
_BITWISE = frozenset({"iand", "ior", "ixor", "inot"})
_WRAPPING = _BITWISE | {"iadd", "imul", "ineg"}
_ON_DOUBLES = names("fadd fmul ffma fneg fabs fsat fmin fmax feq fneu flt fge")
_ON_WORDS = (
    _WRAPPING
    | _ON_DOUBLES
    | COMPARISONS
    | names(
        "iabs imin imax umin umax ishl ishr ushr imul_high umul_high idiv udiv irem umod iadd_sat uadd_sat "
        "bit_count bitfield_reverse find_lsb uclz ffloor fceil ftrunc fround_even ffract "
        "fdiv frcp frsq fsqrt fexp2 flog2 fsin fcos fpow"
    )
)

# Mesa computes these on halves as singles, and rounds only the result.
_IN_SINGLES = re.compile(r"f(dot|dph|sum|lrp|mod|rem|isnormal|sin_|cos_)|ldexp")
_CONVERSION = re.compile(r"([biuf])2([biuf])(\d+)")
_SIZED_BOOLEAN = re.compile(r"(b)(8|16|32)(a(?:ll|ny)_\w+)|(\w+?)(8|16|32)()")
_FLOAT_FORMATS = {16: (10, 15), 32: (23, 127), 64: (52, 1023)}
_OPERATORS: dict[type[ast.AST], tuple[str, Callable[..., Any]]] = {
    ast.Add: ("iadd", operator.add),
    ast.Sub: ("isub", operator.sub),
    ast.Mult: ("imul", operator.mul),
    ast.Pow: ("fpow", operator.pow),
    ast.BitAnd: ("iand", operator.and_),
    ast.BitOr: ("ior", operator.or_),
    ast.BitXor: ("ixor", operator.xor),
    ast.LShift: ("ishl", operator.lshift),
    ast.RShift: ("ushr", operator.rshift),
    ast.USub: ("ineg", operator.neg),
    ast.Invert: ("inot", operator.invert),
    ast.Eq: ("ieq", operator.eq),
    ast.NotEq: ("ine", operator.ne),
    ast.Lt: ("ult", operator.lt),
}

Operand = Number | Sequence[Number] | int | float


@cache
def _parsed(recipe: str) -> list[Any]:
    return ast.parse(recipe).body


@cache
def _input_sizes(op: str) -> tuple[int, ...]:
    """0 for each operand that has the opcode's own size. For a recipe that is no opcode, that is all of them."""
    return tuple(operand.bit_size for operand in ALU[op][0].inputs) if op in ALU else (0, 0, 0, 0)


class Arithmetic:
    """`arithmetic("iadd", x, 1)` emits an opcode on one component, at the bit size of its operands."""

    def __init__(self, builder: Builder, has_doubles: bool) -> None:
        self.b = builder
        self._has_doubles = has_doubles

    def __call__(self, op: str, *operands: Operand) -> Number:
        result: Number = self.apply(op, operands)
        return result

    def constant(self, number: int | float, bits: int = 32) -> Number:
        pattern = float_bits(number, bits) if isinstance(number, float) else number & (1 << bits) - 1
        return Number(self.b.const(-pattern if bits == 1 else pattern, max(bits, 32)), bits)

    def apply(self, op: str, operands: Sequence[Operand]) -> Any:
        """The result: a number, or a list of them for an opcode that gives a vector."""
        sizes, size = _input_sizes(op), 0
        for operand, fixed in zip(operands, sizes, strict=False):
            if not (size or fixed or isinstance(operand, int | float)):
                size = operand.bits if isinstance(operand, Number) else operand[0].bits
        size = size or 32
        args: list[Any] = [
            self.constant(operand, fixed or size) if isinstance(operand, int | float) else operand
            for operand, fixed in zip(operands, sizes, strict=False)
        ]
        if size == 32 and op in _ON_WORDS:
            return Number(self.b.op(op, *[arg.value for arg in args]), 1 if op in COMPARISONS else 32)
        if op in _SPECIAL:
            return _SPECIAL[op](self, *args)
        if size == 64 and op in _ON_DOUBLES:
            bits = 1 if op in COMPARISONS else 64
            return Number(self._double(op, *[arg.value for arg in args], bits=max(bits, 32)), bits)
        recipe = (WIDE if size == 64 else NARROW if size < 32 else {}).get(op)
        if recipe is None and size < 32 and (op in _ON_WORDS or _IN_SINGLES.match(op)):
            return self._narrow(op, args, size)
        if recipe := recipe or ANY_SIZE.get(op):
            return self._follow(recipe, args, size)
        if conversion := _CONVERSION.fullmatch(op):
            return self._convert(args[0], conversion[1], conversion[2], int(conversion[3]))
        if op in ALU and ALU[op][0].out.base == "bool" and (sized := _SIZED_BOOLEAN.fullmatch(op)):
            stem, suffix, rest = (part for part in sized.groups() if part is not None)
            return self(f"b2b{suffix}", self.apply(stem + rest, args))
        raise UnsupportedError(f"`{op}` on {size}-bit values has no Gen code")

    def _follow(self, recipe: str, args: Sequence[Operand], size: int) -> Any:
        mantissa, bias = _FLOAT_FORMATS.get(size, (0, 0))
        names: dict[str, Any] = dict(zip("abcd", args, strict=False), N=size, TOP=1 << size - 1, M=mantissa, BIAS=bias)
        *assignments, result = _parsed(recipe)
        for assignment in assignments:
            names[assignment.targets[0].id] = self._evaluate(assignment.value, names)
        return self._evaluate(result.value, names)

    def _evaluate(self, node: ast.expr, names: dict[str, Any]) -> Any:
        def each(*nodes: ast.expr) -> list[Any]:
            return [self._evaluate(child, names) for child in nodes]

        match node:
            case ast.Name(name):
                return names[name]
            case ast.Constant(literal):
                return literal
            case ast.Call(ast.Name("K"), [literal_node]):
                return self.constant(self._evaluate(literal_node, names), names["N"])
            case ast.Call(ast.Name(op), args):
                return self.apply(f"{op[0]}2{op[-2]}{names['N']}" if op.endswith("N") else op, each(*args))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self._operator(sign, each(left, right))
            case ast.UnaryOp(unary, operand):
                return self._operator(unary, each(operand))
            case ast.IfExp(test, body, orelse):
                return self.apply("bcsel", each(test, body, orelse))
            case ast.Subscript(vector, index):
                return operator.getitem(*each(vector, index))
            case ast.Tuple(components):
                return each(*components)
        raise AssertionError(f"a recipe may not hold {ast.unparse(node)}")

    def _operator(self, sign: ast.AST, operands: list[Any]) -> Any:
        op, on_literals = _OPERATORS[type(sign)]
        if any(isinstance(operand, Number) for operand in operands):
            return self.apply(op, operands)
        return on_literals(*operands)

    def _double(self, op: str, *args: Value, bits: int = 64) -> Value:
        if not self._has_doubles:
            raise UnsupportedError("this needs doubles, which only bdw and skl have")
        return self.b.op(op, *args, bits=bits)

    def _narrow(self, op: str, args: list[Any], size: int) -> Number:
        if size == 1 and op in _BITWISE | {"ieq", "ine"}:
            return Number(self.b.op(op, *[arg.value for arg in args]), 1)
        signature = ALU[op][0]
        kinds = ["u" if op in _WRAPPING else operand.base[0] for operand in signature.inputs]
        wide = [
            self._convert(arg, kind, kind, 32)
            if isinstance(arg, Number)
            else [self._convert(component, kind, kind, 32) for component in arg]
            for arg, kind in zip(args, kinds, strict=True)
        ]
        result = self(op, *wide)
        kind = signature.out.base[0]
        return result if signature.out.bit_size else self._convert(result, kind, kind, size)

    def _convert(self, x: Number, source: str, kind: str, bits: int) -> Number:
        if source == "b" or kind == "b":
            truth = x if x.bits == 1 else self("fneu" if source == "f" else "ine", x, 0)
            if kind == "f":
                return self("bcsel", truth, self.constant(1.0, bits), 0)
            whole = truth.value if kind == "b" else self.b.op("ineg", truth.value)
            return truth if bits == 1 else self._resize(Number(whole), "u", bits)
        if kind == "f":
            return self._to_float(x, source, bits)
        return self._from_float(x, kind, bits) if source == "f" else self._resize(x, source, bits)

    def _resize(self, x: Number, kind: str, bits: int) -> Number:
        b, word = self.b, x.value
        if x.bits == bits:
            return x
        if x.bits == 64:
            word = b.op("lo", word)
        elif x.bits == 1 and kind == "u":
            word = b.op("ineg", word)
        elif x.bits in (8, 16) and x.bits < bits and kind == "i":
            word = b.op(f"extract_i{x.bits}", word, 0)
        if bits == 64:
            return Number(b.op("pair", word, b.op("ishr", word, 31) if kind == "i" else 0, bits=64), 64)
        word = b.op("iand", word, (1 << bits) - 1)
        return Number(b.op("ine", word, 0) if bits == 1 else word, bits)

    def _to_float(self, x: Number, source: str, bits: int) -> Number:
        if source != "f" and x.bits == 64:
            x = self(f"{source}64_to_f{max(bits, 32)}", x)
        elif source != "f":
            word = self._resize(x, source, 32).value
            x = Number(self._double(f"{source}2d", word), 64) if bits == 64 else Number(self.b.op(f"{source}2f", word))
        if x.bits == bits:
            return x
        if x.bits == 64:
            return self("f64_to_f16", x) if bits == 16 else Number(self.b.op("lo", self._double("d2f", x.value)))
        single = self.b.op("h2f", x.value) if x.bits == 16 else x.value
        if bits == 16:
            return Number(self.b.op("iand", self.b.op("f2h", single), 0xFFFF), 16)
        return Number(self._double("f2d", single) if bits == 64 else single, bits)

    def _from_float(self, x: Number, kind: str, bits: int) -> Number:
        if bits == 64:
            return self(f"float_to_{kind}64", self._to_float(x, "f", max(x.bits, 32)))
        if x.bits == 64:
            word = self.b.op("lo", self._double(f"d2{kind}", x.value))
        else:
            word = self.b.op(f"f2{kind}", self._to_float(x, "f", 32).value)
        if bits < 32:
            most = (1 << max(bits, 8) - (kind == "i")) - 1
            word = self.b.op(f"{kind}min", self.b.op("imax", word, ~most) if kind == "i" else word, most)
        return self._resize(Number(word), kind, bits)

    def _select(self, condition: Number, x: Number, y: Number) -> Number:
        if x.bits == 64 and {x.value.op, y.value.op} <= {"pair", "const"}:
            halves = [self._select(condition, self(half, x), self(half, y)) for half in ("lo", "hi")]
            return self("pair", *halves)
        return Number(self.b.op("bcsel", condition.value, x.value, y.value, bits=x.value.bits), x.bits)

    def _long_division(self, dividend: Number, divisor: Number) -> list[Number]:
        """The quotient and remainder of 64-bit numbers, by a loop of 64 rounds."""
        b, key = self.b, ("long_division", dividend.value, divisor.value)
        result = b.available.get(key)
        if result is None:
            end = Value("endloop")
            counter = b.cell(b.const(64), end)
            cells = [b.cell(word) for word in (*self.words(dividend), b.const(0), b.const(0))]
            with b.loop(end):
                state = [self.from_words([b.get(low), b.get(high)], 64) for low, high in (cells[:2], cells[2:])]
                words = [
                    word for number in self.apply("division_step", [*state, divisor]) for word in self.words(number)
                ]
                for cell, word in zip(cells, words, strict=True):
                    b.set(cell, word)
                b.set(counter, left := b.op("iadd", b.get(counter), MASK))
                b.break_if(b.op("ieq", left, 0))
            result = b.available.add(key, Value("division", tuple(map(b.get, cells))))
        return [self.from_words(result.args[:2], 64), self.from_words(result.args[2:], 64)]

    def words(self, number: Number) -> list[Value]:
        """The one or two 32-bit values that hold a number."""
        return [self.b.op(half, number.value) for half in ("lo", "hi")] if number.bits == 64 else [number.value]

    def from_words(self, words: Sequence[Value], bits: int) -> Number:
        return Number(self.b.op("pair", *words, bits=64) if bits == 64 else words[0], bits)


_SPECIAL: dict[str, Callable[..., Any]] = {
    "mov": lambda _, x: x,
    "bcsel": Arithmetic._select,
    "long_division": Arithmetic._long_division,
    "lo": lambda self, x: Number(self.b.op("lo", x.value)),
    "hi": lambda self, x: Number(self.b.op("hi", x.value)),
    "pair": lambda self, low, high: self.from_words([low.value, high.value], 64),
}
