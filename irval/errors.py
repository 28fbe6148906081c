"""The errors that irval raises on purpose. The command line prints them as a message, never as a traceback."""

__all__ = ["InputError", "IrvalError"]


class IrvalError(Exception):
    """Something is wrong with the shader or kernel: it is invalid, unsupported, or it faulted."""

    exit_status = 1


class InputError(IrvalError):
    """The input cannot be used at all: it is missing, unreadable, cut short or past a limit."""

    exit_status = 2
