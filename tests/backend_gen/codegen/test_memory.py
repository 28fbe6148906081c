"""Buffers, variables, atomics and images."""

import numpy as np
import pytest

from irval.backend_gen.binary.reader import read_zebin
from irval.backend_gen.codegen import compile_shader
from irval.interp import make_launch
from irval.ir.builder import Builder
from tests.backend_gen.codegen.support import SOME_BUILDS, name_of, run_both, simulate

LANES = 24
builds = pytest.mark.parametrize("build", SOME_BUILDS, ids=name_of)


def start(size=(LANES, 1, 1)):
    shader, b = Builder.compute_shader(size)
    return shader, b, b.intrinsic("load_local_invocation_index")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, shape, np.uint32)


def load(b, op, *address, count=1, bits=32, **indices):
    return b.intrinsic(op, *address, num_components=count, bit_size=bits, **indices)


@builds
def test_every_size_alignment_and_write_mask(build):
    shader, b, lane = start()
    offset, row = 0, b.imul(lane, 256)
    for bits, count, align, mask in [(8, 3, 1, 5), (16, 4, 2, 11), (32, 2, 1, 3), (32, 4, 4, 13), (64, 3, 8, 7)]:
        address = b.iadd(row, offset + align)
        value = load(b, "load_ssbo", 0, address, count=count, bits=bits, align_mul=align)
        pushed = load(b, "load_ubo", 1, offset + align, count=count, bits=bits, align_mul=align, range=256)
        b.effect("store_ssbo", b.ixor(value, pushed), 1, address, write_mask=mask, align_mul=align)
        offset += 40
    ssbo = {0: noise(LANES, 64), 1: np.zeros((LANES, 64), np.uint32)}
    got, _ = run_both(shader, make_launch(groups=(1, 1, 1), ssbo=ssbo, ubo={1: noise(64, seed=1)}), **build)
    assert got["ssbo1"].any()


@builds
def test_bindings_that_differ_by_lane(build):
    shader, b, lane = start()
    shader.info |= {"num_ssbos": "4", "num_ubos": "2"}
    which, address = b.iadd(b.umod(lane, 3), 1), b.imul(lane, 4)
    total = b.iadd(load(b, "load_ssbo", which, address), b.intrinsic("get_ssbo_size", which))
    b.effect("store_ssbo", b.iadd(total, load(b, "load_ubo", b.iand(lane, 1), 4, range=8)), 0, address)
    b.effect("store_ssbo", lane, which, address)
    ssbo = {n: noise(LANES + n, seed=n) for n in range(4)}
    got, _ = run_both(shader, make_launch(groups=(1, 1, 1), ssbo=ssbo, ubo={0: noise(2), 1: noise(2, seed=1)}), **build)
    assert got["ssbo2"][1:LANES:3].tolist() == list(range(1, LANES, 3))


def test_a_load_does_not_pass_a_store_to_the_same_memory():
    shader, b, lane = start()
    row = b.imul(lane, 16)
    first = load(b, "load_ssbo", 0, row)
    b.effect("store_ssbo", first, 1, b.iadd(row, 4))
    second = load(b, "load_ssbo", 0, b.iadd(row, 4))
    b.effect("store_ssbo", second, 1, b.iadd(row, 8))
    shared = make_launch(groups=(1, 1, 1), ssbo={0: noise(LANES, 4)}).ssbo[0]
    got, _ = run_both(shader, make_launch(groups=(1, 1, 1), ssbo={0: shared, 1: shared}))
    assert (got["ssbo0"][:, 2] == got["ssbo0"][:, 0]).all()


def test_a_large_ubo_is_pushed_in_part_and_loaded_for_the_rest():
    shader, b, lane = start()
    total = lane
    for dword in range(0, 600, 2):
        total = b.iadd(total, load(b, "load_ubo", 0, 4 * dword, range=2400))
    b.effect("store_ssbo", total, 0, b.imul(lane, 4))
    _, compiled = run_both(shader, make_launch(groups=(1, 1, 1), ssbo={0: noise(LANES)}, ubo={0: noise(600)}))
    assert 100 < len(read_zebin(compiled.zebin).kernel().nir.pushes) < 300


@builds
def test_local_arrays_scratch_and_shared_memory(build):
    shader, b, lane = start((4, 3, 2))
    shader.info |= {"shared_size": str(4 * LANES), "scratch": "16"}
    table = b.local("table", "uvec2[5]")
    for n in range(5):
        b.store(b.element(table, n), b.vec(b.iadd(lane, n), b.imul(lane, n)))
    b.effect("store_scratch", b.vec(lane, b.inot(lane)), 8)
    b.effect("store_shared", b.channel(b.load(b.element(table, b.umod(lane, 5))), 1), b.imul(lane, 4))
    b.effect("barrier", execution_scope="WORKGROUP", memory_scope="WORKGROUP", memory_modes="shared")
    mirrored = load(b, "load_shared", b.imul(b.isub(LANES - 1, lane), 4))
    kept = load(b, "load_scratch", b.iadd(b.imul(b.iand(lane, 1), 4), 8))
    b.effect("store_ssbo", b.vec(mirrored, kept), 0, b.imul(lane, 8))
    got, _ = run_both(shader, make_launch(groups=(2, 1, 1), ssbo={0: noise(LANES, 2)}), **build)
    assert got["ssbo0"][::-1, 0].tolist() == [n * (n % 5) for n in range(LANES)]


