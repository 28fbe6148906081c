"""What the entry points for programs and kernels rest on: names for sources, signatures, launches and captures."""
