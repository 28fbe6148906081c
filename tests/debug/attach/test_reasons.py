"""What a program's text says of a breakpoint that no launch had."""

import pytest

from irval.backend_gen.binary.sources import numbered
from irval.debug.attach.outlines import Outline
from irval.debug.attach.reasons import why_unlaunched

SOURCE = b"""\
int twice(int x) { return 2 * x; }
int spare(int x) { return abs(x); }
kernel void __attribute__((vec_type_hint(int)))
unused(global int *a) {
    a[0] = twice(1);  // }
}
/* Doubles
   each number. */
kernel void grow(global int *a) { a[0] = twice(a[0]); }
kernel void ran(global int *a) { a[0] = 7; }
#if 0
kernel void gone(global int *a) {}
#endif
"""


@pytest.mark.parametrize(
    ("location", "why"),
    [
        ("other.cl:2", "no program that was built has a file named other.cl. There were: kernel.cl."),
        ("kernel.cl:90", "no program that was built has a line 90 in that file."),
        ("8", "the line is in no function."),
        *((location, "its kernel, unused, was built but never launched.") for location in ("3", "5", "6", "unused")),
        ("1", "its kernels, unused, grow, were built but never launched."),
        ("spare", "it is in spare, and no launch had code of that."),
        ("gone", "no kernel named gone was built."),
        ("abs", "no program that was built defines a function named abs."),
        ("grou", "no program that was built defines a function named grou. Did you mean `grow`?"),
        ("10", "None"),
    ],
)
def test_the_text_tells_why_no_launch_had_a_location(location, why):
    outline = Outline(("unused", "grow", "ran"), {"/src/kernel.cl": numbered(SOURCE)})
    assert str(why_unlaunched(location, [outline], {("ran", outline)})).startswith(why)


def test_a_macro_may_name_a_kernel():
    outline = Outline(("real",), {"k.cl": numbered(b"kernel void NAME(global int *a) {}")})
    assert why_unlaunched("1", [outline], ()) == "its kernel, real, was built but never launched."


def test_nothing_is_denied_of_a_program_with_no_text():
    assert "with no source" in why_unlaunched("helper", [Outline(("k",), {})], ())
