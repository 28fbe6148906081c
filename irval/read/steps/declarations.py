"""A step for each kind of declaration. Each function here takes the children of the grammar's rule of its name."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Any

from attrs import astuple

from irval.ir.literals import read_literal
from irval.ir.nodes import Function, Initializer, Param, Register, Variable
from irval.ir.types import PRECISIONS, Type
from irval.read.grammar.trees import LineError, Node
from irval.read.limits import MAX_TYPE_NESTING
from irval.read.steps import operands
from irval.read.steps.line_shapes import Holes, Step

if TYPE_CHECKING:
    from lark import Token

_INTERPOLATION = "INTERP_MODE_"
_MOST_UNKNOWN_WORDS = 8
_QUALIFIERS = {
    *("bindless", "centroid", "sample", "patch", "invariant"),
    *("per_view", "per_primitive", "per_vertex", "ray_query", "fb_fetch_output"),
}
_ACCESS = {"none", "coherent", "restrict", "volatile", "readonly", "writeonly", "reorderable", "speculatable"}
_MODES = {
    *("shader_in", "shader_out", "shader_temp", "function_temp", "uniform", "ubo", "ssbo", "system"),
    *("shared", "global", "generic", "constant", "push_const", "image", "task_payload"),
    *("resource_heap", "sampler_heap", "pixel_local", "pixel_local_in", "pixel_local_out"),
}


def variable(holes: Holes, words: Node, location: Token | None, compact: Token | None, initial: Any) -> Step:
    fields = _declarator(words.children)
    if location is not None:
        slot, *numbers = (item.strip() for item in location[1:-1].split(","))
        fields["location"] = slot
        fields.update(zip(("driver_location", "binding"), map(int, numbers), strict=False))
    fields["compact"] = compact is not None
    if initial is not None:
        fields["initializer"] = _initializer(initial, words.children[0], depth=0)
    _, *values = astuple(Variable(**fields), recurse=False)  # Passing these by name would take twice as long.
    name = holes.name(fields["name"], words.children[-1])
    return lambda builder, parts: builder.declare_variable(Variable(name(parts), *values))


def _declarator(tokens: list[Token]) -> dict[str, Any]:
    """The fields of a `Variable` in `[qualifiers] [mode] [interpolation] [access] [format] [precision] type [name]`.

    Only their order tells these apart: a struct may be called `ssbo`, and a name may be empty or hold spaces.
    """
    words = deque(map(str, tokens))
    fields: dict[str, Any] = {"mode": ""}
    qualifiers = _take_qualifiers_and_mode(words)
    if qualifiers and qualifiers[-1] not in _QUALIFIERS:
        fields["mode"] = qualifiers.pop()
    if words and words[0].startswith(_INTERPOLATION):
        fields["interpolation"] = words.popleft()
    if not words:
        raise LineError.at(tokens[-1], "expected a type and a name after this")

    marks = _take_words_before_type(words)
    type_ = operands.named_type(words.popleft(), tokens[0])
    if marks and marks[-1] in PRECISIONS:
        fields["precision"] = marks.pop()
    if marks and type_.without_array.kind == "image" and marks[-1] not in _ACCESS:
        fields["image_format"] = marks.pop()
    access = tuple(mark for mark in marks if mark != "none")
    return fields | {"name": " ".join(words), "type": type_, "qualifiers": tuple(qualifiers), "access": access}


def _take_qualifiers_and_mode(words: deque[str]) -> list[str]:
    """All words before the interpolation. Hand-written text may have none, and then only known words are taken."""
    has_interpolation = any(word.startswith(_INTERPOLATION) for word in words)
    taken = []
    if has_interpolation:
        while not words[0].startswith(_INTERPOLATION):
            taken.append(words.popleft())
    else:
        while len(words) > 2 and (words[0] in _QUALIFIERS or words[0] in _MODES):
            taken.append(words.popleft())
    return taken


def _take_words_before_type(words: deque[str]) -> list[str]:
    """The access flags, an image's format, the precision, and any word of a later Mesa."""
    taken = []
    while len(words) > 1 and (words[0] in _ACCESS or words[0] in PRECISIONS or "-" in words[0]):
        taken.append(words.popleft())
    type_at = max(len(words) - 2, 0)  # Any word can be a struct's name, so a struct is taken to be the last but one.
    for at, word in enumerate(islice(words, _MOST_UNKNOWN_WORDS)):
        if Type.named(word.partition("[")[0]).kind != "struct":
            type_at = at
            break
    return taken + [words.popleft() for _ in range(type_at)]


def _initializer(node: Node | Token, place: Token, depth: int) -> Initializer:
    if isinstance(node, str):
        return read_literal(str(node))
    if depth > MAX_TYPE_NESTING:
        raise LineError.at(place, f"the initializer nests more than {MAX_TYPE_NESTING} deep, which is irval's limit")
    return tuple(_initializer(child, place, depth + 1) for child in node.children)


def function(_holes: Holes, name: Token, listed: Node | None, *marks: Token) -> Step:
    params = []
    for param in listed.children if listed else ():
        size, label = param.children
        params.append(Param(*operands.size(size), (label or "").strip()))
    # Mesa before 25 prints `(2 params)`. A pointer that is really called `params` has 32 or 64 bits.
    if len(params) == 1 and params[0].name == "params" and params[0].bit_size not in (32, 64):
        params = [Param()] * params[0].bit_size
    flags = tuple(mark[1:-1].strip() for mark in marks)
    return lambda builder, _parts: builder.declare_function(Function(str(name), list(params), flags))


def impl(_holes: Holes, name: Token) -> Step:
    return lambda builder, _parts: builder.open_impl(str(name))


def preamble(_holes: Holes, name: Token) -> Step:
    return lambda builder, _parts: builder.set_preamble(str(name))


def register_decl(holes: Holes, vec: Token, bits: Token, name: Token, length: Token | None) -> Step:
    at, size, array_length = holes.of(name), operands.old_size(vec, bits), int(length or 0)
    if (index := operands.global_index(name)) is not None:
        return lambda builder, _parts: builder.declare_register(
            Register(*size, index, array_length=array_length, is_global=True)
        )
    return lambda builder, parts: builder.declare_register(Register(*size, int(parts[at]), array_length=array_length))


STEPS: dict[str, Callable[..., Step]] = {
    make.__name__: make for make in (variable, function, impl, preamble, register_decl)
}
