"""Images and samplers, for which Intel's compiler keeps no value that could be shown."""

from irval.backend_gen.binary.dwarf.model import PointerType, StructType, Type, underlying
from irval.launch.model import Argument, Image, Sampler


def is_handle(type: Type) -> bool:
    """DWARF describes one as a pointer to an empty structure."""
    type = underlying(type)
    target = type.target if isinstance(type, PointerType) else None
    return isinstance(target, StructType) and target.tag.startswith(("opencl_image", "opencl_sampler"))


def describe_handle(argument: Argument | None) -> str:
    """What stands in place of its value. `argument` is what the launch gave for it, if that is known."""
    if isinstance(argument, Image):
        return f"image `{argument.buffer.name}`: {argument.format}, {' by '.join(map(str, argument.extent))}"
    if isinstance(argument, Sampler):
        coordinates = "normalized" if argument.normalized else "not normalized"
        return f"sampler: {argument.addressing}, {argument.filter}, {coordinates}"
    return "an opaque handle"
