"""Fused and directed arithmetic, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from irval.backend_gen.isa.control_register import Rounding
from irval.device.eu.floats import fused, to_float


def rounded(exact, dtype, mode):
    largest = Fraction(float(np.finfo(dtype).max))
    if abs(exact) > largest:
        return None
    near = dtype(float(exact))
    around = [
        x for x in (np.nextafter(near, dtype(-np.inf)), near, np.nextafter(near, dtype(np.inf))) if np.isfinite(x)
    ]
    below = max(x for x in around if Fraction(float(x)) <= exact)
    above = min(x for x in around if Fraction(float(x)) >= exact)
    if mode is Rounding.NEAREST_EVEN:
        return min(below, above, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(f"u{x.itemsize}") & 1))
    return above if mode is Rounding.UP or (mode is Rounding.TOWARD_ZERO and exact < 0) else below


def check_fused(dtype, mode, *values):
    a, b, c = (np.array([[value]], dtype) for value in values)
    with np.errstate(all="ignore"):
        want = rounded(Fraction(a.item()) * Fraction(b.item()) + Fraction(c.item()), dtype, mode)
        got = fused(a, b, c, mode)[0, 0]
    assert got == want if want is not None else abs(got) >= np.finfo(dtype).max


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@given(data=st.data(), mode=st.sampled_from(Rounding))
def test_fused_rounds_once(dtype, data, mode):
    numbers = st.floats(width=np.finfo(dtype).bits, allow_nan=False, allow_infinity=False)
    check_fused(dtype, mode, *data.draw(st.tuples(numbers, numbers, numbers)))


def test_fused_is_right_where_rounding_twice_is_not():
    a, b, c = 1 + 2**-12, 1 + 2**-12, 2**-80
    assert np.float32(a * b + c) != rounded(Fraction(a * b) + Fraction(c), np.float32, Rounding.NEAREST_EVEN)
    check_fused(np.float32, Rounding.NEAREST_EVEN, a, b, c)


@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from([np.float32, np.float64]), st.sampled_from(Rounding))
@example(2**60 + 1, np.float32, Rounding.UP)
def test_integers_convert_in_every_mode(value, dtype, mode):
    with np.errstate(all="ignore"):
        assert to_float(np.array([value]), np.dtype(dtype), mode)[0] == rounded(Fraction(value), dtype, mode)
