"""A kernel that is built from OpenCL C reports each overrun and misaligned access, and nothing else."""

from bisect import bisect_left
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from irval.backend_gen.binary.reader import read_zebin
from irval.debug import Session
from irval.device import Job, KernelFault, Listener, Local, load_kernel, make_launch, run
from irval.device.runtime.loader import LoadedKernel
from irval.ocloc.build import build_opencl

HEAD = """\
typedef struct { int a[3]; int b; } S;
typedef struct __attribute__((packed)) { char c; int a; } Packed;
typedef struct { global int *p; } View;
typedef struct { int length, data[1]; } Open;
constant int T[4] = {1, 2, 3, 4}, U[4] = {5, 6, 7, 8};
int *at(int *p, int i) { return p + i; }
int last(S s) { return s.b; }
kernel void called(global int *p, int i) { p[i] = 1; }
"""


class Case(NamedTuple):
    """With `n = sound`, work item 3 stores `value`. With `n = faulty`, work item `culprit` has this `problem`."""

    body: str
    sound: int
    value: int
    faulty: int
    problem: str
    culprit: int = 0


CASES = {
    "private_array": Case(
        "int a[4] = {0}; a[g + n] = 9; y[g] = a[3];", 0, 9, 1, "index 4 of an array of 4 in private variable `a`", 3
    ),
    "unused_store": Case("int a[2]; a[n] = 1;", 1, 0, -1, "write of 4 bytes at index -1"),
    "member": Case("S s = {{1, 2, 3}, 4}; y[g] = *at(s.a, n);", 2, 3, 3, "offset 12 of private variable `s`, outside"),
    "row": Case("int m[2][2] = {{1, 2}, {3, 4}}; y[g] = m[0][n];", 1, 2, 2, "index 2 of an array of 2"),
    "flattened": Case(
        "local S s; s.b = 4; barrier(1); y[g] = ((local int *)&s)[n];", 3, 4, 4, "offset 16 of local variable `s`"
    ),
    "chosen": Case(
        "int a[2] = {1, 2}, b[3] = {3, 4, 5}; int *p = g & 1 ? a : b; y[g] = p[n];", 1, 2, 2, "`a`, which has 8", 1
    ),
    "backwards": Case(
        "int a[2] = {1, 2}, *p = a + 2; while (n--) y[g] += *--p;", 2, 3, 3, "offset -4 of private variable `a`"
    ),
    "constant_array": Case("y[g] = T[n] + U[g];", 3, 12, 4, "constant variable `T`"),
    "local_argument": Case("l[g + n] = 2; y[g] = l[g + n];", 4, 2, 5, "local argument `l`, which has 32 bytes", 3),
    "widened": Case("y[g] = x[n] + x[n + 1] + x[n + 2];", 5, 18, 6, "read of 4 bytes at offset 32 of buffer `args0`"),
    "far": Case("y[g] = x[((long)n << 31) + 1];", 0, 1, 1, "offset 8589934596 of buffer `args0`"),
    "vload": Case("y[g] = vload3(n, x).z;", 1, 5, 2, "read of 12 bytes at offset 24"),
    "atomic": Case("local int a[2]; atomic_inc(a + n);", 1, 0, 2, "atomic operation of 4 bytes at offset 8"),
    "async_copy": Case(
        "event_t e = async_work_group_strided_copy(l, x, 4, n, 0); wait_group_events(1, &e); y[g] = l[g];",
        *(2, 6, 3, "read of 4 bytes at offset 36"),
    ),
    "struct_copy": Case("S s = ((global S *)x)[n]; y[g] = last(s);", 1, 7, 2, "read of 16 bytes at offset 32"),
    "packed_struct": Case("y[g] = ((global Packed *)x)[n].a;", 3, 4, 6, "read of 4 bytes at offset 31"),
    "second_result": Case("float f[2]; fract(2.5f, f + n); y[g] = f[1];", 1, 2, 2, "write of 4 bytes at offset 8"),
    "stored_pointer": Case("View v = {x}; y[g] = v.p[((long)n << 30) + 2];", 0, 2, 1, "offset 4294967304 of buffer"),
    "stored_ends": Case(
        "int a[2] = {1, 2}, b[2] = {3, 4}, *p[2] = {a + 2, b + 2}; y[g] = p[g & 1][n];", -2, 3, 9, "private variable"
    ),
    "stored_start": Case(
        "local int a[4], b[4]; b[g] = a[g] = 2; barrier(1); local int *p[2] = {b, a + 4}; y[g] = p[g / 3][n - g / 3];",
        *(0, 2, -1, "offset -4 of local variable `b`"),
    ),
    "stored_stray": Case(
        "local int a[4], b[64]; a[g] = 1; b[g] = 2; barrier(1); local int *p[2] = {a + n, b}; y[g] = *p[g & 1];",
        *(3, 2, 40, "offset 160 of local variable `a`"),
    ),
    "from_integer": Case(
        "int a[2] = {1, 2}, b[40] = {3}; y[g] = *(int *)((ulong)a + 4 * n) + b[g];", 1, 2, 30, "offset 120 of private"
    ),
    "back_to_struct": Case("S s = {{1, 2, 3}, 4}; y[g] = ((S *)at(s.a, 0))[n].b;", 0, 4, 1, "offset 28 of private"),
    "open_ended": Case("global int *p = ((global Open *)x)->data; y[g] = p[n];", 6, 7, 7, "offset 32 of buffer"),
    "constant_member": Case(
        "local S s; s.b = 4; barrier(1); y[g] = n ? s.a[3] : ((local int *)&s)[3];", 0, 4, 1, "index 3 of an array of 3"
    ),
    "constant_row": Case(
        "local int m[2][2]; m[1][0] = 4; if (n) m[0][2] = m[1][0]; y[g] = m[1][0];",
        0,
        4,
        1,
        "write of 4 bytes at index 2",
    ),
    "constant_component": Case("int2 v = 5; y[g] = n ? v[2] : v[1];", 0, 5, 1, "index 2 of an array of 2 in a vector"),
    "wrapping": Case("y[g] = x[((long)n << 62) + 1];", 0, 1, 1, "of buffer `args0`"),
    "null_pointer": Case("global int *p = n ? 0 : x + 1; y[g] = *p;", 0, 1, 1, "a null or unset pointer"),
    "stored_null": Case("local int *p[2] = {l, 0}; l[g] = 1; y[g] = p[n][g];", 0, 1, 1, "a null or unset pointer"),
    "misaligned_vector": Case("y[g] = (*(global int4 *)(x + n)).y;", 4, 5, 1, "not a multiple of 16"),
    "misaligned_scalar": Case("*(local short *)((local char *)l + n) = 1;", 2, 0, 1, "not a multiple of 2"),
    "calls_a_kernel": Case("called(y + 4, n);", -1, 1, 4, "write of 4 bytes at offset 32 of buffer `args1`"),
}
LINES = {name: HEAD.count("\n") + 1 + number for number, name in enumerate(CASES)} | {
    "calls_a_kernel": HEAD.count("\n")
}


