from pathlib import Path

import pytest

from irval import parse
from irval.mesa.child import Outcome, Report
from irval.mesa.failures import diagnose

SHADER = "impl main {\n    block b0:\n}\n"
ERRORS = ["block->index == index (nir_validate.c:999)", "impl->num_blocks == index (nir_validate.c:1641)"]


@pytest.mark.parametrize("errors", [ERRORS, ERRORS[::-1]])
def test_the_order_of_mesas_hash_table_does_not_name_the_failure(errors):
    listed = "".join(f"error: {error}\n" for error in errors)
    output = f"NIR validation failed after a_pass\n{SHADER}2 additional errors:\n{listed}"
    failure = diagnose(Outcome(-6, Report("pass", 1), output), parse(SHADER), {}, ["a_pass"], Path())
    assert failure.message == ERRORS[0]
