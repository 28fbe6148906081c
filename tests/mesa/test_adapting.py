import pytest

from irval import parse, to_text
from irval.interp.equivalence.comparison import NoDifference, compare
from irval.mesa.adapting import adapted
from irval.mesa.bridge import Mesa
from irval.mesa.errors import Refused
from irval.validate import validate

SUM_OF_EVEN = """\
shader: MESA_SHADER_COMPUTE
workgroup_size: 1, 1, 1
num_ssbos: 1
impl main {
    block b0:
    32 %0 = load_const (0x00000000)
    32 %1 = load_const (0x00000001)
    32 %2 = load_const (0x00000007)
    loop {
        block b1:
        32 %3 = phi b0: %0, b5: %6, b7: %6
        32 %4 = phi b0: %0, b5: %4, b7: %9
        1 %5 = ige %3, %2
        if %5 {
            block b2:
            break
        } else {
            block b3:
        }
        block b4:
        32 %6 = iadd %3, %1
        32 %7 = iand %3, %1
        1 %8 = ine %7, %0
        if %8 {
            block b5:
            continue
        } else {
            block b6:
        }
        block b7:
        32 %9 = iadd %4, %3
    }
    block b8:
    @store_ssbo (%4, %0, %0) (wrmask=x, access=none, align_mul=4, align_offset=0)
}
"""


def test_a_continue_gets_a_construct_only_where_mesa_needs_one():
    shader = parse(SUM_OF_EVEN)
    assert adapted(shader, (25, 0, 7)) == (shader, False)
    before = to_text(shader)
    copy, lowers_continues = adapted(shader, (26, 1, 0))
    assert lowers_continues
    assert validate(copy, edited=True, mesa_version="26.1").ok
    assert isinstance(compare(shader, copy), NoDifference)
    assert to_text(shader) == before


def test_passes_run_on_a_loop_with_a_continue(mesa_build):
    shader = parse(SUM_OF_EVEN)
    with Mesa(mesa_build) as mesa:
        assert isinstance(compare(shader, mesa.run(shader, ["nir_opt_dce"]).shader), NoDifference)


def test_a_fault_in_lowering_continues_is_not_blamed_on_the_shader(mesa_build):
    """Mesa 26.1.6 moves %2 under an `if`, away from the phi. Other releases may well get it right."""
    shader = parse("""shader: MESA_SHADER_FRAGMENT
    impl main {
        1 %1 = @elect
        loop {
            if %1 {
                if %1 {
                    continue
                }
                1 %2 = inot %1
                if %1 {
                    break
                }
                block b20:
            } else {
                block b21:
            }
            1 %3 = phi b20: %2, b21: %1
            @terminate_if (%3)
        }
    }""")
    with Mesa(mesa_build) as mesa:
        if mesa.version < (26, 1):
            pytest.skip("this Mesa needs no lowering")
        try:
            answer = str(validate(mesa.run(shader, ["nir_opt_dce"]).shader).status)
        except Refused as refusal:
            answer = str(refusal)
    assert answer == "valid" or "valid, but nir_lower_continue_constructs" in answer


def test_registers_are_refused_where_mesa_has_no_intrinsics_for_them():
    shader = parse("shader: MESA_SHADER_COMPUTE\nimpl main {\n\tdecl_reg vec1 32 r0\n\tblock block_0:\n}\n")
    with pytest.raises(Refused, match=r"line 3: .* only to Mesa 23\.2"):
        adapted(shader, (22, 3, 6))
    assert "@decl_reg" in to_text(adapted(shader, (25, 0, 7)).shader)
