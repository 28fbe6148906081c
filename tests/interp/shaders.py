"""Small shaders for the interpreter's tests."""

import numpy as np

from irval.interp import make_launch, run
from irval.read import parse
from irval.validate import validate

MEMORY = "access=none, align_mul=4, align_offset=0"


def shader(text):
    parsed = parse(text, "test.nir")
    validate(parsed).raise_if_failed()
    return parsed


def kernel(body, size=8, header="", local="", functions=""):
    """`%0` is the local index, `%1` is zero, and `%2` is the word of SSBO 0 at the global id. `%99` replaces it."""
    return shader(f"""shader: MESA_SHADER_COMPUTE
workgroup_size: {size}, 1, 1
{header}
decl_function main () (entrypoint)
impl main {{
    {local}
    block b0:
    32 %0 = @load_local_invocation_index
    32 %1 = load_const (0x00000000)
    32x3 %100 = @load_global_invocation_id
    32 %101 = load_const (0x00000004)
    32 %102 = imul %100.x, %101
    32 %2 = @load_ssbo (%1, %102) ({MEMORY})
    {body}
    @store_ssbo (%99, %1, %102) (wrmask=x, {MEMORY})
}}
{functions}
""")


def words(program, data=range(8), groups=1, launch=None, **options):
    """SSBO 0 after a run."""
    ssbo = {0: np.array(data, np.int64).astype(np.uint32)}
    return run(program, make_launch(groups=(groups, 1, 1), ssbo=ssbo, **launch or {}), **options)["ssbo0"].tolist()


def line_of(program, text):
    (position,) = [at for at, line in enumerate(program.source.lines) if text in line]
    return program.source.numbers[position]
