"""What OpenCL C needs of the runtime: its NDRange, its arguments, images, samplers and printf."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

from irval.device import Job, KernelFault, Sampler, load_kernel, make_launch, run
from irval.errors import InputError

SOURCE = Path(__file__).with_name("opencl_runtime.cl")
MIXED = np.dtype({"names": ["c", "f", "v"], "formats": ["i1", "f4", "2i4"], "offsets": [0, 4, 8]})


@pytest.fixture(scope="module")
def kernel(program):
    program("ocloc")
    first = load_kernel(SOURCE, "ids", options="-w -cl-std=CL2.0")
    return lambda name: type(first)(first.binary, first.binary.kernel(name))


def one_item(*args):
    return make_launch(global_size=[1], args=list(args))


@pytest.mark.parametrize(("size", "local"), [((8, 6), (4, 3)), ((45, 5), (40, 2)), ((3, 1), (4, 2))])
def test_each_work_item_knows_its_place(kernel, size, local):
    out, offset = np.zeros((size[1], size[0], 12), np.int32), np.array([7, 100])
    job = Job(kernel("ids"), make_launch(global_size=size, local=local, global_offset=[7, 100], args=[out]))
    rows = job.finish()["args0"]
    for x, y in product(*map(range, size)):
        group, within = np.divmod((x, y), local)
        own = np.minimum(local, size - group * local)
        groups = np.ceil(np.divide(size, local))
        assert rows[y, x].tolist() == [*(offset + np.array([x, y])), *group, *within, *own, *groups, 2, own.prod()]


def test_a_fault_in_a_smaller_group_names_its_work_item(kernel):
    launch = make_launch(global_size=[5, 5], local=[3, 3], global_offset=[1, 2], args=[np.zeros(24 * 12, np.int32)])
    with pytest.raises(KernelFault) as raised:
        run(kernel("ids"), launch)
    assert raised.value.work_item == (5, 6, 0)


def test_uneven_groups_need_opencl_2(kernel):
    older = evolve(kernel("ids"), binary=evolve(kernel("ids").binary, build_options=""))
    with pytest.raises(InputError, match=r"-cl-std=CL2\.0"):
        run(older, make_launch(global_size=[5], local=[3], args=[np.zeros(60, np.int32)]))


@pytest.mark.parametrize(("maybe", "total"), [(None, 105.5), (np.array([10], np.int32), 15.5)])
def test_a_struct_and_a_pointer_that_may_be_null(kernel, maybe, total):
    mixed = np.array([(-1, 2.5, (3, 4))], MIXED)
    outputs = run(kernel("arguments"), one_item({"bytes": mixed}, maybe, np.zeros(1, np.float32)))
    assert outputs["args2"][0] == total
    assert "args0" not in outputs


def test_a_struct_of_another_size_is_refused(kernel):
    with pytest.raises(InputError, match="must be 16 bytes"):
        run(kernel("arguments"), one_item({"bytes": np.zeros(12, np.uint8)}, None, np.zeros(1, np.float32)))


def printed(items):
    first = "".join(f"{i} {'odd' if i % 2 else 'even'} {i},-1,2 {i}.0,0.5 {-1 << 40}\n" for i in items)
    return first + "".join(f"\\x1b{chr(ord('a') + i)}\n" for i in items)


def test_printf_goes_by_group_and_barrier_and_work_item(kernel, capsys):
    run(kernel("prints"), make_launch(global_size=[5], local=[3], args=[np.zeros(5, np.int32)]))
    assert capsys.readouterr().out == printed([0, 1, 2]) + printed([3, 4])


def test_what_was_printed_before_a_fault_is_shown(kernel, capsys):
    with pytest.raises(KernelFault):
        run(kernel("prints"), make_launch(global_size=[2], args=[np.zeros(1, np.int32)]))
    assert capsys.readouterr().out == printed([0, 1])


@pytest.mark.parametrize(("name", "words"), [("spins", "spin lock"), ("waits", "spin lock"), ("counts", "--max-steps")])
def test_a_spin_lock_is_told_from_a_long_loop(kernel, name, words):
    with pytest.raises(KernelFault, match=words):
        run(kernel(name), make_launch(global_size=[4], args=[np.zeros(2, np.int32)]), max_steps=600)


def test_a_spin_lock_is_found_long_before_the_limit(kernel):
    with pytest.raises(KernelFault, match="spin lock"):
        run(kernel("spins"), make_launch(global_size=[64], args=[np.zeros(2, np.int32)]), max_steps=1 << 40)


def sample(kernel, sampler, *coordinates):
    image, at = (np.array([1, 2, 4, 8], np.float32), "r32f"), np.array(coordinates, np.float32)
    launch = make_launch(global_size=[len(at)], args=[image, sampler, at, np.zeros((len(at), 4), np.float32)])
    return run(kernel("line"), launch)["args3"]


@pytest.mark.parametrize(
    ("addressing", "filter", "wanted"),
    [
        ("clamp", "nearest", [0, 1, 2, 0]),
        ("clamp", "linear", [0, 0.5, 1.75, 0]),
        ("clamp_to_edge", "nearest", [1, 1, 2, 8]),
        ("clamp_to_edge", "linear", [1, 1, 1.75, 8]),
        ("repeat", "nearest", [4, 1, 2, 2]),
        ("repeat", "linear", [5, 4.5, 1.75, 1.75]),
        ("mirrored_repeat", "nearest", [2, 1, 2, 4]),
        ("mirrored_repeat", "linear", [1.75, 1, 1.75, 5]),
    ],
)
def test_each_address_mode_and_filter(kernel, addressing, filter, wanted):
    texels = np.array([-1.25, 0, 1.25, 5.25])
    found = sample(kernel, Sampler(addressing, filter, normalized=True), *texels / 4)
    assert found.tolist() == [[red, 0, 0, 1] for red in wanted]
    if "repeat" not in addressing:
        assert sample(kernel, Sampler(addressing, filter), *texels).tolist() == found.tolist()


def test_without_an_address_mode_a_coordinate_must_be_inside(kernel):
    assert sample(kernel, Sampler("none"), 3.5)[0, 0] == 8
    with pytest.raises(KernelFault, match=r"out-of-bounds.*x = 4 .*CLK_ADDRESS_NONE"):
        sample(kernel, Sampler("none"), 4)


def test_slices_are_blended_and_layers_are_not(kernel):
    texels = np.arange(24, dtype=np.float32).reshape(4, 3, 2)
    job = Job(kernel("volume"), one_item((texels, "r32f"), (texels[:3], "r32f"), np.zeros((4, 4), np.float32)))
    assert "SAMPLER_STATE" in job.dump_batch()
    assert job.finish()["args2"].tolist() == [[3, 0, 0, 1], [7.5, 0, 0, 1], [2, 3, 4, 3], [1, 0, 0, 0]]


def test_only_a_sampler_gives_an_integer_image_a_border(kernel):
    def read(sampled, plain):
        images = [(np.full((1, 2), 9, np.int32), "r32i") for _ in range(2)]
        return run(kernel("integers"), one_item(*images, np.int32(sampled), np.int32(plain), np.zeros(8, np.int32)))

    assert read(2, 1)["args4"].tolist() == [0, 0, 0, 1, 9, 0, 0, 1]
    with pytest.raises(KernelFault, match=r"texel \(2, 0\)"):
        read(1, 2)


@pytest.mark.parametrize(("format", "texel"), [("bgra8", [0, 51, 255, 102]), ("a8", 102), ("i8", 255)])
def test_a_write_follows_the_channel_order(kernel, format, texel):
    image = np.zeros((2, 1, *np.shape(texel)), np.uint8)
    assert run(kernel("paints"), one_item((image, format)))["args0"][1, 0].tolist() == texel


@pytest.mark.parametrize(("at", "words"), [((4, 0, 0), "column 4"), ((0, -1, 0), "row -1"), ((0, 0, 2), "layer 2")])
def test_a_read_without_a_sampler_is_checked_though_the_image_is_also_sampled(kernel, at, words):
    def read(*at):
        image = np.arange(24, dtype=np.int32).reshape(2, 3, 4), "r32i"
        return run(kernel("mixes"), one_item(image, {"int32": [*at, 0]}, np.zeros(4, np.int32)))["args2"][0]

    assert read(3, 2, 1) == 23
    with pytest.raises(KernelFault, match=f"read of {words}, which is outside the image"):
        read(*at)


@pytest.mark.slow
def test_records_may_fill_the_buffer_of_printf_exactly(kernel, capsys, caplog):
    run(kernel("floods"), make_launch(global_size=[4096], args=[np.int32(52)]))
    assert 0 <= ((4 << 20) - 4) // 20 - capsys.readouterr().out.count("\n") <= 1
    assert "filled its buffer" in caplog.text
