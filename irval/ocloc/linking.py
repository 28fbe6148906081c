"""Making one SPIR-V module of several.

ocloc's own linker gives only LLVM bitcode, which irval cannot add its checks to. `spirv-link` garbles debug scopes.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from irval.ocloc.compiler import BuildError
from irval.ocloc.ids import id_positions
from irval.ocloc.opcodes import DebugOp, Decoration, Op
from irval.ocloc.spirv import Instruction, Module, decode_string
from irval.text import printable_line, shown_path

_EXPORT, _IMPORT = 0, 1
_BUILT_IN_PREFIXES = ("_Z", "__", "llvm.", "spirv.")
"""How the names start of the functions and variables that Intel's compiler supplies."""
_ANNOTATIONS = (Op.Name, Op.MemberName, Op.Decorate, Op.MemberDecorate)
_MERGED = (
    Op.Undef,
    Op.String,
    Op.ExtInstImport,
    *range(Op.TypeVoid, Op.TypePipe + 1),
    *range(Op.ConstantTrue, Op.ConstantNull + 1),
)
"""Two of these with the same operands and annotations are one."""
_OTHER_TYPE = "is declared with one type, and defined with another"


class _Unlinkable(Exception):
    """A name, and what is wrong with it."""


def link(path: Path, modules: Sequence[Module]) -> Module:
    """Raises if the result uses something that no module defines, since ocloc would build that without a word."""
    try:
        module = modules[0] if len(modules) == 1 else _resolved(_merged(Module.joined(_renumbered(modules))))
        for _, name in _symbols(module, _IMPORT):
            if not name.startswith(_BUILT_IN_PREFIXES):
                raise _Unlinkable(name, "is used, but is not defined")
    except _Unlinkable as error:
        name, problem = error.args
        raise BuildError(f"{shown_path(path)}: error: `{printable_line(name)}` {problem}") from None
    return module


def _symbols(module: Module, linkage: int) -> Iterator[tuple[int, str]]:
    for each in module.all(Op.Decorate):
        if each.operands[1] == Decoration.LinkageAttributes and each.operands[-1] == linkage:
            yield each.operands[0], decode_string(each.operands[2:-1])


def _renumbered(modules: Sequence[Module]) -> Sequence[Module]:
    """The modules, changed so that no two have an id in common."""
    first = 0
    for module in modules:
        _rename(module, {old: first + old for old in range(1, module.bound)})
        first += module.bound
    return modules


def _rename(module: Module, new: dict[int, int]) -> None:
    for each, positions in [(each, id_positions(module, each)) for each in module.instructions()]:
        _rename_in(each, positions, new)


def _rename_in(instruction: Instruction, positions: list[int], new: dict[int, int]) -> None:
    instruction.type, instruction.result = (new.get(old, old) for old in (instruction.type, instruction.result))
    for at in positions:
        instruction.operands[at] = new.get(instruction.operands[at], instruction.operands[at])


def _merged(module: Module) -> Module:
    """With one of each type and constant, and with one unit of debug information, which is all that ocloc takes."""
    annotations = defaultdict(list)
    for each in module.preamble:
        if each.opcode in _ANNOTATIONS:
            annotations[each.operands[0]].append((each.opcode, *each.operands[1:]))
    firsts: dict[Hashable, int] = {}
    same: dict[int, int] = {}
    for each in module.preamble:
        if each.opcode not in _ANNOTATIONS:
            _rename_in(each, id_positions(module, each), same)
        if each.opcode == Op.ExtInst and each.operands[1] == DebugOp.CompilationUnit:
            identity: Hashable = Op.ExtInst
        elif each.opcode in _MERGED:
            identity = each.opcode, each.type, tuple(each.operands), tuple(annotations[each.result])
        else:
            continue
        if firsts.setdefault(identity, each.result) != each.result:
            same[each.result] = firsts[identity]
    return _replaced(module, same)


def _replaced(module: Module, same: dict[int, int]) -> Module:
    """Without what defines or annotates the keys of `same`. Their uses become uses of the values."""
    module.functions = [each for each in module.functions if each.head.result not in same]
    module.preamble = [
        each
        for each in module.preamble
        if (each.operands[0] if each.opcode in _ANNOTATIONS else each.result) not in same
    ]
    _rename(module, same)
    return Module(module.to_bytes())


def _resolved(module: Module) -> Module:
    """With each import replaced by the export of its name, or else by the first import of that name."""
    defined: dict[str, int] = {}
    for result, name in _symbols(module, _EXPORT):
        if defined.setdefault(name, result) != result:
            raise _Unlinkable(name, "is defined more than once")
    names = dict(_symbols(module, _IMPORT))
    same = {result: defined[name] for result, name in names.items() if defined.setdefault(name, result) != result}
    for result, definition in same.items():
        declared, actual = module[result], module[definition]
        if declared.opcode != actual.opcode or (declared.opcode == Op.Variable and declared.type != actual.type):
            raise _Unlinkable(names[result], _OTHER_TYPE)

    def call_definition(call: Instruction) -> list[Instruction] | None:
        if call.opcode != Op.FunctionCall or call.operands[0] not in same:
            return None
        return _converted_call(module, call, same[call.operands[0]], names[call.operands[0]])

    module.rewrite(call_definition)
    return _replaced(module, same)


def _converted_call(module: Module, call: Instruction, callee: int, name: str) -> list[Instruction]:
    """Two units may give a pointer different types, as when only one of them knows the members of a struct."""
    code: list[Instruction] = []

    def converted(value: int, wanted: int, result: int = 0) -> int:
        given = module[value].type
        if given == wanted:
            return value
        pointers = [module[each] for each in (given, wanted) if module[each].opcode == Op.TypePointer]
        if len(pointers) < 2 or pointers[0].operands[0] != pointers[1].operands[0]:
            raise _Unlinkable(name, _OTHER_TYPE)
        code.append(module.new(Op.Bitcast, wanted, value, result=result))
        return code[-1].result

    returned, *wanted = module[module[callee].operands[1]].operands
    if len(wanted) != len(call.operands[1:]):
        raise _Unlinkable(name, _OTHER_TYPE)
    arguments = list(map(converted, call.operands[1:], wanted))
    code.append(
        module.new(Op.FunctionCall, returned, callee, *arguments, result=call.result if returned == call.type else 0)
    )
    converted(code[-1].result, call.type, call.result)
    return code
