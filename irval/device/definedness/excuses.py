"""The unset values that a ready-made zebin uses innocently. Its code does not show which, but its SPIR-V does."""

import numpy as np

from irval.backend_gen.binary.probes import Probe
from irval.device.memory import BufferObject
from irval.device.runtime.job import Job
from irval.errors import InputError
from irval.launch.model import Array, Buffer
from irval.ocloc.probes.ready_made import ReadyMade
from irval.ocloc.spirv import Module
from irval.text import shown_path


class _Elements:
    """An array of a padded type, which starts at one of several offsets. Each store may rule some of those out."""

    def __init__(self, is_data: list[bool], alignment: int) -> None:
        self._is_data = np.array(is_data)
        self._starts = list(range(0, len(is_data), alignment))

    def holds_data(self, offsets: Array) -> Array:
        """Whether each of these bytes does. None does if the array may start where that makes them all padding."""
        fitting = [start for start in self._starts if not self._at(offsets - start).any()]
        self._starts = fitting or self._starts
        return self._at(offsets - self._starts[0])

    def _at(self, offsets: Array) -> Array:
        return np.asarray(self._is_data[offsets % len(self._is_data)])


class Excuses:
    """A kernel that was built for the checkers has probes, and needs none."""

    def __init__(self, job: Job, is_optimised: bool) -> None:
        self._elements: dict[BufferObject, list[_Elements]] = {}
        self._own_uses: set[tuple[Probe, int]] | None = None
        if job.windows or not job.binary.spirv:
            return
        try:
            source = ReadyMade(Module(job.binary.spirv), job.kernel.name)
            self._own_uses = None if is_optimised else source.own_uses()
        except (LookupError, ValueError, ArithmeticError, RecursionError):
            raise InputError(f"{shown_path(job.binary.path)}: corrupt: its SPIR-V cannot be read") from None
        for position, argument in enumerate(job.launch.args or ()):
            if isinstance(argument, Buffer):
                declared = source.padded_arguments.get(position)
                types = [(declared, len(declared))] if declared else []
                self._elements[job.buffers[argument.name]] = [_Elements(*each) for each in types + source.padded_casts]

    @property
    def covers_built_ins(self) -> bool:
        return self._own_uses is not None

    def holds_data(self, buffer: BufferObject, offsets: Array) -> Array:
        """For the unset bytes that one message stores: whether each is data, rather than padding."""
        verdicts = [each.holds_data(offsets) for each in self._elements.get(buffer, ())]
        return min(verdicts, key=np.count_nonzero, default=np.ones(len(offsets), bool))

    def is_in_built_in(self, kind: Probe, line: int) -> bool:
        """Whether the source has no such use on this line, or on any if it is 0. A built-in function then made it."""
        if self._own_uses is None:
            return False
        return not any(kind is own and (line == at or 0 in (line, at)) for own, at in self._own_uses)
