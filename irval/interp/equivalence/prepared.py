"""A shader made ready to compare, with what can serve again when it is compared with the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from irval.interp.copies import Copies
from irval.interp.equivalence.changes import Fingerprints
from irval.interp.equivalence.execution import Conditions, Execution
from irval.interp.equivalence.freedom import is_derivative
from irval.interp.equivalence.trial import Trial
from irval.interp.intrinsics import subgroups
from irval.interp.operands import source
from irval.interp.program import Program, constant_index
from irval.ir import Block, Const, Instr, Intrinsic, Loop, Shader, Tex
from irval.ir.accesses import alignment_of
from irval.ir.nodes import walk
from irval.launch.model import Array

_STRUCT_FLOAT_BYTES = 4


class Prepared:
    """In a row of passes, the shader after one is the shader before the next. Wrap each once, and pass it to both.

    The shader must not change afterwards.
    """

    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.endless_size = 0
        """If an earlier form of this shader outlasted the step limit, how many instructions that had in its loops."""
        self._kept: tuple[Program, Conditions, Copies, Execution] | None = None

    @cached_property
    def program(self) -> Program:
        return Program(self.shader)

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.program.shader)

    @cached_property
    def instructions(self) -> list[Instr]:
        return [instr for function in self.program.shader.impls for instr in function.instructions()]

    @cached_property
    def size_of_loops(self) -> int:
        """How many instructions they hold. One in a nested loop counts once for each loop around it."""
        loops = [node for function in self.shader.impls for node in walk(function.body) if isinstance(node, Loop)]
        return sum(len(list(node)) for loop in loops for node in walk([loop]) if isinstance(node, Block))

    @property
    def is_likely_endless(self) -> bool:
        """Whether its loops have not shrunk much since it outlasted the step limit."""
        return 0 < self.endless_size < 2 * self.size_of_loops

    @cached_property
    def constants(self) -> set[tuple[int, int]]:
        """The bit size and the bits of each."""
        constants = [instr for instr in self.instructions if isinstance(instr, Const)]
        return {(instr.dest.bit_size, bits) for instr in constants for bits in instr.values}

    @cached_property
    def initialized(self) -> Counter[tuple[str, int]]:
        """How many derefs lead into each variable whose initializer may have floats, by its name and their size."""
        found = Counter[tuple[str, int]]()
        for variable in self.program.roots.values():
            element = variable.type.without_array
            if variable.initializer is not None and (element.kind == "struct" or element.base == "float"):
                found[variable.name, _STRUCT_FLOAT_BYTES if element.kind == "struct" else element.bit_size // 8] += 1
        return found

    @cached_property
    def overstates_alignment(self) -> bool:
        """Whether a load from a constant place in a UBO breaks its own `align_mul`, as some of Mesa's do."""
        for load in self.instructions:
            if isinstance(load, Intrinsic) and load.op == "load_ubo":
                offset, (multiple, remainder) = constant_index(source(load, "offset").value), alignment_of(load)
                if offset is not None and offset % multiple != remainder:
                    return True
        return False

    @cached_property
    def uses_subgroups(self) -> bool:
        return any(op in subgroups.HANDLERS or "subgroup" in op for op in self.program.operations)

    @cached_property
    def uses_quads(self) -> bool:
        return any(isinstance(instr, Tex) or is_derivative(instr) for instr in self.instructions)

    def run(self, trial: Trial, side: int) -> Execution:
        """Run the shader as one side of a trial. The first such run is kept, since the next comparison starts alike."""
        setting = trial.programs[side], trial.conditions
        if self._kept and self._kept[:2] == setting and _same_inputs(self._kept[2], trial.copies[side]):
            return self._kept[3]
        execution = trial.run(side)
        self._kept = self._kept or (*setting, trial.copies[side], execution)
        return execution


def _same_inputs(first: Copies, second: Copies) -> bool:
    if _shape(first) != _shape(second):
        return False
    buffers = [{buffer.name: array for buffer, array in each.buffers.items()} for each in (first, second)]
    arrays = [(each.inputs, each.uniforms, each.scalars) for each in (first, second)]
    return _same(*buffers) and all(map(_same, *arrays))


def _shape(copies: Copies) -> tuple[object, ...]:
    launch = copies.launch
    formats = [image.format for image in launch.image.values()]
    return copies.count, launch.groups, launch.local, launch.invocations, launch.args, formats


def _same(first: Mapping[Any, Array], second: Mapping[Any, Array]) -> bool:
    return first.keys() == second.keys() and all(first[name].tobytes() == second[name].tobytes() for name in first)
