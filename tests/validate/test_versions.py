"""Which faults are certain, which depend on Mesa's version, and what Mesa 19 to 26 print."""

import pytest

import irval
from irval.errors import InputError
from irval.ir.builder import Builder
from irval.validate.versions import assumed_mesa
from tests.validate.marked import holds, read

ZERO = "32 %0 = load_const (0x0)\n"
RECENT = "shader: MESA_SHADER_FRAGMENT\nmax_subgroup_size: 128\n"
MESA_20 = "shader: MESA_SHADER_FRAGMENT\nname: GLSL1\ninputs: 0\nubos: 0\n"


def main(header, body):
    return f"{header}impl main {{\n{body}\n}}"


def tex(instruction):
    return main(RECENT, f"{ZERO}32x2 %1 = undefined\n{instruction}")


WITHOUT_A_STATED_VERSION = {
    "a missing source in a recent Mesa": main(RECENT, f"{ZERO}32 %1 = fadd %0  // ! alu-src-count"),
    "a missing source in an old Mesa": main(
        MESA_20, "vec1 32 ssa_0 = undefined\nvec1 32 ssa_1 = fadd ssa_0  // ! alu-src-count"
    ),
    "a missing result in an old Mesa": main(
        MESA_20, "block block_0:\nintrinsic load_sample_mask_in () ()  // ! intrinsic-src-count"
    ),
    "a driver's intrinsic may have changed": main(
        RECENT, f"{ZERO}32 %1 = @load_shared_nv (%0, %0, %0)  // ? intrinsic-src-count"
    ),
    "a continue was once free": main(RECENT, "loop {\ncontinue\n}"),
    "a sign of 26.1": main(
        RECENT, f"{ZERO}32 %1 = fadd %0, %0 // preserve:nan\nloop {{\ncontinue  // ! continue-without-construct\n}}"
    ),
    "a float control on integers": main(RECENT, f"{ZERO}32 %1 = iadd %0, %0 // preserve:nan // ! alu-fp-math"),
    "a sign of 26.0": main(
        f"{RECENT}printfs: 1\n",
        "32 %0 = undefined\nloop {\ncontinue\n}\n"
        "32 %1 = @load_input (%0) (io location=VARYING_SLOT_VAR0 slots=1)  // ! io-indirect-offset",
    ),
    "a name is no sign": main(f"{RECENT}decl_var shared INTERP_MODE_NONE none uint my_heap\n", "loop {\ncontinue\n}"),
    "an input's flag may be 25.3's": main(
        RECENT, f"{ZERO}32 %1 = @load_input (%0) (io location=VARYING_SLOT_VAR0 slots=1 no_varying)  // ? io-load-flag"
    ),
    "sources that only 26.1 has": main(
        RECENT,
        "32 %0 = undefined\n32 %1 = fadd %0, %0 // preserve:nan\n32 %2 = @load_shared_nv (%0, %0) (base=8388608)\n"
        "32 %3 = @load_shared_nv (%0) (base=8388608)  // ! memory-base-range",
    ),
    "a value of no bits": f"{ZERO}0 %1 = @load_shared (%0)  // ! ssa-bit-size",
    "a boolean offset": "1 %0 = undefined\n32 %1 = @load_shared (%0)  // ! intrinsic-src-bit-size",
    "short and long shared offsets": (
        "16 %0 = undefined\n64 %1 = undefined\n32 %2 = @load_shared (%0)\n32 %3 = @load_shared (%1)"
    ),
    "an unset src_type before 25": main(
        "shader: MESA_SHADER_VERTEX\nstage: 0\n", f"{ZERO}@store_output (%0, %0) (wrmask=x, src_type=invalid)"
    ),
    "no coordinate": tex("32x4 %2 = (float32)txl %0 (lod), 0 (texture), 2D  // ! tex-src-missing"),
    "a lod may be packed": tex("32x4 %2 = (float32)txl %1 (coord), 0 (texture), 2D  // ? tex-src-missing"),
    "a printed dimension": tex("32x4 %2 = (float32)txf %1 (coord), 0 (texture), 2D-MSAA  // ! tex-fetch-kind"),
    "the size of a 3D texture": tex("32x2 %2 = (int32)txs %0 (lod), 0 (texture), 3D  // ! tex-dest-components"),
    "a box on another operation": tex("32x4 %2 = (float32)tex %1 (coord), %1 (box_size), 2D  // ! tex-src-forbidden"),
    "casts from a heap": main(
        f"{RECENT}decl_var sampler_heap INTERP_MODE_NONE none uint[] h\n",
        "32 %0 = deref_var &h (sampler_heap uint[])\n32 %1 = deref_cast (uint *)%0 (uniform uint)\n"
        "32 %2 = deref_cast (uint *)%0 (ssbo uint)  // ! deref-cast-mode",
    ),
    "a small float": (
        "decl_var INTERP_MODE_NONE none bf16vec4 h\n32 %0 = deref_var &h (function_temp bf16vec4)\n"
        "16x4 %1 = @load_deref (%0)\n32x4 %2 = @load_deref (%0)  // ! access-bit-size"
    ),
    "a matrix call": f"{ZERO}cmat_call_reduce f %0, %0\ncmat_call_reduce f %0  // ! call-arg-count",
    "a predecessor twice": "block b0:\nloop {\nblock b1:  // preds: b0 b1 b1 // ! block-predecessors\n}",
    "a word for an index": f"{ZERO}32 %1 = @load_shared (%0) (align_mul)  // ? unknown-index",
    "an index that is no number": f"{ZERO}32 %1 = @load_shared (%0) (base=0x10)  // ! syntax",
    "an index twice": f"{ZERO}32 %1 = @load_shared (%0) (base=0, base=4)  // ! syntax",
    "the stray parenthesis": f"{ZERO}@store_preamble_dynamic (%0, %0))\n@store_shared (%0, %0))  // ! syntax",
    "the class of a preamble's value": "32 %0 = @load_preamble (base=0, class=image)",
    "odd debug names": "32x2 %0.f(vf4; = undefined\n32 %1.a b = mov %0.f(vf4;.y\n32 %2 = iadd %1.a b, %1.a b",
    "struct declarations": main(f"{RECENT}struct S {{\n   vec4[2] b;\n}}\ndecl_var shared INTERP_MODE_NONE S s\n", ""),
    "a global register beside a local one": main(
        f"{MESA_20}decl_reg vec1 32 gr0\n",
        "decl_reg vec2 16 r0\nblock block_0:\nvec1 32 ssa_0 = undefined\ngr0 = imov ssa_0\nr0 = fneg r0\n"
        "gr1 = imov ssa_0  // ! register-undeclared",
    ),
}
IN_MESA_26_1 = {
    "a continue with its construct": "loop {\ncontinue\n} continue {\n}",
    "float controls": f"{ZERO}32 %1 = fadd %0, %0 // exact, preserve:nan\n32 %2 = f2i32 %0 // exact",
    "a control that a conversion lacks": f"{ZERO}32 %1 = f2i32 %0 // preserve:nan // ! alu-fp-math",
    "a later signature": f"{ZERO}32 %1 = @load_shared_nv (%0, %0)  // ! intrinsic-src-count",
    "an unsigned base": f"{ZERO}32 %1 = @load_shared_nv (%0) (base=8388608)",
    "upper halves": main(
        RECENT, f"{ZERO}16x2 %1 = @load_input (%0) (component=6, io location=VARYING_SLOT_VAR0 slots=1 high_16bits)"
    ),
}


