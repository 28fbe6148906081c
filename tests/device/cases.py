"""Kernels that Intel's compiler built (ocloc 22.43), each with its launch and the results that PoCL 3.1 gave."""

from pathlib import Path

CASES = Path(__file__).with_name("built")
