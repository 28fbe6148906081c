"""Which lines a pass added, changed, moved or removed, and which of those ran.

A pass in Python edits a copy in place, so each node of the copy is known by the node that it was copied from. A pass
in Mesa gives a new text, whose nodes are matched with the old ones as in a diff.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TypeAlias

from attrs import Factory, fields, frozen

from irval.interp.equivalence.verdicts import NoDifference
from irval.ir import Block, CFNode, Const, Function, If, Instr, Intrinsic, Loop, Phi, Shader, Src, Undef
from irval.ir.clone import Cloner
from irval.ir.effects import can_remove
from irval.ir.index_defaults import telling_indices
from irval.ir.rewrite import block_of, constant, first_block, neighbour
from irval.passes.pipeline import optimize
from irval.print.diff.pairing import Pairing
from irval.print.diff.rows import rows_of
from irval.print.printer import to_lines

Node: TypeAlias = Instr | If
Origins: TypeAlias = Mapping[object, object]
"""For each part of a copy, the part of the original."""

_LINKS = {"dest", "srcs", "line", "block", "prev", "next", "targets"}
_LINES_AROUND = 2
_MOST_LINES = 60


@frozen
class Reach:
    """The lines that a pass touched. A removed one belongs to the first shader, and any other to the second."""

    touched: Sequence[Node] = Factory(list)
    unreached: Sequence[Node] = Factory(list)
    dropped: int = 0
    """How many launches showed nothing."""
    cut_off: Sequence[Instr] = Factory(list)
    """The effects of the first shader that never ran, and that no input can reach after the pass."""


def origins_of(cloner: Cloner) -> Origins:
    kinds = cloner.values, cloner.instrs, cloner.blocks, cloner.constructs, cloner.variables, cloner.functions
    return {copy: original for copies in kinds for original, copy in copies.items()}


def origins_by_text(before: Shader, after: Shader) -> Origins:
    old_rows, new_rows = rows_of(before, header=False), rows_of(after, header=False)
    by_name = {function.name: function for function in before.functions}
    origins: dict[object, object] = {each: by_name[each.name] for each in after.functions if each.name in by_name}
    partners = Pairing(old_rows, new_rows).to_old
    for position, new in enumerate(new_rows):
        if position in partners:
            old = old_rows[partners[position]]
            origins.update(zip((new.node, *new.defines), (old.node, *old.defines), strict=True))
    return origins


def _touched(before: Shader, after: Shader, origins: Origins) -> list[Node]:
    """Constants are left out, since the lines that read them count."""
    kept = {origins[node]: node for body in _bodies(after) for node in _contents(body) if node in origins}
    old_places, new_places = _places(before, kept), _places(after, set(kept.values()))
    found: list[Node] = []
    for node, place in new_places.items():
        original = origins.get(node)
        is_same = (
            isinstance(original, Instr | If)
            and old_places.get(original) == tuple(origins.get(part, part) for part in place)
            and _meaning(original, {}) == _meaning(node, origins)
        )
        if not is_same and not isinstance(node, Const | Undef | Loop):
            found.append(node)
    # What lay in a branch that is gone whole counts as `cut_off` instead.
    holders = {*kept, *(origins.get(function) for function in after.impls)}
    for node, (holder, *_) in old_places.items():
        if isinstance(node, Instr) and node not in kept and holder in holders and not can_remove(node):
            found.append(node)
    return found


def reach(before: Shader, after: Shader, origins: Origins, verdicts: Sequence[NoDifference]) -> Reach:
    ran: set[Block] = set()
    for verdict in verdicts:
        for shader, coverage in ((before, verdict.before), (after, verdict.after)):
            blocks = [block for function in shader.impls for block in function.blocks()]
            ran.update(block for block, has_run in zip(blocks, coverage.blocks, strict=True) if has_run)
    live = _reachable(before, by_constants=True) | _reachable(after, by_constants=False)
    nodes = [node for node in _touched(before, after, origins) if _block(node) in live]
    possible = _reachable(after, by_constants=True)
    unreached = [node for node in nodes if _block(node) not in ran or _new_edges(node, origins) & (possible - ran)]
    remaining = {origins.get(instr) for block in possible for instr in block}
    cut_off = [instr for instr in _effects(before, after, origins) if instr.block not in ran and instr not in remaining]
    return Reach(nodes, unreached, sum(each.dropped for each in verdicts), cut_off)


def _effects(before: Shader, after: Shader, origins: Origins) -> Iterator[Instr]:
    """Those of the first shader. A function that is gone does not count: it was inlined, or nothing called it."""
    kept = {origins.get(function) for function in after.impls}
    for function in before.impls:
        if function in kept:
            yield from (instr for instr in function.instructions() if not can_remove(instr))


def not_known_dead(shader: Shader, instrs: Sequence[Instr]) -> list[Instr]:
    """Those that irval's own optimiser would keep."""
    if not instrs:
        return []
    cloner = Cloner()
    copy = cloner.shader(shader)
    optimize(copy)
    kept = {instr for block in _reachable(copy, by_constants=True) for instr in block}
    return [instr for instr in instrs if cloner.instrs[instr] in kept]


