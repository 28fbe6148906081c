"""A shader together with text that says the same, for tools that speak of lines."""

from irval.ir import Shader
from irval.print.printer import to_text
from irval.read import parse
from irval.read.reader import parse_source
from irval.validate.shader import validate

_PRINTED = "<shader>"


def with_text(shader: Shader) -> tuple[Shader, str]:
    """A copy of a valid shader, and the name of its text: the user's if it is unedited, or else the printer's."""
    validate(shader).raise_if_failed()
    text = to_text(shader)
    if shader.source is not None:
        original = parse_source(shader.source.copy())
        if to_text(original) == text:
            return original, shader.source.path
    return parse(text, _PRINTED), _PRINTED
