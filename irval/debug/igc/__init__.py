"""What the debugger needs only for kernels from Intel's compiler, IGC."""
