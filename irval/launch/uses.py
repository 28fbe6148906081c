"""What a NIR shader shows of the types in its buffers and images. A compiled kernel carries these in its zebin."""

from typing import Literal

from attrs import frozen


@frozen
class BufferUse:
    """The types, such as `float32`, that the shader certainly loads from a buffer, and those that it stores there."""

    kind: Literal["ssbo", "ubo"]
    binding: int
    loads: tuple[str, ...] = ()
    stores: tuple[str, ...] = ()


@frozen
class ImageUse:
    """`binding` is None for an image that is chosen as the shader runs."""

    format: str
    """As a launch names it if one can hold it. Without a declared format, `float` or `integer`."""
    binding: int | None = None
