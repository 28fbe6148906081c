"""Constant data with packed structs, which Intel's compiler lays out wrongly."""

import subprocess

import numpy as np
import pytest

from irval.device import load_kernel, make_launch, run
from irval.errors import InputError

SOURCE = """
typedef struct __attribute__((packed)) { char c; int n; } K;
typedef struct __attribute__((packed)) { int n; } J;
typedef struct { char c; J j; double d; } O;
typedef struct __attribute__((packed)) { char c; float2 v; long z[2]; short s; } V;
constant K ks[2] = {{1, 100}, {2, -200}};
constant O os[2] = {{1, {5}, 6.0}, {2, {7}, 8.0}};
constant V vs[2] = {{1, (float2)(2, 3), {0, 0}, 4}, {5, (float2)(6, 7), {8, 9}, 10}};
constant K *constant rows[2] = {&ks[1], &ks[0]};
kernel void k(global int *out, int i)
{
    K mine[2] = {{3, 300}, {4, 400}};
    out[0] = ks[i].n; out[1] = mine[i].n; out[2] = os[i].j.n; out[3] = os[i].d; out[4] = vs[i].v.y; out[5] = vs[i].z[1];
    out[6] = vs[i].s; out[7] = rows[i]->n;
}
"""


@pytest.fixture
def source(program, tmp_path):
    program("ocloc")
    (tmp_path / "k.cl").write_text(SOURCE)
    return tmp_path / "k.cl"


def test_a_build_from_source_reads_the_right_values(source):
    launch = make_launch(groups=(1, 1, 1), local=(1, 1, 1), args=[np.zeros(8, np.int32), np.int32(1)])
    assert run(load_kernel(source), launch)["args0"].tolist() == [-200, 400, 7, 8, 7, 9, 10, 100]


def test_a_ready_made_zebin_is_refused(source):
    command = ["ocloc", "compile", "-q", "-file", "k.cl", "-device", "skl", "--format", "zebin", "-output", "k.zebin"]
    subprocess.run([*command, "-output_no_suffix"], cwd=source.parent, check=True)
    with pytest.raises(InputError, match="constant packed struct"):
        load_kernel(source.with_suffix(".zebin"))
