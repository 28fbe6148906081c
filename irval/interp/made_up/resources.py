"""Images, global memory, and the arguments of an OpenCL kernel."""

from __future__ import annotations

from collections import Counter

from irval.interp.descriptors import COMPUTED_BINDINGS
from irval.interp.made_up import blocks
from irval.interp.made_up.numbers import Kind
from irval.interp.made_up.outputs import Renamed
from irval.interp.made_up.plan import Block, Plan, Side
from irval.interp.made_up.survey import Survey, bases_of, made_as
from irval.ir import Type
from irval.ir.accesses import data_of
from irval.ir.indices import type_index
from irval.launch.model import IMAGE_FORMATS

_PLAIN_FORMATS = {"int": "r32i", "uint": "r32ui"}
_MOST_ARGUMENTS = 256
_POINTER = (64, 1)


def match(plan: Plan) -> None:
    renumbered = _renumbered_images(plan)
    formats: dict[str, str] = {}
    for side in plan.sides:
        for index in blocks.bindings(side, "image"):
            name = f"image{renumbered.get(index, index) if side is plan.after else index}"
            if side is not plan.before and name not in formats:
                plan.moved.append(f"only the second shader has image {index}")
            _give_image(plan, side, index, name, formats)
        for position, size in enumerate(argument_sizes(side.survey) or ()):
            name = f"args{position}"
            side.blocks["args", position] = Block(name, plan.buffer(name) if size == _POINTER else plan.input(name, 32))
            plan.data[name].grows = size == _POINTER
    if _reinterprets_texels(plan):
        plan.doubts.append("the second shader reaches an image in another format, which only its driver can bind")
    for side in plan.sides:  # A pass that removes the last store to an image must leave it to be compared.
        for name in sorted(formats.keys() - side.readers.keys()):
            _give_image(plan, side, side.free_index(), name, formats)
    if any(side.survey.needs_memory for side in plan.sides):
        for side in plan.sides:
            _give_global_memory(plan, side)
    if plan.after.survey.program.follows_pointers and not plan.before.survey.program.follows_pointers:
        plan.doubts.append("only the second shader reads memory by address, and the text does not show what lies there")


def argument_sizes(survey: Survey) -> list[tuple[int, int]] | None:
    """The bit size and the components of each argument of a kernel. None for another shader."""
    entry = survey.shader.entrypoint
    if entry and entry.params:
        return [(param.bit_size, param.num_components) for param in entry.params]
    if survey.shader.stage == "kernel":
        # A location is a position. An argument whose variable was removed as dead still takes its place.
        types = {each.location: each.type for each in survey.declared("uniform")}
        count = max((place + 1 for place in range(_MOST_ARGUMENTS) if str(place) in types), default=0)
        in_order = [types.get(str(place), Type.named("uint")) for place in range(count)]
        return [(type.bit_size, type.components) for type in in_order]
    return None


def _renumbered_images(plan: Plan) -> dict[int, int]:
    """From an index in the second shader to that in the first, where a variable's index has changed."""
    used = [each for each in plan.before.survey.used("image", "uniform") if each.type.without_array.kind == "image"]
    pairs = {
        ((later.driver_location or 0) + element, (each.driver_location or 0) + element)
        for each in used
        if (later := plan.later(each))
        for element in range(min(max(each.type.length, 1), COMPUTED_BINDINGS))
    }
    if any(times > 1 for indices in zip(*pairs, strict=True) for times in Counter(indices).values()):
        plan.doubts.append("images that share an index in one shader have their own in the other")
    return dict(sorted(pairs))


def _reinterprets_texels(plan: Plan) -> bool:
    """A driver whose hardware lacks a format binds a plainer one, and packs and unpacks the texels itself."""
    formats = [IMAGE_FORMATS[name] for name in plan.before.image_formats.values()]
    if all(format.dtype.endswith("32") and format.channels == 1 for format in formats):
        return False
    old, new = (_has_integer_texels(side.survey) for side in (plan.before, plan.after))
    return new and not old


def _has_integer_texels(survey: Survey) -> bool:
    for access in survey.accesses["image"]:
        stated = type_index(access, "dest_type") or type_index(access, "src_type")
        if stated is None:
            continue
        texel = data_of(access)
        used = bases_of(texel, 0) if access.dest else [made_as(texel)]
        if {stated.base, *used} & {"int", "uint"}:
            return True
    return False


def _give_image(plan: Plan, side: Side, index: int, name: str, formats: dict[str, str]) -> None:
    stated = side.survey.program.image_formats.get(index, "float")
    own = stated if stated in IMAGE_FORMATS else _PLAIN_FORMATS.get(stated, "rgba32f")
    format = side.image_formats[index] = formats.setdefault(name, own)
    if stated in IMAGE_FORMATS and own != format:
        plan.doubts.append(f"the format of image {index} changes from {format} to {own}")
    dtype, _, channel_kind = IMAGE_FORMATS[format]
    data = plan.input(name)
    # In a normalized format small integers are all nearly 0, so it gets the bits of floats.
    data.hint(slice(None), Kind.FLOAT16 if channel_kind.endswith("norm") else Kind[dtype.removeprefix("u").upper()])
    side.blocks["image", index] = Block(f"image{index}", data)
    side.readers[name] = Renamed(f"image{index}")


def _give_global_memory(plan: Plan, side: Side) -> None:
    data = plan.input("global0")
    side.blocks["global", 0] = Block("global0", data)
    for access in side.survey.memory_reads:
        for kind, bound in side.survey.traits(access):
            data.hint(slice(0, None, 2 if kind.is_wide else 1), kind, bound)
