"""Reads out of bounds that Mesa has moved ahead of the test that guards them."""

import numpy as np
import pytest

from irval.interp import Fault
from tests.interp.shaders import kernel, line_of, words

TABLE = {"ubo": {0: np.array([10, 11, 12, 13], np.uint32)}}
READS = {
    "uniform": """
        32 %3 = imul %2, %101
        32 %5 = @load_ubo (%1, %3) (access=none, align_mul=4, align_offset=0, range_base=0, range=16)
    """,
    "local": """
        32 %3 = deref_var &a (function_temp uint[4])
        32 %4 = deref_array &(*%3)[%2] (function_temp uint)
        32 %5 = @load_deref (%4) (access=none)
    """,
}
GUARDS = """
    32 %6 = load_const (0x0000000c)
    1  %7 = ult %2, %101
    1  %8 = uge %101, %2  // Off by one.
    1  %9 = uge %2, %101
    1  %10 = ult %5, %6
"""


@pytest.fixture(params=READS)
def reading(request):
    """`%5` is element `%2` of four."""
    local = "decl_var INTERP_MODE_NONE uint[4] a = { { 0xa }, { 0xb }, { 0xc }, { 0xd } }"
    return lambda body: kernel(READS[request.param] + GUARDS + body, local=local)


def branch(condition):
    return f"""
        if {condition} {{
            block b1:
        }} else {{
            block b2:
        }}
        32 %99 = phi b1: %5, b2: %1
    """


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("32 %11 = iadd %5, %5 \n 32 %99 = bcsel %7, %11, %1", [20, 22, 24, 26, 0, 0, 0, 0]),
        ("32 %99 = bcsel %9, %1, %5", [10, 11, 12, 13, 0, 0, 0, 0]),
        ("1 %11 = iand %7, %10" + branch("%11"), [10, 11, 0, 0, 0, 0, 0, 0]),
        ("1 %11 = ior %10, %9 \n 32 %99 = b2i32 %11", [1, 1, 0, 0, 1, 1, 1, 1]),
    ],
)
def test_a_result_that_is_dropped_is_no_fault(reading, body, expected):
    assert words(reading(body), launch=TABLE) == expected


@pytest.mark.parametrize(
    "body",
    [
        "32 %99 = bcsel %8, %5, %1",
        "32 %99 = bcsel %10, %1, %2",
        "1 %11 = iand %8, %10" + branch("%11"),
        "1 %11 = iand %10, %10 \n 32 %99 = b2i32 %11",
        "1 %11 = iand %7, %10" + branch("%8"),
    ],
)
def test_one_that_is_used_faults_at_the_read(reading, body):
    program = reading(body)
    with pytest.raises(Fault, match=r"index 4 is outside|at offset 16 of") as caught:
        words(program, [0, 1, 2, 3, 0, 4, 0, 0], launch=TABLE)
    assert (caught.value.line, caught.value.invocation.index) == (line_of(program, "%5 = @load"), 5)


def test_the_invocation_blamed_is_the_one_that_used_it(reading):
    with pytest.raises(Fault) as caught:
        words(reading("32 %99 = bcsel %8, %5, %1"), [9, 9, 9, 4, 0, 0, 0, 0], launch=TABLE)
    assert caught.value.invocation.index == 3


SHARED = """
    32 %3 = imul %2, %101
    32 %5 = @load_shared (%3) (base=0, align_mul=4, align_offset=0)
"""


def test_both_sides_of_an_and_may_read_any_memory():
    program = kernel(SHARED + GUARDS + "1 %11 = iand %7, %10 \n 32 %99 = b2i32 %11", header="shared_size: 16")
    assert words(program) == [1, 1, 1, 1, 0, 0, 0, 0]


def test_but_mesa_flattens_no_branch_that_reads_shared_memory():
    with pytest.raises(Fault, match="offset 16 of shared memory"):
        words(kernel(SHARED + GUARDS + "32 %99 = bcsel %7, %5, %1", header="shared_size: 16"))
