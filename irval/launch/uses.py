"""What a NIR shader shows of the types in its buffers and images. A compiled kernel carries these in its zebin."""

from typing import Literal

from attrs import frozen


@frozen
class BufferUse:
    """The types, such as `float32`, that the shader certainly loads from a buffer, and those that it stores there."""

    kind: Literal["ssbo", "ubo"]
    binding: int | None = None
    """None for a buffer that is chosen as the shader runs."""
    loads: tuple[str, ...] = ()
    stores: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()
    """The types of its variables, if the shader has them and none is a struct."""
    all_typed: bool = False
    """Every access shows a type."""
    narrow: bool = False
    """It is not only copied, and the shader has no numbers of 64 bits."""


@frozen
class ImageUse:
    """`binding` is None for an image that is chosen as the shader runs."""

    format: str
    """As a launch names it if one can hold it. Without a declared format, `float` or `integer`."""
    binding: int | None = None
