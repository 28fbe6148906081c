"""Which values are the same in every lane that reads them, and can so be computed once for the thread.

Everything starts out uniform, and variation spreads along the dependences:

- from a value to its users, and to the cells that it is put in;
- from a condition to the cells of the join, and to each loop that it makes some lanes leave or continue;
- from a loop that lanes leave at different times to all that it computes for the code after it.
"""

from __future__ import annotations

from collections import defaultdict

from irval.backend_gen.codegen.scalar.form import LEAVES, Cell, Value, names

# These differ by lane, or their instruction has no one-lane form here.
_VARYING = names("local_id private_base atomic image_load image_atomic shuffle ffma")
_FROM_WHOLE_THREAD = frozenset({"ballot", "broadcast"})

Node = Value | Cell


def mark_uniform(program: list[Value]) -> None:
    spreads_to: dict[Node, list[Node]] = defaultdict(list)
    pending: list[Node] = []
    loops: list[Value] = []
    open_loops: set[Value] = set()
    # The loop around each value and loop.
    loop_of: dict[Value, Value] = {}
    # For each open construct: a node that varies if only some of the innermost loop's lanes get here.
    guards: list[Node] = [Cell()]
    continues: dict[Value, Cell] = {}
    for value in program:
        op = value.op
        for arg in value.args:
            if op not in _FROM_WHOLE_THREAD:
                spreads_to[arg].append(value)
            loop = loop_of.get(arg)
            while loop is not None and loop not in open_loops:
                arg.escapes = True
                spreads_to[loop].append(arg)
                loop = loop_of.get(loop)
        if loops:
            loop_of[value] = loops[-1]
        if op in _VARYING or value.bits == 64 or any(arg.bits == 64 for arg in value.args):
            pending.append(value)
        if op == "set":
            spreads_to[value].append(value.attr)
        elif op == "get":
            spreads_to[value.attr].append(value)
            if value.attr.join is None:
                pending.append(value.attr)
            else:
                spreads_to[value.attr.join].append(value.attr)
        elif op == "part":
            spreads_to[value].append(value.args[0])  # One message brings all the parts.
        elif op == "if":
            spreads_to[value].append(guard := Cell())
            spreads_to[guards[-1]].append(guard)
            guards.append(guard)
        elif op == "loop":
            loops.append(value)
            open_loops.add(value)
            guards.append(Cell())
            spreads_to[continues.setdefault(value, Cell())].append(value)
        elif op in ("break", "continue"):
            spreads_to[guards[-1]].append(loops[-1] if op == "break" else continues[loops[-1]])
        elif op in ("endif", "endloop"):
            guards.pop()
            if op == "endloop":
                spreads_to[continues[loops[-1]]].append(value)
                open_loops.remove(loops.pop())
    while pending:
        node = pending.pop()
        if node.uniform:
            node.uniform = False
            pending += spreads_to.get(node, ())
    _widen_stored_values(program)


def _widen_stored_values(program: list[Value]) -> None:
    """A scalar that is only ever copied to all lanes is better computed in them."""
    for value in program:
        if (value.op == "set" and not value.attr.uniform) or (
            value.op == "store" and value.attr.surface.binding is not None
        ):
            for arg in value.args:
                if arg.uses == 1 and arg.op not in LEAVES and arg.op != "part":
                    arg.uniform = False
