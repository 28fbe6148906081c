"""Holding a launch to what a kernel declares: OpenCL C's parameters, or the types that its NIR showed."""

from __future__ import annotations

import re
import struct
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from irval.backend_gen.binary import Binary, Kernel
from irval.backend_gen.binary.model import Parameter
from irval.errors import InputError
from irval.launch.fit import (
    array_mismatch,
    check_buffers,
    check_images,
    check_keys,
    image_mismatch,
    record_mismatch,
    scalar_mismatch,
)
from irval.launch.model import (
    OPENCL_FORMATS,
    Argument,
    Buffer,
    Image,
    Launch,
    Local,
    Null,
    Sampler,
    Scalar,
    Struct,
    SubBuffer,
)
from irval.text import plural, shown_path

if TYPE_CHECKING:
    from irval.ocloc.parameters import Parameters

KIND_NAMES = {
    Buffer: "a buffer",
    Image: "an image",
    Local: "local memory",
    Scalar: "a scalar",
    Struct: "bytes by value",
    Null: "a null pointer",
    Sampler: "a sampler",
}

_INTEGER_BITS = {"char": 8, "short": 16, "int": 32, "long": 64}
_NUMBER_TYPES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    **{sign + name: f"{sign}int{bits}" for sign in ("", "u") for name, bits in _INTEGER_BITS.items()},
}
_NUMBER_OR_VECTOR = re.compile(rf"({'|'.join(_NUMBER_TYPES)})(2|3|4|8|16)?\*?")
_POINTERS_TO_THREES = {f"{name}3*" for name in _NUMBER_TYPES}
_KERNELS_KEPT = 16
_IMAGE_TYPE = re.compile(r"image[123]d\w*_t")


def check_fit(binary: Binary, kernel: Kernel, launch: Launch) -> None:
    check_keys(launch, read=() if kernel.nir else ("unset", "access"))
    if kernel.nir is None:
        _check_arguments(binary, kernel, launch)
        return
    if launch.args is not None:
        raise launch.error("args", "is for OpenCL C, but this kernel is from NIR: bind `ssbo`, `ubo` and `image`")
    check_buffers(launch, kernel.nir.buffer_uses)
    check_images(launch, kernel.nir.image_uses)


def _check_arguments(binary: Binary, kernel: Kernel, launch: Launch) -> None:
    if launch.args is None and (launch.ssbo or launch.ubo or launch.image):
        raise launch.error("args", "is missing: a kernel from OpenCL C takes its buffers from there")
    given, wanted = launch.args or (), len(kernel.parameters)
    if kernel.parameters and len(given) != wanted:
        names = ", ".join(parameter.name for parameter in kernel.parameters)
        raise launch.error("args", f"has {plural(len(given), 'item')}, but {kernel.name} takes {wanted}: {names}")
    types = _Types(binary, kernel)
    for parameter, argument in zip(kernel.parameters, given, strict=False):
        argument = argument.buffer if isinstance(argument, SubBuffer) else argument
        if problem := _wrong_kind(kernel, parameter, argument) or types.mismatch(parameter, argument):
            raise launch.error(f"args[{parameter.index}]", f"for `{_type_name(parameter)} {parameter.name}`, {problem}")


def _type_name(parameter: Parameter) -> str:
    return parameter.type_name.partition(";")[0]


def number_type(parameter: Parameter) -> str | None:
    """The type, such as `float32`, of the numbers that it is or points to, if the name of its type tells."""
    found = _NUMBER_OR_VECTOR.fullmatch(_type_name(parameter))
    return _NUMBER_TYPES[found[1]] if found else None


def kind_taken(kernel: Kernel, parameter: Parameter) -> type:
    """The class of its usual argument. It is `Scalar` for anything that is passed by value."""
    name = _type_name(parameter)
    spaces = (slot.addrspace for slot in kernel.payload_arguments if slot.arg_index == parameter.index)
    if name == "sampler_t" or "sampler" in spaces:
        return Sampler
    if _IMAGE_TYPE.fullmatch(name) or parameter.access_qualifier.startswith("__"):  # The latter is for a typedef.
        return Image
    if parameter.address_qualifier == "__local":
        return Local
    return Buffer if name.endswith("*") or parameter.address_qualifier in ("__global", "__constant") else Scalar


