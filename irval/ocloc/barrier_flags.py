"""Macros that give each barrier and fence constant flags. ocloc's front end aborts on any others."""

from attrs import evolve

from irval.launch.options import BuildOptions

_FUNCTIONS = ("barrier", "work_group_barrier", "sub_group_barrier", "mem_fence", "read_mem_fence", "write_mem_fence")
_ALL_FLAGS = 0b111
"""Those for local memory, global memory and images."""


def with_constant_flags(options: BuildOptions) -> BuildOptions:
    """Each call becomes a switch, which has a call for each value of the flags."""
    return evolve(options, macros=(*map(_macro, _FUNCTIONS), *options.macros))


def _macro(function: str) -> tuple[str, str]:
    cases = " ".join(f"case {flags}: {function}({flags}, ##__VA_ARGS__); break;" for flags in range(_ALL_FLAGS + 1))
    return f"{function}(flags, ...)", f"({{ switch ((flags) & {_ALL_FLAGS}) {{ {cases} }} }})"
