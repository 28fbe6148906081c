"""A pyopencl host that launches the kernels that its arguments name. `string` is in a program that has no file."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

STRING = """\
kernel void string(global int *a) {
    int first = a[0];
    int second = first + 1;
    a[get_global_id(0)] += second - first;
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
programs = [cl.Program(context, text).build(cache_dir=False) for text in (STRING, Path("kernel.cl").read_text())]
kernels = {kernel.function_name: kernel for program in programs for kernel in program.all_kernels()}
array = np.arange(4, dtype=np.int32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
for name in sys.argv[1:]:
    try:
        kernels[name](queue, (4,), (4,), buffer).wait()
    except cl.Error:
        print(name, "failed", flush=True)
cl.enqueue_copy(queue, array, buffer)
print("host got", array)
