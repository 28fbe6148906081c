"""The restrictions that the hardware's documentation puts on instructions, beyond what has an encoding."""

# Importing a module of rules registers them.
from irval.backend_gen.isa.legality import operations, regions, sends, types  # noqa: F401
