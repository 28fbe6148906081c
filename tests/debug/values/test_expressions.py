"""Expressions follow C, and values print as GDB prints them."""

import contextlib
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irval.debug import DebugError
from tests.debug.support import stop_at, walk


@pytest.fixture(scope="module")
def session():
    return stop_at(walk(), 25, "call")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("1 + 2 * 3 << 1", "14"),
        ("-7 / 2", "-3"),
        ("-7 % 2", "-1"),
        ("%0 %3", "2"),
        ("%0 % %4", "1"),
        ("5u - 6", "4294967295"),
        ("-1 < 0u", "false"),
        ("2147483647 + 1", "-2147483648"),
        ("2147483648 + 1", "2147483649"),
        ("0xffffffff + 1", "0"),
        ("010 + 0b11", "11"),
        ("~5 & 0xf | 16 ^ 1", "27"),
        ("%7 ? half : 1 / 0", "2.5"),
        ("!%7 && 1 / 0", "false"),
        ("half / 25 == 0.1", "true"),
        ("1.0 / 3", "0.3333333333333333"),
        ("1.0f / 3", "0.33333334"),
        ("1e30f * 1e30f", "inf"),
        ("-0.0", "-0"),
        ("1e-7", "1e-07"),
        ("(int)-2.9", "-2"),
        ("(unsigned char)-1", "255 '\\377'"),
        ("sizeof(seen) + sizeof half", "16"),
        ("5--3", "8"),
        ("'a'", "97 'a'"),
        ("as_uint(half)", "1075838976"),
        ("%1.xzy", "{1, 0, 0}"),
        ("%1.s0 + %1[0]", "2"),
        ("*&half", "2.5"),
        ("*(uint *)&half", "1075838976"),
        ("&ssbo0[5] - ssbo0", "5"),
        ("*(ssbo0 + 1)@2", "{77, 77}"),
        ("*(int *)8", "<cannot access memory at 0x8>"),
        ("$global_id", "{25, 0, 0}"),
        ("$local_id.x == $lane", "true"),
    ],
)
def test_an_expression_has_the_value_that_c_gives(session, expression, text):
    assert session.evaluate(expression).text == text


@pytest.mark.parametrize(
    ("expression", "format", "text"),
    [
        ("-2", "x", "0xfffffffe"),
        ("10", "z", "0x0000000a"),
        ("10", "t", "1010"),
        ("10", "o", "012"),
        ("-1", "u", "4294967295"),
        ("0xffffffff", "d", "-1"),
        ("65", "c", "65 'A'"),
        ("0x40200000", "f", "2.5"),
        ("%1", "x", "{0x1, 0x0, 0x0}"),
    ],
)
def test_a_format_shows_the_bits_another_way(session, expression, format, text):
    assert session.evaluate(expression, format).text == text


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "is needed"),
        ("1 +", "ends too soon"),
        ("1 # 2", "near `# 2`"),
        ("hlaf", "Did you mean `half`"),
        ("seen[0] + 1", "not yet set"),
        ("seen[3]", "use 0 to 2"),
        ("%1 + half", "cannot combine"),
        ("%1.w", "no component `w`"),
        ("1 / 0", "Division by zero"),
        ("half & 1", "needs an integer"),
        ("*half", "points to nothing"),
        ("&1", "no address"),
        ("%3 = 2", "cannot be changed"),
        ("$cr0.x = 0", "cannot be changed"),
        ("$r128", "No register named r128"),
        ("$9", "There is no \\$9"),
        ("as_double(half)", "takes 8 bytes"),
        ("9" * 30, "does not fit"),
        ("-" * 1500 + "1", "nested too deeply"),
    ],
)
def test_a_bad_expression_says_what_is_wrong(session, expression, message):
    with pytest.raises(DebugError, match=message):
        session.evaluate(expression)


def test_a_long_array_is_cut_short(session):
    value = session.evaluate("*(uchar *)ssbo0@100000000")
    assert value.text.endswith("...}")
    assert (len(value.data), value.length) == (200, 100000000)


@given(st.floats(width=32, allow_nan=False))
def test_a_float_prints_with_enough_digits_to_read_back(session, number):
    (bits,) = struct.unpack("<I", struct.pack("<f", number))
    assert np.float32(session.evaluate(str(bits) + "u", "f").text).tobytes() == struct.pack("<I", bits)


WORDS = "%0 %1 %7 half seen ssbo0 $r3 $pc 0 1 -1 64 1e308 0.0 'a' (float) (char) (void*) (int*) as_int( ( ) [ ] .x"
OPERATORS = "+ - * / % & ! ~ << >> @ ? : == && ->x .hi (int3) sizeof , (half) get_local_id("


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*WORDS.split(), *OPERATORS.split()]), min_size=1, max_size=6))
def test_any_text_gives_a_value_or_a_message(session, words):
    with contextlib.suppress(DebugError):
        assert session.evaluate(" ".join(words)).text
