"""`irval compile`."""

from collections.abc import Callable
from functools import partial

import click

from irval.backend_gen.codegen import compile_shader
from irval.backend_gen.codegen.pipeline import MIN_REGISTERS
from irval.backend_gen.isa.targets import DEFAULT_TARGET, GRF_COUNT, TARGET_NAMES
from irval.errors import InputError
from irval.files import check_binary_output, check_output, is_same_output, is_standard_output, write_together
from irval.read import parse_file
from irval.read.log.selection import file_of
from irval.text import plural, printable, shown_path


@click.command("compile")
@click.argument("file")
@click.option("--target", type=click.Choice(TARGET_NAMES), default=DEFAULT_TARGET.value, show_default=True)
@click.option("--simd", type=click.Choice(["8", "16"]), help="Lanes in a thread.  [default: 16, or 8 to avoid spills]")
@click.option("-g", "debug", is_flag=True, help="Keep every line and value, for the debugger.")
@click.option("-o", "--output", metavar="OUT.zebin", help="Write the kernel here; `-` is standard output.")
@click.option("--raw", metavar="OUT.bin", help="Write the machine code alone here.")
@click.option("--contract", is_flag=True, help="Fuse multiplies and adds that are not `exact`. This changes rounding.")
@click.option("--registers", type=click.IntRange(MIN_REGISTERS, GRF_COUNT), default=GRF_COUNT, help="Use only so many.")
@click.option("--stats", is_flag=True, help="Print the counts of instructions, sends, spills and registers.")
@click.option("--dump-stages", is_flag=True, help="Print the program after each stage.")
def command(
    file: str,
    target: str,
    simd: str | None,
    debug: bool,
    output: str | None,
    raw: str | None,
    contract: bool,
    registers: int,
    stats: bool,
    dump_stages: bool,
) -> None:
    """Compile the compute shader in FILE to a zebin, which `irval run` and `irval debug` load. `-` is standard input.

    An invalid shader, or one with instructions that cannot be compiled, is shown with each problem in its place.
    """
    if not (output or raw or stats or dump_stages):
        raise click.UsageError("Give -o, --raw, --stats or --dump-stages.")
    _check_outputs(file, output, raw)
    # Text must not be mixed into a binary that goes to standard output.
    say = partial(click.echo, err=any(map(is_standard_output, filter(None, (output, raw)))))
    compiled = compile_shader(
        parse_file(file),
        target,
        simd=int(simd) if simd else None,
        debug=debug,
        contract=contract,
        registers=registers,
        on_stage=partial(_print_stage, say) if dump_stages else None,
    )
    write_together({path: data for path, data in ((output, compiled.zebin), (raw, compiled.code)) if path})
    if stats:
        counts = compiled.stats
        say(
            f"{target} SIMD{compiled.simd}: {plural(counts.instructions, 'instruction')}, "
            f"{plural(len(compiled.code), 'byte')}, {plural(counts.sends, 'send')}, {plural(counts.spills, 'spill')}, "
            f"{plural(counts.fills, 'fill')}, {plural(counts.registers, 'register')}"
        )


def _print_stage(say: Callable[[str], None], name: str, listing: str) -> None:
    say(f"// ---- {name} ----\n{printable(listing)}")


def _check_outputs(file: str, output: str | None, raw: str | None) -> None:
    """Refuse, before the work is done, a place that cannot be written or would overwrite the shader."""
    for path in (output, raw):
        if path is not None:
            check_output(path, [file_of(file)], "the shader")
            check_binary_output(path)
    if output and raw and is_same_output(output, raw):
        raise InputError(f"{shown_path(raw)}: cannot write: it is also the other output")
