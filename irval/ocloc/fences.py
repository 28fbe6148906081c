"""What SPIR-V's barriers, fences and atomics order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from irval.backend_gen.binary.checks import Note
from irval.launch.ordering import MemoryClass, Ordering, Scope
from irval.ocloc.bounds.accesses import ATOMICS
from irval.ocloc.bounds.builder import Builder
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.spirv import Function, Instruction, Module

_ACQUIRE, _RELEASE, _BOTH = 0x2, 0x4, 0x18
_ACQUIRING, _RELEASING = _ACQUIRE | _BOTH, _RELEASE | _BOTH
_MEMORY: dict[MemoryClass, int] = {"shared": 0x100, "global": 0x200, "image": 0x800}
_INVOCATION = 4
_SCOPES = {2: Scope.WORKGROUP, 3: Scope.SUBGROUP, _INVOCATION: Scope.INVOCATION}
_FIELD = 1 << 16
FULL_FENCE = (2, 0x8 | _MEMORY["shared"] | _MEMORY["global"])
"""The scope and the semantics of `mem_fence` for both kinds of memory."""
_COLLECTIVES = range(Op.GroupWaitEvents + 1, 272)
"""From `OpGroupAll` to `OpGroupSMax`."""
_WITH_OWN_BARRIERS = (Op.GroupWaitEvents, *_COLLECTIVES)


class Fence(NamedTuple):
    """The ids of an instruction's scopes and semantics. `implied` are bits of the semantics that go without saying."""

    waits: int
    scope: int
    semantics: int
    implied: int = 0

    def packed(self, build: Builder) -> int:
        """The id of one number that holds all this, for `unpacked`."""
        waits, scope, semantics = map(build.widen, self[:3])
        scopes = build.times(build.add(build.times(waits, _FIELD), scope), _FIELD)
        return build.add(scopes, build.emit(Op.BitwiseOr, build.long, semantics, build.constant(self.implied)))


def fence_of(module: Module, instruction: Instruction) -> Fence | None:
    """None for an instruction that orders nothing, such as a relaxed atomic."""
    opcode, operands = instruction.opcode, instruction.operands
    if opcode == Op.ControlBarrier:
        return Fence(operands[0], operands[1], operands[2], _BOTH)
    is_ordered_atomic = opcode in ATOMICS and module.constant_value(operands[2]) != 0
    if opcode != Op.MemoryBarrier and not is_ordered_atomic:
        return None
    alone = module.constant(module.int_type(32), _INVOCATION)
    if is_ordered_atomic:
        return Fence(alone, operands[1], operands[2], sum(_MEMORY.values()))
    return Fence(alone, operands[0], operands[1])


def is_made_of_plain_accesses(module: Module, instruction: Instruction) -> bool:
    """Whether Intel's library does this indivisible step with ordinary loads and stores of local memory.

    It takes a lock for an atomic of 64 bits there, and a work group's collective functions share a scratch array.
    """
    if instruction.opcode in _COLLECTIVES:
        return _SCOPES.get(module.constant_value(instruction.operands[0]) or 0) == Scope.WORKGROUP
    if instruction.opcode not in ATOMICS:
        return False
    space, held = module.type_of(instruction.operands[0]).operands
    return space in (StorageClass.Workgroup, StorageClass.Generic) and module.bits(held) == 64


def unpacked(number: int) -> Ordering:
    scopes, semantics = divmod(number, _FIELD)
    waits, scope = (_SCOPES.get(each, Scope.DEVICE) for each in divmod(scopes, _FIELD))
    memory = tuple(name for name, bit in _MEMORY.items() if semantics & bit)
    return Ordering(
        min(waits, Scope.WORKGROUP), scope, memory, bool(semantics & _RELEASING), bool(semantics & _ACQUIRING)
    )


def fence_notes(module: Module, function: Function) -> Iterator[Note]:
    """A note for each instruction that orders memory. One that is not plain to see may order all of it."""
    for instruction, place in module.placed(function):
        file, line = place or ("", 0)
        if fence := fence_of(module, instruction):
            waits, scope, semantics = map(module.constant_value, fence[:3])
            if waits is None or scope is None or semantics is None:
                yield Note("fence", file, line, Ordering())
            else:
                yield Note(
                    "fence", file, line, unpacked((waits * _FIELD + scope) * _FIELD + (semantics | fence.implied))
                )
        elif instruction.opcode in _WITH_OWN_BARRIERS:
            yield Note("fence", file, line, Ordering())
        elif instruction.opcode == Op.GroupAsyncCopy:
            yield Note("starts", file, line)
