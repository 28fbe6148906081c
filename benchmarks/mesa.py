"""How fast small shaders go to Mesa and back, and how many dumps come back the same.

Usage: mesa.py BUILD [FILE...], where the files hold dumps that the same release of Mesa printed.
"""

import os
import re
import sys
from collections import Counter
from collections.abc import Sequence

from measure import IRVAL, ROOT, measure, report

import irval
from irval.ir import Shader
from irval.mesa.bridge import Mesa
from irval.mesa.errors import MesaFailure, Refused
from irval.testing.generator import generate

SHADERS = 200
SIZE = 10
PASSES = ("nir_opt_cse", "nir_opt_dce")


def speed(mesa: Mesa) -> None:
    """From text to a parsed result, with the shim built."""
    shaders = [generate(seed, size=SIZE).shader for seed in range(SHADERS)]
    texts = [irval.to_text(shader) for shader in shaders]
    instrs = sum(1 for shader in shaders for function in shader.impls for _ in function.instructions())
    report("instructions in a small shader", instrs / SHADERS)
    for passes in ((), PASSES):
        mesa.check_passes(passes)
        start = os.times()
        for text in texts:
            assert mesa.run(irval.parse(text), passes).shader.impls
        mesa.close()  # A child's time counts once it has ended.
        *cpu, wall = (now - then for now, then in zip(os.times(), start, strict=True))
        report(f"shaders a second, {' and '.join(passes) or 'to Mesa and back'}", SHADERS / wall, at_least=50)
        report("  for each second of processor time, in irval and in Mesa", SHADERS / sum(cpu))
    command = [IRVAL, "opt", str(ROOT / "examples/valid.nir"), *mesa.arguments(), "-p", ""]
    report("seconds of processor time for one `irval opt --mesa`", measure(command).cpu_seconds)


def fate(mesa: Mesa, shader: Shader) -> str:
    """The texts are compared word for word, so what irval's reader drops counts as a loss too."""
    assert shader.source is not None
    try:
        return "same" if "\n".join(shader.source.lines).split() == mesa.run(shader).text.split() else "CHANGED"
    except Refused as refusal:
        return "refused: " + re.sub(r"`[^`]*`|; .*", "...", refusal.message)
    except MesaFailure as failure:
        return f"FAILED: {failure.message}"


def round_trips(mesa: Mesa, paths: Sequence[str]) -> None:
    fates = Counter(fate(mesa, shader) for path in paths for shader in irval.parse_log(path))
    report(
        f"percent of {fates.total():,} dumps that come back the same", 100 * fates["same"] / fates.total(), at_least=95
    )
    for what, count in fates.most_common():
        print(f"{count:>8,}  {what}")


def main(build: str, *paths: str) -> None:
    with Mesa(build, state=["guess"]) as mesa:
        speed(mesa)
        if paths:
            round_trips(mesa, paths)


if __name__ == "__main__":
    main(*sys.argv[1:])
