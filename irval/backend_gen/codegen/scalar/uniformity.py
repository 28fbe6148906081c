"""Finding the values that are the same in every lane that reads them, which the thread can compute just once.

Everything starts out uniform, and variation spreads along the dependences:

- from a value to its users, and to the cells that it is put in;
- from a condition to the cells of the join, and to each loop that it makes some lanes leave or continue;
- from a loop that lanes leave at different times to all that it computes for the code after it.
"""

from __future__ import annotations

from collections import defaultdict

from irval.backend_gen.codegen.scalar.form import LEAVES, Cell, Value, op_set

# These differ by lane, or their instruction has no one-lane form here.
_VARYING = op_set("local_id private_base atomic image_load image_atomic shuffle ffma")
# These give all lanes one result, whatever their arguments.
_FROM_WHOLE_THREAD = op_set("ballot broadcast")

Node = Value | Cell
"""A cell that no operation names stands for a fact about control flow."""


def mark_uniform(program: list[Value]) -> None:
    """Set `uniform` on each value and cell, and `escapes` on each value."""
    graph = _Dependences()
    for value in program:
        graph.add(value)
    pending = graph.varying
    while pending:
        node = pending.pop()
        if node.uniform:
            node.uniform = False
            pending += graph.spreads_to.get(node, ())
    _widen_stored_values(program)


class _Dependences:
    def __init__(self) -> None:
        self.spreads_to: dict[Node, list[Node]] = defaultdict(list)
        self.varying: list[Node] = []
        """Where variation starts."""
        self._loop_around: dict[Value, Value] = {}
        self._open_loops: dict[Value, Cell] = {}
        """From the outermost, each with a node that varies if only some of its lanes `continue`."""
        self._guards: list[Cell] = [Cell()]
        """For each open construct, a node that varies if only some of the innermost loop's lanes get there."""
        self._loop: Value | None = None

    def add(self, value: Value) -> None:
        for arg in value.args:
            if value.op not in _FROM_WHOLE_THREAD:
                self.spreads_to[arg].append(value)
            loop = self._loop_around.get(arg)
            while loop is not None and loop not in self._open_loops:
                arg.escapes = True
                self.spreads_to[loop].append(arg)
                loop = self._loop_around.get(loop)
        if self._loop is not None:
            self._loop_around[value] = self._loop
        if value.op in _VARYING or value.bits == 64 or any(arg.bits == 64 for arg in value.args):
            self.varying.append(value)
        if value.op == "set":
            self.spreads_to[value].append(value.cell)
        elif value.op == "get":
            self._add_get(value, value.cell)
        elif value.op == "part":
            self.spreads_to[value].append(value.args[0])  # One message brings all the parts.
        else:
            self._add_control(value)

    def _add_get(self, value: Value, cell: Cell) -> None:
        self.spreads_to[cell].append(value)
        if cell.join is None:
            self.varying.append(cell)
        else:
            self.spreads_to[cell.join].append(cell)

    def _add_control(self, marker: Value) -> None:
        op, loop = marker.op, self._loop
        if op == "if":
            guard = Cell()
            self.spreads_to[marker].append(guard)
            self.spreads_to[self._guards[-1]].append(guard)
            self._guards.append(guard)
        elif op == "endif":
            self._guards.pop()
        elif op == "loop":
            self._loop = marker
            self._open_loops[marker] = continuing = Cell()
            self.spreads_to[continuing].append(marker)
            self._guards.append(Cell())
        elif op == "break" and loop:
            self.spreads_to[self._guards[-1]].append(loop)
        elif op == "continue" and loop:
            self.spreads_to[self._guards[-1]].append(self._open_loops[loop])
        elif op == "endloop" and loop:
            self._guards.pop()
            self.spreads_to[self._open_loops.pop(loop)].append(marker)
            self._loop = self._loop_around.get(loop)


def _widen_stored_values(program: list[Value]) -> None:
    """A scalar that is only ever copied to all lanes is better computed in them."""
    for value in program:
        sets_vector = value.op == "set" and not value.cell.uniform
        stores = value.op == "store" and value.access.surface.binding is not None
        if sets_vector or stores:
            for arg in value.args:
                if arg.uses == 1 and arg.op not in LEAVES and arg.op != "part":
                    arg.uniform = False
