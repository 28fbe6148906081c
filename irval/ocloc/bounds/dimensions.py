"""`get_global_id` and its like may be asked for any dimension, but the front end makes a subscript of a vector of 3."""

from irval.ocloc.bounds.builder import Builder
from irval.ocloc.opcodes import Op
from irval.ocloc.spirv import Instruction

_BUILT_IN = 11
_SIZES = {"NumWorkgroups": 24, "WorkgroupSize": 25, "GlobalSize": 31, "EnqueuedWorkgroupSize": 32}.values()
_DIMENSIONS = 3


def allow_any_dimension(build: Builder) -> None:
    """Past the last dimension a size is 1, and an id or an offset is 0."""
    module = build.module
    built_ins = {
        each.operands[0]: each.operands[2] for each in module.all(Op.Decorate) if each.operands[1] == _BUILT_IN
    }

    def replace(subscript: Instruction) -> list[Instruction] | None:
        if subscript.opcode not in (Op.CompositeExtract, Op.VectorExtractDynamic):
            return None
        vector, index = subscript.operands[:2]
        is_literal, load = subscript.opcode == Op.CompositeExtract, module[vector]
        if load.opcode != Op.Load or load.operands[0] not in built_ins or (is_literal and index < _DIMENSIONS):
            return None
        build.code = []
        index = build.constant(index) if is_literal else build.widen(index)
        value = module.constant(subscript.type, built_ins[load.operands[0]] in _SIZES)
        for dimension in range(_DIMENSIONS):
            is_other = build.compare(Op.INotEqual, index, build.constant(dimension))
            component = build.emit(Op.CompositeExtract, subscript.type, vector, dimension)
            result = subscript.result if dimension == _DIMENSIONS - 1 else 0
            value = build.emit(Op.Select, subscript.type, is_other, value, component, result=result)
        return build.code

    module.rewrite(replace)
