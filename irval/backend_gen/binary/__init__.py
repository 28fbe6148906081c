"""Compiled kernels as files: zebin, the ELF container that Intel's compiler writes. DWARF is in `binary.dwarf`.

The reader loads on first use, so that a compiler does not wait for cattrs.
"""

from typing import TYPE_CHECKING

from irval.backend_gen.binary.model import Binary, Kernel, Section
from irval.backend_gen.binary.writer import write_zebin
from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.backend_gen.binary.reader import load_zebin, with_dumped_dwarf

__all__ = ["Binary", "Kernel", "Section", "load_zebin", "with_dumped_dwarf", "write_zebin"]

__getattr__ = lazy_names(__name__, {"reader": ["load_zebin", "with_dumped_dwarf"]})
