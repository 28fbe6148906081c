"""The GPU generations, and the errors of this package."""

from enum import Enum

from irval.errors import IrvalError

GRF_COUNT = 128
GRF_BYTES = 32


class Target(Enum):
    """A generation. `Target("skl")` finds one by its name on the command line."""

    HSW = "hsw"
    BDW = "bdw"
    SKL = "skl"

    # Members are singletons, and Enum's own hash is a Python call on every table look-up.
    __hash__ = object.__hash__

    @property
    def gen(self) -> int:
        """7 for Haswell (Gen7.5), 8 for Broadwell, 9 for Skylake."""
        return _GENERATIONS[self]

    def __str__(self) -> str:
        return self.value


_GENERATIONS = {Target.HSW: 7, Target.BDW: 8, Target.SKL: 9}


class EncodeError(IrvalError):
    """An instruction or message has no encoding on the target."""


class DecodeError(IrvalError):
    """The bytes are no instruction of the target."""
