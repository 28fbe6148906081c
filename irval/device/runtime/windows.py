"""The memory behind the addresses in `irval.backend_gen.binary.probes`."""

from typing import NamedTuple

from irval.backend_gen.binary.probes import PROBE_ADDRESS, PROBE_STEP, UNSET_ADDRESS, UNSET_BYTES, Probe
from irval.device.memory import BufferObject, Memory


class Windows(NamedTuple):
    unset: BufferObject
    probes: BufferObject


def add_windows(memory: Memory) -> Windows:
    return Windows(
        memory.add_window("uninitialized memory", UNSET_ADDRESS, UNSET_BYTES),
        memory.add_window("the probes", PROBE_ADDRESS, len(Probe) * PROBE_STEP),
    )
