"""From NIR to the scalar form: the walk over control flow, calls and phis. It calls each lowering."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from attrs import Factory, define

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower import buffers, images, pointers, subgroups, system_values, variables
from irval.backend_gen.codegen.lower.context import Context, Sources
from irval.backend_gen.codegen.lower.conversions import b2b, u2u
from irval.backend_gen.codegen.lower.loops import LoopStack, OpenLoop
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.lower.poison import Poison
from irval.backend_gen.codegen.lower.requirements import Problems
from irval.backend_gen.codegen.lower.skipping import Skipping
from irval.backend_gen.codegen.lower.values import FunctionInstance, Values
from irval.backend_gen.codegen.scalar.form import Cell, Value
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
    ops,
)
from irval.ir.indices import int_index
from irval.ir.layout import LayoutError
from irval.ir.poison import Channel, consumed

MAX_OPERATIONS = 2_000_000

_INTRINSICS = buffers.LOWERINGS | variables.LOWERINGS | images.LOWERINGS | subgroups.LOWERINGS | system_values.LOWERINGS

Steps: TypeAlias = Iterator["Steps"]
"""A generator that yields the generators nested in it, so that depth costs no recursion."""


class _JumpTargets(NamedTuple):
    """The loops of the scalar form that the jumps in one of NIR's loops leave."""

    on_break: OpenLoop
    on_continue: OpenLoop | None = None
    """Only a loop with a continue construct has one."""


@define(eq=False)
class _Activation:
    """A function that is being translated, for one call."""

    instance: FunctionInstance
    arguments: Sources
    variable_offsets: dict[Variable, int] = Factory(dict)
    phi_cells: dict[Phi, list[list[Cell]]] = Factory(dict)
    outgoing: dict[Block, list[tuple[Phi, Src]]] = Factory(dict)
    """What each block hands to the phis after it."""
    on_return: OpenLoop | None = None
    loops: list[_JumpTargets] = Factory(list)


