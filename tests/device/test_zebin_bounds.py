"""A binary without checks is held to what its bytes and metadata show."""

import subprocess

import numpy as np
import pytest

from irval.device import KernelFault, Local, load_kernel, make_launch, run

SOURCE = """
constant int T[4] = {1, 2, 3, 4}, U[4] = {5, 6, 7, 8};
kernel void sum(global const int *a, global int *out, int n) { out[get_global_id(0)] = a[n] + a[n + 1] + a[n + 2]; }
kernel void copy(global const int *a, global int *out, int n) { vstore3(vload3(0, a + n), get_global_id(0), out); }
kernel void tables(global const int *a, global int *out, int n) { out[0] = T[n + 3] + U[a[0]]; }
kernel void locals(local int *a, global int *out, int n, local int *b) {
    b[0] = 1; a[n + 3] = 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = a[3] + b[0];
}
"""


@pytest.fixture(scope="module")
def zebin(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("zebin")
    (folder / "k.cl").write_text(SOURCE)
    options = ["-q", "-file", "k.cl", "-device", "skl", "--format", "zebin", "-output", "k", "-output_no_suffix"]
    subprocess.run([program("ocloc"), "compile", *options], cwd=folder, check=True)
    return folder / "k"


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("sum", 6, "use of a value that was read at offset 12 of buffer `args0`, which has 12 bytes"),
        ("copy", 1, "use of a value that was read at offset 12"),
        ("tables", 10, "offset 16 of constant variable `T`, which has 16 bytes"),
        ("locals", 3, "offset 16 of shared local memory, past the array that ends at 16"),
    ],
)
def test_the_last_element_is_sound_and_the_next_is_not(zebin, name, value, problem):
    def result(n):
        args = [np.int32([1, 2, 3]), np.zeros(6, np.int32), np.int32(n)]
        if name == "locals":
            args = [Local(16), *args[1:], Local(16)]
        return run(load_kernel(zebin, name), make_launch(groups=(1, 1, 1), local=(2, 1, 1), args=args))["args1"][0]

    assert result(0) == value
    with pytest.raises(KernelFault, match=problem):
        result(1)
