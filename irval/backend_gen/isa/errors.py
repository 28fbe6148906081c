"""What the encoder and the decoder raise."""

from irval.errors import IrvalError


class EncodeError(IrvalError):
    """An instruction or message has no encoding on the target."""


class DecodeError(IrvalError):
    """The bytes are no instruction of the target."""
