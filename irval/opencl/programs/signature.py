"""A kernel as a host sees it: what each parameter takes, and the attributes that the kernel was declared with."""

from collections.abc import Iterator

from attrs import frozen

from irval.backend_gen.binary import Kernel
from irval.backend_gen.binary.model import Parameter
from irval.device.runtime.image_arguments import image_types
from irval.device.runtime.loader import LoadedKernel
from irval.device.runtime.parameters import kind_taken, number_type
from irval.ocloc.opcodes import ExecutionMode
from irval.ocloc.spirv import Module

_SIZE_ATTRIBUTES = {
    ExecutionMode.LocalSize: "reqd_work_group_size",
    ExecutionMode.LocalSizeHint: "work_group_size_hint",
    ExecutionMode.SubgroupSize: "intel_reqd_sub_group_size",
}
_HINTED_TYPES = ("char", "short", "int", "long", "half", "float", "double")
"""In the order of SPIR-V's numbers for them."""


@frozen
class Slot:
    """One parameter. `kind` is the class of the launch's argument for it, and `size` the bytes of a value."""

    declared: Parameter
    name: str
    kind: type
    size: int
    numbers: str | None
    """The type, such as `float32`, of the numbers that it is or points to. None for a struct or a typedef."""
    image_type: str | None
    """As in `.ze_info`. None for an image that the kernel does not use."""


def slots_of(kernel: Kernel) -> list[Slot]:
    images = image_types(kernel)
    return [
        Slot(
            each,
            each.name or f"arg{each.index}",
            kind_taken(kernel, each),
            int(each.type_name.partition(";")[2] or 0),
            number_type(each),
            images.get(each.index),
        )
        for each in kernel.parameters or _from_payload(kernel)
    ]


def _from_payload(kernel: Kernel) -> Iterator[Parameter]:
    """The parameters of a binary that does not declare them, as far as its payload shows them."""
    used = [each for each in kernel.payload_arguments if each.arg_type in ("arg_bypointer", "arg_byvalue")]
    for index in range(max((each.arg_index or 0 for each in used), default=-1) + 1):
        pieces = [each for each in used if each.arg_index == index]
        space = next((each.addrspace for each in pieces if each.addrspace), None)
        if space in ("image", "sampler"):
            yield Parameter(index, type_name="image2d_t" if space == "image" else "sampler_t")
        else:
            yield Parameter(index, address_qualifier=f"__{space or 'private'}")


def attributes_of(kernel: LoadedKernel) -> str:
    """As `CL_KERNEL_ATTRIBUTES` spells them."""
    modes = Module(kernel.binary.spirv).execution_modes(kernel.name) if kernel.binary.spirv else {}
    words = [f"{name}({','.join(map(str, modes[mode]))})" for mode, name in _SIZE_ATTRIBUTES.items() if mode in modes]
    for hint in modes.get(ExecutionMode.VecTypeHint, ()):
        length, type_number = divmod(hint, 1 << 16)
        words.append(f"vec_type_hint({_HINTED_TYPES[type_number]}{length if length > 1 else ''})")
    return " ".join(words)
