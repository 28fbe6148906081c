"""How soon `irval lsp` answers an edit, against `irval check` on the same text.

    python benchmarks/lsp.py [--megabytes 20]

The time of an edit runs from sending it to receiving its diagnostics.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from logs import OPCODES, PASSES, dump
from measure import IRVAL, ROOT, measure, report

sys.path.insert(0, str(ROOT))
from tests.lsp.client import Client

LINES, EDITS = 5_000, 9
EDITED = "32 %999999 = iadd %1, %1"
LANE = "@load_local_invocation_index\n"


def long_shader(rng: random.Random) -> str:
    code = [f"    32 %{n} = {rng.choice(OPCODES)} %{n - 1}, %{rng.randrange(1, n)}\n" for n in range(2, LINES)]
    return f"impl main {{\n    32 %1 = {LANE}{''.join(code)}}}\n"


def long_log(rng: random.Random, megabytes: float) -> str:
    dumps, size = [], 0
    while size < megabytes * 1e6:
        dumps.append(f"{rng.choice(PASSES)}\n{dump(rng)}\n")
        size += len(dumps[-1])
    return "".join(dumps)


def edit_seconds(client: Client, ending: str) -> float:
    """The median of some edits of one line. Each makes a text that the server has not seen."""
    times = []
    for number in range(EDITS):
        line = f"32 %{900_000 + number} = iadd %1,{ending}"
        client.replace(EDITED, line)
        start = time.perf_counter()
        found = client.diagnostics()
        times.append(time.perf_counter() - start)
        if bool(found) == bool(ending):
            sys.exit(f"`{line}` has the wrong diagnostics: {found}")
        client.replace(line, EDITED)
        client.diagnostics()
    return statistics.median(times)


def compare(what: str, text: str, file: Path) -> None:
    text = text.replace(LANE, f"{LANE}    {EDITED}\n", 1)
    client = Client()
    client.open(text)
    for edit, ending in (("a sound edit", " %1"), ("a half-typed line", "")):
        file.write_text(text.replace(EDITED, EDITED.removesuffix(" %1") + ending))
        check = measure([IRVAL, "check", file], status=0 if ending else 2).seconds
        seconds = edit_seconds(client, ending)
        report(f"{what}, {edit}, milliseconds", 1000 * seconds)
        report("  times the time of irval check", seconds / check, at_most=1)
    client.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=float, default=20)
    megabytes, rng = parser.parse_args().megabytes, random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        compare(f"{LINES:,} lines", long_shader(rng), Path(folder, "shader.nir"))
        compare(f"a log of {megabytes:g} MB", long_log(rng, megabytes), Path(folder, "passes.log"))


if __name__ == "__main__":
    main()
