"""What a run says when it reaches its step limit."""

import numpy as np
import pytest

from irval import parse
from irval.interp import Fault, make_launch, run

LOOP = """shader: MESA_SHADER_COMPUTE
workgroup_size: {size}, 1, 1
impl main {{
    32    %0 = load_const (0x00000000)
    32    %1 = load_const (0x00000001)
    loop {{
        32    %2 = {atomic}
        1     %3 = ieq %2, %0
        if %3 {{
            break
        }} else {{
        }}
    }}
    @store_ssbo (%0, %0, %0) (wrmask=x, access=none, align_mul=4, align_offset=0)
}}
"""
LOCK = "@ssbo_atomic_swap (%0, %0, %0, %1) (access=none, atomic_op=cmpxchg)"
COUNT = "@ssbo_atomic (%0, %0, %1) (access=none, atomic_op=iadd)"


@pytest.mark.parametrize(
    ("size", "atomic", "words"),
    [(4, LOCK, "among the lanes of one thread"), (1, LOCK, "another subgroup"), (4, COUNT, "raise the step limit")],
)
def test_a_spin_lock_is_told_from_a_long_loop(size, atomic, words):
    launch = make_launch(groups=[2], ssbo={0: np.zeros(1, np.uint32)})
    with pytest.raises(Fault, match=words):
        run(parse(LOOP.format(size=size, atomic=atomic)), launch, max_steps=300)
