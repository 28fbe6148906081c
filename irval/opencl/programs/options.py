"""The options that a host gives for a build or a link."""

import re
import shlex
from pathlib import Path

from irval.launch.options import BuildOptions
from irval.opencl.core.status import Status
from irval.opencl.validation import require

_QUOTED = re.compile(r"""(?P<character>'(?:\\\w+|\\.|[^'\\])')|'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_LIBRARY, _LATER_OPTIONS = "-create-library", "-enable-link-options"
_LINK_SWITCHES = frozenset({
    "-cl-denorms-are-zero", "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations", "-cl-finite-math-only",
    "-cl-fast-relaxed-math", "-cl-no-subgroup-ifp", "-cl-kernel-arg-info", "-g", "-w", "-Werror",
})  # fmt: skip


def build_options(text: str, folder: Path) -> BuildOptions:
    """They are split as a shell would split them. But `-DEND='\\n'` keeps its quotes, as with Intel's compiler."""
    protected = _QUOTED.sub(lambda found: shlex.quote(found[0]) if found["character"] else found[0], text)
    return BuildOptions.parse(protected, folder)


def link_options(text: str) -> tuple[bool, BuildOptions]:
    """Whether they ask for a library, and the others. OpenCL 1.2 spells one of them with `zeroes`."""
    words = text.replace("-zeroes", "-zeros").split()
    is_library = _LIBRARY in words
    others = [word for word in words if not (is_library and word in (_LIBRARY, _LATER_OPTIONS))]
    require(_LINK_SWITCHES.issuperset(others), Status.INVALID_LINKER_OPTIONS)
    return is_library, BuildOptions.from_words(others)
