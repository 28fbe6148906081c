"""Uninitialised values. Each engine's `definedness` follows them, by the rules in `bits`, and `checker` reports."""
