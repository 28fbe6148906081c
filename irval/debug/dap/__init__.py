"""`irval dap`: the Debug Adapter Protocol on a debug session. The protocol is the interface; none of this is public."""
