"""The kernel debugger."""
