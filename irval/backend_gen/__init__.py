"""The Intel Gen back end: instruction set, binary container and code generator."""
