"""Giving a line that only jumps some code of its own, so that a breakpoint there stops just those that reach it.

Intel's compiler folds `return;`, `break;`, `continue;` and `goto` into the branch before them, even when it does not
optimise. It keeps a volatile store, so a debug build gets one in front of each such jump.
"""

import re
from collections.abc import Mapping

from irval.backend_gen.binary.sources import Lines, entry_for
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Function, Instruction, Module, Place

_JUMPS = (Op.Branch, Op.Return)
_FUNCTION_STORAGE = 7
_VOLATILE = 1
# The debugger tells variables apart partly by their sizes, so this one has a size that others seldom have.
_MARKER_BYTES = 7
_WORD = re.compile(r"\s*\w")


def mark_jumps(module: Module, texts: Mapping[str, Lines]) -> None:
    """`texts` is what the module was built from."""
    for function in module.functions:
        marked: dict[Place, Instruction] = {}
        for jump, place, column in _lone_jumps(module, function):
            text = (entry_for(texts, place.file) or {}).get(place.line, "")
            # A jump that the compiler adds is placed at a brace, and one that was written is at a word.
            if _WORD.match(text.encode()[column - 1 :].decode(errors="replace")):
                marked.setdefault(place, jump)
        if marked:
            _store_before(module, function, set(marked.values()))


def _lone_jumps(module: Module, function: Function) -> list[tuple[Instruction, Place, int]]:
    """The jumps on lines that have no other code, each with its column."""
    jumps, has_code, column = [], set(), 0
    for instruction, place in module.placed(function):
        if instruction.opcode == Op.Line:
            column = instruction.operands[2]
        elif place and instruction.opcode in _JUMPS:
            jumps.append((instruction, place, column))
        elif instruction.opcode != Op.ExtInst or module[instruction.type].opcode != Op.TypeVoid:
            has_code.add(place)
    return [(jump, place, column) for jump, place, column in jumps if place not in has_code]


def _store_before(module: Module, function: Function, jumps: set[Instruction]) -> None:
    byte = module.int_type(8)
    array = module.declare(Op.TypeArray, 0, byte, module.constant(module.int_type(32), _MARKER_BYTES))
    to_array, to_byte = (module.declare(Op.TypePointer, 0, _FUNCTION_STORAGE, each) for each in (array, byte))
    marker = module.new(Op.Variable, to_array, _FUNCTION_STORAGE)
    entry = next(each for each in function.body if each.opcode == Op.Label)
    body = []
    for instruction in function.body:
        if instruction in jumps:
            pointer = module.new(Op.Bitcast, to_byte, marker.result)
            body += [pointer, module.new(Op.Store, 0, pointer.result, module.constant(byte, 0), _VOLATILE)]
        body.append(instruction)
        if instruction is entry:
            body.append(marker)
    function.body = body