@pytest.mark.parametrize("text", WITHOUT_A_STATED_VERSION.values(), ids=WITHOUT_A_STATED_VERSION)
def test_diagnostics_without_a_stated_version(text):
    holds(text)


@pytest.mark.parametrize("text", IN_MESA_26_1.values(), ids=IN_MESA_26_1)
def test_diagnostics_in_mesa_26_1(text):
    holds(text, mesa_version="26.1")


@pytest.mark.parametrize(
    ("text", "stated", "assumed"),
    [
        (main(RECENT, ZERO), None, "25.3 or later"),
        (main(RECENT, ZERO), "26.1.0-devel", "26.1"),
        (main(RECENT, ZERO), "25.0", "25.3 or later"),
        (ZERO, None, "25.0 or later"),
        (ZERO, "24.2", "24.2"),
        ("vec1 32 ssa_0 = load_const (0x00000000 /* 0.000000 */)", "26.1", "19.0 to 21.3"),
        ("vec1 32 ssa_0 = load_const (0x00000000 = 0.000000)", None, "22.0 to 23.1"),
    ],
)
def test_a_stated_version_holds_unless_the_text_rules_it_out(text, stated, assumed):
    assert str(assumed_mesa(read(text), stated)) == assumed


@pytest.mark.parametrize("stated", ["26", "18.3", "main"])
def test_a_bad_version_is_refused(stated):
    with pytest.raises(InputError, match="not a version of Mesa"):
        irval.validate(read(ZERO), mesa_version=stated)


def test_the_message_says_when_mesa_lets_a_fault_pass():
    text = "1 %0 = undefined\nif %0 {\n1 %1 = inot %0\n}\nif %1 {  // ! condition-dominance\n}"
    assert "let this pass" in holds(text).errors[0].message
    assert "let this pass" not in holds(text, mesa_version="26.1").errors[0].message


def test_a_global_register_is_printed_outside_the_function():
    text = irval.to_text(read(main(f"{MESA_20}decl_reg vec1 32 gr0\n", "vec1 32 ssa_0 = imov gr0")))
    assert text.index("decl_reg vec1 32 gr0") < text.index("impl main")
    assert irval.validate(irval.parse(text)).diagnostics == []


def test_a_pass_does_not_put_float_controls_on_an_integer_opcode():
    shader = read(main(RECENT, f"{ZERO}32 %1 = fneg %0 // preserve:sz"))
    zero, negation = shader.impls[0].instructions()
    builder = Builder.before(negation)
    assert builder.fadd(zero.dest, builder.ixor(zero.dest, zero.dest)).instr.fp_math == negation.fp_math
    assert irval.validate(shader).diagnostics == []
