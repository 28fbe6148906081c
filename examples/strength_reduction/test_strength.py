"""The tests that docs/testing-passes.md walks through. `nir` and `check_pass` come with irval: there is no conftest."""

from pathlib import Path

from hypothesis import given, settings

from irval.testing import assert_errors, shaders

from .strength import reduce_strength

HERE = Path(__file__).parent


def test_division_becomes_a_shift(check_pass):
    check_pass(
        reduce_strength,
        """
        impl main {
            32 %0 = load_const (0)
            32 %1 = @load_ssbo (%0, %0)
            32 %2 = load_const (8)
            32 %3 = udiv %1, %2
            @store_ssbo (%3, %0, %0) (wrmask=x)
        }
        """,
        """
        impl main {
            32 %0 = load_const (0)
            32 %1 = @load_ssbo (%0, %0)
            32 %2 = load_const (8)
            32 %3 = load_const (3)
            32 %4 = ushr %1, %3
            @store_ssbo (%4, %0, %0) (wrmask=x)
        }
        """,
    )


def test_other_divisors_are_left_alone(nir, check_pass):
    shader = nir("""
        impl main {
            32 %0 = @load_local_invocation_index
            32 %1 = load_const (6)
            32 %2 = udiv %0, %1
        }
    """)
    check_pass(reduce_strength, shader, progress=False)


def test_vectors_match_the_golden_file(check_pass):
    check_pass(reduce_strength, HERE / "tiles.nir", HERE / "tiles.golden.nir")


@settings(max_examples=200, deadline=None, derandomize=True)
@given(shaders())
def test_any_shader_computes_the_same(check_pass, generated):
    check_pass(reduce_strength, generated)


def test_a_mask_must_be_as_wide_as_the_dividend():
    assert_errors(
        """
        impl main {
            64 %0 = load_const (100)
            32 %1 = load_const (7)
            64 %2 = iand %0, %1
        }
        """,
        "alu-src-bit-size",
    )
