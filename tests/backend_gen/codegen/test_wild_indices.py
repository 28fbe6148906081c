"""With wild indices and short buffers, the two engines give the same values or the same fault.

For a long run: `python -m tests.backend_gen.codegen.test_wild_indices FIRST_SEED COUNT`.
"""

import sys
from collections import Counter

import pytest
from attrs import evolve

from irval import interp
from irval.backend_gen.codegen import compile_shader
from irval.launch.faults import Fault
from irval.testing import generate
from tests.backend_gen.codegen.support import BUILDS, name_of, simulate
from tests.backend_gen.codegen.wild_shaders import wild_case


def outcome(run):
    try:
        return {name: array.tobytes() for name, array in run().items()}
    except Fault as fault:
        return fault


def outcomes(shader, launch, build):
    compiled = compile_shader(shader, checked=True, **build)
    wanted = outcome(lambda: interp.run(shader, launch, subgroup_size=compiled.simd))
    return outcome(lambda: simulate(compiled, launch)), wanted


def check_wild(seed):
    """Its invocations are one thread, so both engines meet the same fault first."""
    got, wanted = outcomes(*wild_case(seed), BUILDS[seed % len(BUILDS)])
    if isinstance(wanted, Fault) and isinstance(got, Fault):
        assert (got.kind, got.line) == (wanted.kind, wanted.line), f"{got}\n{wanted}"
        return wanted.kind
    assert got == wanted, f"{got}\n{wanted}"
    return "values"


def check_short(seed):
    """A shader of every kind of instruction, one of whose buffers has lost its end."""
    build = BUILDS[seed % len(BUILDS)]
    case = generate(seed, without=["float64"] if build["target"] == "hsw" else [], size=10)
    kind = "ubo" if seed % 3 == 0 and case.launch.ubo else "ssbo"
    bound = dict(getattr(case.launch, kind))
    binding = sorted(bound)[seed // 3 % len(bound)]
    bound[binding] = evolve(bound[binding], array=bound[binding].array.ravel()[: -1 - seed % 7])
    got, wanted = outcomes(case.shader, evolve(case.launch, **{kind: bound}), build)
    if isinstance(wanted, Fault) and isinstance(got, Fault):
        assert got.kind == wanted.kind, f"{got}\n{wanted}"
        return wanted.kind
    assert got == wanted, f"{got}\n{wanted}"
    return "values"


@pytest.mark.slow
def test_wild_indices():
    assert {check_wild(seed) for seed in range(72)} == {"values", "out-of-bounds", "misaligned"}


@pytest.mark.parametrize("seed", range(0, 24, 5))
def test_short_buffers(seed):
    check_short(seed)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    seen = Counter()
    for seed in range(first, first + count):
        for check in (check_wild, check_short) if seed % 11 == 0 else (check_wild,):
            try:
                seen[f"{check.__name__}: {check(seed)}"] += 1
            except AssertionError as error:
                seen["failed"] += 1
                print(
                    f"{check.__name__}({seed}), {name_of(BUILDS[seed % len(BUILDS)])}: {str(error)[:600]}", flush=True
                )
    print(dict(seen))
    sys.exit(seen["failed"] > 0)
