"""Compiling compute shaders to Gen code. `pipeline` runs the stages, and each folder is one of them.

- `lower` turns NIR into the scalar form, which `scalar` defines and optimises.
- `select` turns that into the instructions of `machine`, on virtual registers.
- `regalloc` places those registers.
- `emit`, `interface` and `debug_info` make the code, the payload's layout and the DWARF of the zebin.
"""

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.pipeline import compile_shader

__all__ = ["UnsupportedError", "compile_shader"]
