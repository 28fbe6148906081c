"""A whole shader, laid out as Mesa lays it out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from irval.errors import require_type
from irval.ir.cfg import number_new
from irval.ir.nodes import Block, CFNode, Function, If, Instr, Loop, Shader, Unparsed
from irval.print.declarations import function_text, register_text, struct_lines, variable_text
from irval.print.instructions import divergence, operand, operation, result

Line = tuple[object | None, str]
"""A line of text, after the node that it shows, if any."""

_BLANK: Line = None, ""
_INDENT = "    "
_SIZE_WIDTH = len("32x16")


class Columns(NamedTuple):
    """Where the instructions of one block have their results and their operations."""

    indent: str
    result_width: int
    padding: str
    """What an instruction without a result has in its place."""

    def line(self, instr: Instr) -> str:
        return self.head(instr) + operation(instr)

    def head(self, instr: Instr) -> str:
        """An instruction's line up to its operation."""
        if instr.dest is None or isinstance(instr, Unparsed):
            return self.indent + self.padding
        size, name = result(instr.dest)
        return f"{self.indent}{size} {name.rjust(self.result_width - len(size) - 1)} = "


Entry = Line | tuple[Instr, Columns]
"""A line, or an instruction that is yet to be printed."""


def to_text(shader: Shader | Function | Instr, annotations: Mapping[object, Sequence[str]] | None = None) -> str:
    """Print a shader, a function or an instruction, valid or not, in current Mesa syntax.

    Values and blocks that have no number are given one. `annotations` maps an instruction, variable, block, if, loop or
    function to notes, which go under it as comments.
    """
    require_type("shader", shader, (Shader, Function, Instr), "a Shader, a Function or an Instr")
    require_type("annotations", annotations, Mapping | None, "a mapping from nodes to lists of notes")
    lines = []
    for node, text in to_lines(shader) if isinstance(shader, Shader) else _part_lines(shader):
        lines.append(text)
        if annotations and node is not None:
            indent = text[: len(text) - len(text.lstrip())]
            lines += [f"{indent}// {line}" for note in annotations.get(node, ()) for line in note.splitlines()]
    return "\n".join(lines) + "\n"


def to_lines(shader: Shader) -> list[Line]:
    """The lines of `to_text`, each with the node that it shows."""
    return [(node, text if isinstance(text, str) else text.line(cast(Instr, node))) for node, text in outline(shader)]


def outline(shader: Shader) -> list[Entry]:
    """As `to_lines`, but the instructions are not printed. That is slow, and a diff shows few of them."""
    lines: list[Entry] = [] if shader.stage is None else [(shader, f"shader: MESA_SHADER_{shader.stage.upper()}")]
    lines += [(None, f"{key}: {value}".rstrip()) for key, value in shader.info.items()]
    lines += [(struct, text) for struct in shader.structs for text in struct_lines(struct)]
    lines += [(variable, variable_text(variable, local=False)) for variable in shader.variables]
    global_registers = (register for function in shader.impls for register in function.registers if register.is_global)
    declarations = {register_text(register): register for register in global_registers}
    lines += [(register, text) for text, register in declarations.items()]
    for function in shader.functions:
        declared = function.params is not None
        if declared:
            lines.append((function, function_text(function)))
        if function.body:
            if lines and lines[-1] != _BLANK:
                lines.append(_BLANK)
            lines += [(None if declared else function, f"impl {function.name} {{"), *_ImplPrinter(function).lines()]
            lines += [(None, "}"), _BLANK]
    return lines[:-1] if lines and lines[-1] == _BLANK else lines


def _part_lines(part: Function | Instr) -> list[Line]:
    if isinstance(part, Function):
        return to_lines(Shader(stage=None, functions=[part]))
    holder: object = part.block
    while isinstance(holder, Block | If | Loop):
        holder = holder.parent
    if isinstance(holder, Function):
        number_new(holder)
    if part.dest is None or isinstance(part, Unparsed):
        return [(part, operation(part))]
    return [(part, f"{' '.join(result(part.dest)).lstrip()} = {operation(part)}")]


class _ImplPrinter:
    def __init__(self, function: Function) -> None:
        number_new(function)
        self.function = function
        results = [instr.dest for instr in function.instructions() if instr.dest is not None]
        name_width = len("%") + max([len(str(value.index)) for value in results], default=1)
        marks_width = len("div ") if any(value.divergent is not None for value in results) else 0
        self.result_width = marks_width + _SIZE_WIDTH + 1 + name_width

    def lines(self) -> Iterator[Entry]:
        function = self.function
        if function.preamble is not None:
            yield None, f"{_INDENT}preamble {function.preamble.name}"
        yield from ((variable, _INDENT + variable_text(variable, local=True)) for variable in function.variables)
        yield from (
            (register, _INDENT + register_text(register)) for register in function.registers if not register.is_global
        )
        pending: list[tuple[CFNode | str, int]] = [(node, 1) for node in reversed(function.body)]
        while pending:
            item, depth = pending.pop()
            indent = _INDENT * depth
            if isinstance(item, str):
                yield None, indent + item
            elif isinstance(item, Block):
                yield from self.block(item, indent)
            else:
                yield item, indent + _opening(item)
                pending += reversed(_contents(item, depth))
        end = function.end_block
        yield end, f"{_INDENT}{divergence(end.divergent)}block {end!r}:"

    def block(self, block: Block, indent: str) -> list[Entry]:
        label = f"{divergence(block.divergent)}block {block!r}:"
        preds, succs = _names(block.preds), _names(block.succs)
        instrs = list(block)
        if not instrs:
            return [(block, f"{indent}{label}  // preds:{preds}, succs:{succs}")]
        has_results = any(instr.dest is not None for instr in instrs)
        padding = " " * (self.result_width + len(" = ")) if has_results else ""
        columns = Columns(indent, self.result_width, padding)
        return [
            (block, f"{indent}{label.ljust(len(padding) - 1)} // preds:{preds}"),
            *[(instr, columns) for instr in instrs],
            (None, f"{indent}{padding}// succs:{succs}"),
        ]


def _names(blocks: Sequence[Block]) -> str:
    return "".join([f" {block!r}" for block in blocks])


def _contents(node: If | Loop, depth: int) -> list[tuple[CFNode | str, int]]:
    """What follows the opening line of an if or a loop: its nodes and braces, each with its depth."""
    first, second = node.bodies
    items: list[tuple[CFNode | str, int]] = [(inner, depth + 1) for inner in first]
    if second:
        items.append(("} else {" if isinstance(node, If) else "} continue {", depth))
        items += [(inner, depth + 1) for inner in second]
    return [*items, ("}", depth)]


def _opening(node: If | Loop) -> str:
    head = f"if {operand(node.condition)}" if isinstance(node, If) else f"{divergence(node.divergent)}loop"
    comment = f"  // {node.control}" if node.control else ""
    return f"{head}{comment} {{"
