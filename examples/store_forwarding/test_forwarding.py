"""The tests of the memory pass, and the planted bug that docs/testing-passes.md tracks down."""

import pytest
from hypothesis import given, settings

from irval.ir.rewrite import replace
from irval.testing import PassFailed, shaders

from .forwarding import forward_stores, forwarded, is_plain, no_reload

TWO_BUFFERS = """
shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
impl main {
    32 %0 = load_const (0)
    32 %1 = load_const (1)
    32 %2 = load_const (7)
    @store_ssbo (%2, %0, %0) (wrmask=x)
    32 %3 = @load_ssbo (%0, %0)
    32 %4 = iadd %3, %1
    @store_ssbo (%4, %1, %0) (wrmask=x)
    32 %5 = @load_ssbo (%0, %0)
    32 %6 = load_const (4)
    @store_ssbo (%5, %0, %6) (wrmask=x)
}
"""


def forward_by_binding(shader):
    """The planted bug: it keeps the last store of each binding, as if no two could be one buffer."""
    progress = False
    for block in shader.entrypoint.blocks():
        last = {}
        for instr in list(block):
            if is_plain(instr, "store_ssbo"):
                last[instr.srcs[1].value] = instr
            elif is_plain(instr, "load_ssbo"):
                store = last.get(instr.srcs[0].value)
                if value := store and forwarded(store, instr):
                    replace(instr, value)
                    progress = True
    return progress


def test_a_reload_is_forwarded(check_pass):
    check_pass(forward_stores, TWO_BUFFERS, checks=[no_reload], progress=True)


def test_the_rule_rejects_a_pass_that_does_not_forward(check_pass):
    with pytest.raises(PassFailed, match="breaks no-reload"):
        check_pass("dce", TWO_BUFFERS, checks=[no_reload])


def test_the_planted_bug_is_found(check_pass):
    with pytest.raises(PassFailed, match="changed what the shader computes") as caught:
        check_pass(forward_by_binding, TWO_BUFFERS, checks=[no_reload])
    assert caught.value.launch.ssbo[0] is caught.value.launch.ssbo[1]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(shaders(features=["ssbo", "atomics", "barriers"]))
def test_any_shader_computes_the_same(check_pass, generated):
    check_pass(["cse", forward_stores], generated, checks=[no_reload])
