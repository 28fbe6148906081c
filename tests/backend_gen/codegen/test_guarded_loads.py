"""Both engines drop a read that strayed ahead of its test, in each form that Mesa gives the test."""

import numpy as np
import pytest

from irval import interp
from irval.backend_gen.codegen import compile_shader
from irval.debug import Session
from irval.interp import make_launch
from irval.launch.faults import Fault
from tests.backend_gen.codegen.support import kernel, run_both, simulate
from tests.interp.shaders import line_of

# `%5` is `a[j]`, where `%3` is `j`. `a` has four elements, and `%6` says whether `j` is one of them.
START = """
    32 %0 = load_const (0)
    32 %1 = load_const (1)
    32 %2 = load_const (4)
    32 %3 = @load_ssbo (%0, %0)
    32 %4 = imul %3, %2
    32 %5 = @load_ubo (%0, %4)
    1  %6 = ult %3, %2
"""
TEST = "\n 32 %9 = b2i32 %8\n @store_ssbo (%9, %0, %0)"
PAIR = "32 %7 = bcsel %6, %5, %1\n 32x2 %8 = vec2 %5, %7\n"
# The body, a stray `j` whose read is dropped, and one whose read counts.
FORMS = {
    "j >= 0 && a[j] >= 0": ("32 %7 = imin %3, %5\n 1 %8 = ige %7, %0" + TEST, -1, 4),
    "j < 4 && a[j] < 4": ("32 %7 = imax %5, %3\n 1 %8 = ilt %7, %2" + TEST, 4, -1),
    "4 < j || 4 < a[j]": ("32 %7 = umax %3, %5\n 1 %8 = ult %2, %7" + TEST, 5, 4),
    "three tests": ("32 %10 = imin %5, %3\n 32 %7 = imin %10, %1\n 1 %8 = ilt %7, %0" + TEST, -1, 4),
    "j != 4 && a[j] != 0": ("32 %10 = isub %3, %2\n 32 %7 = umin %10, %5\n 1 %8 = ine %7, %0" + TEST, 4, 5),
    "j == 4 && a[j] == 0": ("32 %10 = isub %3, %2\n 32 %7 = ior %10, %5\n 1 %8 = ieq %7, %0" + TEST, 5, 4),
    "floats": ("32 %10 = i2f32 %3\n 32 %7 = fmin %10, %5\n 1 %8 = flt %7, %0" + TEST, -1, 4),
    "a select of each component": (
        "1 %7 = ige %3, %0\n 1x2 %8 = vec2 %6, %7\n 32x2 %9 = bcsel %8, %5.xx, %1.xx\n @store_ssbo (%9, %0, %0)",
        -1,
        4,
    ),
    "a component that is not read": (PAIR + "32 %9 = iadd %8.y, %1\n @store_ssbo (%9, %0, %0)", 4, None),
    "a component that is not stored": (PAIR + "@store_ssbo (%8, %0, %0) (wrmask=y)", 4, None),
    "a component that is stored": (PAIR + "@store_ssbo (%8, %0, %0) (wrmask=x)", 3, 4),
    "through a phi": (
        PAIR + "32x2 %10 = vec2 %1, %1\n if %6 {\n block b1:\n } else {\n block b2:\n }\n"
        "32x2 %9 = phi b1: %10, b2: %8\n @store_ssbo (%9, %0, %0) (wrmask=y)",
        4,
        None,
    ),
}


def launch_with(j):
    return make_launch(
        groups=(1, 1, 1), ssbo={0: np.array([j, 7], np.int32)}, ubo={0: np.arange(4, dtype=np.int32).view(np.uint8)}
    )


@pytest.mark.parametrize("build", [{}, {"debug": True}], ids=["optimised", "debug"])
@pytest.mark.parametrize("name", FORMS)
def test_a_stray_read_faults_only_where_it_counts(name, build):
    body, dropped, counted = FORMS[name]
    shader = kernel(START + body, "1, 1, 1")
    run_both(shader, launch_with(dropped), **build)
    if counted is not None:
        for run, program in (interp.run, shader), (simulate, compile_shader(shader, **build)):
            with pytest.raises(Fault) as caught:
                run(program, launch_with(counted))
            assert (caught.value.kind, caught.value.line) == ("out-of-bounds", line_of(shader, "@load_ubo"))


@pytest.mark.parametrize(("j", "shown"), [(2, "2"), (-1, "<not yet set>")])
def test_the_debugger_shows_no_value_for_a_stray_read(tmp_path, j, shown):
    shader = kernel(START + FORMS["j >= 0 && a[j] >= 0"][0], "1, 1, 1")
    (tmp_path / "k.nir").write_text("\n".join(shader.source.lines))
    session = Session.open(tmp_path / "k.nir", launch_with(j))
    session.add_breakpoint(line_of(shader, "@store_ssbo"))
    session.run()
    assert [str(session.evaluate(name)) for name in ("%5", "%9")] == [shown, str(int(j >= 0))]
