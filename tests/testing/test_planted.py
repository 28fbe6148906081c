"""The fixture and the default strategy, with no hint of what to look for, find each planted bug and shrink it."""

import pytest
from hypothesis import Phase, given, seed, settings

import irval
from irval.testing import PassFailed, shaders
from tests.testing.planted import BUGS, Bug, plant

pytestmark = pytest.mark.slow


def search(check_pass, step):
    @seed(0)
    @settings(max_examples=2000, phases=[Phase.generate], report_multiple_bugs=False)
    @given(shaders())
    def holds(generated):
        check_pass(step, generated)

    with pytest.raises(PassFailed) as caught:
        holds()
    return caught.value


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_found_and_shrunk(check_pass, name):
    bug = BUGS[name]
    failure = search(check_pass, plant(bug)).shrink()
    assert failure.instructions <= 15, failure
    assert irval.validate(failure.shader).ok
    # What is left shows the bug, and nothing else: the same copy without it passes.
    check_pass(
        plant(bug._replace(wrong=bug.right)), failure.shader, launch=failure.launch, compare=bool(failure.launch)
    )


def test_there_are_ten():
    assert len(BUGS) == 10


def test_planting_fails_if_the_source_has_changed():
    with pytest.raises(AssertionError, match=r"dce\.py has changed"):
        plant(Bug("dce", "Dce()", "no such code", ""))
