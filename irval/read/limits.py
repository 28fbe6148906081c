"""How much the parser takes before it refuses. Each is far above what real shaders need."""

MAX_LINE_LENGTH = 1_000_000
MAX_NESTING = 1_000
"""Of ifs and loops."""
MAX_TYPE_NESTING = 64
"""Of arrays in a type, braces in an initializer and indirect registers in an operand."""
MAX_PREFIX_LENGTH = 500
MAX_FOREIGN_RUN = 10_000
"""After so many lines in a row that are not NIR, a dump is taken to have ended."""
