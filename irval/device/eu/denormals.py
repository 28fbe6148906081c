"""Flushing denormal floats to zero, which cr0.0 chooses for each size. Haswell always flushes singles."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irval.backend_gen.isa import Instruction, Op
from irval.backend_gen.isa.control_register import KEEPS_ALL_DENORMALS, KEEPS_DENORMALS
from irval.backend_gen.isa.operands import Operand, Reg
from irval.backend_gen.isa.targets import Target
from irval.launch.model import Array


class Flushing:
    """Which denormals one instruction takes as zero, among its sources and in its result."""

    def __init__(self, inst: Instruction, dst: Reg, target: Target) -> None:
        self._source_sizes = [_float_size(source) for source in inst.srcs]
        self._result_size = 0 if inst.op in (Op.CMP, Op.CMPN) else _float_size(dst)
        self._sizes = set() if _only_copies(inst, dst) else {*self._source_sizes, self._result_size} - {0}
        if inst.op is Op.MATH:
            self._sizes.discard(16)  # The math unit always keeps halves.
        self._fixed_mode = None if target.has_denormal_control else KEEPS_ALL_DENORMALS & ~KEEPS_DENORMALS[32]

    def sizes(self, float_mode: int) -> Sequence[int]:
        """The bit sizes that it flushes under these bits of cr0.0."""
        mode = self._fixed_mode or float_mode
        if not self._sizes or mode == KEEPS_ALL_DENORMALS:
            return ()
        return [size for size in self._sizes if not mode & KEEPS_DENORMALS[size]]

    def sources(self, values: Sequence[Array], sizes: Sequence[int]) -> list[Array]:
        sized = zip(values, self._source_sizes, strict=True)
        return [_flushed(value, size) if size in sizes else value for value, size in sized]

    def result(self, value: Array, sizes: Sequence[int]) -> Array:
        return _flushed(value, self._result_size) if self._result_size in sizes else value


def _float_size(operand: Operand) -> int:
    return 8 * np.dtype(operand.type.code).itemsize if operand.type.is_float else 0


def _only_copies(inst: Instruction, dst: Reg) -> bool:
    moves = inst.op in (Op.MOV, Op.SEL) and inst.cond is None and not inst.saturate
    return moves and all(source.type is dst.type for source in inst.srcs)


def _flushed(value: Array, size: int) -> Array:
    """`value` may have a working type that is wider than `size` bits."""
    return np.where(np.abs(value) < np.finfo(f"float{size}").smallest_normal, value * 0, value)
