"""Writing NIR text."""

from irval.print.instructions import instr_text
from irval.print.printer import to_lines, to_text

__all__ = ["instr_text", "to_lines", "to_text"]
