"""The kernels that the debugger's tests share. A line is named by the comment that ends it."""

from functools import cache
from pathlib import Path

import numpy as np

from irval.debug import Session
from irval.device import Local, load_kernel, make_launch

KERNELS = Path(__file__).with_name("kernels")
TARGETS = ("hsw", "bdw", "skl")


@cache
def built(name, target="skl", debug=True):
    return load_kernel(KERNELS / name, target=target, simd=8 if name.endswith(".nir") else None, debug=debug)


def line(name, label):
    lines = (KERNELS / name).read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {label}"))


def walk_launch(groups=2):
    return make_launch(groups=(groups, 1, 1), ssbo={0: np.full(20 * groups, 77, np.uint32)})


def walk_result(groups=2):
    return list(range(19, -1, -1)) * groups


def walk(target="skl", groups=2):
    return Session(built("walk.nir", target), walk_launch(groups))


def types():
    arguments = [np.zeros(24, np.int32), Local(48), np.float32(2.5)]
    return Session(built("types.cl"), make_launch(groups=(2, 1, 1), local=(12, 1, 1), args=arguments))


def flow_launch(dead=-1):
    arguments = [np.zeros(12, np.int32), np.int32(dead), np.float32(0.1), np.uint8(200), np.float64(0.1)]
    return make_launch(groups=(1, 1, 1), local=(12, 1, 1), args=arguments)


def flow(target="skl", dead=-1, **options):
    return Session(built("flow.cl", target), flow_launch(dead), **options)


def stop_at(session, item, label):
    """Runs until that work item reaches the labelled line."""
    session.select((item, 0, 0))
    session.add_breakpoint(wanted := line(Path(session.files[0]).name, label), temporary=True)
    stop = session.run()
    assert (stop.reason, stop.work_item, stop.frame.line) == ("breakpoint", (item, 0, 0), wanted)
    return session


def texts(session, *expressions):
    return [session.evaluate(expression).text for expression in expressions]
