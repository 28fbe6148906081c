"""Building instructions and control flow, with sizes inferred and every link kept right.

>>> shader, b = Builder.compute_shader((64, 1, 1))
>>> index = b.intrinsic("load_local_invocation_index")
>>> with b.if_(b.ult(index, 10)):
...     b.effect("store_ssbo", b.imul(index, index), 0, b.ishl(index, 2))
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeAlias, TypeVar

from irval.errors import require_type
from irval.ir import ops
from irval.ir.cfg import relink
from irval.ir.fp_math import NO_FP_MATH
from irval.ir.index_defaults import default_indices
from irval.ir.index_values import IndexValue, typed_index
from irval.ir.indices import channel_letters
from irval.ir.info import WorkgroupSize
from irval.ir.nodes import (
    Alu,
    Block,
    Call,
    Const,
    Def,
    Deref,
    Function,
    If,
    Instr,
    Intrinsic,
    Jump,
    JumpKind,
    Loop,
    Param,
    Phi,
    PhiSrc,
    Shader,
    Src,
    Undef,
    Variable,
)
from irval.ir.ops.records import IntrinsicSignature
from irval.ir.rewrite import Cursor, first_block, function_of, insert, insert_nodes, last_block, undefined
from irval.ir.types import FLOAT_FORMATS, Type

__all__ = ["Builder", "new_function", "swizzle"]

Value: TypeAlias = Def | Src | int | float
"""A value, some of its components (see `swizzle`), or a number, which becomes a constant of the size that fits."""
AnyInstr = TypeVar("AnyInstr", bound=Instr)


def to_bits(number: int | float, bit_size: int) -> int:
    """A number as an unsigned bit pattern. True is all ones, and a float too large for the size is infinite."""
    if isinstance(number, float):
        if bit_size not in FLOAT_FORMATS:
            raise ValueError(f"there is no {bit_size}-bit float for {number}")
        try:
            packed = struct.pack(FLOAT_FORMATS[bit_size], number)
        except OverflowError:
            packed = struct.pack(FLOAT_FORMATS[bit_size], math.copysign(math.inf, number))
        return int.from_bytes(packed, "little")
    return (-1 if number is True else int(number)) & ((1 << bit_size) - 1)


def swizzle(value: Def | Src, channels: str | int | Sequence[int]) -> Src:
    """Pick components of a value, as an operand: `swizzle(v, "zx")`, `swizzle(v, 2)`. It emits no instruction."""
    require_type("value", value, (Def, Src), "a Def or a Src")
    source = Src(value) if isinstance(value, Def) else value
    base, available = source.value, source.swizzle
    if isinstance(channels, str):
        letters = "xyzw" if channels[:1] in "xyzw" else channel_letters(16)
        channels = [letters.index(letter) for letter in channels]
    picked = (channels,) if isinstance(channels, int) else tuple(channels)
    if max(picked) >= _width(value):
        raise ValueError(f"component {max(picked)} is past the {_width(value)} that {base!r} offers")
    if available is not None:
        picked = tuple([available[channel] for channel in picked])
    return Src(base, None if picked == tuple(range(base.num_components)) else picked)


def _width(value: Def | Src) -> int:
    if isinstance(value, Def):
        return value.num_components
    return value.value.num_components if value.swizzle is None else len(value.swizzle)


def _bit_size(value: Def | Src) -> int:
    return (value if isinstance(value, Def) else value.value).bit_size


def new_function(shader: Shader, name: str, params: Sequence[Param] = (), *, entrypoint: bool = False) -> Function:
    """Add a function with an empty body to a shader, and return it."""
    require_type("shader", shader, Shader, "a Shader")
    require_type("name", name, str, "a str")
    function = Function(name, list(params), ("entrypoint",) if entrypoint else (), [Block()])
    relink(function)
    shader.functions.append(function)
    return function


class Builder:
    """Builds instructions and control flow at a cursor, inferring sizes and keeping every link right.

    Every ALU opcode is a method: `b.iadd(x, 1)`. An operand is a value, a `swizzle` of one, or a number, which becomes
    a constant of the size that fits. Each new instruction gets `line`. A wrong request raises `ValueError`.
    """

    def __init__(self, cursor: Cursor, line: int = 0) -> None:
        self.cursor = cursor
        self.line = line
        self.flags: frozenset[str] = frozenset()
        """Given to each ALU instruction, as is `fp_math` if its opcode takes any."""
        self.fp_math = NO_FP_MATH

    @staticmethod
    def before(node: Instr | If | Loop) -> Builder:
        """A builder that inserts before `node`. New code inherits the node's line and exactness, to replace it."""
        builder = Builder(Cursor.before(node), node.line)
        if isinstance(node, Alu):
            builder.flags, builder.fp_math = node.flags & {"exact"}, node.fp_math
        return builder

    @staticmethod
    def after(node: Instr | If | Loop) -> Builder:
        """A builder that inserts after `node`. New code inherits the node's line."""
        return Builder(Cursor.after(node), node.line)

    @staticmethod
    def compute_shader(workgroup_size: tuple[int, int, int] = (1, 1, 1)) -> tuple[Shader, Builder]:
        """A new compute shader, and a builder in its empty `main`."""
        x, y, z = workgroup_size
        shader = Shader("compute", {"workgroup_size": WorkgroupSize((x, y, z))})
        return shader, Builder(Cursor.at_end(new_function(shader, "main", entrypoint=True)))

    @property
    def block(self) -> Block:
        """The block that the cursor is in."""
        return self.cursor.block

    @property
    def function(self) -> Function:
        """The function that the cursor is in."""
        return function_of(self.block)

    def insert(self, instr: AnyInstr) -> AnyInstr:
        """Insert a ready-made instruction at the cursor, and return it."""
        instr.line = instr.line or self.line
        insert(self.cursor, instr)
        return instr

    # Values

    def const(self, value: int | float | Sequence[int | float], bit_size: int | None = None) -> Def:
        """A constant, scalar or vector. A float is encoded, and an int is taken as bits.

        `bit_size` defaults to 1 for a bool, and else to 32.
        """
        numbers = [value] if isinstance(value, int | float) else value
        size = bit_size or (1 if isinstance(numbers[0], bool) else 32)
        return self.insert(Const(Def(size, len(numbers)), tuple([to_bits(each, size) for each in numbers]))).dest

    def undef(self, bit_size: int = 32, num_components: int = 1) -> Def:
        """An undefined value."""
        return self.insert(Undef(Def(bit_size, num_components))).dest

    def value(self, value: Value, bit_size: int | None = None) -> Def:
        """An operand as a value of its own: a swizzle takes a `mov`, and a number a constant."""
        if isinstance(value, Src):
            return value.value if value.swizzle is None else self.alu("mov", value)
        return value if isinstance(value, Def) else self.const(value, bit_size)

    def alu(self, op: str, *operands: Value, bit_size: int = 32) -> Def:
        """The result of the ALU opcode `op`. A scalar operand is repeated to the width of the others.

        `bit_size` counts only where no operand settles the size.
        """
        if not ops.alu(op).signatures:
            raise ValueError(f"no ALU opcode is named {op}")
        signature = ops.alu(op).signature
        out, inputs = signature.out, signature.inputs
        if len(operands) != len(inputs):
            raise ValueError(f"{op} takes {len(inputs)} operands, not {len(operands)}")
        given = [(value, kind) for value, kind in zip(operands, inputs, strict=True) if isinstance(value, Def | Src)]
        size = next((_bit_size(value) for value, kind in given if not kind.bit_size), bit_size)
        width = out.components or max((_width(value) for value, kind in given if not kind.components), default=1)
        srcs: list[Src] = []
        for operand, kind in zip(operands, inputs, strict=True):
            wanted_size, wanted_width = kind.bit_size or size, kind.components or width
            if not isinstance(operand, Def | Src):
                operand = self.const(float(operand) if kind.base == "float" else operand, wanted_size)
            if _bit_size(operand) != wanted_size or _width(operand) not in (1, wanted_width):
                found = f"{_bit_size(operand)}x{_width(operand)}"
                raise ValueError(f"operand {len(srcs)} of {op} is {found}, not {wanted_size}x{wanted_width}")
            srcs.append(swizzle(operand, range(wanted_width) if _width(operand) > 1 else [0] * wanted_width))
        fp_math = NO_FP_MATH if ops.alu(op).fp_math == () else self.fp_math  # Mesa 26.1 allows an integer opcode none.
        return self.insert(Alu(Def(out.bit_size or size, width), srcs, op, self.flags, fp_math)).dest

    def __getattr__(self, op: str) -> Callable[..., Def]:
        if not ops.alu(op).signatures:
            raise AttributeError(f"Builder has no method {op!r}, and no ALU opcode has that name")
        return partial(self.alu, op)

    def vec(self, *components: Value) -> Def:
        """A vector of the given scalars."""
        return self.alu(f"vec{len(components)}" if len(components) > 1 else "mov", *components)

    def channel(self, value: Def | Src, channels: str | int | Sequence[int]) -> Def:
        """Some components of a value, as a value of their own: `b.channel(v, "zx")`."""
        return self.value(swizzle(value, channels))

    # Intrinsics

    def intrinsic(
        self, op: str, *srcs: Value, bit_size: int = 0, num_components: int = 0, **indices: IndexValue
    ) -> Def:
        """The result of the intrinsic `op`. Sizes that neither it nor its sources settle default to a 32-bit scalar.

        An index is a number or its printed text, as in `access="readonly"`. Common indices have defaults.
        """
        signature = _signature(op, len(srcs))
        if signature.dest is None:
            raise ValueError(f"{op} has no result: build it with effect()")
        values = [self.value(src) for src in srcs]
        data = _data_source(signature, values)
        width = max(signature.dest, 0) or num_components or (data.num_components if data else 1)
        dest = Def(bit_size or _usual_bit_size(op, signature, values), width)
        self.insert(Intrinsic(dest, [Src(value) for value in values], op, _indices(op, signature, dest, indices)))
        return dest

    def effect(self, op: str, *srcs: Value, **indices: IndexValue) -> Intrinsic:
        """An intrinsic with no result, such as a store or a barrier. Indices are given as for `intrinsic`."""
        signature = _signature(op, len(srcs))
        if signature.dest is not None:
            raise ValueError(f"{op} has a result: build it with intrinsic()")
        values = [self.value(src) for src in srcs]
        filled = _indices(op, signature, _data_source(signature, values) or Def(32), indices)
        return self.insert(Intrinsic(None, [Src(value) for value in values], op, filled))

    def call(self, callee: Function, *args: Value) -> Call:
        """A call of `callee`."""
        return self.insert(Call(srcs=[Src(self.value(arg)) for arg in args], callee=callee))

    # Variables

    def local(self, name: str, type: Type | str) -> Variable:
        """Declare a variable in the current function."""
        variable = Variable(name, _type(type), "function_temp", line=self.line)
        self.function.variables.append(variable)
        return variable

    def deref(self, variable: Variable, bit_size: int = 32) -> Def:
        """A deref of a whole variable."""
        return self.insert(Deref(Def(bit_size), [], "var", (variable.mode,), variable.type, variable)).dest

    def element(self, parent: Variable | Def, index: Def | int) -> Def:
        """A deref of an array's element, a matrix's column or a vector's component."""
        base = self._pointer(parent)
        if base.type.element is None:
            raise ValueError(f"{base.type} cannot be indexed")
        deref = Deref(_like(base.dest), [Src(base.dest)], "array", base.modes, base.type.element)
        if isinstance(index, Def):
            deref.srcs.append(Src(index))
        else:
            deref.const_index = index
        return self.insert(deref).dest

    def member(self, parent: Variable | Def, name: str, type: Type | str) -> Def:
        """A deref of a struct's member. Structs are known only by name, so the member's type must be given."""
        base = self._pointer(parent)
        return self.insert(
            Deref(_like(base.dest), [Src(base.dest)], "struct", base.modes, _type(type), member=name)
        ).dest

    def load(self, source: Variable | Def) -> Def:
        """The value of a variable or a deref, which must be a scalar or a vector."""
        deref = self._pointer(source)
        return self.intrinsic(
            "load_deref", deref.dest, bit_size=deref.type.bit_size, num_components=deref.type.components
        )

    def store(self, target: Variable | Def, value: Value, **indices: IndexValue) -> Intrinsic:
        """Store a value to a variable or a deref. A number is stored to every component."""
        deref = self._pointer(target)
        if isinstance(value, int | float):
            number = float(value) if deref.type.base == "float" else value
            value = self.const([number] * deref.type.components, deref.type.bit_size)
        return self.effect("store_deref", deref.dest, value, **indices)

    def _pointer(self, place: Variable | Def) -> Deref:
        instr = (self.deref(place) if isinstance(place, Variable) else place).instr
        if not isinstance(instr, Deref):
            raise ValueError(f"{place!r} is not a deref")
        return instr

    # Control flow

    @contextmanager
    def if_(self, condition: Value) -> Iterator[If]:
        """Add an if. The `with` block builds its then branch, and afterwards the cursor is past the if."""
        node = If(Src(self.value(condition)), [Block()], [Block()], line=self.line)
        self.cursor = insert_nodes(self.cursor, [Block(), node, Block()])
        with self._inside(first_block(node.then_body)):
            yield node

    @contextmanager
    def else_(self, node: If) -> Iterator[If]:
        """The `with` block builds the else branch of `node`."""
        with self._inside(last_block(node.else_body)):
            yield node

    @contextmanager
    def loop(self) -> Iterator[Loop]:
        """Add a loop. The `with` block builds its body, which repeats until a `break_`."""
        node = Loop([Block()], line=self.line)
        self.cursor = insert_nodes(self.cursor, [Block(), node, Block()])
        with self._inside(first_block(node.body)):
            yield node

    @contextmanager
    def _inside(self, block: Block) -> Iterator[None]:
        outside, self.cursor = self.cursor, Cursor.at_end(block)
        try:
            yield
        finally:
            self.cursor = outside

    def jump(self, kind: JumpKind) -> Jump:
        """End the current block with a jump."""
        return self.insert(Jump(kind))

    def break_(self) -> Jump:
        """Leave the innermost loop."""
        return self.jump("break")

    def continue_(self) -> Jump:
        """Start the innermost loop's next round."""
        return self.jump("continue")

    def return_(self) -> Jump:
        """Leave the function."""
        return self.jump("return")

    def break_if(self, condition: Value) -> Jump:
        """Leave the innermost loop if `condition` holds."""
        with self.if_(condition):
            return self.break_()

    def phi(self, incoming: Mapping[Block, Def], block: Block | None = None) -> Def:
        """A phi in `block`, or in the current block, of the value from each predecessor.

        A predecessor that is left out brings an undefined value, until `set_incoming` gives it one.
        """
        block = block or self.block
        dest = _like(next(iter(incoming.values())))
        srcs = []
        for pred in block.preds:
            value = incoming.get(pred) or undefined(self.function, dest.bit_size, dest.num_components, self.line)
            srcs.append(PhiSrc(value, pred=pred))
        block.insert(Phi(dest, srcs, line=self.line), Cursor.at_start(block).next)
        return dest

    def if_phi(self, node: If, then_value: Def, else_value: Def) -> Def:
        """A phi just after an if, of the value from the branch that was taken."""
        return self.phi({last_block(node.then_body): then_value, last_block(node.else_body): else_value})

    def loop_phi(self, node: Loop, initial: Def) -> Def:
        """A phi that carries a value around a loop.

        Call `set_incoming(phi, b.block, value)` wherever the loop repeats.
        """
        header = first_block(node.body)
        return self.phi({Cursor.before(node).block: initial}, header)


