"""A whole piece of code as assembly, with labels, offsets and the caller's notes."""

from collections.abc import Mapping, Sequence

from irval.backend_gen.isa.decoder import Code, decode_all
from irval.backend_gen.isa.instruction import Decoded, Undecodable
from irval.backend_gen.isa.layouts import COMPACT_SIZE
from irval.backend_gen.isa.syntax import format_instruction, jump_targets, label_at
from irval.backend_gen.isa.targets import Target
from irval.errors import InputError, require_type
from irval.text import printable

MAX_CODE_BYTES = 8 << 20


def comment(text: str) -> str:
    """`text` as comment lines, which can neither assemble nor drive a terminal."""
    return "\n".join(f"// {line}".rstrip() for line in printable(text).split("\n"))


def disassemble(code: Code, target: Target, notes: Mapping[int, Sequence[str]] | None = None) -> str:
    """The code as a listing that iga64 assembles. Bytes that are no instruction appear as `illegal`, with a comment.

    Each of `notes` becomes a comment above the instruction that holds the byte at its offset.
    """
    require_type("code", code, Code, "bytes, a bytearray or a memoryview")
    require_type("target", target, Target, "a Target")
    if len(code) > MAX_CODE_BYTES:
        limit = f"{MAX_CODE_BYTES >> 20} MiB"
        raise InputError(f"{len(code)} bytes of code are more than can be listed; the limit is {limit}")
    items = decode_all(code, target)
    starts = {item.offset for item in items} | {len(code)}
    landings = {
        landing
        for item in items
        if isinstance(item, Decoded)
        for landing in jump_targets(item.instruction, target, item.offset)
    }
    lines = []
    for item in items:
        if item.offset in landings:
            lines.append(f"{label_at(item.offset)}:")
        if notes:
            for at in range(item.offset, item.offset + item.size):
                lines += map(comment, notes.get(at, ()))
        lines.append(f"/* {item.offset:04x} */ {_line(item, code, target, starts)}")
    if len(code) in landings:
        lines.append(f"{label_at(len(code))}:")
    return "".join(f"{line}\n" for line in lines)


def _line(item: Decoded | Undecodable, code: Code, target: Target, starts: set[int]) -> str:
    if isinstance(item, Undecodable):
        raw = bytes(code[item.offset : item.offset + item.size]).hex(" ")
        return f"{'':<12}illegal  // undecodable bytes {raw}: {item.reason}"
    line = format_instruction(item.instruction, target, item.offset, item.size == COMPACT_SIZE)
    if not starts.issuperset(jump_targets(item.instruction, target, item.offset)):
        line += "  // no instruction starts where this jump lands"
    return line
