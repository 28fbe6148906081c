"""The device as a debugger sees it: its threads, their memory, and the system routine."""
