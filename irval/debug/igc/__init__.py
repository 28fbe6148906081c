"""What the debugger needs only for kernels from Intel's compiler, IGC: its conventions, and the gaps in its DWARF."""
