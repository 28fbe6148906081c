"""Search for wrong values: OpenCL's operators, conversions and built-ins on the simulated GPU, against Oclgrind.

    python benchmarks/opencl_operations.py [--types char float] [--widths 1 3] [--targets skl] [--only TEXT]

Each expression gets every pair of its type's edge values, in the optimised and in the debug build. Needs ocloc and
oclgrind-kernel. With --ready-made, each expression is a kernel in a zebin that ocloc built by itself, and must be right
or refused. The exit status is 1 if any result differs.
"""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from opencl_expressions import DTYPES, Expression, expressions, oclgrind_is_wrong

from irval.device import load_kernel, make_launch, run
from irval.device.runtime.loader import LoadedKernel
from irval.errors import IrvalError

EDGES = 16
SLOT_BYTES = 8
"""Room for one component of a result."""
EXPRESSIONS_PER_KERNEL = 96


class Shape(NamedTuple):
    """A `uniform` kernel has one work item in a group, for which the compiler writes other code."""

    type: str
    width: int
    uniform: bool

    @property
    def stride(self) -> int:
        return 4 if self.width == 3 else self.width

    @property
    def items(self) -> int:
        return -(-(EDGES**2) // self.width)

    @property
    def group_size(self) -> int:
        return 1 if self.uniform else next(size for size in (16, 2) if self.items % size == 0)

    def vector(self, scalar: str) -> str:
        return scalar if self.width == 1 else f"{scalar}{self.width}"


def edge_values(dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        limits = np.finfo(dtype)
        ordinary = [0.0, -0.0, 1, -1, 0.5, -2.5, 3.5, 0.3, -0.7, 127.5, -200.25, 40000]
        return np.array([*ordinary, limits.max, limits.tiny, -np.inf, np.nan], dtype)
    top = 1 << (8 * dtype.itemsize - 1)
    values = [0, 1, 2, 7, 31, 100, -1, -2, -7, -100, top - 1, top, top + 1, top // 2, top // 3 * 2, top // 7 * 11]
    return np.array([value % (2 * top) for value in values], f"u{dtype.itemsize}").view(dtype)


def operands(shape: Shape) -> np.ndarray:
    """The values of `a`, `b` and `c`, by work item and component."""
    edges = edge_values(DTYPES[shape.type])
    case = np.arange(shape.items * shape.width).reshape(shape.items, shape.width)
    values = np.zeros((3, shape.items, shape.stride), edges.dtype)
    values[:, :, : shape.width] = edges[np.array([case, case // EDGES, case * 5 + case // EDGES * 3]) % EDGES]
    return values


def source(shape: Shape, batch: list[Expression], kernel: str = "k") -> str:
    """Each expression loads its operands anew, so that the compiler treats it as it would treat it alone."""
    vector = shape.vector(shape.type)
    lines = [
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable" if shape.type == "half" else "",
        f"kernel void {kernel}(global {vector} *in, global ulong *out) {{",
        f"int i = {'get_group_id' if shape.uniform else 'get_global_id'}(0); {vector} a, b, c;",
    ]
    for index, expression in enumerate(batch):
        named = [(row, name) for row, name in enumerate("abc") if re.search(rf"\b{name}\b", expression.text)]
        loads = "".join(f"{name} = in[i + {row * shape.items}]; " for row, name in named)
        results = f"(global {shape.vector(expression.type)} *)(out + {index * shape.items * shape.stride})"
        lines.append(f"{loads}({results})[i] = {expression.text};")
    return "\n".join([*lines, "}\n"])


def on_oclgrind(path: Path, shape: Shape, inputs: np.ndarray, slots: int) -> np.ndarray:
    simulation = path.with_suffix(".sim")
    simulation.write_text(
        f"{path.name}\nk\n{shape.items} 1 1\n{shape.group_size} 1 1\n"
        f"<size={inputs.nbytes} uint>\n{' '.join(map(str, inputs.ravel().view(np.uint32)))}\n"
        f"<size={slots * SLOT_BYTES} ulong fill=0 dump>\n"
    )
    command = ["oclgrind-kernel", "--num-threads", "1", "--build-options", "-cl-opt-disable -w", simulation]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=False)
    found = re.findall(r"out\[\d+\] = (\d+)", done.stdout)
    if len(found) != slots or "FATAL" in done.stderr:
        sys.exit(f"Oclgrind failed on {shape}:\n{done.stderr[:2000]}")
    return np.array(found, np.uint64)


def on_device(kernel: LoadedKernel, shape: Shape, inputs: np.ndarray, slots: int) -> np.ndarray:
    groups, local = (shape.items // shape.group_size, 1, 1), (shape.group_size, 1, 1)
    launch = make_launch(groups=groups, local=local, args=[inputs, np.zeros(slots, np.uint64)])
    return run(kernel, launch)["args1"]


def ready_made(shape: Shape, batch: list[Expression], target: str, debug: bool, options: argparse.Namespace) -> bytes:
    """A zebin with a kernel for each expression."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cl").write_text("".join(source(shape, [each], f"k{n}") for n, each in enumerate(batch)))
        command = ["ocloc", "compile", "-q", "-file", "k.cl", "-device", target, "--format", "zebin"]
        command += ["-options", "-w -cl-opt-disable" if debug else "-w", "-output", "k", "-output_no_suffix"]
        subprocess.run([*command, *(["-exclude_ir"] if options.no_spirv else [])], cwd=folder, check=True)
        return Path(folder, "k").read_bytes()


def differs(expression: Expression, found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if found.dtype.kind != "f":
        return found != wanted
    both_nan = np.isnan(found) & np.isnan(wanted)
    if not expression.ulps:
        return ~(both_nan | ((found == wanted) & (np.signbit(found) == np.signbit(wanted))))
    with np.errstate(all="ignore"):
        size = np.clip(abs(wanted), expression.least_size, np.finfo(found.dtype).max / 2)
        near = abs(found - wanted) <= expression.ulps * np.spacing(size) + np.finfo(found.dtype).tiny
    return ~(both_nan | near | (found == wanted))


def differences(
    shape: Shape, batch: list[Expression], inputs: np.ndarray, found: np.ndarray, wanted: np.ndarray
) -> Iterator[str]:
    count = shape.items * shape.stride
    for index, expression in enumerate(batch):
        ours, theirs = (
            each[index * count :].view(DTYPES[expression.type])[:count].reshape(shape.items, -1)[:, : shape.width]
            for each in (found, wanted)
        )
        if len(wrong := np.argwhere(differs(expression, ours, theirs))):
            at = tuple(wrong[0])
            a, b, c = (row[at] for row in inputs)
            yield f"{expression.text}: {ours[at]}, not {theirs[at]}, for a={a} b={b} c={c} ({len(wrong)} wrong)"


def search(shape: Shape, batch: list[Expression], options: argparse.Namespace, folder: Path) -> Iterator[str]:
    """Where Oclgrind is no reference, the builds are held to each other."""
    path = folder / "k.cl"
    path.write_text(source(shape, batch))
    inputs, slots = operands(shape), len(batch) * shape.items * shape.stride
    wanted = None if oclgrind_is_wrong(shape.type, batch[0]) else on_oclgrind(path, shape, inputs, slots)
    for target, debug in itertools.product(options.targets, (False, True)):
        label = f"{shape.vector(shape.type)}{' uniform' if shape.uniform else ''} {target}{' debug' if debug else ''}"
        if options.ready_made:
            if wanted is None:
                wanted = on_device(load_kernel(path, target=target), shape, inputs, slots)
            zebin = ready_made(shape, batch, target, debug, options)
            for n, (expression, part) in enumerate(zip(batch, np.split(wanted, len(batch)), strict=True)):
                try:
                    found = on_device(load_kernel(zebin, f"k{n}"), shape, inputs, len(part))
                except IrvalError as error:
                    print(f"{label}: refused: {expression.text}: {' '.join(str(error).split())}", file=sys.stderr)
                    continue
                yield from (f"{label}: {each}" for each in differences(shape, [expression], inputs, found, part))
            continue
        try:
            found = on_device(load_kernel(path, target=target, debug=debug), shape, inputs, slots)
        except IrvalError as error:
            yield f"{label}: {error}"
            continue
        wanted = found if wanted is None else wanted
        yield from (f"{label}: {each}" for each in differences(shape, batch, inputs, found, wanted))


def batches(shape: Shape, chosen: list[Expression]) -> Iterator[list[Expression]]:
    size = EXPRESSIONS_PER_KERNEL // max(shape.width // 2, 1)
    for no_reference in (False, True):
        alike = [each for each in chosen if oclgrind_is_wrong(shape.type, each) == no_reference]
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--types", nargs="+", choices=DTYPES, default=list(DTYPES))
    parser.add_argument("--widths", nargs="+", type=int, choices=(1, 2, 3, 4, 8, 16), default=[1, 2, 3, 4, 8, 16])
    parser.add_argument("--targets", nargs="+", choices=("skl", "bdw"), default=["skl", "bdw"])
    parser.add_argument("--uniform", action="store_true", help="give each work item a group of its own")
    parser.add_argument("--ready-made", action="store_true", help="run zebins that ocloc built by itself")
    parser.add_argument("--no-spirv", action="store_true", help="leave the SPIR-V out of those zebins")
    parser.add_argument("--only", default="", help="only the expressions that match this regular expression")
    options = parser.parse_args()
    tried = wrong = 0
    with tempfile.TemporaryDirectory() as folder:
        for type_name, width in itertools.product(options.types, options.widths):
            shape = Shape(type_name, width, options.uniform)
            chosen = [each for each in expressions(type_name, width) if re.search(options.only, each.text)]
            tried += len(chosen)
            for batch in batches(shape, chosen):
                for difference in search(shape, batch, options, Path(folder)):
                    print(difference, flush=True)
                    wrong += 1
    print(f"{tried} expressions, {wrong} differences")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
