"""printf's conversions, held against the C library's."""

import ctypes
import math
from itertools import product

import pytest

from irval.launch.printf import formatted

FLAGS = ["", "-", "+", " ", "#", "0", "+0", "-0", "#0"]
SIZES = ["", "9", ".0", ".3", "12.5", ".20"]


def in_c(template, argument):
    text = ctypes.create_string_buffer(512)
    snprintf = ctypes.CDLL(None).snprintf
    snprintf.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p]
    snprintf(text, len(text), template.encode(), argument)
    return text.value.decode()


@pytest.mark.parametrize("letter", "diouxX")
def test_integers(letter):
    for flags, size, length, value in product(FLAGS, SIZES, ["hh", "h", "", "l"], [0, 1, -1, 200, -70000, 1 << 40]):
        template = f"%{flags}{size}{length}{letter}"
        assert formatted(template, [value]) == in_c(template, ctypes.c_long(value)), (template, value)


@pytest.mark.parametrize("letter", "fFeEgGaA")
def test_floats(letter):
    for flags, size, value in product(FLAGS, SIZES, [0.0, -0.0, 1.5, -0.1, 1.9999, 1e-7, 1e20, -math.inf, math.nan]):
        template = f"%{flags}{size}{letter}"
        assert formatted(template, [value]) == in_c(template, ctypes.c_double(value)), (template, value)


def test_vectors_strings_and_characters():
    assert formatted("%#4v2hhx|%-4.2s|%2c|%%", [(-1, 2), "abc", 65]) == "0xff, 0x2|ab  | A|%"


def test_an_undefined_conversion_says_so():
    assert (
        formatted("%d %v2hld %f", [1.5, 3]) == "<%d: wrong type for 1.5> <%v2hld: wrong type for 3> <%f: no argument>"
    )
