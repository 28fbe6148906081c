"""Narrowing accesses to the components of a vector that the source names.

For `p->x = 1` the front end loads the whole vector and stores it back. That would race with another work item's `p->y`.
"""

from collections import defaultdict

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.regions import storage_class
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Function, Instruction

_SHARED = (StorageClass.Workgroup, StorageClass.CrossWorkgroup, StorageClass.Generic)
_WITH_LITERALS = (Op.CompositeInsert, Op.VectorShuffle, Op.Store)
"""Only their first two operands are ids."""


def narrow_accesses(build: Builder, function: Function) -> None:
    users: dict[int, list[Instruction]] = defaultdict(list)
    for instruction in function.body:
        for operand in set(instruction.operands[:2] if instruction.opcode in _WITH_LITERALS else instruction.operands):
            users[operand].append(instruction)
    code: dict[Instruction, list[Instruction]] = {}
    for load in (each for each in function.body if _is_shared_vector_load(build, each)):
        reads = [_components_read(build, load, user) for user in users[load.result]]
        if (store := _store_back(load, users)) and (unchanged := reads[0]):
            code[load], code[store] = _load(build, load, set()), _store(build, store, unchanged)
        elif reads and None not in reads:
            code[load] = _load(build, load, set().union(*filter(None, reads)))
    function.body = [new for each in function.body for new in code.get(each, [each])]


def _is_shared_vector_load(build: Builder, load: Instruction) -> bool:
    return (
        load.opcode == Op.Load
        and build.module.length(load.type) > 1
        and storage_class(build, load.operands[0]) in _SHARED
    )


def _components_read(build: Builder, load: Instruction, user: Instruction) -> set[int] | None:
    """None if the user may need them all."""
    length = build.module.length(load.type)
    match user.opcode, user.operands:
        case Op.CompositeExtract, [load.result, index] if index < length:
            return {index}
        case Op.CompositeInsert, [_, load.result, index] if index < length:
            return set(range(length)) - {index}
        case Op.VectorShuffle, [load.result, second, *picks] if second != load.result:
            return {pick for pick in picks if pick < length}
    return None


def _store_back(load: Instruction, users: dict[int, list[Instruction]]) -> Instruction | None:
    """The store that puts the loaded vector back, with some components replaced, if that is all that it is used for."""
    match users[load.result]:
        case [Instruction(opcode=Op.CompositeInsert | Op.VectorShuffle) as edit]:
            match users[edit.result]:
                case [Instruction(opcode=Op.Store) as store] if store.operands[:2] == [load.operands[0], edit.result]:
                    # In `*p = (*p).yx` the components move, so the source does read them.
                    picks = edit.operands[2:] if edit.opcode == Op.VectorShuffle else []
                    return store if all(pick == at or pick >= len(picks) for at, pick in enumerate(picks)) else None
    return None


def _load(build: Builder, load: Instruction, components: set[int]) -> list[Instruction]:
    """The other components are zero."""
    module, build.code = build.module, []
    scalar, vector = module.component(load.type).result, module.declare(Op.ConstantNull, load.type)
    if len(components) == module.length(load.type):
        return [load]
    for index in sorted(components):
        value = build.emit(Op.Load, scalar, _address(build, load.operands[0], scalar, index))
        vector = build.emit(Op.CompositeInsert, load.type, value, vector, index)
    build.emit(Op.VectorShuffle, load.type, vector, vector, *range(module.length(load.type)), result=load.result)
    return build.code


def _store(build: Builder, store: Instruction, unchanged: set[int]) -> list[Instruction]:
    module, build.code = build.module, []
    pointer, vector = store.operands[:2]
    scalar = module.component(module[vector].type).result
    for index in sorted(set(range(module.length(module[vector].type))) - unchanged):
        value = build.emit(Op.CompositeExtract, scalar, vector, index)
        build.emit(Op.Store, 0, _address(build, pointer, scalar, index), value)
    return build.code


def _address(build: Builder, vector: int, scalar: int, index: int) -> int:
    pointer = build.module.declare(Op.TypePointer, 0, storage_class(build, vector), scalar)
    return build.emit(
        Op.InBoundsPtrAccessChain, pointer, build.emit(Op.Bitcast, pointer, vector), build.constant(index)
    )