# Without optimisation, pointers live in variables. Such a build is slow, so it has only the cases that differ by that.
DEBUGGED = ("member", "chosen", "backwards", "stored_pointer", "stored_start")


@pytest.fixture(scope="module")
def prepared(program, tmp_path_factory):
    """Gives the kernel of a case and its launch. Each build holds many cases, and is made once."""
    program("ocloc")
    head = "(global int *x, global int *y, local int *l, int n) { int g = get_global_id(0);"

    @cache
    def binary(debug):
        path = tmp_path_factory.mktemp("bounds") / "cases.cl"
        kernels = {name: f"kernel void {name}{head} {CASES[name].body} }}" for name in (DEBUGGED if debug else CASES)}
        path.write_text(HEAD + "\n".join(kernels.get(name, "") for name in CASES))
        return read_zebin(build_opencl(path, "skl", debug=debug).zebin)

    def prepare(name, n, debug=False):
        args = [np.arange(8, dtype=np.int32), np.zeros(8, np.int32), Local(32), np.int32(n)]
        launch = make_launch(groups=(1, 1, 1), local=(4, 1, 1), args=args)
        return LoadedKernel(binary(debug), binary(debug).kernel(name)), launch

    return prepare


@pytest.mark.parametrize(("name", "debug"), [*product(CASES, [False]), *product(DEBUGGED, [True])])
def test_only_the_faulty_launch_faults(prepared, name, debug):
    case = CASES[name]
    assert run(*prepared(name, case.sound, debug))["args1"][3] == case.value
    with pytest.raises(KernelFault) as caught:
        run(*prepared(name, case.faulty, debug))
    fault = caught.value
    assert case.problem in fault.problem
    assert fault.kind == ("misaligned" if name.startswith("misaligned") else "out-of-bounds")
    assert (fault.line, fault.work_item) == (LINES[name], (case.culprit, 0, 0))


def test_listeners_hear_of_no_check(prepared):
    class Writes(Listener):
        reads = False
        buffers = ()

        def on_access(self, access):
            if access.space == "global":
                self.buffers += (access.buffer.name,)

    listener = Writes()
    with pytest.raises(KernelFault):
        Job(*prepared("far", 1), listeners=[listener]).finish()
    assert listener.buffers == ()


def test_the_hidden_arguments_stay_hidden(prepared):
    assert [each.name for each in prepared("far", 0)[0].info.parameters] == ["x", "y", "l", "n"]


def test_the_checks_do_not_use_up_the_step_limit(program, tmp_path):
    program("ocloc")
    path = tmp_path / "chase.cl"
    path.write_text("kernel void chase(global long *x) { long i = 0; while (x[i]) i = x[i]; x[0] = i; }")
    kernel = load_kernel(path)
    launch = make_launch(groups=(1, 1, 1), local=(1, 1, 1), args=[np.roll(np.arange(50), -1)])

    def ends(kernel, limit):
        try:
            return run(kernel, launch, max_steps=limit)["args0"][0] == 49
        except KernelFault as fault:
            assert fault.kind == "step-limit"
            return False

    unchecked = kernel.without_checks()
    least = bisect_left(range(2048), True, lo=1, key=partial(ends, unchecked))
    assert not ends(LoadedKernel(kernel.binary, kernel.info), least)
    assert ends(kernel, least)
    assert not ends(kernel, least - 1)


def test_the_debugger_reads_variables_whose_pointers_are_stored(program, tmp_path):
    program("ocloc")
    path = tmp_path / "stored.cl"
    path.write_text(
        "kernel void stored(global int *y) {\n"
        "    local int a[2];\n"
        "    int u[2] = {7, 8}, *q[1] = {u + 1};\n"
        "    local int *p[1] = {a}; a[0] = 1; a[1] = 2;\n"
        "    y[0] = *p[0] + *q[0];\n"
        "}\n"
    )
    session = Session.open(path, make_launch(groups=(1, 1, 1), local=(1, 1, 1), args=[np.zeros(1, np.int32)]))
    session.add_breakpoint("5")
    session.run()
    assert [str(session.evaluate(name)) for name in ("a", "u")] == ["{1, 2}", "{7, 8}"]
