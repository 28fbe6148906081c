"""`irval export`."""

from __future__ import annotations

from pathlib import Path

import click

from irval.cli.mesa_options import mesa_options
from irval.files import check_output, write_atomically
from irval.mesa.bridge import Mesa, split_passes
from irval.mesa.gtest.writer import gtest_text
from irval.read import parse_file
from irval.read.log.selection import file_of
from irval.validate.versions import parse_version


@click.command("export")
@click.argument("dump")
@click.option("--format", type=click.Choice(["gtest"]), expose_value=False, help="The only one is `gtest`.")
@click.option("-p", "--passes", "lists", multiple=True, metavar="PASS,PASS", help="Mesa's passes for the test to run.")
@click.option("--name", metavar="NAME", help="The fixture is NAME_test. By default, it is named for the file.")
@click.option("--mesa-version", metavar="X.Y", help="Without --mesa, write for this Mesa.  [default: 25.0]")
@click.option("-o", "--output", metavar="FILE.cpp", help="Write there, and not to standard output.")
@mesa_options
def command(
    dump: str, lists: tuple[str, ...], name: str | None, mesa_version: str | None, output: str | None, mesa: Mesa | None
) -> None:
    """Write a shader as a nir_builder test for Mesa's src/compiler/nir/tests.

    DUMP is a file with one shader, `-`, or a dump of a log: LOG@NUMBER, LOG@PASS or LOG:LINE.

    With --mesa and -p, the passes run in that build first. If one fails, or changes the shader's meaning, the test
    fails until the pass is fixed. Otherwise the test expects what the passes did.
    """
    if mesa and mesa_version:
        raise click.UsageError("give --mesa or --mesa-version, not both")
    if output:
        check_output(output, [file_of(dump)])
    passes = [text for listed in lists for text in split_passes(listed)]
    version = parse_version(mesa_version) if mesa_version else None
    name = name or ("shader" if dump == "-" else Path(file_of(dump)).stem)
    text = gtest_text(parse_file(dump), mesa, passes, name, version=version)
    if output:
        write_atomically(output, text.encode())
    else:
        click.echo(text, nl=False)
