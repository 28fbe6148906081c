"""The cases in `uninitialized.cl`, and a kernel that runs the one that it is told to."""

import re
from pathlib import Path

TEXT = Path(__file__).with_name("uninitialized.cl").read_text()


def _expected():
    cases = {}
    for number, line in enumerate(TEXT.splitlines(), 1):
        if found := re.match(r"CASE\((\w+)\)", line):
            case = cases[found[1]] = {}
        elif found := re.search(r"// (output|branch|address)$", line):
            case[number] = found[1]
    return cases


EXPECTED = _expected()
"""For each case, the kind of use on each line that must be reported."""


def source(names):
    calls = "".join(
        f"if (which == {n}) {name}(out + 32 * i, in, (local int *)tile, i);\n" for n, name in enumerate(names)
    )
    head = "kernel void k(global int *out, global const int *in, int which)"
    return f"{TEXT}{head} {{\nlocal int4 tile[32];\nint i = get_local_id(0);\n{calls}}}\n"


def kind_of(report):
    """The word by which the cases mark a report like this one."""
    if report.kind != "uninitialized":
        return report.problem
    return {"control": "branch", "an address": "address", "an uninitialized": "output"}[
        re.match("control|an address|an uninitialized", report.problem)[0]
    ]
