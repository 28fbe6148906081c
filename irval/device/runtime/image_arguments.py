"""What an OpenCL kernel is told of its images and samplers, in the numbers that Intel's runtime gives it."""

from typing import NamedTuple

from irval.backend_gen.binary import Kernel
from irval.device.runtime.channels import format_codes
from irval.device.surfaces import MAX_BUFFER_TEXELS, MAX_IMAGE_DEPTH, MAX_IMAGE_SIDE
from irval.launch.model import Addressing, Image, Sampler


class ImageType(NamedTuple):
    axes: tuple[str, ...]
    """Those of its array, but for the channels."""
    is_buffer: bool = False

    @property
    def is_array(self) -> bool:
        return "layers" in self.axes

    def limit(self, axis: str) -> int:
        if self.is_buffer:
            return MAX_BUFFER_TEXELS
        return MAX_IMAGE_DEPTH if axis in ("depth", "layers") else MAX_IMAGE_SIDE


IMAGE_TYPES = {
    "image_1d": ImageType(("width",)),
    "image_buffer": ImageType(("width",), is_buffer=True),
    "image_1d_array": ImageType(("layers", "width")),
    "image_2d": ImageType(("height", "width")),
    "image_2d_array": ImageType(("layers", "height", "width")),
    "image_3d": ImageType(("depth", "height", "width")),
}
"""By their names in `.ze_info`."""

_ADDRESS_CODES: dict[Addressing, int] = {"none": 0, "clamp": 1, "clamp_to_edge": 2, "repeat": 3, "mirrored_repeat": 4}
_NORMALIZED, _TRUE = 8, 0xFFFF_FFFF


def image_types(kernel: Kernel) -> dict[int | None, str]:
    """The type of each image that the kernel uses, by the argument's number."""
    return {slot.arg_index: slot.image_type for slot in kernel.payload_arguments if slot.image_type}


def image_facts(image: Image) -> dict[str, int]:
    """By the `arg_type` that asks for each."""
    order, channel_type = format_codes(image.format)
    return {
        "image_width": image.width,
        "image_height": image.height,
        "image_depth": image.extent[-1],
        "image_array_size": image.extent[-1],
        "image_channel_order": order,
        "image_channel_data_type": channel_type,
        "image_mip_levels": 0,
        "image_num_samples": 0,
    }


def sampler_facts(sampler: Sampler) -> dict[str, int]:
    """By the `arg_type` that asks for each. With `sampler_snap_wa`, the kernel moves negative coordinates to -1."""
    return {
        "sampler_address": _ADDRESS_CODES[sampler.addressing],
        "sampler_normalized": _NORMALIZED if sampler.normalized else 0,
        "sampler_snap_wa": _TRUE if (sampler.addressing, sampler.filter) == ("clamp", "nearest") else 0,
    }
