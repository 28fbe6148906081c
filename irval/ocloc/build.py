"""Building OpenCL C: ocloc makes SPIR-V of it, irval edits that, and ocloc makes a zebin of the result."""

import os
import re
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from attrs import evolve, frozen

from irval.backend_gen.binary import Binary, with_dumped_dwarf, write_zebin
from irval.backend_gen.binary.reader import read_zebin
from irval.backend_gen.binary.sources import Lines, with_sources
from irval.backend_gen.isa.targets import Target
from irval.errors import InputError
from irval.launch.options import NO_OPTIONS, BuildOptions
from irval.ocloc.barrier_flags import with_constant_flags
from irval.ocloc.bounds.edit import BoundsChecks
from irval.ocloc.compiler import BuildError, Output, source_to_spirv, spirv_to_zebin
from irval.ocloc.gotos import has_backward_goto
from irval.ocloc.jumps import mark_jumps
from irval.ocloc.linking import link
from irval.ocloc.opcodes import Op
from irval.ocloc.probes.edit import Probes
from irval.ocloc.program import Program
from irval.ocloc.sources import FIRST_MACRO_LINE, Sources, read_sources
from irval.ocloc.spirv import Module, allow_optimisation, edit_strings, keep_one_kernel
from irval.ocloc.split_sends import without_split_sends
from irval.ocloc.workarounds import avoid_faults
from irval.text import printable, shown_path

_UNOPTIMISED = "-cl-opt-disable"
_FLUSHING = "-cl-denorms-are-zero"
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
    """It is empty if the program has no kernel."""
    warnings: str
    """What ocloc said, safe for a terminal."""
    lines: Mapping[str, Lines]
    """The text that was built."""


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
    """`build_program` for an OpenCL C file. Nothing is written beside it."""
    supported = [each for each in Target if each.is_built_by_ocloc]
    if target not in supported:
        raise InputError(f"{shown_path(path)}: ocloc builds for {' and '.join(supported)}, not for {target}")
    program = Program((read_sources(path, options),))
    build = build_program(program, target, debug, kernel, optimise, checked, probed)
    if not build.zebin:
        raise InputError(f"{shown_path(path)}: it holds no kernel")
    return build


def build_program(
    program: Program,
    target: str,
    debug: bool = False,
    kernel: str | None = None,
    optimise: bool = False,
    checked: bool = True,
    probed: bool = False,
) -> Build:
    """`optimise` is for a `debug` build. A `probed` one is a `debug` build for the checkers: see `irval.ocloc.probes`.

    ocloc leaves out the DWARF in two cases. One is kernels that share a function, so a debug build for one `kernel`
    drops the others. The other is a file with constant data; its DWARF is taken from the compiler's dump instead.
    """
    path, lines = program.path, program.lines()
    fronts = [_front_end(unit, target, debug, optimise, probed) for unit in program.units]
    module = link(path, [front.module for front in fronts])
    warnings = [front.warnings for front in fronts]
    if not module.kernels():
        return Build(b"", _joined(warnings), lines)
    if debug and not optimise:
        mark_jumps(module, lines)
    avoid_faults(module)
    probes = Probes(module) if probed else None
    checks = BoundsChecks(module, "".join(front.said for front in fronts), for_checkers=probed) if checked else None
    if probes:
        probes.finish()
    if debug and kernel:
        keep_one_kernel(module, kernel)  # After the checks are numbered, so that its code is as in a plain build.
    flags = _flags(program.options, debug, optimise)
    if _FLUSHING in flags and any(each.operands == [16] for each in module.all(Op.TypeFloat)):
        flags.remove(_FLUSHING)  # It only permits flushing, and not that of halves, which ocloc would flush too.
    back = spirv_to_zebin(path, module.to_bytes(), target, flags)
    binary = read_zebin(_product(path, back), os.fspath(path))
    if checks:
        binary = checks.recorded_in(binary)
    if debug and not binary.debug:
        binary = with_dumped_dwarf(binary, back.dumps)
    if not probed and "-w" not in program.options.switches:  # The spills of a probed build are not the user's.
        warnings.append(_message(path, back.said))
    return Build(write_zebin(with_sources(without_split_sends(binary), lines, debug)), _joined(warnings), lines)


def with_line_table(binary: Binary, kernel: str) -> Binary:
    """One kernel of a plain build, with DWARF. The same SPIR-V gives the same code; that of a `-g` build may not."""
    module, path = Module(binary.spirv), Path(binary.path)
    keep_one_kernel(module, kernel)
    back = spirv_to_zebin(path, module.to_bytes(), binary.target, [*binary.build_options.split(), "-g"])
    built = read_zebin(_product(path, back), binary.path)
    return without_split_sends(built if built.debug else with_dumped_dwarf(built, back.dumps))


def compile_only(sources: Sources, target: str) -> str:
    """The warnings about a text that is to be linked later. Raises if it has errors."""
    return _front_end(sources, target, debug=False, optimise=False, probed=False).warnings


class _Front(NamedTuple):
    module: Module
    said: str = ""
    warnings: str = ""
    """What the user is shown of that."""


def _flags(options: BuildOptions, debug: bool, optimise: bool) -> list[str]:
    flags = ["-I", ".", *(flag for flag in options.flags if flag not in _NOT_PASSED_ON)]
    if debug:
        flags += ["-g", "-s", _STAND_IN]
    if debug and not optimise and _UNOPTIMISED not in flags:
        flags.append(_UNOPTIMISED)
    return flags


def _front_end(unit: Sources | bytes, target: str, debug: bool, optimise: bool, probed: bool) -> _Front:
    if isinstance(unit, bytes):
        return _Front(Module(unit))
    flags = _flags(unit.options, debug, optimise) + ([] if debug else list(_LINES))
    is_optimised = _UNOPTIMISED not in flags
    # Only unoptimised SPIR-V has all variables in memory, which the probes and the edit for a backward goto need.
    unoptimised_flags = [*flags, _UNOPTIMISED] if is_optimised else flags
    output = _to_spirv(unit, target, unoptimised_flags if probed else flags)
    module = Module(_product(unit.path, output))
    if is_optimised and not probed and has_backward_goto(module):
        module = Module(_product(unit.path, _to_spirv(unit, target, unoptimised_flags)))
        allow_optimisation(module)
    if is_optimised and probed:
        allow_optimisation(module)
    name = os.path.join(os.curdir, unit.name)  # ocloc may fail on a name that has no folder.
    edit_strings(module, lambda text: name if os.path.basename(text) == _STAND_IN else text)
    return _Front(module, output.said, "" if "-w" in unit.options.switches else _message(unit.path, output.said))


def _to_spirv(sources: Sources, target: str, flags: list[str]) -> Output:
    """The macros for barriers would show in the compiler's messages, so only a file that needs them gets them."""
    output = source_to_spirv(sources, target, flags)
    if output.status == -signal.SIGABRT:
        return source_to_spirv(evolve(sources, options=with_constant_flags(sources.options)), target, flags)
    return output


def _joined(messages: list[str]) -> str:
    return "\n".join(filter(None, messages))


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
