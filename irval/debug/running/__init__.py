"""Running a kernel until a breakpoint, a watchpoint or a step stops it."""
