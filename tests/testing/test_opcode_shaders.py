import pytest

import irval
from irval.ir import Alu, Const
from irval.testing.generator.opcodes import opcode_shader


@pytest.mark.slow
@pytest.mark.parametrize("release", [(25, 0), (26, 1)])
def test_a_round_is_valid_and_gives_each_size_of_an_opcode_constants(release):
    folded = set()
    for number in range(50):
        shader = opcode_shader(1, number, release).shader
        assert irval.validate(shader, mesa_version="{}.{}".format(*release)).ok
        for instr in shader.impls[0].instructions():
            if isinstance(instr, Alu) and all(isinstance(src.value.instr, Const) for src in instr.srcs):
                folded.add((instr.op, instr.srcs[0].value.bit_size))
    assert {(op, bits) for op in ("isub_sat", "urol", "imod") for bits in (8, 16, 32, 64)} <= folded
    assert {("ffract", 16), ("f2i32", 64), ("pack_half_2x16", 32), ("b2f32", 1)} <= folded


def test_the_seed_decides_the_shader():
    first, again, other = (repr(opcode_shader(seed, 0, (25, 0))) for seed in (1, 1, 2))
    assert first == again != other
