"""Compiled kernels as files: zebin, the ELF container that Intel's compiler writes. DWARF is in `binary.dwarf`.

The reader loads on first use, so that a compiler does not pay for pyelftools.
"""

from typing import TYPE_CHECKING

from irval.backend_gen.binary.model import (
    Binary,
    BindingTableIndex,
    InlineSampler,
    Kernel,
    MemoryBuffer,
    NirInterface,
    NirPush,
    NirSurface,
    Parameter,
    PayloadArgument,
    Relocation,
    RelocationKind,
    Section,
    Symbol,
    text_section,
)
from irval.backend_gen.binary.writer import write_zebin
from irval.lazy import lazy_names

if TYPE_CHECKING:
    from irval.backend_gen.binary.reader import is_zebin, load_zebin, read_zebin, with_dumped_dwarf

__all__ = [
    "Binary",
    "BindingTableIndex",
    "InlineSampler",
    "Kernel",
    "MemoryBuffer",
    "NirInterface",
    "NirPush",
    "NirSurface",
    "Parameter",
    "PayloadArgument",
    "Relocation",
    "RelocationKind",
    "Section",
    "Symbol",
    "is_zebin",
    "load_zebin",
    "read_zebin",
    "text_section",
    "with_dumped_dwarf",
    "write_zebin",
]

__getattr__ = lazy_names(__name__, {"reader": ["is_zebin", "load_zebin", "read_zebin", "with_dumped_dwarf"]})
