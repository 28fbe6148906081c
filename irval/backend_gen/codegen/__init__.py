"""Compiling compute shaders to Gen code. `pipeline` lists the stages."""

from irval.backend_gen.codegen.pipeline import Compiled, Stats, compile_shader
from irval.backend_gen.codegen.scalar.form import UnsupportedError

__all__ = ["Compiled", "Stats", "UnsupportedError", "compile_shader"]
