"""The choices from which a launch is made up."""

from __future__ import annotations

from typing import Literal, TypeAlias

from attrs import frozen

from irval.launch.model import Size

Style: TypeAlias = Literal["mixed", "small", "floats", "boundaries", "constants", "bits", "aligned", "zeros", "any"]
"""The kind of numbers. `aligned` and `zeros` help a shader that follows pointers to run. `any` picks for each input."""


@frozen(cache_hash=True)
class Recipe:
    """The same recipe gives an input the same numbers in every shader that reads it as the same type."""

    seed: int = 0
    style: Style | None = None
    """With None, the copies of a launch take the styles in turn."""
    constants: tuple[tuple[int, int], ...] = ()
    """The bit size and the bits of each number that the style `constants` draws, beside its neighbours."""
    groups: Size | None = None
    """With None, a shader that asks which work group it is gets two, and another gets one."""
    local: Size | None = None
    """The size of a work group, where the header leaves it open. With None, the `invocations` are in a row."""
    invocations: int = 32
    """How many vertices or fragments."""
    words: int = 256
    """The least size of a buffer. It grows with what the shader declares, and with the grid."""
    alias: bool = False
    """Bind all storage buffers to one piece of memory, unless the shader promises that they are apart."""
