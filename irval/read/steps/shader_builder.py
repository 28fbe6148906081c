"""Putting parsed lines together into a shader: nesting, and the names of values, blocks, variables and functions."""

from __future__ import annotations

from irval.errors import InputError
from irval.ir.cfg import implied_successors, predecessors
from irval.ir.nodes import (
    UNNUMBERED,
    Block,
    Call,
    CFNode,
    Def,
    Function,
    If,
    Instr,
    Loop,
    Register,
    Shader,
    Variable,
)
from irval.ir.types import Type
from irval.read.limits import MAX_NESTING


class Misplaced(Exception):
    """A line that is good in itself, but cannot stand where it does."""


class TooDeep(InputError):
    """Control flow nests deeper than the limit."""


class _Values(dict[int, Def]):
    """The latest value of each number. For a new number, indexing gives one that a later line may yet define."""

    def __missing__(self, index: int) -> Def:
        value = self[index] = Def(0, 0, index)
        return value


class ShaderBuilder:
    """Takes a shader's statements in order. Hand-written text may leave out blocks, and this supplies them."""

    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.line = 0
        """The line of the statement being read."""
        self.function: Function | None = None
        """The `impl` that is open."""
        self.block: Block | None = None
        self.values = _Values()
        self._open: list[tuple[Function | If | Loop, list[CFNode]]] = []
        """The constructs whose closing brace is yet to come, outermost first, each with the body being filled."""
        self._latest_impl: Function | None = None
        self._blocks: dict[int, Block] = {}
        self._registers: dict[int, Register] = {}
        self._global_registers: dict[int, Register] = {}
        self._globals: dict[str, Variable] = {}
        self._locals: dict[str, Variable] = {}
        self._undeclared: dict[str, Variable] = {}
        self._without_impl: dict[str, Function] = {}
        self._calls: list[Call] = []
        self._preambles: list[tuple[Function, str]] = []

    # Names

    def define(self, index: int, bit_size: int, num_components: int, divergent: bool | None) -> Def:
        """The result of the statement being read. Uses on earlier lines, as in a phi, already refer to it."""
        value = self.values.get(index)
        if value is None or value.instr is not None:
            value = self.values[index] = Def(bit_size, num_components, index, divergent)
        else:
            value.bit_size, value.num_components, value.divergent = bit_size, num_components, divergent
        return value

    def named_block(self, index: int) -> Block:
        block = self._blocks.get(index)
        if block is None:
            block = self._blocks[index] = Block(index)
        return block

    def register(self, index: int) -> Register:
        if index not in self._registers:
            self._registers[index] = Register(0, 0, index)
        return self._registers[index]

    def global_register(self, index: int) -> Register:
        return self._global_registers.setdefault(index, Register(0, 0, index, is_global=True))

    def variable(self, name: str, type_: Type, mode: str) -> Variable:
        found = self._locals.get(name) or self._globals.get(name) or self._undeclared.get(name)
        if found is None:
            found = self._undeclared[name] = Variable(name, type_, mode)
        return found

    # Declarations

    def declare_variable(self, variable: Variable) -> None:
        variable.line = self.line
        if self.function is None:
            variable.mode = variable.mode or "shader_temp"
            self.shader.variables.append(variable)
            self._globals[variable.name] = variable
        else:
            variable.mode = variable.mode or "function_temp"
            self.function.variables.append(variable)
            self._locals[variable.name] = variable

    def declare_register(self, register: Register) -> None:
        if not register.is_global:
            self._inside("a register").registers.append(register)
        register.line = self.line
        (self._global_registers if register.is_global else self._registers)[register.index] = register

    def declare_function(self, function: Function) -> None:
        self.abandon_impl()
        function.line = self.line
        self.shader.functions.append(function)
        self._without_impl[function.name] = function

    def set_preamble(self, name: str) -> None:
        function = self._inside("a preamble")
        function.preamble_line = self.line
        self._preambles.append((function, name))

    # Instructions

    def current_block(self) -> Block:
        return self.block or self._start(Block(line=self.line))

    def add(self, instr: Instr) -> None:
        instr.line = self.line
        (self.block or self.current_block()).insert(instr)

    def add_call(self, call: Call) -> None:
        """`callee` only names the function until `finish`, since its declaration may be yet to come."""
        self.add(call)
        self._calls.append(call)

    # Nesting

    def open_impl(self, name: str) -> None:
        self.abandon_impl()
        if name not in self._without_impl:
            self.declare_function(Function(name, params=None))
        function = self.function = self._latest_impl = self._without_impl.pop(name)
        function.impl_line = self.line
        function.registers += [register for register in self._global_registers.values() if register.line]
        self._open = [(function, function.body)]
        self.values, self._blocks, self._registers, self._locals = _Values(), {}, {}, {}

    def open_block(self, index: int, divergent: bool | None) -> None:
        block = self._blocks.get(index)
        if block is None or block.parent is not None:
            block = self._blocks[index] = Block(index)
        block.divergent, block.line = divergent, self.line
        self._start(block)

    def open_nested(self, node: If | Loop) -> None:
        self.current_block()
        if len(self._open) > MAX_NESTING:
            raise TooDeep(f"control flow is nested more than {MAX_NESTING:,} deep, which is irval's limit")
        node.parent, body = self._open[-1]
        node.line = self.line
        body.append(node)
        self._open.append((node, node.bodies[0]))
        self.block = None

    def open_second_body(self, kind: type[If | Loop], closes: bool) -> None:
        """`} else {` or `} continue {`; without `closes`, the brace stood on the line before."""
        self._inside("this")
        node: object
        if closes:
            node, body = self._open[-1]
            fits = isinstance(node, kind) and body is node.bodies[0]
        else:
            node = next(reversed(self._open[-1][1]), None)
            fits = isinstance(node, kind) and not node.bodies[1]
        if not fits or not isinstance(node, If | Loop):
            raise Misplaced("this `else` follows no `if`" if kind is If else "this `continue {` follows no `loop`")
        if closes:
            self.current_block()
            self._open.pop()
        self._open.append((node, node.bodies[1]))
        self.block = None

    def close(self) -> None:
        function = self._inside("`}`")
        self.current_block()
        self._open.pop()
        self.block = None
        if not self._open:
            self._finish_impl(function)

    def abandon_impl(self) -> None:
        """End an `impl` whose closing braces never came."""
        if self.function is not None:
            self.function.partial = True
        while self._open:
            self.close()

    def mark_partial(self) -> None:
        """Record that lines of the latest `impl` were lost, so that rules about its structure are skipped."""
        if self._latest_impl is not None:
            self._latest_impl.partial = True

    def finish(self) -> list[tuple[str, int]]:
        """Tie calls and preambles to functions. Returns the names that nothing declares, each with its line."""
        self.abandon_impl()
        by_name: dict[str, list[Function]] = {}
        for function in self.shader.functions:
            by_name.setdefault(function.name, []).append(function)
        missing = []

        def candidates(name: str, line: int) -> list[Function]:
            if name not in by_name:
                by_name[name] = [Function(name, params=None)]
                missing.append((name, line))
            return by_name[name]

        for function, name in self._preambles:
            function.preamble = candidates(name, function.preamble_line)[0]
        overloads = {(each.name, _sizes(each)): each for each in reversed(self.shader.functions)}
        for call in self._calls:
            sizes = tuple((arg.value.bit_size, arg.value.num_components) for arg in call.args)
            name = call.callee.name
            unknown_sizes = ((0, 0),) * len(sizes)  # Mesa before 25 prints only how many parameters there are.
            overload = overloads.get((name, sizes)) or overloads.get((name, unknown_sizes))
            call.callee = overload or candidates(name, call.line)[0]
        return missing

    def _inside(self, what: str) -> Function:
        """The open `impl`. Raises `Misplaced`, which names `what`, if there is none."""
        if self.function is None:
            raise Misplaced(f"{what} stands outside any `impl`; is there a `}}` too many above it?")
        return self.function

    def _start(self, block: Block) -> Block:
        self._inside("this")
        block.parent, body = self._open[-1]
        body.append(block)
        self.block = block
        return block

    def _finish_impl(self, function: Function) -> None:
        self.function, self._locals = None, {}
        for node in function.nodes():
            if isinstance(node, If) and not node.else_body:
                node.else_body.append(Block(parent=node, line=node.line))
        _take_end_block(function, self.line)
        blocks = [*function.blocks(), function.end_block]
        if not all(block.succs_line for block in blocks[:-1]):
            for block, successors in implied_successors(function).items():
                if not block.succs_line:
                    block.succs = successors
        for block, preds in predecessors(blocks, {block: block.succs for block in blocks}).items():
            if not block.preds_line:
                block.preds = preds
        if any(block.index == UNNUMBERED for block in blocks):
            _number_supplied(blocks, taken=set(self._blocks))


def _sizes(function: Function) -> tuple[tuple[int, int], ...]:
    return tuple((param.bit_size, param.num_components) for param in function.params or ())


def _take_end_block(function: Function, closing_line: int) -> None:
    """Mesa prints the end block like any other, but empty, with no successors, and straight after another block."""
    body = function.body
    last = body[-1]
    assert isinstance(last, Block)
    if len(body) > 1 and isinstance(body[-2], Block) and last.first is None and not last.succs:
        function.end_block = last
        body.pop()
        return
    if len(last.succs) == 1 and last.succs[0].parent is None:
        function.end_block = last.succs[0]
    function.end_block.parent, function.end_block.line = function, closing_line


def _number_supplied(blocks: list[Block], taken: set[int]) -> None:
    """Give each block that the text left out the lowest number that the text does not name."""
    free = (index for index in range(len(blocks) + len(taken)) if index not in taken)
    for block in blocks:
        if block.index == UNNUMBERED:
            block.index = next(free)
