"""Finding the DWARF compilation unit that describes a kernel, and turning pyelftools' failures into messages."""

import inspect
import io
from collections.abc import Iterator
from contextlib import contextmanager

from attrs import frozen
from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from irval.backend_gen.binary.container import Malformed
from irval.backend_gen.binary.model import Binary, Kernel, Section
from irval.errors import InputError
from irval.text import printable, shown_path


@frozen
class Unit:
    """A compilation unit: its entries, the first of them, and the DWARF sections by name."""

    entries: CompileUnit
    top: DIE
    sections: dict[str, bytes]


@contextmanager
def reading(binary: Binary) -> Iterator[None]:
    """Makes a `Malformed` an `InputError` that names the binary."""
    try:
        yield
    except Malformed as error:
        detail = f": {error}" if error.args else ""
        raise InputError(printable(f"{shown_path(binary.path)}: its debug information is corrupt{detail}")) from error


@contextmanager
def calling_pyelftools() -> Iterator[None]:
    """pyelftools meets corrupt input with any exception at all. Only its calls go here, so no bug of ours is hidden."""
    try:
        yield
    except Exception as error:
        raise Malformed from error


def find_unit(binary: Binary, kernel: Kernel) -> Unit | None:
    sections = {section.name: _linked_at_zero(section) for section in binary.debug}
    if ".debug_info" not in sections:
        return None
    config = DwarfConfig(little_endian=True, machine_arch="", default_address_size=8)
    descriptors = _descriptors(sections)
    with calling_pyelftools():
        for entries in DWARFInfo(config, **descriptors).iter_CUs():
            top = entries.get_top_DIE()
            if len(binary.kernels) == 1 or any(text(child, "name") == kernel.name for child in top.iter_children()):
                return Unit(entries, top, sections)
    return None


def _linked_at_zero(section: Section) -> bytes:
    # Each kernel's addresses count from its own start, and the symbols that Intel's relocations name are unreliable.
    return section.linked({relocation.section: 0 for relocation in section.relocations})


def _descriptors(sections: dict[str, bytes]) -> dict[str, DebugSectionDescriptor | None]:
    """`DWARFInfo` takes `.debug_x` as `debug_x_sec`. Which sections it requires depends on its version."""
    descriptors = dict.fromkeys(name for name in inspect.signature(DWARFInfo).parameters if name.endswith("_sec"))
    for name, data in sections.items():
        parameter = f"{name.removeprefix('.')}_sec"
        if parameter in descriptors:
            descriptors[parameter] = DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)
    return descriptors


def text(entry: DIE, name: str) -> str:
    """The entry's attribute DW_AT_`name` as text, or an empty string."""
    attribute = entry.attributes.get(f"DW_AT_{name}")
    return decode(attribute.value) if attribute else ""


def decode(value: object) -> str:
    if not isinstance(value, bytes):
        raise Malformed("a name is not a string")
    return value.decode(errors="surrogateescape")
