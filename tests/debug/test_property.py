"""Stepping any work item visits the interpreter's lines, with the interpreter's values, and changes no result."""

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from irval.print.printer import to_text
from irval.testing import generate
from tests.debug.oracle import check_stepping
from tests.debug.support import KERNELS, TARGETS, walk_launch

# What an atomic returns depends on the order in which work items arrive, which a debugger changes.
WITHOUT = {"hsw": ("atomics", "int64", "float16", "float64"), "bdw": ("atomics",), "skl": ("atomics",)}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("invocation", [5, 38])
def test_a_shader_with_a_call_and_a_barrier(target, invocation):
    lines, values = check_stepping(KERNELS / "walk.nir", walk_launch(), target, invocation)
    assert lines > 20
    assert values > 100


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=6, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32), invocation=st.integers(0, 98), simd=st.sampled_from([8, 16]))
def test_generated_shaders(tmp_path_factory, target, seed, invocation, simd):
    generated = generate(seed + TARGETS.index(target), without=WITHOUT[target], size=8)
    path = tmp_path_factory.mktemp("generated") / "shader.nir"
    path.write_text(to_text(generated.shader))
    lines, _ = check_stepping(path, generated.launch, target, invocation, simd)
    assert lines > 0