def _like(value: Def) -> Def:
    return Def(value.bit_size, value.num_components)


def _type(type: Type | str) -> Type:
    return Type.named(type) if isinstance(type, str) else type


def _signature(op: str, sources: int) -> IntrinsicSignature:
    signatures = ops.intrinsic(op).signatures
    if not signatures:
        raise ValueError(f"no intrinsic is named {op}")
    for signature in signatures:
        if len(signature.srcs) == sources:
            return signature
    raise ValueError(f"{op} takes {len(signatures[0].srcs)} sources, not {sources}")


def _usual_bit_size(op: str, signature: IntrinsicSignature, values: Sequence[Def]) -> int:
    """The size of an intrinsic's result where the caller gives none."""
    if signature.bit_size_src is not None:
        return values[signature.bit_size_src].bit_size
    if ops.intrinsic(op).kind == "predicate":
        return 1
    if signature.bit_sizes and 32 not in signature.bit_sizes:
        return signature.bit_sizes[0]
    return values[-1].bit_size if "atomic_op" in signature.indices else 32


def _data_source(signature: IntrinsicSignature, values: Sequence[Def]) -> Def | None:
    """The source that sets the instruction's width."""
    return next((value for value, width in zip(values, signature.srcs, strict=True) if width == 0), None)


def _indices(
    op: str, signature: IntrinsicSignature, data: Def, given: Mapping[str, IndexValue]
) -> dict[str, IndexValue]:
    """The given indices, and a default for each other one that has an obvious value."""
    for name in given:
        if not any(name in known.indices for known in ops.intrinsic(op).signatures):
            raise ValueError(f"{op} has no index {name}; it has: {', '.join(signature.indices) or 'none'}")
    values = {**default_indices(data.bit_size, data.num_components), **given}
    return {name: typed_index(name, values[name]) for name in (*signature.indices, *given) if name in values}
