"""What to tell someone who gives the source of a shader, or its SPIR-V, in place of its NIR."""

import os
import shlex

from irval.text import shown_path

_GLSL_SUFFIXES = (".comp", ".vert", ".frag", ".geom", ".tesc", ".tese", ".mesh", ".task", ".glsl")
_SPIRV_MAGIC = "\x03\x02#\x07"
_FROM_A_DRIVER = (
    "Or run its program on a debug build of Mesa with `MESA_SHADER_CACHE_DISABLE=true NIR_DEBUG=print` "
    "and keep the output; `irval dumps LOG` then lists the shaders in it"
)


def how_to_get_nir(path: str, opening: str) -> str | None:
    """For a file that holds no NIR and starts with `opening`. None unless it is GLSL or SPIR-V."""
    suffix, name = os.path.splitext(path)[1], shown_path(shlex.quote(path))
    if suffix == ".spv" or opening.startswith(_SPIRV_MAGIC):
        what, commands = "SPIR-V", f"`spirv2nir {name} > shader.nir 2>&1`"
    elif suffix in _GLSL_SUFFIXES:
        what, commands = (
            "GLSL",
            f"`glslangValidator -V {name} -o shader.spv` and `spirv2nir shader.spv > shader.nir 2>&1`",
        )
    else:
        return None
    return (
        f"this is {what}, and irval reads the NIR that Mesa makes of it. To get that, run {commands} "
        f"(a tool of Mesa's; `--stage` names the stage). {_FROM_A_DRIVER}"
    )
