"""Writing NIR text: `printer` for a shader, `diff` for what differs between two, and `lexer` for Pygments."""

from irval.print.printer import to_text as to_text
