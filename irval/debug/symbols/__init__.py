"""What the binary says about a kernel: its functions, scopes and lines."""
