import pytest

import irval
from tests.validate.marked import holds, read

VALUES = "con 32 %0 = load_const (0x0)\ndiv 32 %1 = @load_local_invocation_index\ndiv 1 %2 = ieq %0, %1\n"
ARMS = "if %2 {\nblock b1:\ncon 32 %3 = {}\n} else {\nblock b2:\n}\nblock b3:\n"
LOOP = (
    "div loop {\nblock b1:\ncon 32 %3 = phi b0: %0, b4: %4\ncon 32 %4 = iadd %3, %3\ncon 32 %5 = ineg %0\n"
    "if %2 {\nblock b2:\nbreak\n} else {\nblock b3:\n}\nblock b4:\n}\n"
)
CASES = {
    "arithmetic": "con 32 %3 = iadd %0, %1  // ! divergence\ndiv 32 %4 = iadd %0, %0",
    "a subgroup's one answer": "con 32 %3 = @read_first_invocation (%1)\ncon 1 %4 = @vote_any (%2)",
    "an offset": "con 32 %3 = @load_ssbo (%0, %1)  // ! divergence",
    "a buffer": "con 32 %3 = @load_ssbo (%1, %0)\ncon 32 %4 = @load_ssbo (%1, %0) (access=non-uniform) // ! divergence",
    "a scalar load": "con 32 %3 = @load_ssbo (%0, %1) (access=smem-amd)",
    "a shuffle": "con 32 %3 = @shuffle (%1, %0)\ncon 32 %4 = @shuffle (%1, %1)  // ! divergence",
    "a texture": (
        "con 32x4 %3 = (float32)tex %0 (coord), %1 (texture_handle)\n"
        "con 32x4 %4 = (float32)tex %0 (coord), %1 (texture_handle), texture non-uniform  // ! divergence"
    ),
    "a phi after a div if": ARMS.replace("{}", "ineg %0") + "con 32 %4 = phi b1: %3, b2: %0  // ! divergence",
    "a phi with one defined choice": ARMS.replace("{}", "undefined") + "con 32 %4 = phi b1: %3, b2: %0",
    "values after a div loop": LOOP + "con 32 %6 = ineg %5\ncon 32 %7 = ineg %4  // ! divergence",
}


@pytest.mark.parametrize("body", CASES.values(), ids=CASES)
def test_marks_are_checked_on_request_only(body):
    text = f"block b0:\n{VALUES}{body}"
    holds(text, divergence=True)
    assert irval.validate(read(text)).diagnostics == []
