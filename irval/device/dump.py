"""A batch buffer in words, with the state that its commands point at. It is decoded from memory, as the device does."""

from collections.abc import Iterator, Mapping

from irval.backend_gen.isa.targets import Target
from irval.device import encodings
from irval.device.memory import Memory
from irval.device.streamer import read_commands
from irval.device.structures import Structure, structures
from irval.device.surfaces import BINDING_TABLE_ENTRIES, describe_state
from irval.text import printable


def dump_batch(target: Target, memory: Memory, address: int) -> str:
    return printable("".join(f"{line}\n" for line in _lines(target, memory, address)))


def _lines(target: Target, memory: Memory, address: int) -> Iterator[str]:
    bases: Mapping[str, int] = {}
    for command in read_commands(target, memory, address):
        name, fields = command.structure.name, command.fields
        yield f"{command.address:#014x}  {memory.read_dword(command.address):08x}  {name}"
        yield from _fields(target, memory, command.structure, fields, depth=1)
        if name == "STATE_BASE_ADDRESS":
            bases = fields
        elif name == "MEDIA_INTERFACE_DESCRIPTOR_LOAD":
            yield from _descriptor(target, memory, bases["dynamic_base"] + fields["start"], bases)


def _descriptor(target: Target, memory: Memory, address: int, bases: Mapping[str, int]) -> Iterator[str]:
    structure, state = structures(target)["INTERFACE_DESCRIPTOR_DATA"], structures(target)["RENDER_SURFACE_STATE"]
    descriptor = structure.unpack(memory.read(address, structure.size))
    yield f"    {structure.name} at {address:#x}"
    yield from _fields(target, memory, structure, descriptor, depth=2)
    if descriptor["sampler_table"]:
        yield from _samplers(target, memory, bases["dynamic_base"] + descriptor["sampler_table"])
    surface_base = bases["surface_base"]
    for index in range(BINDING_TABLE_ENTRIES):
        pointer = memory.read_dword(surface_base + descriptor["binding_table"] + 4 * index)
        if pointer:
            fields = state.unpack(memory.read(surface_base + pointer, state.size))
            place = f"{state.name} at {surface_base + pointer:#x}, binding table index {index}"
            yield f"    {place}: {describe_state(fields)}"
            yield from _fields(target, memory, state, fields, depth=2)


def _samplers(target: Target, memory: Memory, address: int) -> Iterator[str]:
    """The table does not give its length, but the runtime ends it with an entry of zeros."""
    state = structures(target)["SAMPLER_STATE"]
    while any(data := memory.read(address, state.size)):
        yield f"    {state.name} at {address:#x}"
        yield from _fields(target, memory, state, state.unpack(data), depth=2)
        address += state.size


def _meanings(target: Target) -> Mapping[str, Mapping[int, str]]:
    """What the codes of these fields stand for."""
    return {
        "register": encodings.REGISTER_NAMES,
        "pipeline": {encodings.GPGPU_PIPELINE: "GPGPU"},
        "simd_size": {code: f"SIMD{size}" for code, size in enumerate(encodings.SIMD_SIZES)},
        "scratch_size": {
            code: f"{size // 1024} KiB a thread" for code, size in enumerate(encodings.scratch_sizes(target))
        },
        "shared_memory_size": {
            code: f"{size // 1024} KiB" for code, size in encodings.shared_memory_sizes(target).items()
        },
    }


def _fields(
    target: Target, memory: Memory, structure: Structure, fields: Mapping[str, int], depth: int
) -> Iterator[str]:
    meanings = _meanings(target)
    for name, value in fields.items():
        if name.endswith("_modify"):
            continue
        text = str(value)
        if structure.fields[name].is_address or name.endswith(("mask", "format", "value", "selects")):
            text = f"{value:#x}"
        if name in meanings:
            text += f" ({meanings[name].get(value, 'unknown')})"
        elif name.endswith("base") and (buffer := memory.find(value)):
            text += f" ({buffer.name})"
        yield f"{'    ' * depth}{name}: {text}"
