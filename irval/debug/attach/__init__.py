"""`irval debug -- COMMAND`: debugging the kernels that another program launches.

The kernel and its session stay in that program, where `agent` serves them. The prompt calls them over a Unix socket,
so if the debugger goes away the kernel has all that it needs to run on.
"""
