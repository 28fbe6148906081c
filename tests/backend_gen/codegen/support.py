"""Running a shader both ways."""

import numpy as np

from irval import device, interp
from irval.backend_gen.codegen import compile_shader
from irval.read import parse

# Between them, every target at each width, with and without -g, and with few registers.
BUILDS = [
    {"target": target, "simd": simd, **options}
    for options in ({}, {"debug": True}, {"registers": 32}, {"debug": True, "registers": 32})
    for target in ("skl", "bdw", "hsw")
    for simd in (16, 8)
]
SOME_BUILDS = [BUILDS[n] for n in (0, 3, 4, 7, 14)]


def name_of(build):
    return "-".join(key if value is True else str(value) for key, value in build.items())


def kernel(body, size="24, 1, 1", header="", functions=""):
    """A shader around the lines of its main function."""
    return parse(
        f"shader: MESA_SHADER_COMPUTE\nworkgroup_size: {size}\n{header}\ndecl_function main () (entrypoint)\n"
        f"{functions}\nimpl main {{\n{body}\n}}\n",
        "kernel.nir",
    )


def simulate(compiled, launch):
    return device.run(device.load_kernel(compiled.zebin), launch)


def run_both(shader, launch, **build):
    """The results of the compiled shader, which must be the interpreter's bit for bit, and the compiled shader."""
    compiled = compile_shader(shader, **build)
    got, wanted = simulate(compiled, launch), interp.run(shader, launch, subgroup_size=compiled.simd)
    for name, array in got.items():
        np.testing.assert_array_equal(array.view(np.uint8), wanted[name].view(np.uint8), err_msg=f"{name} of {build}")
    return got, compiled
