"""Debug information: a model, a reader for Intel's DWARF and ours, and a writer of standard DWARF.

The reader loads on first use, so that a compiler does not pay for pyelftools.
"""

from typing import TYPE_CHECKING

from irval.backend_gen.binary.dwarf.expressions import constant, in_scratch, in_shared
from irval.backend_gen.binary.dwarf.model import (
    SHARED_MEMORY,
    ArrayType,
    BaseType,
    DebugInfo,
    Encoding,
    EnumType,
    LineRow,
    Location,
    Member,
    PointerType,
    Ranges,
    Scope,
    StructType,
    Type,
    Typedef,
    Variable,
    covers,
    underlying,
)
from irval.backend_gen.binary.dwarf.writer import write_dwarf
from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.backend_gen.binary.dwarf.lines import find_source, read_lines, row_at, source_lines
    from irval.backend_gen.binary.dwarf.reader import read_dwarf

__all__ = [
    "SHARED_MEMORY",
    "ArrayType",
    "BaseType",
    "DebugInfo",
    "Encoding",
    "EnumType",
    "LineRow",
    "Location",
    "Member",
    "PointerType",
    "Ranges",
    "Scope",
    "StructType",
    "Type",
    "Typedef",
    "Variable",
    "constant",
    "covers",
    "find_source",
    "in_scratch",
    "in_shared",
    "read_dwarf",
    "read_lines",
    "row_at",
    "source_lines",
    "underlying",
    "write_dwarf",
]

__getattr__ = lazy_names(
    __name__, {"lines": ["find_source", "read_lines", "row_at", "source_lines"], "reader": ["read_dwarf"]}
)
