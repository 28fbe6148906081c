"""Checks that a compiler adds to a kernel, and how a failed one tells the device.

A failed check sends one compare-and-swap to the check port. The offset into the port names the check and the region
of memory. The two operands are the low and the high dword of the offset or index that failed. An atomic is used
because no compiler splits it, merges it or sends it once for a whole thread.
"""

from typing import Literal

from attrs import frozen

from irval.launch.ordering import Ordering

CHECK_BTI = 241
"""The port's binding table index. It follows the debugger's."""
CHECK_ADDRESS = 1 << 46
"""The port's address, for code that has no binding table entry for it."""
NOTE_ADDRESS = CHECK_ADDRESS + (1 << 32)
"""Where a kernel that was built for the checkers says that it has come to a note."""
NOTE_STEP = 4
"""The bytes from one note's place there to the next one's."""
MAX_ENTRIES = 1 << 15
"""How many checks, and how many regions, a report can tell apart."""
REGION_STEP = 4
"""The bytes from one region's place in the port to the next one's."""

CheckKind = Literal["bounds", "alignment", "index", "range", "binding", "column", "row", "slice", "layer", "level"]
"""Those from `column` on test the coordinates and the mipmap level of a texel."""
TEXEL_AXES: tuple[CheckKind, ...] = ("column", "row", "slice", "layer")


@frozen
class Check:
    """A test of an access of `size` bytes. `limit` is the alignment that it needs, or the length of its array."""

    kind: CheckKind
    access: Literal["read", "write", "atomic"]
    size: int
    limit: int = 0
    file: str = ""
    line: int = 0
    remainder: int = 0
    """What an offset must leave when it is divided by the alignment."""


@frozen
class Region:
    """Memory that an access must stay in: a variable of `size` bytes, or the launch's argument number `arg_index`."""

    name: str
    size: int = 0
    arg_index: int | None = None
    surface: Literal["ssbo", "ubo", "image"] | None = None
    """In a kernel from NIR, the region may be the launch's buffer or image of this kind at `binding`."""
    binding: int = 0


NoteKind = Literal["fence", "atomic", "coherent", "argument", "starts", "returns", "wait"]


@frozen
class Note:
    """What the checkers must know of a line, and Gen code does not show.

    A `fence` is a barrier or a memory fence. The next two kinds are a `Sharing`, and the rest steps of a `CopyStep`.
    """

    kind: NoteKind
    file: str = ""
    line: int = 0
    ordering: Ordering | None = None
    """That of a fence, unless the kernel sends it."""


@frozen
class Checks:
    """What the numbers in a report stand for."""

    sites: tuple[Check, ...] = ()
    regions: tuple[Region, ...] = ()
    notes: tuple[Note, ...] | None = None
    """None if the compiler has recorded none."""
    for_checkers: bool = False
    """Whether the kernel makes each access as its source has it, and leaves out one that has failed its check."""


def report_offset(site: int, region: int) -> int:
    return (site * MAX_ENTRIES + region) * REGION_STEP


def site_and_region(offset: int) -> tuple[int, int]:
    """The inverse of `report_offset`."""
    return divmod(offset // REGION_STEP, MAX_ENTRIES)
