"""What the SPIR-V in a ready-made zebin tells about uses of unset values that are not the program's."""

from collections.abc import Iterator

from irval.backend_gen.binary.probes import Probe
from irval.ocloc.bounds.builder import Builder
from irval.ocloc.bounds.layout import Layout
from irval.ocloc.bounds.survey import Survey
from irval.ocloc.known_faults import functions_of
from irval.ocloc.opcodes import Op, StorageClass
from irval.ocloc.probes.built_ins import arguments_of
from irval.ocloc.probes.padding import Padding
from irval.ocloc.probes.suspects import OUTPUT_SPACES, Suspects, space_of
from irval.ocloc.probes.uses import uses
from irval.ocloc.spirv import Instruction, Module


class ReadyMade:
    def __init__(self, module: Module, kernel: str) -> None:
        self._module, self._layout = module, Layout(module)
        self._padding = Padding(module, self._layout)
        self._functions = functions_of(module, kernel)
        pointees = {
            position: self._layout.pointee(parameter.result)
            for position, parameter in enumerate(self._functions[0].parameters if kernel in module.kernels() else ())
            if space_of(module, parameter.result) == StorageClass.CrossWorkgroup
        }
        self.padded_arguments = {at: data for at, each in pointees.items() if (data := self._data_bytes(each))}
        """For each argument that points to a type with padding, whether each byte of that type holds data."""
        cast = {self._stored_type(each) for each in self._instructions()} - set(pointees.values())
        self.padded_casts = [
            (data, self._layout.alignment(each)) for each in cast if each and any(data := self._data_bytes(each))
        ]
        """The same for each other type that is stored whole in a buffer, with its alignment."""

    def own_uses(self) -> set[tuple[Probe, int]] | None:
        """The kind and the line of each use of a value that may be unset. The SPIR-V must be unoptimised.

        None if no built-in may get a vector that is only partly set. Any use in the code is then the program's.
        """
        module, survey = self._module, Survey(Builder(self._module))
        suspects = Suspects(module, survey)
        arguments = (each for call in self._instructions() for each in arguments_of(module, call))
        if not any(each in suspects and module.length(module[each].type) > 1 for each in arguments):
            return None
        return {
            (kind, place.line if place else 0)
            for function in self._functions
            for instruction, place in module.placed(function)
            for kind, value in uses(module, survey, instruction)
            if value in suspects
        }

    def _instructions(self) -> Iterator[Instruction]:
        return (each for function in self._functions for each in function.body)

    def _stored_type(self, store: Instruction) -> int | None:
        """The type that an instruction puts in a buffer. An optimiser may have made an integer of a small structure."""
        module = self._module
        if store.opcode not in (Op.Store, Op.CopyMemorySized):
            return None
        target, source, *rest = store.operands
        if space_of(module, target) not in OUTPUT_SPACES:
            return None
        if store.opcode == Op.CopyMemorySized:
            return self._padding.padded_type([target, source], module.constant_value(rest[0]) or 0)
        loaded_from = module[source].operands[:1] if module[source].opcode == Op.Load else []
        return self._padding.padded_type([target, *loaded_from], self._layout.size(module[source].type))

    def _data_bytes(self, type_id: int) -> list[bool]:
        """Empty for a type that has no padding."""
        if (runs := self._padding.data_of(type_id)) is None:
            return []
        data = {byte for run in runs for byte in run}
        return [byte in data for byte in range(self._layout.size(type_id))]