def _wrong_kind(kernel: Kernel, parameter: Parameter, argument: Argument) -> str | None:
    """A vector or a structure by value may be given as a buffer too."""
    name, _, size = parameter.type_name.partition(";")
    if not name:
        return None
    wanted = kind_taken(kernel, parameter)
    is_bytes = isinstance(argument, Struct) or (name not in _NUMBER_TYPES and isinstance(argument, Buffer))
    if (wanted is Buffer and isinstance(argument, Null)) or (wanted is Scalar and is_bytes):
        wanted = type(argument)
    if not isinstance(argument, wanted):
        may_be_struct = wanted is Scalar and not _NUMBER_OR_VECTOR.fullmatch(name)
        other = f" or {KIND_NAMES[Struct]}" if may_be_struct else ""
        return f"it is {KIND_NAMES[type(argument)]}, but must be {KIND_NAMES[wanted]}{other}"
    if isinstance(argument, Scalar) and size not in ("", str(len(argument.data))):
        return f"it is {len(argument.data)} bytes of {argument.kind}, but must be {size} bytes"
    given = argument.buffer if isinstance(argument, Struct) else argument
    if isinstance(given, Buffer) and parameter.address_qualifier == "__private" and str(given.array.nbytes) != size:
        return f"{given.label} is {given.array.nbytes} bytes of {given.array.dtype}, but must be {size} bytes"
    return None


def bordered_images(binary: Binary, kernel: Kernel, launch: Launch) -> frozenset[int]:
    """The binding table indices of the integer images that the kernel may read through a sampler.

    Intel's compiler gets their border colour from an `ld` outside them.
    """
    arguments = dict(enumerate(launch.args or ()))
    types = _Types(binary, kernel)
    return frozenset(
        entry.bti_value
        for entry in kernel.binding_table_indices
        if isinstance(image := arguments.get(entry.arg_index), Image)
        and OPENCL_FORMATS[image.format].kind in ("uint", "sint")
        and types.may_be_sampled(entry.arg_index)
    )


class _Types:
    """The types of the numbers in a kernel's parameters. Its SPIR-V is read only where their names do not tell."""

    def __init__(self, binary: Binary, kernel: Kernel) -> None:
        self._binary, self._kernel = binary, kernel

    def mismatch(self, parameter: Parameter, argument: Argument) -> str | None:
        try:
            if isinstance(argument, Buffer):
                return self._buffer_mismatch(parameter, argument)
            if isinstance(argument, Struct):
                return self._buffer_mismatch(parameter, argument.buffer)
            if isinstance(argument, Scalar):
                problem = scalar_mismatch(argument, self._telling_types(parameter, np.dtype(argument.kind)))
                return problem and f"it {problem}"
            if isinstance(argument, Image) and self._spirv:
                kinds = self._spirv.texel_kinds(parameter.index)
                # A kernel that reads both kinds chooses between them by the image's format.
                return image_mismatch(argument, kinds[0]) if len(kinds) == 1 else None
        except (LookupError, RecursionError, TypeError, struct.error):
            raise InputError(f"{shown_path(self._binary.path)}: corrupt: its SPIR-V cannot be read") from None
        return None

    def may_be_sampled(self, index: int) -> bool:
        return self._spirv is None or self._spirv.is_sampled(index)

    def _buffer_mismatch(self, parameter: Parameter, buffer: Buffer) -> str | None:
        array, index = buffer.array, parameter.index
        if array.dtype == np.uint8 and array.ndim == 1:
            return None  # Bytes suit any type.
        if array.dtype.names:
            size = self._spirv.struct_size(index) if self._spirv else None
            return record_mismatch(buffer, self._spirv.number_types(index), size) if self._spirv and size else None
        if problem := array_mismatch(buffer, self._telling_types(parameter, array.dtype)):
            return problem
        if _type_name(parameter) in _POINTERS_TO_THREES and array.ndim > 1 and array.shape[-1] == 3:
            return f"{buffer.label} has rows of three, but a vector of three takes the room of four; add a column"
        return None

    def _telling_types(self, parameter: Parameter, given: np.dtype[Any]) -> list[str]:
        """The types that numbers of the `given` type can be held to."""
        if numbers := number_type(parameter):
            return [numbers]
        if _type_name(parameter) in ("", "void*") or not self._spirv:
            return []
        types = self._spirv.number_types(parameter.index)
        # Bytes may be padding, or be packed into words, but NumPy's default types are no way to hold them.
        if "int8" in types or self._spirv.has_union(parameter.index):
            is_too_wide = given.kind in "fi" and given.itemsize == 8 and not {"int64", "float64"} & set(types)
            return types if is_too_wide else []
        return types

    @property
    def _spirv(self) -> Parameters | None:
        return _read_parameters(self._binary.spirv, self._kernel.name) if self._binary.spirv else None


@lru_cache(maxsize=_KERNELS_KEPT)
def _read_parameters(spirv: bytes, kernel: str) -> Parameters:
    from irval.ocloc.parameters import Parameters
    from irval.ocloc.spirv import Module

    return Parameters(Module(spirv), kernel)
