"""Typed values: where they are stored, expressions over them, and how they print."""
