"""From NIR to the scalar form: control flow, calls, phis and variables.

Gen code can leave only the innermost loop. A `return`, a `halt`, and a jump past a continue construct therefore
leave a loop that runs once, and set a flag that takes them out of each loop on the way.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import Factory, define

from irval.backend_gen.codegen.lower import images, memory, subgroups, system_values
from irval.backend_gen.codegen.lower.context import Context, Vector
from irval.backend_gen.codegen.lower.frames import Frame, Values
from irval.backend_gen.codegen.lower.layout import bytes_of
from irval.backend_gen.codegen.lower.requirements import Problems
from irval.backend_gen.codegen.scalar.form import MASK, Cell, Number, UnsupportedError, Value
from irval.ir import (
    Alu,
    Block,
    Call,
    CFNode,
    Const,
    Deref,
    Function,
    If,
    Instr,
    Intrinsic,
    Jump,
    Loop,
    Phi,
    Shader,
    Src,
    Undef,
    Variable,
)
from irval.ir.indices import int_index
from irval.ir.signatures import ALU

MAX_OPERATIONS = 2_000_000

_INTRINSICS = memory.LOWERINGS | images.LOWERINGS | subgroups.LOWERINGS | system_values.LOWERINGS
_PRIVATE_MODES = frozenset(mode for mode, space in memory.VARIABLE_SPACES.items() if space == "private")

Steps = Iterator[Any]
"""A generator that yields the generators nested in it, so that depth costs no recursion."""


@define(eq=False)
class _Exit:
    """An open loop of the scalar form."""

    marker: Value
    leaving: Cell
    """Set in lanes that are on their way out of it from a loop further in."""
    passing: dict[_Exit, None] = Factory(dict)
    """The loops further out that lanes may be leaving when this one ends."""


@define(eq=False)
class _Activation:
    """One call of a function."""

    frame: Frame
    arguments: Sequence[Vector]
    variables: dict[Variable, int] = Factory(dict)
    cells: dict[Phi, list[list[Cell]]] = Factory(dict)
    outgoing: dict[Block, list[tuple[Phi, Src]]] = Factory(dict)
    """What each block hands to the phis after it."""
    on_return: _Exit | None = None
    loops: list[tuple[_Exit, _Exit | None]] = Factory(list)
    """Where `break` leads, and where `continue` does if there is a continue construct."""


class Translator:
    def __init__(self, shader: Shader, context: Context, values: Values) -> None:
        self.problems: Problems = {}
        self._shader, self._c, self._b, self._values = shader, context, context.b, values
        self._globals: dict[Variable, int] = {}
        self._exits: list[_Exit] = []
        self._calls: list[_Activation] = []

    def run(self, entry: Function) -> Frame:
        frame = Frame(entry)
        self._c.private_base = self._b.add("private_base", self._c.lane(), bits=32)
        used = {it.var for function in self._shader.impls for it in function.instructions() if isinstance(it, Deref)}
        for variable in self._shader.variables:
            if variable.mode in memory.VARIABLE_SPACES and variable in used:
                self._globals[variable] = self._declare(variable, frame)
        stack = [self._function(frame, ())]
        while stack:
            nested = next(stack[-1], None)
            if nested is None:
                stack.pop()
            else:
                stack.append(nested)
        self._c.private_base.attr = self._c.private.size
        return frame

    def _declare(self, variable: Variable, frame: Frame) -> int:
        c, space = self._c, memory.VARIABLE_SPACES[variable.mode]
        offset = (c.shared if space == "shared" else c.private).reserve(c.layout.size(variable.type))
        frame.variables.append((variable, offset))
        if variable.initializer is not None:
            try:
                memory.initialize(c, variable, memory.Place(space, c.b.const(offset)))
            except UnsupportedError as error:
                self.problems[variable] = str(error)
        return offset

    def _function(self, frame: Frame, arguments: Sequence[Vector]) -> Steps:
        function, call = frame.function, _Activation(frame, arguments)
        self._values.enter(frame)
        call.variables = {variable: self._declare(variable, frame) for variable in function.variables}
        for block in function.blocks():
            for phi in block.phis:
                for src in phi.srcs if len(phi.srcs) > 1 else ():
                    call.outgoing.setdefault(src.pred, []).append((phi, src))
        halts = not self._calls and any(_jumps(other, "halt") for other in self._shader.impls)
        if halts or _jumps(function, "return") - {function.body[-1]}:
            call.on_return = self._open()
        self._calls.append(call)
        yield self._body(function.body, None)
        self._calls.pop()
        self._values.begin_block(None)
        if call.on_return:
            self._close_once()
        self._values.leave()

    def _body(self, nodes: Sequence[CFNode], join: Value | None) -> Steps:
        """`join` is the marker whose uniformity decides that of the phis in the first block."""
        b = self._b
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                yield self._block(node, join)
            elif isinstance(node, If):
                self._values.begin_statement(node.line)
                condition = self._c.alu("b2b1", self._values.read(node.condition.value)[0])
                join = b.control(Value("if", (condition.value,)))
                yield self._body(node.then_body, None)
                b.control(Value("else"))
                yield self._body(node.else_body, None)
                self._values.begin_block(nodes[position - 1])
                b.control(Value("endif"))
            else:
                loop, end = self._open(), Value("endloop")
                yield self._loop(node, loop, end, nodes[position - 1])
                self._close(end)
                join = loop.marker

    def _loop(self, node: Loop, loop: _Exit, end: Value, before: CFNode) -> Steps:
        once = self._open() if node.continue_body else None
        self._calls[-1].loops.append((loop, once))
        yield self._body(node.body, end)
        if once:
            self._values.begin_block(before)
            self._close_once()
            self._calls[-1].loops[-1] = loop, None
            yield self._body(node.continue_body, once.marker)
        self._calls[-1].loops.pop()
        self._values.begin_block(before)

    def _open(self) -> _Exit:
        leaving = self._b.cell(self._b.const(0))
        leaving.boolean = True
        self._exits.append(_Exit(self._b.control(Value("loop")), leaving))
        return self._exits[-1]

    def _close_once(self) -> None:
        self._b.control(Value("break"))
        self._close(Value("endloop"))

    def _close(self, end: Value) -> None:
        self._b.control(end)
        for target in self._exits.pop().passing:
            self._b.break_if(self._b.get(target.leaving))
            if target is not self._exits[-1]:
                self._exits[-1].passing[target] = None

    def _leave(self, target: _Exit) -> None:
        if target is not self._exits[-1]:
            self._b.set(target.leaving, self._b.const(MASK))
            self._exits[-1].passing[target] = None
        self._b.control(Value("break"))

    def _block(self, block: Block, join: Value | None) -> Steps:
        self._values.begin_block(block)
        for instr in block:
            self._values.begin_statement(instr.line)
            if isinstance(instr, Call) and self._can_call(instr):
                self._calls[-1].frame.calls.append(frame := Frame(instr.callee, instr.line))
                yield self._function(frame, [self._values.read(src.value) for src in instr.srcs])
            elif not isinstance(instr, Call | Jump):
                self._instruction(instr, join)
        for phi, src in self._calls[-1].outgoing.get(block, ()):
            for number, cells in zip(self._values.read(src.value), self._cells(phi), strict=True):
                for cell, word in zip(cells, self._c.alu.words(number) if cells[1:] else [number.value], strict=True):
                    self._b.set(cell, word)
        if block.jump:
            self._jump(block.jump)

    def _can_call(self, call: Call) -> bool:
        if len(self._b.program) > MAX_OPERATIONS:
            raise UnsupportedError(f"inlining its calls takes the shader past {MAX_OPERATIONS:,} operations")
        if call.indirect or not call.callee.body:
            self.problems[call] = "only direct calls of functions that have an `impl` are supported"
        elif any(active.frame.function is call.callee for active in self._calls):
            self.problems[call] = "recursion is not supported"
        return call not in self.problems

    def _jump(self, jump: Jump) -> None:
        call = self._calls[-1]
        if jump.kind in ("return", "halt"):
            if target := (call if jump.kind == "return" else self._calls[0]).on_return:
                self._leave(target)
        elif jump.kind in ("break", "continue"):
            if target := call.loops[-1][jump.kind == "continue"]:
                self._leave(target)
            else:
                self._b.control(Value("continue"))
        else:
            self.problems[jump] = "unstructured control flow is not supported"

    def _cells(self, phi: Phi) -> list[list[Cell]]:
        """For each component: one cell, or two for the halves of a 64-bit integer."""
        cells, bits = self._calls[-1].cells, phi.dest.bit_size
        if phi not in cells:
            sizes = [32] if bits < 64 else [64] if self._c.gen > 7 and _is_float(phi) else [32, 32]
            cells[phi] = [[Cell(size, bits == 1) for size in sizes] for _ in range(phi.dest.num_components)]
        return cells[phi]

    def _instruction(self, instr: Instr, join: Value | None) -> None:
        try:
            result = self._phi(instr, join) if isinstance(instr, Phi) else self._compute(instr)
        except UnsupportedError as error:
            self.problems[instr] = str(error)
            result = None
        if instr.dest is not None:
            zero = [self._c.alu.constant(0, instr.dest.bit_size)] * instr.dest.num_components
            self._values.write(instr.dest, result or zero)

    def _phi(self, phi: Phi, join: Value | None) -> Vector | None:
        if len(phi.srcs) < 2:
            return self._values.read(phi.srcs[0].value) if phi.srcs else None
        result = []
        for cells in self._cells(phi):
            for cell in cells:
                cell.join = join
            words = [self._b.get(cell) for cell in cells]
            result.append(self._c.alu.from_words(words, 64) if cells[1:] else Number(words[0], phi.dest.bit_size))
        return result

    def _compute(self, instr: Instr) -> Vector | None:
        sources = [self._values.read(src.value) for src in instr.srcs]
        if isinstance(instr, Alu):
            return self._alu(instr, sources)
        if isinstance(instr, Const):
            return [self._c.alu.constant(bits, instr.dest.bit_size) for bits in instr.values]
        if isinstance(instr, Undef):
            return None
        if isinstance(instr, Deref):
            return [self._c.alu(f"u2u{instr.dest.bit_size}", self._deref(instr, sources))] * instr.dest.num_components
        if not isinstance(instr, Intrinsic):
            raise UnsupportedError(f"{type(instr).__name__.lower()} instructions are not supported")
        if instr.op == "load_param":
            return self._parameter(instr)
        if instr.op == "decl_reg":
            return self._register(instr)
        if instr.op not in _INTRINSICS:
            raise UnsupportedError(f"@{instr.op} is not supported")
        return _INTRINSICS[instr.op](self._c, instr, sources)

    def _parameter(self, instr: Intrinsic) -> Vector:
        arguments, index = self._calls[-1].arguments, int_index(instr, "param_idx")
        if index >= len(arguments):
            raise UnsupportedError("the entry point may take no parameters")
        return arguments[index]

    def _register(self, instr: Intrinsic) -> Vector:
        count = int_index(instr, "num_components", 1) * max(int_index(instr, "num_array_elems"), 1)
        offset = self._c.private.reserve(count * bytes_of(int_index(instr, "bit_size", 32)))
        self._calls[-1].frame.registers.append((instr, offset))
        return [self._c.alu.constant(offset)]

    def _alu(self, instr: Alu, sources: Sequence[Vector]) -> Vector:
        signature, width = ALU[instr.op][0], instr.dest.num_components
        operands = [
            [vector[channel] for channel in src.channels(operand.components or width)]
            for src, vector, operand in zip(instr.srcs, sources, signature.inputs, strict=True)
        ]
        if instr.op.startswith("vec"):
            return [operand[0] for operand in operands]
        if not any(operand.components for operand in signature.inputs):
            return [self._c.alu(instr.op, *component) for component in zip(*operands, strict=True)]
        result = self._c.alu.apply(instr.op, [operand if operand[1:] else operand[0] for operand in operands])
        return [result] * width if isinstance(result, Number) else list(result)

    def _deref(self, deref: Deref, sources: Sequence[Vector]) -> Number:
        """An offset into private or shared memory, or an image's binding. Any other deref is 0, and is never read."""
        c, parent = self._c, deref.parent
        if deref.var is not None and deref.kind == "var":
            offset = self._calls[-1].variables.get(deref.var, self._globals.get(deref.var))
            return c.alu.constant(deref.var.driver_location or 0 if offset is None else offset)
        base = c.alu("u2u32", sources[0][0])
        types = {deref.type.bare, parent.type.bare} if parent and deref.kind == "cast" else set()
        if len(types) > 1 and any(type.without_array.kind == "struct" for type in types):
            raise UnsupportedError("a struct cannot be seen as another type: the dump does not give its layout")
        if deref.kind == "cast" or parent is None:
            return base
        if deref.kind == "struct":
            return c.alu("iadd", base, c.layout.struct(parent.type).members[deref.member][1])
        if deref.kind == "array_wildcard":
            raise UnsupportedError("a wildcard must be lowered to a copy of each element first")
        index = c.alu("i2i32", sources[1][0]) if deref.const_index is None else c.alu.constant(deref.const_index)
        if deref.kind == "array" and parent.type.length and _PRIVATE_MODES.issuperset(deref.modes):
            # Mesa moves loads of local arrays ahead of their bounds tests, and spills lie next to the arrays.
            index = c.alu("umin", index, parent.type.length - 1)
        stride = c.layout.size(deref.type) // (4 if deref.type.without_array.kind == "image" else 1)
        return c.alu("iadd", c.alu("imul", index, stride), base)


def _jumps(function: Function, kind: str) -> set[Block]:
    return {block for block in function.blocks() if block.jump and block.jump.kind == kind}


def _is_float(phi: Phi) -> bool:
    neighbours = [use.user for use in phi.dest.uses] + [src.value.instr for src in phi.srcs]
    return any(isinstance(instr, Alu) and instr.op.startswith("f") for instr in neighbours)
