"""Where a launch's local arguments lie in shared local memory."""

from collections.abc import Sequence
from typing import NamedTuple

from irval.backend_gen.binary import Kernel
from irval.backend_gen.isa.targets import Target
from irval.device.memory import align
from irval.launch.model import Argument, Local

_DEFAULT_ALIGNMENT = 16
_GAP_BYTES = 256


class LocalLayout(NamedTuple):
    offsets: dict[int | None, int]
    """By argument number. The kernel itself adds the size of its static local memory, which comes first."""
    size: int
    gaps: tuple[range, ...]


def lay_out_locals(target: Target, kernel: Kernel, given: Sequence[Argument]) -> LocalLayout:
    """The arrays are set apart if there is room, so that the device sees an index run off the end of one."""
    spaced = _lay_out(kernel, given, _GAP_BYTES)
    return spaced if spaced.size <= target.max_shared_bytes else _lay_out(kernel, given, 0)


def _lay_out(kernel: Kernel, given: Sequence[Argument], gap: int) -> LocalLayout:
    alignments = {slot.arg_index: slot.slm_alignment for slot in kernel.payload_arguments if slot.addrmode == "slm"}
    offsets: dict[int | None, int] = {}
    gaps, end = [], 0
    for index, item in enumerate(given):
        if isinstance(item, Local):
            # Intel's compiler takes the first argument's offset to be 0.
            offsets[index] = align(end + gap, alignments.get(index) or _DEFAULT_ALIGNMENT) if offsets else 0
            gaps.append(range(kernel.slm_size + end, kernel.slm_size + offsets[index]))
            end = offsets[index] + item.size
    return LocalLayout(offsets, kernel.slm_size + end, tuple(filter(None, gaps)))
