"""Small logs, and ways to run the commands on them."""

import subprocess
import sys

from click.testing import CliRunner

from irval.cli import main

IRVAL = [sys.executable, "-m", "irval"]
GOOD = "32 %2 = iadd %0, %1"
BAD = "32 %2 = iadd %0, %7"
"""Reads a value that nothing defines."""
WARNED = "32 %2 = from_next_year %0, %1"


def dump(third=GOOD, label="nir_opt_a", stage="COMPUTE", header=(), constant=1, more=()):
    """A pass name and its dump. Without `header`, `third` is on the eighth line."""
    lines = [
        label,
        f"shader: MESA_SHADER_{stage}",
        *header,
        "decl_function main () (entrypoint)",
        "impl main {",
        "    block b0:",
        f"    32 %0 = load_const (0x{constant:08x})",
        "    32 %1 = undefined",
        *(f"    {line}" for line in (third, *more)),
        "    block b1:",
        "}",
        "",
    ]
    return "\n".join(lines) + "\n"


def long_log(count, padding=100):
    """Distinct dumps, repeated ones and broken ones: enough of them to keep workers busy."""
    more = [f"32 %{n} = ineg %{n - 1 if n > 10 else 2}" for n in range(10, 10 + padding)]
    return "".join(dump(BAD if n % 7 == 3 else GOOD, f"pass_{n}", constant=n % 60, more=more) for n in range(count))


def irval(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def irval_process(*arguments, **options):
    return subprocess.run([*IRVAL, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)
