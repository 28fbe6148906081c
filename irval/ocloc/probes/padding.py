"""Which bytes of a type hold data. The rest is padding, which a program may copy without having set it."""

from collections.abc import Iterator, Sequence

from irval.ocloc.bounds.layout import Layout
from irval.ocloc.bounds.survey import CASTS, POINTER_CHAINS
from irval.ocloc.opcodes import Op
from irval.ocloc.probes.suspects import space_of
from irval.ocloc.spirv import Module


class Padding:
    def __init__(self, module: Module, layout: Layout) -> None:
        self._module, self._layout = module, layout
        self._unions = {each for each, name in module.names().items() if name.startswith("union.")}
        self._named = set(_named_members(module))

    def padded_type(self, pointers: Sequence[int], size: int) -> int | None:
        """The type that a copy of `size` bytes between these pointers moves. None if it copies no padding."""
        types = (each for pointer in pointers for each in self._pointees(pointer))
        whole = (each for each in types if size > 1 and self._layout.size(each) == size)
        return next((each for each in whole if self.data_of(each) is not None), None)

    def data_of(self, type_id: int) -> list[range] | None:
        """The runs of data in a type. None if it has no padding."""
        runs: list[range] = []
        for run in self._data(type_id, 0):
            if runs and runs[-1].stop == run.start:
                runs[-1] = range(runs[-1].start, run.stop)
            else:
                runs.append(run)
        return None if sum(map(len, runs)) == self._layout.size(type_id) else runs

    def _pointees(self, pointer: int) -> Iterator[int]:
        """The type that a pointer points to, and those that it had before its casts."""
        while space_of(self._module, pointer) is not None:
            yield self._layout.pointee(pointer)
            if self._module[pointer].opcode not in CASTS:
                return
            pointer = self._module[pointer].operands[0]

    def _data(self, type_id: int, start: int) -> Iterator[range]:
        declared, layout = self._module[type_id], self._layout
        if type_id in self._unions:  # Its type shows only one of its members, and any of them may be the one in use.
            return
        if declared.opcode == Op.TypeStruct:
            for position, member in enumerate(declared.operands):
                if not self._is_filler(type_id, position):
                    yield from self._data(member, start + layout.member_offset(type_id, position))
        elif declared.opcode == Op.TypeArray and self.data_of(declared.operands[0]) is not None:
            element = declared.operands[0]
            for index in range(layout.array_length(type_id)):
                yield from self._data(element, start + index * layout.size(element))
        elif declared.opcode == Op.TypeVector:
            yield range(start, start + self._module.length(type_id) * layout.size(declared.operands[0]))
        else:
            yield range(start, start + layout.size(type_id))

    def _is_filler(self, structure: int, position: int) -> bool:
        """Whether a member is one that the compiler added for an `aligned` attribute, which no code can name."""
        member = self._module[self._module[structure].operands[position]]
        is_bytes = member.opcode == Op.TypeArray and member.operands[0] == self._module.int_type(8)
        return is_bytes and (structure, position) not in self._named


def _named_members(module: Module) -> Iterator[tuple[int, int]]:
    """Each structure type and position at which the code takes the address of a member."""
    for function in module.functions:
        for chain in function.body:
            if chain.opcode in POINTER_CHAINS:
                reached = module.type_of(chain.operands[0]).operands[1]
                for index in chain.operands[2:]:
                    position = module.constant_value(index) or 0 if module[reached].opcode == Op.TypeStruct else 0
                    yield reached, position
                    reached = module[reached].operands[position]
