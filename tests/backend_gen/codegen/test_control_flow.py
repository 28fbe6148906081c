"""Divergence: what lanes keep when they part ways."""

from contextlib import ExitStack

import numpy as np
import pytest

from irval.backend_gen.codegen.regalloc import spill
from irval.interp import make_launch
from irval.ir import Jump, Param
from irval.ir.builder import Builder, new_function
from irval.ir.rewrite import Cursor, insert, set_incoming
from tests.backend_gen.codegen.support import SOME_BUILDS, kernel, name_of, run_both

LANES = 21  # The second thread, and at SIMD8 the third, is not full.
builds = pytest.mark.parametrize("build", SOME_BUILDS, ids=name_of)


def start():
    shader, b = Builder.compute_shader((LANES, 1, 1))
    return shader, b, b.intrinsic("load_local_invocation_index")


def put(b, lane, row, value):
    b.effect("store_ssbo", value, 0, b.imul(b.iadd(lane, row * LANES), 4))


def results(shader, build, rows=1):
    launch = make_launch(groups=(1, 1, 1), ssbo={0: np.full((rows, LANES), 777, np.uint32)})
    return run_both(shader, launch, **build)[0]["ssbo0"]


@builds
def test_a_uniform_counter_is_read_as_each_lane_left_it(build):
    shader, b, lane = start()
    zero = b.const(0)
    with b.loop() as loop:
        counter = b.loop_phi(loop, zero)
        negated, is_odd = b.ineg(counter), b.ine(b.iand(counter, 1), 0)
        b.break_if(b.uge(counter, lane))
        set_incoming(counter, b.block, b.iadd(counter, 1))
    put(b, lane, 0, b.bcsel(is_odd, b.iadd(negated, 100), counter))
    assert results(shader, build)[0].tolist() == [100 - n if n % 2 else n for n in range(LANES)]


@builds
def test_phis_that_swap(build):
    shader, b, lane = start()
    initial = [b.const(n) for n in (1, 2, 0)]
    with b.loop() as loop:
        x, y, count = (b.loop_phi(loop, value) for value in initial)
        b.break_if(b.uge(count, lane))
        for phi, value in ((x, y), (y, x), (count, b.iadd(count, 1))):
            set_incoming(phi, b.block, value)
    put(b, lane, 0, b.iadd(b.imul(x, 10), y))
    assert results(shader, build)[0].tolist() == [21 if n % 2 else 12 for n in range(LANES)]


@builds
def test_a_scalar_survives_the_arm_that_does_not_read_it(build):
    shader, b, lane = start()
    seed = b.iadd(b.channel(b.intrinsic("load_workgroup_id"), 0), 5)
    with b.if_(b.ult(lane, 3)) as branch:
        with b.loop() as loop:
            counter = b.loop_phi(loop, seed)
            b.break_if(b.uge(counter, 9))
            set_incoming(counter, b.block, b.iadd(counter, 1))
        put(b, lane, 0, counter)
    with b.else_(branch):
        put(b, lane, 0, b.iadd(seed, lane))
    assert results(shader, build)[0].tolist() == [9, 9, 9, *range(8, 5 + LANES)]


@builds
def test_continue_and_return_from_nested_loops(build):
    shader, b, lane = start()
    outer, inner, total = (b.local(name, "uint") for name in ("outer", "inner", "total"))
    for variable in (outer, total):
        b.store(variable, b.const(0))
    with b.loop():
        b.store(outer, i := b.iadd(b.load(outer), 1))
        b.break_if(b.ult(4, i))
        b.store(inner, b.const(0))
        with b.loop():
            b.store(inner, j := b.iadd(b.load(inner), 1))
            b.break_if(b.ult(i, j))
            with b.if_(b.ieq(b.iand(b.iadd(lane, j), 3), 0)):
                b.continue_()
            with b.if_(b.ieq(b.imul(i, j), lane)):
                put(b, lane, 0, b.load(total))
                b.return_()
            b.store(total, b.iadd(b.load(total), j))
    put(b, lane, 1, b.load(total))
    returned, finished = results(shader, build, rows=2) != 777
    assert returned.sum() > 4
    assert (returned != finished).all()


