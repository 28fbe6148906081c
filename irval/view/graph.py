"""A dump's control flow, as the page draws it. NIR's own nesting gives the layout."""

from __future__ import annotations

from collections.abc import Mapping

from irval.ir import Block, Function, If, Loop, Shader
from irval.ir.cfg import implied_successors
from irval.view.packing import Json


def graphs(shader: Shader, positions: Mapping[int, int]) -> list[Json]:
    """One for each function with a body. `positions` maps a line of the file to its place in the dump."""
    return [_graph(function, positions) for function in shader.impls]


def _graph(function: Function, positions: Mapping[int, int]) -> Json:
    """The nodes are in printed order, and name each other by their places in that list."""
    nodes = [*function.nodes(), function.end_block]
    places = {node: place for place, node in enumerate(nodes)}
    successors = implied_successors(function)

    def describe(node: Block | If | Loop) -> Json:
        if not isinstance(node, Block):
            return {
                "kind": "if" if isinstance(node, If) else "loop",
                "at": positions.get(node.line),
                "bodies": [[places[inner] for inner in body] for body in node.bodies],
            }
        return {
            "kind": "block",
            "at": positions.get(node.line),
            "name": repr(node),
            "code": [positions.get(instr.line) for instr in (node.first, node.last) if instr],
            "jump": node.jump.kind if node.jump else None,
            "to": [places[successor] for successor in successors[node] if successor in places],
        }

    return {
        "name": function.name,
        "at": positions.get(function.impl_line, 0),
        "partial": function.partial,
        "body": [places[node] for node in (*function.body, function.end_block)],
        "nodes": [describe(node) for node in nodes],
    }
