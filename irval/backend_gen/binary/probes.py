"""Two windows of memory, by which a kernel that is built for the checkers tells the device of uninitialised values.

The kernel fills each new variable from the first, all of whose bits count as undefined. Into the second it stores each
value that it is about to branch on or to address with, so that the compiler's own branches need not be judged.
"""

from enum import IntEnum

UNSET_ADDRESS = 1 << 45
UNSET_BYTES = 1 << 20
PROBE_ADDRESS = UNSET_ADDRESS + (1 << 33)
PROBE_STEP = 256
"""The bytes of the second window that each kind of probe has."""


class Probe(IntEnum):
    BRANCH = 0
    ADDRESS = 1
    PADDING_BEGINS = 2
    """Until `PADDING_ENDS`, the thread copies a structure's padding, which may be undefined."""
    PADDING_ENDS = 3
