"""Deep copies of a shader, a function or a region. They keep lines, and whatever is broken stays broken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from attrs import evolve

from irval.errors import require_type
from irval.ir.cfg import results
from irval.ir.nodes import (
    UNNUMBERED,
    Alu,
    Block,
    Call,
    CFNode,
    Const,
    Def,
    Deref,
    Function,
    If,
    Instr,
    Intrinsic,
    Jump,
    Loop,
    ParallelCopy,
    PhiSrc,
    RegisterAccess,
    RegisterRead,
    RegisterWrite,
    Shader,
    Src,
    Tex,
    Variable,
    walk,
)

__all__ = ["Cloner", "clone", "clone_function", "clone_instr", "clone_region"]

AnyDef = TypeVar("AnyDef", bound=Def)
AnySrc = TypeVar("AnySrc", bound=Src)


def clone(shader: Shader) -> Shader:
    """Copy a shader. The copy has the same numbering, and shares only the source text with the original."""
    require_type("shader", shader, Shader, "a Shader")
    return Cloner().shader(shader)


def clone_function(function: Function) -> Function:
    """Copy a function, with its numbering. The copy is in no shader, and uses the original's globals and callees."""
    require_type("function", function, Function, "a Function")
    return Cloner().function(function)


def clone_region(nodes: Sequence[CFNode], values: Mapping[Def, Def] | None = None) -> list[CFNode]:
    """Copy a body for `insert_nodes`, unnumbered.

    The copy reads outside values as the original does, or what `values` maps them to.
    """
    require_type("nodes", nodes, Sequence, "a list")
    return Cloner(values).region(nodes)


def clone_instr(instr: Instr, values: Mapping[Def, Def] | None = None) -> Instr:
    """Copy an instruction, unnumbered and in no block. It reads the same values, or what `values` maps them to."""
    require_type("instr", instr, Instr, "an Instr")
    return Cloner(values).single(instr)


