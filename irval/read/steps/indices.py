"""Reading an intrinsic's indices, however a Mesa version spelled them, into typed values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from irval.ir import ops
from irval.ir.index_values import BARE, Flags, IndexValue, typed_index
from irval.ir.indices import PRINTED_NAMES
from irval.read.grammar.trees import LineError
from irval.read.steps.operands import channels

if TYPE_CHECKING:
    from lark import Token

_OWN_NAMES = {printed: name for name, printed in PRINTED_NAMES.items()} | {
    "mem_scope": "memory_scope",  # Mesa 20 and 21.0.
    "exec_scope": "execution_scope",
}
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_IO_SEMANTICS = re.compile(r"(?:io )?(location=.*)")
_FEEDBACK = re.compile(r"(xfb2?) ?\( ?(.*?) ?\)")
_LOOSE_SPACE = re.compile(r" ?([=|]) ?")

# Every Mesa prints these as numbers. Any other text would be taken for an absent index.
_NUMERIC = {
    *("base", "component", "range", "range_base", "align_mul", "align_offset", "offset_shift", "param_idx"),
    *("num_components", "num_array_elems", "bit_size", "cluster_size", "stream_id", "desc_set", "binding"),
}

# Mesa before 23.2 prints these as numbers.
_ACCESS_BITS = {
    "coherent": 1,
    "restrict": 2,
    "volatile": 4,
    "readonly": 16,
    "writeonly": 8,
    "non-uniform": 32,
    "reorderable": 64,
    "non-temporal": 128,
    "include-helpers": 256,
}
_INTERP_MODES = dict(enumerate(("NONE", "SMOOTH", "FLAT", "NOPERSPECTIVE", "EXPLICIT", "COLOR")))


def read_indices(op: str, listed: Sequence[Token], comments: Sequence[Token]) -> dict[str, IndexValue]:
    """The indices in the items in parentheses. Before Mesa 22 those are bare numbers, which comments may explain."""
    if listed and all(_INTEGER.fullmatch(item.strip()) for item in listed):
        if comments:
            return _from_comments(op, comments)
        oldest_first = reversed(ops.intrinsic(op).signatures)
        names = next((each.indices for each in oldest_first if len(each.indices) == len(listed)), None)
        if names is None:
            raise LineError.at(listed[0], "expected a value such as %1, or an index with its name, such as base=0")
        return {name: _from_number(name, int(item)) for name, item in zip(names, listed, strict=True)}
    indices: dict[str, IndexValue] = {}
    for item in listed:
        name, value = _index(item, item)
        if name in indices and value is not BARE:
            raise LineError.at(item, f"the index `{name[:60]}` is given twice")
        indices[name] = value
    return indices


def may_end_in_stray_parenthesis(op: str) -> bool:
    """Whether the intrinsic's only index is one that Mesa leaves out when it has its usual value."""
    return any(signature.indices == ("preamble_class",) for signature in ops.intrinsic(op).signatures)


def _from_comments(op: str, comments: Sequence[Token]) -> dict[str, IndexValue]:
    known = {name for signature in ops.intrinsic(op).signatures for name in signature.indices}
    indices: dict[str, IndexValue] = {}
    for comment in comments:
        name, value = _index(comment[2:-2], comment)
        if name == "type" and name not in known:  # Mesa 20.3 split it in two.
            name = next((split for split in ("src_type", "dest_type") if split in known), name)
        elif name == "src_type" and name in indices and "saturate" in known:  # Mesa 20.3 prints it under this name.
            name = "saturate"
        indices[name] = typed_index(name, value)
    return indices


def _index(text: str, token: Token) -> tuple[str, IndexValue]:
    text = _LOOSE_SPACE.sub(r"\1", " ".join(text.split()))
    if io := _IO_SEMANTICS.fullmatch(text):
        return "io_semantics", typed_index("io_semantics", io[1])
    if feedback := _FEEDBACK.fullmatch(text):
        name = f"io_{feedback[1]}"
        return name, typed_index(name, feedback[2])
    printed, equals, value = text.partition("=")
    if not equals:
        return text, BARE
    if "=" in value or not printed:
        raise LineError.at(token, f"expected one name=value between commas, but found `{text[:60]}`")
    name = _OWN_NAMES.get(printed, printed)
    if _INTEGER.fullmatch(value):
        return name, _from_number(name, int(value))
    if name in _NUMERIC:
        raise LineError.at(token, f"expected a decimal number for {name}, but found `{value[:60]}`")
    if name != "write_mask":
        return name, typed_index(name, value)
    written = channels(value)
    if written is None:
        raise LineError.at(token, f"expected a write mask such as xyz, but found `{value[:60]}`")
    return name, sum(1 << channel for channel in set(written))


def _from_number(name: str, number: int) -> IndexValue:
    if name == "access" and 0 <= number <= sum(_ACCESS_BITS.values()):
        return Flags(tuple(flag for flag, bit in _ACCESS_BITS.items() if number & bit) or ("none",))
    if name == "interp_mode" and number in _INTERP_MODES:
        return f"INTERP_MODE_{_INTERP_MODES[number]}"
    return number
