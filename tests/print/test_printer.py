import pytest

import irval
from irval import ir
from irval.ir.cfg import relink
from tests.read.samples import CURRENT, GOTOS, MESA_22, VALID, impl


@pytest.mark.parametrize("text", [VALID, CURRENT, GOTOS], ids=["valid", "current", "gotos"])
def test_current_syntax_comes_back_unchanged(text):
    assert irval.to_text(irval.parse(text)) == text


def test_registers_and_modifiers_keep_their_spelling():
    printed = irval.to_text(irval.parse(MESA_22))
    assert "r0.yw = fmul.sat -%1 (1.000000, 2.000000).yx, abs(%1 (1.000000, 2.000000).xy)" in printed
    assert "r1[1 + %0 (0x0)] = mov r0.y" in printed


def test_wide_vectors_use_other_letters():
    lines = "32x8 %0 = undefined", "32x2 %1 = mov %0.bh", "@store_shared (%0, %1) (wrmask=ab)"
    printed = " ".join(irval.to_text(irval.parse(impl(*lines))).split())
    assert all(line in printed for line in lines)


def test_a_shader_built_in_memory_is_numbered_and_annotated():
    function = ir.Function("main", body=[ir.Block()])
    one = ir.Const(ir.Def(32), (0x3F800000,))
    negated = ir.Alu(ir.Def(32), [ir.Src(one.dest)], "fneg")
    for instr in (one, negated):
        function.body[0].insert(instr)
    relink(function)
    text = irval.to_text(ir.Shader(functions=[function]), {negated: ["first", "second\nthird"]})
    assert "    32    %1 = fneg %0 (1.000000)\n    // first\n    // second\n    // third\n" in text
    assert irval.validate(irval.parse(text)).ok
