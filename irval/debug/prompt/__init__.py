"""`irval debug`: GDB's commands on a debug session. The command line is the interface; none of this is public."""
