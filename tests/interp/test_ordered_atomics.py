"""Atomics that a barrier keeps apart have one order, so they excuse no difference."""

import numpy as np
import pytest

from irval.interp import CannotCompare, Different, compare, make_launch
from irval.ir.builder import Builder


def handing_over(added, modes):
    """Each of two invocations sets its own word, and then adds to the other's."""
    shader, b = Builder.compute_shader((2, 1, 1))
    own = b.ishl(b.intrinsic("load_local_invocation_index"), 2)
    b.intrinsic("ssbo_atomic", 0, own, 5, atomic_op="xchg")
    b.effect("barrier", memory_modes=modes)
    b.intrinsic("ssbo_atomic", 0, b.ixor(own, 4), added)
    return shader


@pytest.mark.parametrize(
    ("modes", "groups", "verdict"), [("ssbo", 1, Different), ("shared", 1, CannotCompare), ("ssbo", 2, CannotCompare)]
)
def test_a_barrier_orders_the_atomics_of_its_own_memory_and_group(modes, groups, verdict):
    launch = make_launch(groups=[groups, 1, 1], ssbo={0: np.zeros(2, np.uint32)})
    assert isinstance(compare(handing_over(1, modes), handing_over(2, modes), launch=launch), verdict)
