"""Which bytes of a ready-made zebin's buffers are padding. Its code does not show that, but its SPIR-V does."""

import numpy as np

from irval.device.memory import BufferObject
from irval.device.runtime.job import Job
from irval.errors import InputError
from irval.launch.model import Array, Buffer
from irval.ocloc.probes.padding import padded_arguments
from irval.ocloc.spirv import Module
from irval.text import shown_path


def padded_buffers(job: Job) -> dict[BufferObject, Array]:
    """For each buffer whose elements have padding, whether each byte of an element holds data."""
    if not job.binary.spirv:
        return {}
    try:
        padded = padded_arguments(Module(job.binary.spirv), job.kernel.name)
    except (LookupError, ArithmeticError, RecursionError):
        raise InputError(f"{shown_path(job.binary.path)}: corrupt: its SPIR-V cannot be read") from None
    return {
        job.buffers[argument.name]: np.array(padded[position])
        for position, argument in enumerate(job.launch.args or ())
        if position in padded and isinstance(argument, Buffer)
    }
