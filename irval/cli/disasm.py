"""`irval disasm`: Gen machine code as assembly."""

from typing import BinaryIO

import click

from irval.backend_gen.binary.reader import MAX_FILE_BYTES, is_zebin, read_zebin
from irval.backend_gen.isa import Target, disassemble
from irval.backend_gen.isa.targets import TARGET_NAMES, listed_targets
from irval.backend_gen.listing import list_kernel
from irval.errors import InputError
from irval.text import shown_path


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--kernel", metavar="NAME", help="List only this kernel of a zebin.")
@click.option("--target", type=click.Choice(TARGET_NAMES), help="The GPU that raw code is for.")
@click.option("-S", "--source", is_flag=True, help="Interleave source lines, from the zebin's DWARF.")
def command(file: BinaryIO, kernel: str | None, target: str | None, source: bool) -> None:
    """Disassemble FILE, a zebin or raw code, in the syntax that iga64 assembles.

    A comment explains each send. Bytes that are no instruction are shown as `illegal`, with the reason.
    """
    data = file.read(MAX_FILE_BYTES + 1)
    if not data:
        raise InputError(f"{shown_path(file.name)}: is empty")
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{shown_path(file.name)}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if is_zebin(data):
        binary = read_zebin(data, file.name)
        if target not in (None, binary.target):
            raise InputError(f"{shown_path(file.name)}: built for {binary.target}, not {target}")
        kernels = binary.kernels if kernel is None else [binary.kernel(kernel)]
        click.echo("\n".join(list_kernel(binary, each, source) for each in kernels), nl=False)
    elif target is None:
        raise InputError(
            f"{shown_path(file.name)}: not a zebin; for raw code, name its GPU with --target {listed_targets('or')}"
        )
    elif kernel is not None or source:
        raise InputError(
            f"{shown_path(file.name)}: not a zebin, so it has no {'source lines' if source else 'kernel names'}"
        )
    else:
        click.echo(disassemble(data, Target(target)), nl=False)
