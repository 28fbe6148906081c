"""Stopping where the rounding functions of Intel's library turn a result of -0 into +0.

`round` adds the number just below a half to its argument, and takes -0 for positive. `ceil` and `floor` of a double
truncate it, and then add 1, -1 or +0.
"""

import numpy as np

from irval.backend_gen.isa import Instruction, Op, Type
from irval.backend_gen.isa.operands import Operand, Reg
from irval.device.eu.predication import enable
from irval.device.eu.regions import Reader, reader
from irval.device.eu.threads import Cohort, Step
from irval.launch.faults import FaultKind, Trap
from irval.ocloc.doubts import Doubt


def refusing_lost_signs(step: Step, inst: Instruction, doubts: Doubt) -> Step:
    """`step`, but it faults if it is the addition in which such a function loses the sign."""
    if inst.op is not Op.ADD or not all(each.type.is_float for each in inst.srcs):
        return step
    doubles = inst.srcs[0].type is Type.DF
    addends: dict[str, float] = {}
    if Doubt.ROUND in doubts:
        half = np.float64(0.5) if doubles else np.float32(0.5)
        addends["round"] = float(np.nextafter(half, half * 0))
    if Doubt.CEIL_OR_FLOOR in doubts and doubles:
        addends["ceil or floor of a double"] = 0.0
    if not addends:
        return step
    enabled = enable(inst)
    readers = [_modified(source, inst) for source in inst.srcs]

    def checked(cohort: Cohort) -> None:
        if not (lanes := enabled(cohort)).none:
            first, second = (read(cohort, lanes) for read in readers)
            for zero, other in ((first, second), (second, first)):
                suspect = (zero == 0) & np.signbit(zero) & ~np.signbit(other) & lanes.on
                for name, addend in addends.items():
                    if np.any(suspect & (other.astype(np.float64) == addend)):
                        raise Trap(
                            FaultKind.UNSUPPORTED,
                            f"this looks like ocloc's {name}, which gives +0 here for a result of -0; "
                            "run the kernel from its source, which avoids that",
                        )
        step(cohort)

    return checked


def _modified(source: Operand, inst: Instruction) -> Reader:
    read = reader(source, inst.exec_size, inst.align16, inst.channel_offset)
    if not isinstance(source, Reg):
        return read
    magnitude = np.abs if source.absolute else np.positive
    sign = np.negative if source.negate else np.positive
    return lambda cohort, lanes: sign(magnitude(read(cohort, lanes)))
