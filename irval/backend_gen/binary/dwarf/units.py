"""Finding the DWARF compilation unit that describes a kernel, and turning pyelftools' failures into messages."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from attrs import frozen
from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from irval.backend_gen.binary.container import Malformed
from irval.backend_gen.binary.model import Binary, Kernel
from irval.errors import InputError
from irval.text import printable

# pyelftools meets corrupt input with whatever exception it runs into.
_FAILURES = (DWARFError, ELFError, ConstructError, struct.error, AssertionError, LookupError, ArithmeticError)
_MORE_FAILURES = (ValueError, TypeError, AttributeError, NotImplementedError, RecursionError, MemoryError)


@frozen
class Unit:
    entries: CompileUnit
    sections: dict[str, bytes]


@contextmanager
def reading(binary: Binary) -> Iterator[None]:
    try:
        yield
    except (Malformed, *_FAILURES, *_MORE_FAILURES) as error:
        detail = f": {error}" if isinstance(error, Malformed) else ""
        raise InputError(printable(f"{binary.path}: its debug information is corrupt{detail}")) from error


def find_unit(binary: Binary, kernel: Kernel) -> Unit | None:
    # Each kernel's addresses count from its own start, and the symbols that Intel's relocations name are unreliable.
    sections = {each.name: each.linked({r.section: 0 for r in each.relocations}) for each in binary.debug}
    if ".debug_info" not in sections:
        return None
    code = DWARFInfo.__init__.__code__
    descriptors = dict.fromkeys(name for name in code.co_varnames[: code.co_argcount] if name.endswith("_sec"))
    for name, data in sections.items():
        if (parameter := f"{name[1:]}_sec") in descriptors:
            descriptors[parameter] = DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)
    config = DwarfConfig(little_endian=True, machine_arch="", default_address_size=8)
    for unit in DWARFInfo(config, **descriptors).iter_CUs():
        children = unit.get_top_DIE().iter_children() if len(binary.kernels) > 1 else None
        if children is None or any(text(each.attributes, "name") == kernel.name for each in children):
            return Unit(unit, sections)
    return None


def text(attributes: dict[str, object], name: str) -> str:
    """The attribute DW_AT_`name` as text, or an empty string."""
    return decode(getattr(attributes.get(f"DW_AT_{name}"), "value", b""))


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
