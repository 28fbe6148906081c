"""`irval compile`."""

import os
from pathlib import Path

import click

from irval.backend_gen.codegen import compile_shader
from irval.backend_gen.codegen.pipeline import MIN_REGISTERS
from irval.backend_gen.isa.targets import DEFAULT_TARGET, GRF_COUNT, TARGET_NAMES
from irval.errors import InputError
from irval.files import write_together
from irval.read import parse_file
from irval.text import plural, printable


@click.command("compile")
@click.argument("file")
@click.option("--target", type=click.Choice(TARGET_NAMES), default=DEFAULT_TARGET.value, show_default=True)
@click.option("--simd", type=click.Choice(["8", "16"]), help="Lanes in a thread.  [default: 16, or 8 to avoid spills]")
@click.option("-g", "debug", is_flag=True, help="Keep every line and value, for the debugger.")
@click.option("-o", "--output", metavar="OUT.zebin", help="Write the kernel here.")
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
    _check_outputs(file, [path for path in (output, raw) if path])
    compiled = compile_shader(
        parse_file(file),
        target,
        simd=int(simd) if simd else None,
        debug=debug,
        contract=contract,
        registers=registers,
        on_stage=_print_stage if dump_stages else None,
    )
    write_together({path: data for path, data in ((output, compiled.zebin), (raw, compiled.code)) if path})
    if stats:
        counts = compiled.stats
        click.echo(
            f"{target} SIMD{compiled.simd}: {plural(counts.instructions, 'instruction')}, "
            f"{plural(len(compiled.code), 'byte')}, {plural(counts.sends, 'send')}, {plural(counts.spills, 'spill')}, "
            f"{plural(counts.fills, 'fill')}, {plural(counts.registers, 'register')}"
        )


def _print_stage(name: str, listing: str) -> None:
    click.echo(f"// ---- {name} ----\n{printable(listing)}")


def _check_outputs(file: str, outputs: list[str]) -> None:
    """Refuse, before the work is done, a place that cannot be written or would overwrite the shader."""
    taken = {Path(os.path.realpath(file)): "the shader"}
    for output in outputs:
        path = Path(os.path.realpath(output))
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{output}: cannot write: {'it is a' if path.is_dir() else 'there is no such'} directory")
        if path in taken and not path.is_char_device():
            raise InputError(f"{output}: cannot write: it is also {taken[path]}")
        taken[path] = "the other output"
