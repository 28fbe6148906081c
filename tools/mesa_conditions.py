"""List the conditions of Mesa's validator that `irval/validate/mesa_conditions.toml` does not explain.

    python tools/mesa_conditions.py ~/mesa-25.0 ~/mesa-26.1

The exit status is 1 if there are any.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from irval.validate.mesa_conditions import look_up

_COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\])*")', re.DOTALL)
_CHECK = re.compile(r'(?<!#define )\b(?:validate_assert\(\s*&?state,|assert\(|log_error\(\s*&?state,\s*(?="))')
_PARENTHESIS_OR_STRING = re.compile(r'[()]|"(?:\\.|[^"\\])*"')


def conditions(source: str) -> Iterator[str]:
    """Each check's condition as the preprocessor makes it a string: no comments, one space for each run of blanks."""
    code = _COMMENT_OR_STRING.sub(lambda found: found[1] or " ", source)
    for check in _CHECK.finditer(code):
        depth = 1
        for token in _PARENTHESIS_OR_STRING.finditer(code, check.end()):
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if depth == 0:
                yield " ".join(code[check.end() : token.start()].split())
                break


@click.command()
@click.argument("trees", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(trees: tuple[Path, ...]) -> None:
    """List the conditions in the nir_validate.c of Mesa source TREES that irval cannot explain."""
    complete = True
    for tree in trees:
        path = tree / "src/compiler/nir/nir_validate.c"
        if not path.is_file():
            raise click.UsageError(f"{path}: no such file; give the top folder of a Mesa tree")
        found = dict.fromkeys(conditions(path.read_text("utf-8")))
        missing = [condition for condition in found if not ((match := look_up(condition)) and match.is_exact)]
        click.echo("\n  ".join([f"{tree}: {len(found)} conditions, {len(missing)} missing", *missing]))
        complete &= not missing
    sys.exit(0 if complete else 1)


if __name__ == "__main__":
    main()
