"""Generated shaders give the interpreter's results in every build.

For a long run: `python -m tests.backend_gen.codegen.test_differential FIRST_SEED COUNT`.
"""

import sys

import pytest

from irval.errors import IrvalError
from irval.testing import generate
from tests.backend_gen.codegen.support import BUILDS, name_of, run_both

SIZES = (10, 25, 25, 40, 15)


def check(seed):
    """The builds take turns, and so do the sizes."""
    build = BUILDS[seed % len(BUILDS)]
    case = generate(seed, without=["float64"] if build["target"] == "hsw" else [], size=SIZES[seed % len(SIZES)])
    return run_both(case.shader, case.launch, **build)[1]


@pytest.mark.parametrize(
    "turn",
    [pytest.param(n, id=name_of(build), marks=[pytest.mark.slow] if n % 5 else []) for n, build in enumerate(BUILDS)],
)
def test_generated_shaders(turn):
    for seed in (turn, turn + len(BUILDS)):
        check(seed)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    failed = spilled = 0
    for done, seed in enumerate(range(first, first + count), 1):
        try:
            spilled += check(seed).stats.spills > 0
        except (AssertionError, IrvalError) as error:
            failed += 1
            print(f"seed {seed}, {name_of(BUILDS[seed % len(BUILDS)])}: {' '.join(str(error).split())[:300]}")
        if done % 500 == 0 or done == count:
            print(f"{done} shaders, {spilled} of which spilled: {failed} failed", flush=True)
    sys.exit(failed > 0)
