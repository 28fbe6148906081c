"""Building a host's program. The whole result is cached, since irval's edits can take as long as ocloc does."""

import struct

from irval.backend_gen.binary import write_zebin
from irval.backend_gen.binary.reader import read_zebin
from irval.ocloc.build import Build, build_program
from irval.ocloc.compiler import BuildError, Output, cached
from irval.ocloc.program import Program, with_program


def build_cached(program: Program, target: str, kernel: str | None = None, **mode: bool) -> Build:
    """As `build_program`, and the zebin holds the program."""

    def run() -> Output:
        try:
            build = build_program(program, target, kernel=kernel, **mode)
        except (LookupError, ValueError, StopIteration, struct.error) as error:
            if not program.has_spirv:
                raise
            raise BuildError(f"{program.path}: error: the SPIR-V is invalid, or has a form that irval lacks") from error
        zebin = build.zebin and write_zebin(with_program(read_zebin(build.zebin), program))
        return Output(zebin, 0, build.warnings, [])

    is_repeatable = all(unit.complete for unit in program.sources)
    output = cached(program.path, run, program, target, kernel, mode) if is_repeatable else run()
    return Build(output.product or b"", output.said, program.lines())
