"""Sampler states: how the runtime describes a sampler, and what the device reads back from that."""

from collections.abc import Mapping
from enum import IntEnum

from attrs import frozen

from irval.backend_gen.isa.targets import Target
from irval.device.faults import BatchError, illegal, unsupported
from irval.device.memory import AddressError, Memory
from irval.device.structures import structures
from irval.launch.model import Addressing, Sampler

_NEAREST, _LINEAR = 0, 1
_OPENGL_PRECLAMP = 2
_ROUND_EVERY_ADDRESS = 0x3F
_BORDER_COLOUR_BYTES = 16


class Wrap(IntEnum):
    """What a coordinate outside the image stands for."""

    REPEAT = 0
    MIRROR = 1
    CLAMP = 2
    BORDER = 4


# As Intel's runtime programs them.
_WRAPS: dict[Addressing, Wrap] = {
    "none": Wrap.BORDER,
    "clamp": Wrap.BORDER,
    "clamp_to_edge": Wrap.CLAMP,
    "repeat": Wrap.REPEAT,
    "mirrored_repeat": Wrap.MIRROR,
}


@frozen
class SamplerState:
    wraps: tuple[Wrap, ...]
    """For x, y and z."""
    is_linear: bool
    is_normalized: bool


def sampler_table(target: Target, samplers: Mapping[int, Sampler]) -> bytes:
    """The state of each sampler at its index, and then an entry of zeros to mark the end. Empty if there is none."""
    states = [_state(target, samplers.get(index, Sampler())) for index in range(max(samplers, default=-1) + 1)]
    return b"".join([*states, bytes(len(states[0]))]) if states else b""


def _state(target: Target, sampler: Sampler) -> bytes:
    """Its border colour lies at the start of the dynamic state heap."""
    is_linear = sampler.filter == "linear"
    return structures(target)["SAMPLER_STATE"].pack(
        min_filter=_LINEAR if is_linear else _NEAREST,
        mag_filter=_LINEAR if is_linear else _NEAREST,
        lod_preclamp=_OPENGL_PRECLAMP,
        unnormalized=not sampler.normalized,
        address_rounding=_ROUND_EVERY_ADDRESS if is_linear else 0,
        **{f"wrap_{axis}": _WRAPS[sampler.addressing] for axis in "xyz"},
    )


def read_sampler(target: Target, memory: Memory, heap: int, table: int, index: int) -> SamplerState:
    """Entry `index` of a table of sampler states. `table` counts from `heap`, as the entry's border colour does."""
    if not table:
        raise illegal("a message that samples, in a kernel that has no sampler")
    structure = structures(target)["SAMPLER_STATE"]
    try:
        state = structure.unpack(memory.read(heap + table + index * structure.size, structure.size))
        border = memory.read(heap + state["border_colour"], _BORDER_COLOUR_BYTES)
        wraps = tuple(Wrap(state[f"wrap_{axis}"]) for axis in "xyz")
    except (AddressError, BatchError, ValueError):
        raise unsupported(f"the state of sampler {index}") from None
    if state["min_filter"] != state["mag_filter"] or state["mag_filter"] > _LINEAR:
        raise unsupported("a sampler whose filters differ, or are anisotropic,")
    if Wrap.BORDER in wraps and any(border):
        raise unsupported("a border colour other than zero")
    if state["unnormalized"] and {Wrap.REPEAT, Wrap.MIRROR} & set(wraps):
        raise illegal("a sampler that repeats the image needs normalized coordinates")
    return SamplerState(wraps, state["mag_filter"] == _LINEAR, not state["unnormalized"])
