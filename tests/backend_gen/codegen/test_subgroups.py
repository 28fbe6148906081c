"""Subgroup operations, in divergent flow and in threads that are not full."""

import numpy as np
import pytest

from irval.backend_gen.codegen import UnsupportedError, compile_shader
from irval.backend_gen.codegen.lower.subgroups import LOWERINGS
from irval.interp import make_launch
from irval.interp.intrinsics.subgroups import HANDLERS
from irval.ir.builder import Builder
from tests.backend_gen.codegen.support import SOME_BUILDS, name_of, run_both

LANES = 28
REDUCTIONS = ["iadd", "imul", "imin", "umin", "imax", "umax", "iand", "ior", "ixor", "fadd", "fmul", "fmin", "fmax"]


def test_all_that_the_interpreter_has_is_lowered():
    assert HANDLERS.keys() <= LOWERINGS.keys()


def across_live_lanes(b, lane, x):
    odd = b.ine(b.iand(x, 1), 0)
    ballot = b.intrinsic("ballot", odd, num_components=4, bit_size=32)
    yield b.channel(ballot, 0)
    for op in ("vote_any", "vote_all", "quad_vote_any", "quad_vote_all"):
        yield b.intrinsic(op, odd, bit_size=1)
    yield b.intrinsic("vote_ieq", b.ushr(lane, 4), bit_size=1)
    yield b.intrinsic("vote_feq", b.u2f32(x), bit_size=1)
    yield b.intrinsic("elect", bit_size=1)
    yield b.intrinsic("inverse_ballot", ballot, bit_size=1)
    yield b.intrinsic("ballot_bitfield_extract", ballot, 3, bit_size=1)
    for op in ("bit_count_reduce", "bit_count_inclusive", "bit_count_exclusive", "find_lsb", "find_msb"):
        yield b.intrinsic(f"ballot_{op}", ballot, bit_size=32)
    for relation in ("eq", "ge", "gt", "le", "lt"):
        yield b.intrinsic(f"load_subgroup_{relation}_mask", num_components=1, bit_size=32)
    for op in ("load_subgroup_id", "load_subgroup_invocation", "load_num_subgroups", "last_invocation"):
        yield b.intrinsic(op, bit_size=32)
    yield b.intrinsic("read_first_invocation", x)
    yield b.intrinsic("read_invocation", x, b.intrinsic("first_invocation"))
    for n, op in enumerate(REDUCTIONS):
        operand = b.u2f32(b.iand(x, 7)) if op[0] == "f" else x
        yield b.intrinsic(("reduce", "inclusive_scan", "exclusive_scan")[n % 3], operand, reduction_op=op)
    yield b.intrinsic("reduce", x, reduction_op="iadd", cluster_size=4)
    yield b.unpack_64_2x32_split_y(b.intrinsic("reduce", b.u2u64(x), reduction_op="iadd"))


def between_live_lanes(b, lane, x):
    """Whole quads are live, so these read no lane that is off."""
    own = b.intrinsic("load_subgroup_invocation")
    yield b.intrinsic("shuffle", x, b.ixor(own, 3))
    yield b.intrinsic("shuffle_xor", x, 2)
    yield b.intrinsic("shuffle_up", x, b.iand(lane, 3))
    yield b.intrinsic("shuffle_down", x, b.iand(b.inot(lane), 3))
    yield b.intrinsic("rotate", x, 1, cluster_size=4)
    yield b.intrinsic("quad_broadcast", x, 2)
    for direction in ("horizontal", "vertical", "diagonal"):
        yield b.intrinsic(f"quad_swap_{direction}", x)


@pytest.mark.parametrize("build", SOME_BUILDS, ids=name_of)
def test_results_are_the_interpreters(build):
    shader, b = Builder.compute_shader((7, 2, 2))
    lane = b.intrinsic("load_local_invocation_index")
    x, rows = b.intrinsic("load_ssbo", 0, b.imul(lane, 4), num_components=1, bit_size=32), 0
    for live, operations in ((b.umod(lane, 3), across_live_lanes), (b.umod(b.ushr(lane, 2), 3), between_live_lanes)):
        with b.if_(b.ine(live, 0)):
            for value in operations(b, lane, x):
                word = b.b2i32(value) if value.bit_size == 1 else value
                b.effect("store_ssbo", word, 1, b.imul(b.iadd(lane, rows * LANES), 4))
                rows += 1
    data = np.random.default_rng(0).integers(0, 2**32, LANES, np.uint32)
    launch = make_launch(groups=(1, 1, 1), ssbo={0: data, 1: np.zeros((rows, LANES), np.uint32)})
    got, _ = run_both(shader, launch, **build)
    assert got["ssbo1"][-3, 4:8].tolist() == data[[5, 4, 7, 6]].tolist()


def test_the_header_can_require_a_subgroup_size():
    shader, b = Builder.compute_shader((32, 1, 1))
    b.effect("store_ssbo", b.intrinsic("load_subgroup_size"), 0, 0)
    shader.info |= {"min_subgroup_size": "8", "max_subgroup_size": "8"}
    assert compile_shader(shader).simd == 8
    with pytest.raises(UnsupportedError, match="requires subgroups of 8, and a thread has 16 lanes"):
        compile_shader(shader, simd=16)
