"""Writing NIR text: `printer` for a shader, `diff` for what differs between two, and `lexer` for Pygments."""