@builds
def test_calls_that_return_early_and_halt(build):
    shader, b, lane = start()
    callee = new_function(shader, "bump", [Param(32, 1)])
    c = Builder(Cursor.at_end(callee))
    argument = c.intrinsic("load_param", num_components=1, bit_size=32, param_idx=0)
    with c.if_(c.ult(argument, 4)):
        c.return_()
    with c.if_(c.ieq(argument, 12)):
        insert(c.cursor, Jump("halt"))
    put(c, c.intrinsic("load_local_invocation_index"), 0, argument)
    b.call(callee, lane)
    b.call(callee, b.imul(lane, 2))
    put(b, lane, 1, lane)
    assert np.flatnonzero(results(shader, build, rows=2)[1] == 777).tolist() == [6, 12]


@builds
def test_continue_construct(build):
    shader = kernel(
        """
        block b0:
        32 %0 = @load_local_invocation_index
        32 %1 = load_const (0x00000001)
        32 %2 = load_const (0x00000004)
        loop {
            block b1:
            32 %3 = phi b0: %1, b8: %8
            1  %4 = ult %0, %3
            if %4 {
                block b2:
                break
            } else {
                block b3:
            }
            block b4:
            1  %5 = ult %3, %2
            if %5 {
                block b5:
                continue
            } else {
                block b6:
            }
            block b7:
        } continue {
            block b8:
            32 %7 = phi b5: %1, b7: %2
            32 %8 = iadd %3, %7
        }
        block b9:
        32 %9 = imul %0, %2
        32 %10 = load_const (0x00000000)
        @store_ssbo (%3, %10, %9) (wrmask=x, access=none, align_mul=4, align_offset=0)
        """,
        size=f"{LANES}, 1, 1",
    )
    assert results(shader, build)[0, :9].tolist() == [1, 2, 3, 4, 8, 8, 8, 8, 12]


@pytest.mark.parametrize(("target", "simd"), [("skl", 16), ("hsw", 16), ("bdw", 8)])
def test_spills_keep_the_lanes_that_are_off(target, simd, monkeypatch):
    monkeypatch.setattr(spill, "_BLOCK_OFFSETS", 512)  # So that some lie past the reach of scratch block messages.
    shader, b, lane = start()
    seeds = [b.imul(lane, 3 + n) for n in range(40)]
    zero = b.const(0)
    with b.loop() as loop:
        count, *values = (b.loop_phi(loop, value) for value in (zero, *seeds))
        b.break_if(b.uge(count, b.iand(lane, 3)))
        with b.if_(b.ult(lane, 11)) as branch:
            mixed = [b.ixor(value, b.iadd(values[n - 7], n)) for n, value in enumerate(values)]
        merged = [b.if_phi(branch, new, old) for new, old in zip(mixed, values, strict=True)]
        for phi, value in zip((count, *values), (b.iadd(count, 1), *merged), strict=True):
            set_incoming(phi, b.block, value)
    for row, value in enumerate(values):
        put(b, lane, row, value)
    launch = make_launch(groups=(1, 1, 1), ssbo={0: np.zeros((len(values), LANES), np.uint32)})
    stats = run_both(shader, launch, target=target, simd=simd, registers=32)[1].stats
    assert stats.spills > 0
    assert stats.registers <= 32


@pytest.mark.parametrize("target", ["skl", "hsw"])
def test_more_scalars_than_fit(target):
    shader, b, lane = start()
    group = b.channel(b.intrinsic("load_workgroup_id"), 0)
    scalars, total = [b.ixor(group, n) for n in range(1, 300)], lane
    for scalar in scalars:
        total = b.iadd(b.ishl(total, 1), scalar)
    put(b, lane, 0, total)
    launch = make_launch(groups=(1, 1, 1), ssbo={0: np.zeros(LANES, np.uint32)})
    assert run_both(shader, launch, target=target, registers=32)[1].stats.spills > 0


def test_deep_nesting_needs_no_recursion():
    shader, b, lane = start()
    with ExitStack() as stack:
        for depth in range(1200):
            stack.enter_context(b.if_(b.ine(lane, depth + 3)))
        put(b, lane, 0, lane)
    assert results(shader, {})[0, :4].tolist() == [0, 1, 2, 777]