class Cloner:
    """Makes one copy, and tells which node of the copy stands for which of the original.

    Call one of `shader`, `function`, `region` and `single`. Afterwards `values`, `instrs`, `blocks`, `constructs`,
    `variables` and `functions` map each original to its copy.
    """

    def __init__(self, values: Mapping[Def, Def] | None = None) -> None:
        self.values: dict[Def, Def] = dict(values or {})
        self.instrs: dict[Instr, Instr] = {}
        self.blocks: dict[Block, Block] = {}
        self.constructs: dict[If | Loop, If | Loop] = {}
        self.variables: dict[Variable, Variable] = {}
        self.functions: dict[Function, Function] = {}
        # Whether what is met for the first time is copied too, rather than shared.
        self._owns_values = self._owns_globals = False
        self._indirects: list[tuple[Src, Src]] = []

    def shader(self, shader: Shader) -> Shader:
        """Copy as `clone` does."""
        self._owns_globals = True
        variables = [self._variable(variable) for variable in shader.variables]
        functions = [self.function(function) for function in shader.functions]
        return evolve(shader, variables=variables, functions=functions)

    def function(self, function: Function) -> Function:
        """Copy as `clone_function` does."""
        self._owns_values = True
        copy = self._declaration(function)
        copy.variables = [self.variables.setdefault(local, evolve(local)) for local in function.variables]
        copy.registers = [self._value(register) for register in function.registers]
        copy.preamble = function.preamble and self._callee(function.preamble)
        copy.body = self._body(function.body, copy)
        for block in (*function.blocks(), function.end_block):
            self.blocks[block].preds = [self._block(pred) for pred in block.preds]
            self.blocks[block].succs = [self._block(succ) for succ in block.succs]
        return copy

    def region(self, nodes: Sequence[CFNode]) -> list[CFNode]:
        """Copy as `clone_region` does."""
        for node in walk(nodes):
            if isinstance(node, Block):
                self.blocks[node] = Block(line=node.line)
                for instr in node:
                    self._redefine(instr)
        return self._body(nodes, None)

    def single(self, instr: Instr) -> Instr:
        """Copy as `clone_instr` does."""
        self._redefine(instr)
        return self._instr(instr)

    def _redefine(self, instr: Instr) -> None:
        for value in results(instr):
            self.values[value] = Def(value.bit_size, value.num_components, UNNUMBERED, value.divergent)

    def _declaration(self, function: Function) -> Function:
        if function not in self.functions:
            self._owns_values = True
            params = None if function.params is None else list(function.params)
            end = self._block(function.end_block)
            self.functions[function] = evolve(function, params=params, body=[], end_block=end, variables=[])
        return self.functions[function]

    def _callee(self, function: Function) -> Function:
        return self._declaration(function) if self._owns_globals else function

    def _variable(self, variable: Variable) -> Variable:
        if self._owns_globals and variable not in self.variables:
            self.variables[variable] = evolve(variable)
        return self.variables.get(variable, variable)

    def _block(self, block: Block) -> Block:
        if self._owns_values and block not in self.blocks:
            self.blocks[block] = Block(
                block.index,
                divergent=block.divergent,
                line=block.line,
                preds_line=block.preds_line,
                succs_line=block.succs_line,
            )
        return self.blocks.get(block, block)

    def _value(self, value: AnyDef) -> AnyDef:
        copy = self.values.get(value)
        if copy is None:
            if isinstance(value, RegisterRead | RegisterWrite):
                copy = evolve(value, instr=None, uses={}, access=self._access(value.access))
            elif not self._owns_values:
                return value
            elif type(value) is Def:
                copy = Def(value.bit_size, value.num_components, value.index, value.divergent)
            else:
                copy = evolve(value, instr=None, uses={})
            self.values[value] = copy
        return copy  # type: ignore[return-value]  # A copy has the class of its original.

    def _access(self, access: RegisterAccess) -> RegisterAccess:
        copy = RegisterAccess(self._value(access.register), access.offset)
        if access.indirect is not None:
            copy.indirect = self._src(access.indirect)
            self._indirects.append((access.indirect, copy.indirect))
        return copy

    def _src(self, src: AnySrc) -> AnySrc:
        if type(src) is Src:
            return type(src)(self._value(src.value), src.swizzle)
        copy = evolve(src, value=self._value(src.value), user=None)
        if isinstance(copy, PhiSrc):
            copy.pred = self._block(copy.pred)
        return copy

    def _body(self, nodes: Sequence[CFNode], owner: Function | None) -> list[CFNode]:
        top: list[CFNode] = []
        pending: list[tuple[Sequence[CFNode], list[CFNode], Function | If | Loop | None]] = [(nodes, top, owner)]
        while pending:
            originals, copies, parent = pending.pop()
            for node in originals:
                copy: CFNode
                if isinstance(node, Block):
                    copy = self._block(node)
                    for instr in node:
                        copy.insert(self._instr(instr))
                else:
                    copy = self.constructs[node] = self._construct(node)
                    pending += [(old, new, copy) for old, new in zip(node.bodies, copy.bodies, strict=True)]
                copy.parent = parent
                copies.append(copy)
        # A register's index is in no instruction's sources, so inserting the instruction did not register it.
        while self._indirects:
            old, new = self._indirects.pop()
            if old.user is not None:
                user = self.instrs[old.user] if isinstance(old.user, Instr) else self.constructs[old.user]
                assert not isinstance(user, Loop)
                new.attach(user)
        return top

    def _construct(self, node: If | Loop) -> If | Loop:
        if isinstance(node, Loop):
            return Loop(divergent=node.divergent, control=node.control, line=node.line)
        copy = If(self._src(node.condition), control=node.control, line=node.line)
        copy.condition.attach(copy)
        return copy

    def _instr(self, instr: Instr) -> Instr:
        srcs = [self._src(src) for src in instr.srcs]
        copy: Instr
        # The three commonest kinds bypass `evolve`, which is slow.
        if isinstance(instr, Alu):
            copy = Alu(self._value(instr.dest), srcs, instr.op, instr.flags, instr.fp_math, line=instr.line)
        elif isinstance(instr, Const):
            copy = Const(self._value(instr.dest), instr.values, line=instr.line)
        elif isinstance(instr, Intrinsic):
            dest = instr.dest and self._value(instr.dest)
            copy = Intrinsic(dest, srcs, instr.op, dict(instr.indices), line=instr.line)
        else:
            copy = evolve(instr)
            copy.dest = instr.dest and self._value(instr.dest)
            if isinstance(instr.srcs, list):
                copy.srcs = srcs
            self._remap_fields(copy, instr)
        if copy.dest is not None:
            copy.dest.instr = copy
        self.instrs[instr] = copy
        return copy

    def _remap_fields(self, copy: Instr, original: Instr) -> None:
        if isinstance(copy, Deref):
            copy.var, copy.layout = copy.var and self._variable(copy.var), dict(copy.layout)
        elif isinstance(copy, Tex):
            copy.indices = dict(copy.indices)
        elif isinstance(copy, Jump):
            copy.targets = [self._block(target) for target in copy.targets]
        elif isinstance(copy, Call):
            copy.callee = self._callee(copy.callee)
        elif isinstance(copy, ParallelCopy):
            handles = dict(zip(original.srcs, copy.srcs, strict=True))
            copy.targets = [handles[each] if isinstance(each, Src) else self._value(each) for each in copy.targets]
            for value in results(copy):
                value.instr = copy
