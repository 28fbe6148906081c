"""The tests that docs/mesa.md walks through. Run them with `pytest examples/mesa --mesa BUILD`."""

from pathlib import Path

from hypothesis import given, settings

from irval.testing import mesa_pass, shaders

HERE = Path(__file__).parent


def test_a_repeated_sum_is_computed_once(check_pass):
    check_pass(
        mesa_pass("nir_opt_cse"),
        """
        impl main {
            32 %0 = load_const (0)
            32 %1 = @load_ssbo (%0, %0)
            32 %2 = iadd %1, %1
            32 %3 = iadd %1, %1
            32 %4 = imul %2, %3
            @store_ssbo (%4, %0, %0) (wrmask=x)
        }
        """,
        """
        impl main {
            32 %0 = load_const (0)
            32 %1 = @load_ssbo (%0, %0)
            32 %2 = iadd %1, %1
            32 %3 = imul %2, %2
            @store_ssbo (%3, %0, %0) (wrmask=x)
        }
        """,
    )


def test_a_compiler_option_asks_for_a_lowering(check_pass):
    lower = mesa_pass("nir_opt_algebraic", options=["lower_fsat"])
    check_pass(lower, HERE / "saturate.nir", HERE / "saturate.golden.nir")
    check_pass(mesa_pass("nir_opt_algebraic"), HERE / "saturate.nir", progress=False)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(shaders(without=["calls"]))  # In Mesa 25.0, the pass forgets its progress in all but the last function.
def test_any_shader_computes_the_same(check_pass, generated):
    check_pass(mesa_pass("nir_opt_if"), generated)
