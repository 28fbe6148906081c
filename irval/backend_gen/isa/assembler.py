"""A list of instructions and labels to code."""

from collections.abc import Iterable

from attrs import evolve, frozen

from irval.backend_gen.isa import compaction
from irval.backend_gen.isa.encoder import encode_word
from irval.backend_gen.isa.errors import EncodeError
from irval.backend_gen.isa.instruction import Instruction, Label
from irval.backend_gen.isa.layouts import COMPACT_SIZE, NATIVE_SIZE, native_format
from irval.backend_gen.isa.opcodes import Op
from irval.backend_gen.isa.targets import Target
from irval.errors import require_type


@frozen
class Assembly:
    """The code, unpadded, with the offset of each instruction in order and of each label."""

    code: bytes
    offsets: list[int]
    labels: dict[Label, int]


def assemble(items: Iterable[Instruction | Label], target: Target, compact: bool = False) -> Assembly:
    """The code of a program, with the offset of each instruction and label. A `jip` or `uip` may be a label.

    With `compact`, whatever has an 8-byte form takes it. Jumps stay native, so one pass settles every size.
    """
    require_type("items", items, Iterable, "a list")
    require_type("target", target, Target, "a Target")
    native = native_format(target)
    code = bytearray()
    offsets: list[int] = []
    labels: dict[Label, int] = {}
    jumps: list[tuple[int, Instruction]] = []

    def word_of(index: int, instruction: Instruction) -> int:
        try:
            return encode_word(instruction, native)
        except EncodeError as error:
            raise EncodeError(f"instruction {index} ({instruction.op.mnemonic}): {error}") from None

    def distance(index: int, to: int | Label | None, origin: int) -> int | None:
        if isinstance(to, Label):
            if to not in labels:
                raise EncodeError(f"instruction {index} jumps to a label that is never placed: {to.name!r}")
            return labels[to] - origin
        if compact and to is not None:
            raise EncodeError(f"instruction {index} jumps by a number of bytes, which compaction would change")
        return to

    for item in items:
        if isinstance(item, Label):
            if item in labels:
                raise EncodeError(f"a label is placed twice: {item.name!r}")
            labels[item] = len(code)
            continue
        index = len(offsets)
        offsets.append(len(code))
        if item.jip is not None:
            jumps.append((index, item))
            code += bytes(NATIVE_SIZE)
            continue
        word = word_of(index, item)
        short = compaction.compact(word, target) if compact else None
        code += word.to_bytes(NATIVE_SIZE, "little") if short is None else short.to_bytes(COMPACT_SIZE, "little")

    for index, jump in jumps:
        at = offsets[index]
        origin = 0 if jump.op is Op.CALLA else at
        resolved = evolve(jump, jip=distance(index, jump.jip, origin), uip=distance(index, jump.uip, origin))
        code[at : at + NATIVE_SIZE] = word_of(index, resolved).to_bytes(NATIVE_SIZE, "little")
    return Assembly(bytes(code), offsets, labels)
