"""Build options, images, samplers and printf under the debugger's front ends."""

import json

import numpy as np
import pytest
from attrs import evolve
from click.testing import CliRunner

from irval.cli.debug import command
from irval.debug import Session
from irval.device import KernelFault, load_kernel, load_launch, run
from tests.debug.dap.client import Client
from tests.debug.prompt.support import line_of

SOURCE = """\
int fetch(image2d_t first, int x)
{
    return read_imagei(first, (int2)(x, 0)).x;
}

kernel void other(image2d_t image, global int *out) { printf("other\\n"); out[0] = fetch(image, 0); }

kernel void main_kernel(image2d_t first, image2d_t second, sampler_t sampler, global int *out)
{
    printf("\\033[2J%d\\n", X);
    out[0] = fetch(second, X) + read_imagei(first, sampler, (int2)(0, 0)).x;
}
"""
FETCH, STORE = line_of("return read", SOURCE), line_of("fetch(second", SOURCE)


@pytest.fixture(scope="module")
def files(program, tmp_path_factory):
    program("ocloc")
    folder = tmp_path_factory.mktemp("launches")
    for name, array in {"a": [[1, 2]], "b": [[30, 40]], "out": [0]}.items():
        np.save(folder / name, np.array(array, np.int32))
    images = [{"image": f"{name}.npy", "format": "r32i"} for name in "ab"]
    arguments = [*images, {"sampler": {"addressing": "clamp_to_edge"}}, {"buffer": "out.npy"}]
    launch = {"kernel": "main_kernel", "options": "-D X=1", "global_size": [1], "args": arguments}
    (folder / "launch.json").write_text(json.dumps(launch))
    (folder / "kernel.cl").write_text(SOURCE)
    return str(folder / "kernel.cl"), str(folder / "launch.json")


def test_an_image_or_a_sampler_shows_what_the_launch_gave(files):
    session = Session.open(*files)
    session.add_breakpoint(FETCH)
    session.run()
    assert session.evaluate("first").text == "<an opaque handle>"  # It is not the kernel's `first`.
    session.select_frame(1)
    assert [value.text for value in session.arguments()[1:3]] == [
        "<image `b`: r32i, 2 by 1>",
        "<sampler: clamp_to_edge, nearest, not normalized>",
    ]
    assert session.evaluate("first").data == [1, 2]
    assert session.format('"%s|%d", "a, (b\\t", first[1]') == "a, (b\t|2"


def test_the_command_lines_macro_counts_after_the_launchs(files):
    arguments = [files[0], "--launch", files[1], "-D", "X=0", "--batch", "-ex", "run", "-ex", "print out"]
    result = CliRunner().invoke(command, arguments)
    assert result.output.endswith("\\x1b[2J0\n[Kernel exited normally]\n$1 = {31}\n")


def test_an_editor_gets_the_text_of_printf_before_the_stop(files):
    client = Client()
    client("initialize", adapterID="irval")
    client("launch", program=files[0], launch=files[1])
    client("setBreakpoints", source={"path": files[0]}, lines=[STORE])
    client("configurationDone")
    assert client.event("stopped")["reason"] == "breakpoint"
    assert client.events[-1]["body"] == {"category": "stdout", "output": "\\x1b[2J1\n"}
    client.close()


@pytest.mark.slow
def test_a_fault_has_its_line_though_the_file_has_other_kernels(files):
    kernel = load_kernel(files[0], "main_kernel", options="-D X=2")
    launch = evolve(load_launch(files[1]), options=kernel.options)
    with pytest.raises(KernelFault, match=r"read of texel \(2, 0\)") as raised:
        run(kernel, launch)
    assert raised.value.place.line == FETCH