def _new_edges(node: Node, origins: Origins) -> set[Block]:
    """The blocks from which a phi now takes another value. That change runs only if control comes from there."""
    if not isinstance(node, Phi):
        return set()
    original = origins.get(node)
    old = [(src.pred, _operand(src, {})) for src in original.srcs] if isinstance(original, Phi) else []
    return {src.pred for src in node.srcs if (origins.get(src.pred), _operand(src, origins)) not in old}


def _block(node: Node) -> Block:
    return neighbour(node, -1) if isinstance(node, If) else block_of(node)


def _reachable(shader: Shader, by_constants: bool) -> set[Block]:
    """No input can be asked for that runs any other block, such as one that follows a jump.

    `by_constants` follows only the live arm of an `if` on a constant. A pass may remove what lies in the other.
    """
    known = {
        neighbour(node, -1): [first_block(node.bodies[not value[0]])]
        for function in (shader.impls if by_constants else ())
        for node in function.nodes()
        if isinstance(node, If) and (value := constant(node.condition))
    }
    found: set[Block] = set()
    pending = [first_block(function.body) for function in shader.impls]
    while pending:
        if (block := pending.pop()) not in found:
            found.add(block)
            pending += known.get(block, block.succs)
    return found


def listing(before: Shader, after: Shader, nodes: Collection[Node]) -> str:
    """These lines of either shader, marked, with a few around them."""
    parts, marked = [], set(nodes)
    for title, shader, mark in (("After the pass:", after, "never ran"), ("Before it:", before, "removed; never ran")):
        lines = to_lines(shader)
        places = [at for at, (node, _) in enumerate(lines) if node in marked]
        shown = {near for at in places for near in range(at - _LINES_AROUND - 1, at + _LINES_AROUND)}
        rows = []
        for at, (node, text) in enumerate(lines):
            if at in shown:
                rows.append(f"{text}  <-- {mark}" if node in marked else text)
            elif at - 1 in shown:
                rows.append("    ...")
        if rows:
            parts.append("\n".join([title, *rows[:_MOST_LINES], *["    ..."] * (len(rows) > _MOST_LINES)]))
    return "\n\n".join(parts)


def _bodies(shader: Shader) -> Iterator[Sequence[CFNode]]:
    for function in shader.impls:
        yield function.body
        yield from (body for node in function.nodes() if not isinstance(node, Block) for body in node.bodies if body)


def _contents(body: Sequence[CFNode]) -> Iterator[Node | Loop]:
    for node in body:
        yield from node if isinstance(node, Block) else [node]


def _places(shader: Shader, kept: Collection[object]) -> dict[Node | Loop, tuple[object, ...]]:
    """What holds each node, in which arm, and the last kept effect before it. Blocks split and merge, unlike these."""
    places: dict[Node | Loop, tuple[object, ...]] = {}
    for body in _bodies(shader):
        holder, previous = body[0].parent, None
        is_first_arm = isinstance(holder, Function | None) or body is holder.bodies[0]
        for node in _contents(body):
            places[node] = holder, is_first_arm, previous
            if node in kept and not (isinstance(node, Instr) and can_remove(node)):
                previous = node
    return places


def _meaning(node: Node | Loop, origins: Origins) -> object:
    """All that a line says, in terms of the original's parts."""
    if not isinstance(node, Instr):
        return isinstance(node, If) and _operand(node.condition, origins)
    said = {field.name: getattr(node, field.name) for field in fields(type(node)) if field.name not in _LINKS}
    if isinstance(node, Intrinsic):  # Mesa prints the defaults that a test may leave out.
        said["indices"] = telling_indices(node)
    own = [origins.get(part, part) if getattr(part, "__hash__", None) else part for part in said.values()]
    size = node.dest and (node.dest.bit_size, node.dest.num_components)
    return own, size, [_operand(src, origins) for src in node.srcs]


def _operand(src: Src, origins: Origins) -> object:
    maker = src.value.instr
    return origins.get(src.value, src.value), src.swizzle, isinstance(maker, Const) and maker.values
