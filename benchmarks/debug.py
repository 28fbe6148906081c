"""What reaching a breakpoint in the last work item of a 256x256 matmul costs, against a plain run of the same binary.

Both are whole processes on a `-g` build: one from OpenCL C by ocloc, if that is on PATH, and one from NIR.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from measure import IRVAL, measure, report

SIZE, TILE = 256, 8

OPENCL = f"""\
__kernel void matmul(__global const float *a, __global const float *b, __global float *c)
{{
    __local float ta[{TILE}][{TILE}];
    __local float tb[{TILE}][{TILE}];
    int tx = get_local_id(0);
    int ty = get_local_id(1);
    int col = get_global_id(0);
    int row = get_global_id(1);
    float acc = 0.0f;
    for (int base = 0; base < {SIZE}; base += {TILE}) {{
        ta[ty][tx] = a[row * {SIZE} + base + tx];
        tb[ty][tx] = b[(base + ty) * {SIZE} + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < {TILE}; k++) {{
            acc += ta[ty][k] * tb[k][tx];
        }}
        barrier(CLK_LOCAL_MEM_FENCE);
    }}
    c[row * {SIZE} + col] = acc; // stop
}}
"""

NIR = f"""\
shader: MESA_SHADER_COMPUTE
workgroup_size: {TILE}, {TILE}, 1
decl_function main () (entrypoint)

impl main {{
    block b0:
    32x3 %0 = @load_global_invocation_id
    32 %1 = load_const (0x00000000)
    32 %2 = load_const (0x00000001)
    32 %3 = load_const (0x00000002)
    32 %4 = load_const ({SIZE:#010x})
    32 %5 = imul %0.y, %4
    loop {{
        block b1:
        32 %6 = phi b0: %1, b4: %17
        32 %7 = phi b0: %1, b4: %16
        1 %8 = uge %6, %4
        if %8 {{
            block b2:
            break
        }} else {{
            block b3:
        }}
        block b4:
        32 %9 = iadd %5, %6
        32 %10 = ishl %9, %3
        32 %11 = @load_ssbo (%1, %10) (access=none, align_mul=4, align_offset=0)
        32 %12 = imul %6, %4
        32 %13 = iadd %12, %0.x
        32 %14 = ishl %13, %3
        32 %15 = @load_ssbo (%2, %14) (access=none, align_mul=4, align_offset=0)
        32 %16 = ffma %11, %15, %7
        32 %17 = iadd %6, %2
    }}
    block b5:
    32 %18 = iadd %5, %0.x
    32 %19 = ishl %18, %3
    @store_ssbo (%7, %3, %19) (wrmask=x, access=none, align_mul=4, align_offset=0) // stop
}}
"""


def compare(what: str, folder: Path, source: str, launch: dict[str, object]) -> None:
    (folder / "launch.json").write_text(json.dumps({"groups": [SIZE // TILE, SIZE // TILE, 1], **launch}))
    line = next(number for number, text in enumerate(source.splitlines(), 1) if text.endswith("// stop"))
    # `print` succeeds only at the stop, so the exit status shows that it was reached.
    script = [f"workitem {SIZE - 1},{SIZE - 1},0", f"break {line}", "run", "print $global_id"]
    commands = [word for command in script for word in ("-ex", command)]
    plain = measure([IRVAL, "run", "k.zebin", "--launch", "launch.json", "-o", "out.npz"], runs=1, cwd=folder)
    debugged = measure([IRVAL, "debug", "k.zebin", "--launch", "launch.json", "--batch", *commands], runs=1, cwd=folder)
    report(f"{what}: plain run, seconds", plain.seconds)
    report(f"{what}: to a breakpoint in the last work item, seconds", debugged.seconds)
    report(f"{what}: times the plain run", debugged.seconds / plain.seconds, at_most=3)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(0)
        files = [f"{matrix}.npy" for matrix in "abc"]
        for file in files:
            np.save(folder / file, random.random((SIZE, SIZE), np.float32))
        if shutil.which("ocloc"):
            (folder / "k.cl").write_text(OPENCL)
            build = ["ocloc", "compile", "-q", "-file", "k.cl", "-device", "skl", "--format", "zebin"]
            build += ["-options", "-g -cl-opt-disable", "-output", "k.zebin", "-output_no_suffix"]
            subprocess.run(build, cwd=folder, check=True)
            arguments = [{"buffer": file} for file in files]
            compare("OpenCL C", folder, OPENCL, {"kernel": "matmul", "local": [TILE, TILE, 1], "args": arguments})
        (folder / "k.nir").write_text(NIR)
        subprocess.run([IRVAL, "compile", "k.nir", "--target", "skl", "-g", "-o", "k.zebin"], cwd=folder, check=True)
        compare("NIR", folder, NIR, {"ssbo": {str(index): file for index, file in enumerate(files)}})


if __name__ == "__main__":
    main()