@builds
def test_atomics(build):
    shader, b, lane = start()
    ops = ["iadd", "imin", "umin", "imax", "umax", "iand", "ior", "ixor", "fmin", "fadd"]
    for n, op in enumerate(ops):
        operand = b.u2f32(lane) if op[0] == "f" else b.imul(lane, 0x1234567)
        b.intrinsic("ssbo_atomic", 0, 4 * n, operand, bit_size=32, atomic_op=op)
    own = b.imul(lane, 4)
    old = b.intrinsic("ssbo_atomic", 1, own, lane, bit_size=32, atomic_op="xchg")
    b.intrinsic("ssbo_atomic_swap", 1, own, b.iand(lane, 7), old, bit_size=32, atomic_op="cmpxchg")
    b.intrinsic("ssbo_atomic", 1, own, 1, bit_size=32, atomic_op="iadd")
    counters = np.append(noise(8), np.float32([5, 5]).view(np.uint32))
    got, _ = run_both(shader, make_launch(groups=(1, 1, 1), ssbo={0: counters, 1: noise(LANES)}), **build)
    assert got["ssbo0"][8:].view(np.float32).tolist() == [0, 5 + sum(range(LANES))]


@pytest.mark.parametrize("build", SOME_BUILDS[:3], ids=name_of)
@pytest.mark.parametrize(
    ("name", "format", "dtype", "channels"),
    [
        ("r32ui", "r32_uint", np.uint32, ()),
        ("rgba8", "r8g8b8a8_unorm", np.uint8, (4,)),
        ("rg16i", "r16g16_sint", np.int16, (2,)),
        ("rgba32f", "r32g32b32a32_float", np.float32, (4,)),
    ],
)
def test_images(build, name, format, dtype, channels):
    shader, b, _ = start((6, 4, 1))
    position, how = b.intrinsic("load_local_invocation_id"), {"image_dim": "2D", "format": format}
    x, y = b.channel(position, 0), b.channel(position, 1)
    width = b.channel(load(b, "image_size", 0, 0, count=2, **how), 0)
    kind = {"ui": "uint32", "6i": "int32"}.get(name[-2:], "float32")
    texel = load(b, "image_load", 0, b.vec(x, y, x, x), 0, 0, count=4, dest_type=kind, **how)
    b.effect("image_store", 1, b.vec(b.isub(b.iadd(width, -1), x), y, x, x), 0, texel, 0, src_type=kind, **how)
    source = (noise(4, 6, *channels) % 256).astype(dtype)
    launch = make_launch(groups=(1, 1, 1), image={0: (source, name), 1: (np.zeros_like(source), name)})
    got, _ = run_both(shader, launch, **build)
    assert (got["image1"] == source[:, ::-1]).all()


def test_a_barrier_orders_accesses_even_within_one_thread():
    shader, b, lane = start((8, 1, 1))
    shader.info["shared_size"] = "64"
    own = b.imul(lane, 4)
    b.effect("store_shared", lane, own)
    b.effect("barrier", execution_scope="WORKGROUP")
    neighbours = load(b, "load_shared", own, base=4)
    b.effect("barrier", execution_scope="WORKGROUP")
    b.effect("store_shared", lane, own, base=4)
    b.effect("store_ssbo", neighbours, 0, own)
    got = simulate(compile_shader(shader), make_launch(groups=(1, 1, 1), ssbo={0: noise(8)}))
    assert got["ssbo0"][:7].tolist() == list(range(1, 8))


@pytest.mark.parametrize("debug", [False, True])
def test_initial_values_and_copies_of_variables(debug):
    shader, b, lane = start()
    table, copy = b.local("table", "vec2[2]"), b.local("copy", "vec2[2]")
    table.initializer = ((0.5, 1.0), (2.0, -3.0))
    b.effect("copy_deref", b.deref(copy), b.deref(table))
    b.effect("store_ssbo", b.load(b.element(copy, b.iand(lane, 1))), 0, b.imul(lane, 8))
    got, _ = run_both(shader, make_launch(groups=(1, 1, 1), ssbo={0: np.zeros((LANES, 2), np.float32)}), debug=debug)
    assert got["ssbo0"][:2].tolist() == [[0.5, 1], [2, -3]]


@pytest.mark.parametrize("extent", [16, -1])
@pytest.mark.parametrize("debug", [False, True])
def test_loads_that_ran_ahead_of_their_bounds_test_do_not_fault(debug, extent):
    shader, b, lane = start()
    index, table = b.iadd(lane, -2), b.local("table", "uint[4]")
    for n in range(4):
        b.store(b.element(table, n), b.const(n))
    total = b.iadd(load(b, "load_ubo", 0, b.imul(index, 4), range=extent), b.load(b.element(table, index)))
    b.effect("store_ssbo", b.bcsel(b.ult(index, 4), total, 0), 0, b.imul(lane, 4))
    launch = make_launch(groups=(1, 1, 1), ssbo={0: noise(LANES)}, ubo={0: np.uint32([10, 20, 30, 40])})
    assert simulate(compile_shader(shader, debug=debug), launch)["ssbo0"][:8].tolist() == [0, 0, 10, 21, 32, 43, 0, 0]


def test_both_sides_of_a_logical_and_may_be_computed():
    shader, b, lane = start()
    shader.info["shared_size"] = str(4 * LANES)
    b.effect("store_shared", lane, b.imul(lane, 4))
    b.effect("barrier", execution_scope="WORKGROUP", memory_scope="WORKGROUP", memory_modes="shared")
    before = b.imul(b.iadd(lane, -2), 4)
    rises = b.ult(load(b, "load_ssbo", 1, before), load(b, "load_shared", before))
    b.effect("store_ssbo", b.b2i32(b.iand(b.uge(lane, 2), rises)), 0, b.imul(lane, 4))
    launch = make_launch(groups=(1, 1, 1), ssbo={0: noise(LANES), 1: np.full(LANES, 2, np.uint32)})
    assert run_both(shader, launch)[0]["ssbo0"].tolist() == [0] * 5 + [1] * (LANES - 5)
