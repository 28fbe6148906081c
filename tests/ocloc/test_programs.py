"""Programs as the OpenCL platform builds them: from strings, with embedded headers, and from several units."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from irval.backend_gen.binary.sources import presumed
from irval.device import KernelFault, check, load_kernel, make_launch, run
from irval.errors import InputError
from irval.launch.options import BuildOptions
from irval.ocloc.compiler import BuildError
from irval.ocloc.executables import build_cached
from irval.ocloc.program import Program
from irval.ocloc.sources import gather

HEADER = b"""\
typedef struct node { private struct node *next; int value; } Node;
struct hidden;
static int stepped(int x) { return x + STEP; }
"""
CALLER = b"""\
#include "lib/node.h"
#include <weight.h>
extern constant int table[3];
int outside(int, Node *);
int first(global struct hidden *);
kernel void k(global int *a) {
    int i = get_global_id(0);
    Node node = {0, WEIGHT};
#line 40 "generated.cl"
    a[i] = outside(stepped(1), &node) + table[i] + first((global struct hidden *)(a + 4));
}
"""
CALLED = b"""\
#include "lib/node.h"
constant int table[3] = {100, 200, 300};
struct hidden { int z; };
int first(global struct hidden *p) { return p->z + vload2(0, (global int *)p).y; }
int outside(int x, Node *node) { return stepped(x) + node->value + get_global_id(0); }
"""


@pytest.fixture
def unit(program, tmp_path):
    program("ocloc")
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "weight.h").write_text("#define WEIGHT 5\n")

    def unit(text, options="-DSTEP=1 -I include"):
        return gather(Path("unit.cl"), text, tmp_path, BuildOptions.parse(options, tmp_path), {"lib/node.h": HEADER})

    return unit


def launch(size):
    return make_launch(global_size=[size], args=[np.arange(8, dtype=np.int32)])


def test_a_linked_binary_is_checked_after_its_includes_are_gone(unit, tmp_path):
    zebin = build_cached(Program((unit(CALLER), unit(CALLED, "-DSTEP=10"))), "skl").zebin
    shutil.rmtree(tmp_path / "include")
    kernel = load_kernel(zebin)
    assert run(kernel, launch(3))["args0"].tolist() == [126, 227, 328, 3, 4, 5, 6, 7]
    with pytest.raises(KernelFault, match=r"generated\.cl:40: a\[i\] = outside"):
        run(kernel, launch(4))
    [report] = check(kernel, launch(4)).reports
    assert (report.kind, report.place.line) == ("out-of-bounds", 40)


@pytest.mark.parametrize(
    ("others", "says"),
    [
        ([], "is used, but is not defined"),
        ([CALLED, CALLED], "is defined more than once"),
        ([b"float outside(int x, int y) { return x; }"], "`outside` is declared with one type"),
    ],
)
def test_what_cannot_be_linked_is_named(unit, others, says):
    with pytest.raises(BuildError, match=says):
        build_cached(Program((unit(CALLER), *map(unit, others))), "skl")


def test_a_program_survives_its_bytes(unit):
    program = Program((unit(b"\xff" + CALLER, "-D 'TEXT=\"a b\"' -I include -w"), b"spirv"), BuildOptions.parse("-g"))
    assert Program.from_bytes(program.to_bytes()) == program
    with pytest.raises(InputError, match="corrupt"):
        Program.from_bytes(program.to_bytes()[:-9])


def test_line_directives_move_the_text(tmp_path):
    lines = presumed({Path("a.cl"): b'one\n#line 10\nten\n# 5 "b.cl"\nfive\n'}, tmp_path)
    assert lines == {
        "a.cl": {1: "one", 10: "ten"},
        str(tmp_path / "b.cl"): {5: "five"},
    }
