"""A batch buffer in words, with the state that its commands point at. It is decoded from memory, as the device does."""

from collections.abc import Iterator, Mapping

from irval.backend_gen.isa import Target
from irval.device.layouts import REGISTER_NAMES, Layout, layouts
from irval.device.memory import Memory
from irval.device.streamer import read_commands
from irval.device.surfaces import BINDING_TABLE_ENTRIES
from irval.text import printable


def dump_batch(target: Target, memory: Memory, address: int) -> str:
    return printable("".join(f"{line}\n" for line in _lines(target, memory, address)))


def _lines(target: Target, memory: Memory, address: int) -> Iterator[str]:
    bases: Mapping[str, int] = {}
    for command in read_commands(target, memory, address):
        name, fields = command.layout.name, command.fields
        yield f"{command.address:#014x}  {int.from_bytes(command.data[:4], 'little'):08x}  {name}"
        yield from _fields(memory, command.layout, fields, depth=1)
        if name == "STATE_BASE_ADDRESS":
            bases = fields
        elif name == "MEDIA_INTERFACE_DESCRIPTOR_LOAD":
            yield from _descriptor(target, memory, bases["dynamic_base"] + fields["start"], bases["surface_base"])


def _descriptor(target: Target, memory: Memory, address: int, surface_base: int) -> Iterator[str]:
    layout, state = layouts(target)["INTERFACE_DESCRIPTOR_DATA"], layouts(target)["RENDER_SURFACE_STATE"]
    descriptor = layout.unpack(memory.read(address, layout.size))
    yield f"    {layout.name} at {address:#x}"
    yield from _fields(memory, layout, descriptor, depth=2)
    for index in range(BINDING_TABLE_ENTRIES):
        pointer = int.from_bytes(memory.read(surface_base + descriptor["binding_table"] + 4 * index, 4), "little")
        if pointer:
            yield f"    {state.name} at {surface_base + pointer:#x}, binding table index {index}"
            yield from _fields(memory, state, state.unpack(memory.read(surface_base + pointer, state.size)), depth=2)


def _fields(memory: Memory, layout: Layout, fields: Mapping[str, int], depth: int) -> Iterator[str]:
    for name, value in fields.items():
        if name.endswith("_modify"):
            continue
        text = str(value)
        if layout.fields[name].is_address or name.endswith(("mask", "format", "value", "selects")):
            text = f"{value:#x}"
        if name == "register":
            text += f" ({REGISTER_NAMES.get(value, 'unknown')})"
        elif name.endswith("base") and (buffer := memory.find(value)):
            text += f" ({buffer.name})"
        yield f"{'    ' * depth}{name}: {text}"
