"""The error that every stage of the compiler may raise."""

from irval.errors import IrvalError


class UnsupportedError(IrvalError):
    """The shader is valid, but holds something that the back end cannot compile."""
