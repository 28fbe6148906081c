"""zebin and DWARF."""