class Translator:
    def __init__(self, shader: Shader, ctx: Context, values: Values) -> None:
        self.problems: Problems = {}
        self._shader = shader
        self._ctx = ctx
        self._builder = ctx.builder
        self._values = values
        self._loops = LoopStack(ctx.builder)
        self._poison = Poison(ctx, shader, values)
        self._global_offsets: dict[Variable, int] = {}
        self._calls: list[_Activation] = []

    def run(self, entry: Function) -> FunctionInstance:
        ctx, instance = self._ctx, FunctionInstance(entry)
        ctx.private_base = self._builder.add("private_base", ctx.lane().value, bits=32)
        used = _used_variables(self._shader)
        for variable in self._shader.variables:
            if variable.mode in pointers.SPACES and variable in used:
                self._global_offsets[variable] = self._declare(variable, instance)
        stack = [self._function(instance, ())]
        while stack:
            nested = next(stack[-1], None)
            if nested is None:
                stack.pop()
            else:
                stack.append(nested)
        # Only now is it known how much private memory each lane has.
        ctx.private_base.args += (self._builder.const(ctx.private.size),)
        return instance

    def _declare(self, variable: Variable, instance: FunctionInstance) -> int:
        try:
            offset = variables.reserve_variable(self._ctx, variable)
        except LayoutError as error:
            raise UnsupportedError(str(error)) from None
        instance.variables.append((variable, offset))
        if variable.initializer is not None:
            try:
                variables.initialize(self._ctx, variable, offset)
            except UnsupportedError as error:
                self.problems[variable] = str(error)
        return offset

    def _function(self, instance: FunctionInstance, arguments: Sources) -> Steps:
        function, call = instance.function, _Activation(instance, arguments)
        self._values.enter(instance)
        call.variable_offsets = {variable: self._declare(variable, instance) for variable in function.variables}
        for variable, offset in call.variable_offsets.items():
            if variable.initializer is None and any(caller.loops for caller in self._calls):
                self._values.renew(offset, self._ctx.layouts.of(variable.mode).size(variable.type))
        merging_phis = (phi for block in function.blocks() for phi in block.phis if len(phi.srcs) > 1)
        for phi in merging_phis:
            for src in phi.srcs:
                call.outgoing.setdefault(src.pred, []).append((phi, src))
        is_entry = not self._calls
        halts = is_entry and any(_blocks_ending_in("halt", other) for other in self._shader.impls)
        returns_early = _blocks_ending_in("return", function) - {function.body[-1]}
        if halts or returns_early:
            call.on_return = self._loops.open()
        self._calls.append(call)
        yield self._body(function.body, None)
        self._calls.pop()
        self._poison.forget_phis(list(call.phi_cells))
        self._values.begin_block(None)
        if call.on_return:
            self._loops.close_after_one_round()
        self._values.leave()

    def _body(self, nodes: Sequence[CFNode], join: Value | None) -> Steps:
        """`join` is the marker whose uniformity decides that of the phis in the first block."""
        for position, node in enumerate(nodes):
            if isinstance(node, Block):
                yield self._block(node, join)
            elif isinstance(node, If):
                self._values.begin_statement(node.line)
                self._poison.require_clean([Channel(node.condition.value, 0)])
                condition = b2b(self._values.read(node.condition.value)[0], 1)
                join = self._builder.control(Value("if", (condition.value,)))
                yield self._body(node.then_body, None)
                self._builder.control(Value("else"))
                yield self._body(node.else_body, None)
                self._values.begin_block(nodes[position - 1])
                self._builder.control(Value("endif"))
            else:
                loop = self._loops.open()
                yield self._loop(node, loop, before=nodes[position - 1])
                join = loop.marker

    def _loop(self, node: Loop, loop: OpenLoop, before: CFNode) -> Steps:
        targets, end = self._calls[-1].loops, Value("endloop")
        one_round = self._loops.open() if node.continue_body else None
        targets.append(_JumpTargets(loop, one_round))
        yield self._body(node.body, end)
        if one_round:
            self._values.begin_block(before)
            self._loops.close_after_one_round()
            targets[-1] = _JumpTargets(loop)
            yield self._body(node.continue_body, one_round.marker)
        targets.pop()
        self._values.begin_block(before)
        self._loops.close(end)

    def _block(self, block: Block, join: Value | None) -> Steps:
        self._values.begin_block(block)
        for instr in block:
            self._values.begin_statement(instr.line)
            if isinstance(instr, Call) and self._can_call(instr):
                self._poison.require_clean(consumed(instr))
                callee = FunctionInstance(instr.callee, instr.line)
                self._calls[-1].instance.calls.append(callee)
                yield self._function(callee, [self._values.read(src.value) for src in instr.srcs])
            elif isinstance(instr, Undef):
                self._values.leave_undefined(instr.dest)
            elif not isinstance(instr, Call | Jump):
                self._instruction(instr, join)
        for phi, src in self._calls[-1].outgoing.get(block, ()):
            self._set_phi(phi, self._values.read(src.value))
            self._poison.set_phi(phi, src.value)
        if block.jump:
            self._jump(block.jump)

    def _can_call(self, call: Call) -> bool:
        if len(self._builder.program) > MAX_OPERATIONS:
            raise UnsupportedError(f"inlining its calls takes the shader past {MAX_OPERATIONS:,} operations")
        if call.indirect or not call.callee.body:
            self.problems[call] = "only direct calls of functions that have an `impl` are supported"
        elif any(active.instance.function is call.callee for active in self._calls):
            self.problems[call] = "recursion is not supported"
        return call not in self.problems

    def _jump(self, jump: Jump) -> None:
        call = self._calls[-1]
        if jump.kind in ("return", "halt"):
            ending = call if jump.kind == "return" else self._calls[0]
            if ending.on_return:
                self._loops.leave(ending.on_return)
        elif jump.kind == "break":
            self._loops.leave(call.loops[-1].on_break)
        elif jump.kind != "continue":
            self.problems[jump] = "unstructured control flow is not supported"
        elif target := call.loops[-1].on_continue:
            self._loops.leave(target)
        else:
            self._builder.control(Value("continue"))

    def _cells(self, phi: Phi) -> list[list[Cell]]:
        """For each component: one cell, or two for the halves of a 64-bit integer."""
        cells, bits = self._calls[-1].phi_cells, phi.dest.bit_size
        if phi not in cells:
            sizes = [32]
            if bits == 64:
                sizes = [64] if self._ctx.target.has_doubles and _is_float(phi) else [32, 32]
            cells[phi] = [[Cell(size, boolean=bits == 1) for size in sizes] for _ in range(phi.dest.num_components)]
        return cells[phi]

    def _set_phi(self, phi: Phi, vector: Vector) -> None:
        for number, cells in zip(vector, self._cells(phi), strict=True):
            values = number.words() if len(cells) == 2 else [number.value]
            for cell, value in zip(cells, values, strict=True):
                self._builder.set(cell, value)

    def _get_phi(self, phi: Phi, join: Value | None) -> Vector | None:
        self._poison.get_phi(phi, join)
        if len(phi.srcs) < 2:
            return self._values.read(phi.srcs[0].value) if phi.srcs else None
        alu, bits, result = self._ctx.alu, phi.dest.bit_size, []
        for cells in self._cells(phi):
            for cell in cells:
                cell.join = join
            values = [self._builder.get(cell) for cell in cells]
            result.append(alu.from_words(values, bits) if len(cells) == 2 else alu.number(values[0], bits))
        return result

    def _instruction(self, instr: Instr, join: Value | None) -> None:
        try:
            result = self._get_phi(instr, join) if isinstance(instr, Phi) else self._compute(instr)
        except (UnsupportedError, LayoutError) as error:
            self.problems[instr] = str(error)
            result = None
        if instr.dest is not None:
            self._values.write(instr.dest, result or self._values.zero(instr.dest))

    def _compute(self, instr: Instr) -> Vector | None:
        sources = [self._values.read(src.value) for src in instr.srcs]
        self._poison.spread(instr)
        if isinstance(instr, Alu):
            return self._alu(instr, sources)
        if isinstance(instr, Const):
            return [self._ctx.alu.constant(pattern, instr.dest.bit_size) for pattern in instr.values]
        if isinstance(instr, Deref):
            return [u2u(self._deref(instr, sources), instr.dest.bit_size)] * instr.dest.num_components
        if not isinstance(instr, Intrinsic):
            raise UnsupportedError(f"{type(instr).__name__.lower()} instructions are not supported")
        if instr.op == "load_param":
            return self._parameter(instr)
        if instr.op == "decl_reg":
            return self._declare_register(instr)
        if instr.op not in _INTRINSICS:
            raise UnsupportedError(f"@{instr.op} is not supported")
        ctx = self._ctx
        ctx.skipping = skipping = Skipping(ctx.builder, ctx.alu, instr.dest) if ctx.skips_failed_accesses else None
        try:
            result = _INTRINSICS[instr.op](ctx, instr, sources)
        finally:
            ctx.skipping = None
        return skipping.finish(result) if skipping else result

    def _parameter(self, instr: Intrinsic) -> Vector:
        arguments, index = self._calls[-1].arguments, int_index(instr, "param_idx")
        if index >= len(arguments):
            raise UnsupportedError("the entry point may take no parameters")
        return arguments[index]

    def _declare_register(self, instr: Intrinsic) -> Vector:
        offset = variables.reserve_register(self._ctx, instr)
        if any(caller.loops for caller in self._calls[:-1]):
            self._values.renew(offset, self._ctx.private.size - offset)
        self._calls[-1].instance.registers.append((instr, offset))
        return [self._ctx.alu.constant(offset)]

    def _alu(self, instr: Alu, sources: Sources) -> Vector:
        alu, record, width = self._ctx.controlled, ops.alu(instr.op), instr.dest.num_components
        inputs = record.signature.inputs
        operands = [
            [vector[channel] for channel in src.channels(wanted.components or width)]
            for src, vector, wanted in zip(instr.srcs, sources, inputs, strict=True)
        ]
        if record.kind == "move":
            return [number for operand in operands for number in operand]
        if not any(wanted.components for wanted in inputs):
            return [alu.number(instr.op, *component) for component in zip(*operands, strict=True)]
        result = alu.apply(instr.op, [operand if len(operand) > 1 else operand[0] for operand in operands])
        return [result] * width if isinstance(result, Number) else result

    def _deref(self, deref: Deref, sources: Sources) -> Number:
        variable = deref.var
        if variable is None or deref.kind != "var":
            return pointers.follow(self._ctx, deref, sources)
        offset = self._calls[-1].variable_offsets.get(variable, self._global_offsets.get(variable))
        return pointers.point_at(self._ctx, deref, variable, offset)


def _used_variables(shader: Shader) -> set[Variable | None]:
    return {instr.var for function in shader.impls for instr in function.instructions() if isinstance(instr, Deref)}


def _blocks_ending_in(jump_kind: str, function: Function) -> set[Block]:
    return {block for block in function.blocks() if block.jump and block.jump.kind == jump_kind}


def _is_float(phi: Phi) -> bool:
    neighbours = [use.user for use in phi.dest.uses] + [src.value.instr for src in phi.srcs]
    return any(isinstance(instr, Alu) and instr.op.startswith("f") for instr in neighbours)
