"""Function inlining."""

from __future__ import annotations

from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import count

from attrs import evolve, frozen

from irval.errors import InputError
from irval.ir import Alu, Call, Function, Intrinsic, Shader, Src, Variable
from irval.ir.builder import Builder
from irval.ir.clone import Cloner
from irval.ir.indices import int_index
from irval.ir.inlined import CallSite, InlinedLine
from irval.ir.rewrite import Cursor, insert_nodes, last_block, move
from irval.passes.base import ShaderPass
from irval.passes.jumps import LowerReturns, is_unstructured


@frozen
class InlineFunctions(ShaderPass):
    """Inline every direct call, then drop the functions that are no longer called, unless exported.

    Calls stay if they may reach recursion, or if either function has gotos, or the callee has no body.
    """

    limit: int = 1_000_000
    """The most instructions that inlining may add."""

    def apply(self, shader: Shader) -> bool:
        if len(shader.functions) < 2:
            return False
        calls = {function: _calls(function) for function in shader.impls}
        sizes = _inlined_sizes(calls)
        inlinable: set[Function] = set()
        for function, made in calls.items():
            if not is_unstructured(function):
                inlinable.update(call.callee for call in made if not call.indirect and call.callee in sizes)
        if not inlinable:
            return False
        needed = _needed_anyway(shader, calls)
        kept = [function for function in shader.functions if function not in inlinable or function in needed]
        callers = [function for function in kept if function.body and not is_unstructured(function)]
        added = sum(sizes.get(call.callee, 0) for function in callers for call in calls[function])
        if added > self.limit:
            raise InputError(f"inlining would add more than {self.limit:,} instructions")
        templates = {function: _Template(function) for function in calls if function in inlinable}
        for function in callers:
            names = _Names(shader, function)
            # Last call first, so that splitting a block never moves an instruction twice.
            pending = list(calls[function])
            while pending:
                call = pending.pop()
                if not call.indirect and call.callee in templates:
                    pending += templates[call.callee].inline(call, function, names)
        shader.functions = kept
        return True


def _calls(function: Function) -> list[Call]:
    return [instr for instr in function.instructions() if isinstance(instr, Call)]


def _inlined_sizes(calls: dict[Function, list[Call]]) -> dict[Function, int]:
    """How many instructions each function that can be inlined brings along."""
    order: TopologicalSorter[Function] = TopologicalSorter()
    for function, made in calls.items():
        order.add(function, *[call.callee for call in made if not call.indirect])
    with suppress(CycleError):  # The sorter still yields every function that reaches no cycle.
        order.prepare()
    sizes: dict[Function, int] = {}
    while ready := order.get_ready():
        for function in ready:
            if function.body and not is_unstructured(function):
                own = sum(1 for _ in function.instructions())
                sizes[function] = own + sum(sizes.get(call.callee, 0) for call in calls[function])
        order.done(*ready)
    return sizes


def _needed_anyway(shader: Shader, calls: dict[Function, list[Call]]) -> set[Function]:
    """The functions that must stay although calls to them are inlined."""
    if any(call.indirect for found in calls.values() for call in found):
        return set(shader.functions)
    entrypoint = shader.entrypoint
    needed = set()
    for function in shader.functions:
        if function is entrypoint or "entrypoint" in function.flags or "exported" in function.flags:
            needed.add(function)
        if function.preamble is not None:
            needed.add(function.preamble)
        if function in calls and is_unstructured(function):
            needed.update(call.callee for call in calls[function])
    return needed


class _Names:
    """Declares variables in a function, each under a name of its own, as the printed form needs."""

    def __init__(self, shader: Shader, function: Function) -> None:
        self.function = function
        self.taken = {variable.name for variable in (*shader.variables, *function.variables)}
        self.suffixes = count()

    def declare(self, variable: Variable) -> Variable:
        stem = variable.name.partition("#")[0]
        while variable.name in self.taken:
            variable.name = f"{stem}#{next(self.suffixes)}"
        self.taken.add(variable.name)
        self.function.variables.append(variable)
        return variable


class _Template:
    """A callee with its returns lowered, to be copied for each call."""

    def __init__(self, callee: Function) -> None:
        self.callee = callee
        cloner = Cloner()
        self.function = cloner.function(callee)
        self.locals = {local: cloner.variables[local] for local in callee.variables}
        LowerReturns().run(self.function)

    def inline(self, call: Call, caller: Function, names: _Names) -> list[Call]:
        """Replace a call with the body, and return the calls that the body makes."""
        site = CallSite(self.callee, call.line, {})
        cloner = Cloner()
        for original, local in self.locals.items():
            copy = names.declare(evolve(local, initializer=None))
            site.variables[original] = copy
            cloner.variables[local] = copy
            if local.initializer is not None:
                # An initializer takes effect on each call, not once when the caller starts.
                b = Builder.before(call)
                b.effect("copy_deref", b.deref(copy), b.deref(names.declare(evolve(local))))
        body = cloner.region(self.function.body)
        for copies in (cloner.instrs.items(), cloner.blocks.items(), cloner.constructs.items()):
            for node, node_copy in copies:
                node_copy.line = InlinedLine.of(node, site)
        # A final `halt` would have to end the caller's block. An if that is always taken gives it one of its own.
        if last_block(body).jump is None:
            insert_nodes(Cursor.before(call), body)
        else:
            b = Builder.before(call)
            with b.if_(True):
                insert_nodes(b.cursor, body)
        for instr in cloner.instrs.values():
            if not isinstance(instr, Intrinsic) or instr.dest is None:
                continue
            if instr.op == "load_param":
                argument = call.args[int_index(instr, "param_idx")].value
                Builder.before(instr).insert(Alu(instr.dest, [Src(argument)], "mov"))
                instr.remove()
            elif instr.op == "decl_reg":
                move(instr, Cursor.at_start(caller))
        call.remove()
        copied = [cloner.instrs[instr] for instr in self.function.instructions()]
        return [instr for instr in copied if isinstance(instr, Call)]
