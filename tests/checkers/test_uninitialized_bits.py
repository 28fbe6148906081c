"""Each rule for undefined bits, against every way to fill them in."""

import numpy as np
import pytest

from irval.checkers.uninitialized import bits

PLACES = np.array([0, 1, 2, 63], np.uint64)
NUMBERS = np.array([sum(1 << int(at) for bit, at in enumerate(PLACES) if n >> bit & 1) for n in range(16)], np.uint64)


def signed(operation):
    return lambda a, b: operation(a.view(np.int64), b.view(np.int64))


RULES = {
    "add": (bits.total, np.add),
    "subtract": (bits.carried, np.subtract),
    "multiply": (bits.product, np.multiply),
    "and": (bits.conjunction, np.bitwise_and),
    "or": (bits.disjunction, np.bitwise_or),
    "equal": (bits.equality, np.equal),
    "below": (bits.unsigned_order, np.less),
    "less": (bits.signed_order, signed(np.less)),
    "umin": (bits.extreme(is_signed=False, is_least=True), np.minimum),
    "imax": (bits.extreme(is_signed=True, is_least=False), signed(np.maximum)),
}


@pytest.mark.parametrize("name", RULES)
def test_no_defined_bit_depends_on_an_undefined_one(name):
    rule, operation = RULES[name]
    a, b, first, second = (each.ravel() for each in np.meshgrid(*[NUMBERS] * 4))
    shadow, result = rule([first, second], [a, b]), operation(a, b).astype(np.uint64)
    assert not shadow[(first | second) == 0].any()
    for x in NUMBERS:
        for y in NUMBERS:
            other = operation(a ^ (x & first), b ^ (y & second)).astype(np.uint64)
            assert not ((result ^ other) & ~shadow).any()
