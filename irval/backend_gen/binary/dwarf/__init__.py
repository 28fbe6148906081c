"""Debug information: a model, a reader for Intel's DWARF and ours, and a writer of standard DWARF.

The reader loads on first use, so that a compiler does not wait for pyelftools.
"""

from typing import TYPE_CHECKING

from irval.backend_gen.binary.dwarf.expressions import constant, in_scratch, in_shared
from irval.backend_gen.binary.dwarf.writer import write_dwarf
from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.backend_gen.binary.dwarf.lines import read_lines
    from irval.backend_gen.binary.dwarf.reader import read_dwarf

__all__ = ["constant", "in_scratch", "in_shared", "read_dwarf", "read_lines", "write_dwarf"]

__getattr__ = lazy_names(__name__, {"lines": ["read_lines"], "reader": ["read_dwarf"]})
