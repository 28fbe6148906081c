"""`check_pass` for the short texts of `support.shader`, and for a list of passes such as `"cse,dce"`."""

import pytest

from irval.passes import run_passes
from tests.passes.support import shader


def in_turn(passes):
    steps = passes.split(",") if isinstance(passes, str) else [passes]
    return lambda subject: run_passes(subject, steps)


@pytest.fixture
def run(check_pass):
    return lambda passes, text, **options: check_pass(in_turn(passes), shader(text), progress=True, **options)


@pytest.fixture
def check(check_pass):
    return lambda passes, text, expected: check_pass(in_turn(passes), shader(text), shader(expected), progress=True)


@pytest.fixture
def check_unchanged(check_pass):
    return lambda passes, text: check_pass(in_turn(passes), shader(text), progress=False)
