"""Building an OpenCL C file: ocloc makes SPIR-V of it, irval edits that, and ocloc makes a zebin of the result."""

import os
import re
import signal
from pathlib import Path

from attrs import frozen

from irval.backend_gen.binary import with_dumped_dwarf, write_zebin
from irval.backend_gen.binary.reader import read_zebin
from irval.backend_gen.binary.sources import with_sources
from irval.backend_gen.isa.targets import Target
from irval.errors import InputError
from irval.launch.options import NO_OPTIONS, BuildOptions
from irval.ocloc.barrier_flags import with_constant_flags
from irval.ocloc.bounds.edit import BoundsChecks
from irval.ocloc.compiler import BuildError, Output, source_to_spirv, spirv_to_zebin
from irval.ocloc.gotos import has_backward_goto
from irval.ocloc.jumps import mark_jumps
from irval.ocloc.opcodes import Op
from irval.ocloc.probes.edit import Probes
from irval.ocloc.sources import FIRST_MACRO_LINE, Sources, read_sources
from irval.ocloc.spirv import Module, allow_optimisation, decode_string, encode_string, keep_one_kernel
from irval.ocloc.split_sends import without_split_sends
from irval.ocloc.workarounds import avoid_faults
from irval.text import printable, shown_path

_UNOPTIMISED = "-cl-opt-disable"
_NOT_PASSED_ON = ("-g", "-w")
"""irval knows when it needs debug information, and the bounds checks read the warnings."""
_STAND_IN = "irval-source.cl"
"""What ocloc is told to call the source."""
_LINES = ("-gline-tables-only", "-s", _STAND_IN)
"""The checks name their lines in any build."""
_SOURCE_IN_MESSAGE = re.compile(rf"^(In file included from |)(?:\d+|(?:\./)?{_STAND_IN}):(\d+):", re.MULTILINE)
# ocloc ends a failure by repeating its command line, which names only temporary files.
_CHATTER = re.compile(r"^(?:Build succeeded\.|Compilation from IR - .*|Command was: (?s:.*))\n?", re.MULTILINE)


@frozen
class Build:
    zebin: bytes
    warnings: str
    """What ocloc said, safe for a terminal."""
    sources: dict[Path, bytes]
    """The text that was built: the file and those that it includes, by absolute path."""


def build_opencl(
    path: Path,
    target: str,
    debug: bool,
    kernel: str | None = None,
    optimise: bool = False,
    checked: bool = True,
    options: BuildOptions = NO_OPTIONS,
    probed: bool = False,
) -> Build:
    """Build an OpenCL C file. Nothing is written beside it. `optimise` is for a `debug` build.

    A `probed` build is a `debug` build for the checkers: see `irval.ocloc.probes`.

    ocloc leaves out the DWARF in two cases. One is kernels that share a function, so a debug build for one `kernel`
    drops the others. The other is a file with constant data; its DWARF is taken from the compiler's dump instead.
    """
    supported = [each for each in Target if each.is_built_by_ocloc]
    if target not in supported:
        raise InputError(f"{shown_path(path)}: ocloc builds for {' and '.join(supported)}, not for {target}")
    flags = ["-I", ".", *(flag for flag in options.flags if flag not in _NOT_PASSED_ON)]
    if debug:
        flags += ["-g", "-s", _STAND_IN]
    if debug and not optimise and _UNOPTIMISED not in flags:
        flags.append(_UNOPTIMISED)
    sources = read_sources(path, options)
    front_flags = flags if debug else [*flags, *_LINES]
    # Only unoptimised SPIR-V has all variables in memory, which the probes and the edit for a backward goto need.
    unoptimised_flags = front_flags if _UNOPTIMISED in flags else [*front_flags, _UNOPTIMISED]
    front = _front_end(path, sources, options, target, unoptimised_flags if probed else front_flags)
    module = Module(_product(path, front))
    if _UNOPTIMISED not in flags and not probed and has_backward_goto(module):
        module = Module(_product(path, _front_end(path, sources, options, target, unoptimised_flags)))
        allow_optimisation(module)
    if _UNOPTIMISED not in flags and probed:
        allow_optimisation(module)
    _name_the_source(module, path.name)
    if debug and not optimise:
        mark_jumps(module, path.parent, sources.texts)
    avoid_faults(module)
    probes = Probes(module) if probed else None
    checks = BoundsChecks(module, front.said, for_checkers=probed) if checked else None
    if probes:
        probes.finish()
    if debug and kernel:
        keep_one_kernel(module, kernel)  # After the checks are numbered, so that its code is as in a plain build.
    back = spirv_to_zebin(path, module.to_bytes(), target, flags)
    binary = read_zebin(_product(path, back), os.fspath(path))
    if checks:
        binary = checks.recorded_in(binary)
    if debug and not binary.debug:
        binary = with_dumped_dwarf(binary, back.dumps)
    zebin = write_zebin(with_sources(without_split_sends(binary), sources.texts, debug))
    said = front.said if probed else front.said + back.said  # The spills of a probed build are not the user's.
    warnings = "" if "-w" in options.switches else _message(path, said)
    return Build(zebin, warnings, sources.texts)


def _front_end(path: Path, sources: Sources, options: BuildOptions, target: str, flags: list[str]) -> Output:
    """The macros for barriers would show in the compiler's messages, so only a file that needs them gets them."""
    output = source_to_spirv(path, sources, options, target, flags)
    if output.status == -signal.SIGABRT:
        return source_to_spirv(path, sources, with_constant_flags(options), target, flags)
    return output


def _name_the_source(module: Module, name: str) -> None:
    for string in module.all(Op.String):
        text = decode_string(string.operands)
        if os.path.basename(text) == _STAND_IN:
            string.operands = encode_string(text.removesuffix(_STAND_IN) + name)


def _product(path: Path, output: Output) -> bytes:
    if output.product is None:
        said = _message(path, output.said) or "it gave no reason; is the file empty?"
        raise BuildError(f"{shown_path(path)}: ocloc could not build it (status {output.status}):\n{said}")
    return output.product


def _message(path: Path, said: str) -> str:
    def place(found: re.Match[str]) -> str:
        lead, line = found[1], int(found[2])
        if line >= FIRST_MACRO_LINE:
            return f"{lead}<-D options>:{line - FIRST_MACRO_LINE + 1}:"
        return f"{lead}{shown_path(path)}:{line}:"

    return _SOURCE_IN_MESSAGE.sub(place, printable(_CHATTER.sub("", said))).strip()
