"""How many of 40 bugs, planted in five ordinary passes, the tutorial's property test finds.

    python benchmarks/planted [PASS | PASS:BUG | PASS:sound ...]

The passes and their bugs were written by a model that had seen neither the generator nor any shader from it. Each bug
leaves the NIR valid, so only changed results or a broken promise count as a find.
"""

import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import forward
import lower_int64
import sink
import unroll
import vectorize
from hypothesis import Phase, given, settings

from irval.ir import Shader
from irval.passes.base import Pass
from irval.testing import CheckFailed, PassChecker, PassFailed, shaders

PASSES = {
    "unroll": (unroll.Unroll, unroll.BUGS),
    "vectorize": (vectorize.Vectorize, vectorize.BUGS),
    "forward": (forward.Forward, forward.BUGS),
    "lower_int64": (lower_int64.LowerInt64, lower_int64.BUGS),
    "sink": (sink.Sink, sink.BUGS),
}
SOUND = "sound"


class Outcome(NamedTuple):
    examples: int
    """How many ran, the failing one included."""
    changed: int
    """In how many of them the pass changed a shader."""
    failure: CheckFailed | None


def property_test(a_pass: Pass) -> Outcome:
    """The test of docs/testing-passes.md, but that it stops at the first failure and does not shrink it."""
    check_pass = PassChecker()
    changed: list[bool] = []

    def counted(shader: Shader) -> bool:
        progress = a_pass(shader)
        changed[-1] |= progress
        return progress

    @settings(max_examples=200, deadline=None, derandomize=True, phases=[Phase.generate])
    @given(shaders())
    def test_any_shader_computes_the_same(generated):
        changed.append(False)
        try:
            check_pass(counted, generated)
        except CheckFailed as failure:
            raise _Stop(failure) from None

    try:
        test_any_shader_computes_the_same()
    except _Stop as stop:
        return Outcome(len(changed), sum(changed), stop.args[0])
    return Outcome(len(changed), sum(changed), None)


class _Stop(BaseException):
    """Hypothesis lets this through, where after an `Exception` it would run more examples."""


def chosen(wanted: list[str]) -> Iterator[tuple[str, str, Pass]]:
    for name, (pass_class, bugs) in PASSES.items():
        for bug in (SOUND, *bugs):
            if not wanted or name in wanted or f"{name}:{bug}" in wanted:
                yield name, bug, pass_class("" if bug == SOUND else bug)


def main() -> None:
    runs = list(chosen(sys.argv[1:]))
    if not runs:
        sys.exit(f"no such pass or bug; the passes are {', '.join(PASSES)}")
    found, failed = [], []
    for name, bug, a_pass in runs:
        start = time.process_time()
        examples, changed, failure = property_test(a_pass)
        is_find = bug != SOUND and isinstance(failure, PassFailed) and failure.kind in ("results", "promise")
        if is_find:
            verdict = f"found at example {examples}"
        elif failure is not None:
            verdict = f"FAILED at example {examples}: {str(failure).splitlines()[0]}"
        else:
            verdict = f"{'passed' if bug == SOUND else 'MISSED'}; it changed {changed} of {examples}"
        print(f"{f'{name}:{bug}':<36}{time.process_time() - start:>6.1f} s  {verdict}", flush=True)
        if bug == SOUND:
            failed.append(failure is not None)
        else:
            found.append(is_find)
    print(f"bugs found: {sum(found)} of {len(found)}\nsound passes failed: {sum(failed)} of {len(failed)}")


if __name__ == "__main__":
    main()
