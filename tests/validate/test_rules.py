"""The edges of the rules: what is nearly a fault, the other ways to break a rule, and which Mesa has it."""

import pytest

import irval
from tests.validate.marked import holds

VERTEX, FRAGMENT = "shader: MESA_SHADER_VERTEX\n", "shader: MESA_SHADER_FRAGMENT\n"
MESA_24, MESA_26 = "stage: 0\n", "max_subgroup_size: 64\n"
ZERO = "32 %0 = load_const (0x0)\n"


def main(header, body):
    return f"{header}impl main {{\n{body}\n}}"


def store_output(header, value, indices, mark=""):
    return main(header, f"{ZERO}{value} %1 = undefined\n@store_output (%1, %0) (wrmask=x, {indices})  // {mark}")


def unread(header, location, flags, mark=""):
    return store_output(header, "32", f"component=0, io location={location} slots=1 {flags}", mark)


def sampled(kind, body):
    deref = f"32 %0 = deref_var &t (uniform {kind})\n32 %1 = undefined\n32x2 %2 = undefined\n32x3 %3 = undefined\n"
    return main(f"{FRAGMENT}decl_var uniform INTERP_MODE_NONE none {kind} t (0, 0, 0)\n", deref + body)


def declared(header, declaration):
    return main(f"{header}decl_var {declaration}\n", "")


NEAR_MISSES = {
    "shift count has its own size": "64 %0 = undefined\n32 %1 = undefined\n64 %2 = ishl %0, %1",
    "conversion is free in size": "8 %0 = undefined\n64 %1 = u2f64 %0",
    "wide vectors": "32x16 %0 = undefined\n32x5 %1 = mov %0.apbcd",
    "a wider source without a swizzle": "32x4 %0 = undefined\n32x2 %1 = fneg %0",
    "the newer of two signatures": "16 %0 = undefined\n16 %1 = bitfield_reverse %0",
    "opcodes of Mesa 19": "vec1 32 ssa_0 = undefined\nvec1 1 ssa_1 = fne ssa_0, ssa_0\nvec1 32 ssa_2 = imov -ssa_0",
    "widened booleans": "32 %0 = undefined\n32 %1 = ilt32 %0, %0\nif %1 {\n}",
    "a value from the only way out of a loop": "loop {\n32 %0 = undefined\nbreak\n}\n32 %1 = ineg %0",
    "a value from the arm that does not return": (
        "1 %0 = undefined\nif %0 {\nreturn\n} else {\n32 %1 = undefined\n}\n32 %2 = ineg %1"
    ),
    "unreachable code may use anything above": (
        "1 %0 = undefined\nif %0 {\n32 %1 = undefined\n}\nloop {\n}\n32 %2 = ineg %1"
    ),
    "phi sources in any order": (
        "block b0:\n32 %0 = undefined\nloop {\nblock b1:\n32 %1 = phi b1: %2, b0: %0\n32 %2 = ineg %1\n}"
    ),
    "break in a continue construct": "loop {\n} continue {\nbreak\n}",
    "a loop within a continue construct": "loop {\n} continue {\nloop {\ncontinue\n}\n}",
    "gotos in Mesa's order": (
        "block b0:\n1 %0 = undefined\ngoto b1 if %0 else b2\n// succs: b2 b1\n"
        "block b1:\ngoto b3\nblock b2:\ngoto b3\nblock b3:\nreturn"
    ),
    "a 32-bit boolean access": (
        "decl_var INTERP_MODE_NONE none bool b\n32 %0 = deref_var &b (function_temp bool)\n32 %1 = @load_deref (%0)"
    ),
    "a constant index out of bounds, into a local vector": (
        "decl_var INTERP_MODE_NONE none vec2 v\n32 %0 = deref_var &v (function_temp vec2)\n"
        "32 %1 = deref_array &(*%0)[9] (function_temp float)"
    ),
    "a generic cast": "64 %0 = undefined\n64 %1 = deref_cast (int *)%0 (shared|global int)",
    "a copy between layouts": (
        "64 %0 = undefined\n64 %1 = deref_cast (mat2 *)%0 (global mat2)\n"
        "64 %2 = deref_cast (mat2x16a0BRM *)%0 (global mat2x16a0BRM)\n@copy_deref (%1, %2)"
    ),
    "a number type of a later Mesa": (
        "64 %0 = undefined\n64 %1 = deref_cast (e9vec4 *)%0 (global e9vec4)\n8x4 %2 = @load_deref (%1)"
    ),
    "a subroutine uniform": main(
        f"{VERTEX}decl_var uniform INTERP_MODE_NONE none Shade s (0, 0, 0)\n",
        "32 %0 = deref_var &s (uniform Shade)\n32 %1 = @load_deref (%0)",
    ),
    "an output with no location": main(VERTEX, "32 %0 = deref_var &fade (shader_out float)"),
    "a lone impl names globals": "32 %0 = deref_var &tint (uniform vec4)",
    "a position that only hardware reads": unread(VERTEX, "VARYING_SLOT_POS", "no_varying"),
    "an output for transform feedback": unread(
        VERTEX, "VARYING_SLOT_VAR0", "no_varying, xfb(component=0 buffer=0 offset=0)"
    ),
    "a tess control output that it reads itself": unread(
        "shader: MESA_SHADER_TESS_CTRL\n", "VARYING_SLOT_VAR0", "no_varying"
    ),
    "an 8-bit colour": store_output(FRAGMENT, "8", "src_type=uint8"),
    "an 8-bit varying in Mesa 26": store_output(VERTEX + MESA_26, "8", "src_type=uint8"),
    "exchange on a float image": (
        f"{ZERO}32x4 %1 = undefined\n32 %2 = @image_atomic (%0, %1, %0, %0) (format=r32_float, atomic_op=xchg)"
    ),
    "an offset without the layer": sampled(
        "sampler2DArray", "32x4 %4 = (float32)tex %0 (texture_deref), %3 (coord), %2 (offset)"
    ),
    "a lod query without the layer": sampled("sampler2DArray", "32x2 %4 = (float32)lod %0 (texture_deref), %2 (coord)"),
    "a sparse shadow comparison": sampled(
        "sampler2DShadow", "32x2 %4 = (float32)tex %0 (texture_deref), %2 (coord), %1 (comparator), sparse"
    ),
    "a buffer has no levels": sampled("samplerBuffer", "32x4 %4 = (float32)txf %0 (texture_deref), %1 (coord)"),
    "compact for each vertex": declared(
        "shader: MESA_SHADER_GEOMETRY\n",
        "shader_in INTERP_MODE_NONE none float[3][8] c (VARYING_SLOT_CLIP_DIST0.x, 0, 0) compact",
    ),
    "a shortened 64-bit initializer": "decl_var INTERP_MODE_NONE none u64vec3 v = { 0x00000001 }",
    "a matrix initializer": "decl_var INTERP_MODE_NONE none mat2 m = { 1.0, 0.0, 0.0, 1.0 }",
    "register arrays and masks": (
        "decl_reg vec4 32 r0[4]\nvec1 32 ssa_0 = undefined\nr0[1 + ssa_0].yw = fadd.sat ssa_0.xx, -r0[3].xz"
    ),
}

FAULTS = {
    "own result": "32 %0 = ineg %0  // ! ssa-order",
    "a scalar is not broadcast": "32 %0 = undefined\n32x2 %1 = ineg %0  // ! alu-swizzle-range",
    "a sized source": "64 %0 = undefined\n64 %1 = ishl %0, %0  // ! alu-src-bit-size",
    "two faults on one instruction": (
        "32x2 %0 = undefined\n16 %1 = undefined\n32 %2 = fadd %0.z, %1  // ! alu-swizzle-range ! alu-src-bit-size"
    ),
    "no signature fits": "16 %0 = undefined\n32 %1 = bitfield_reverse %0  // ! alu-src-bit-size",
    "structure around an unknown opcode": (
        "32x2 %0 = undefined\n32 %1 = frob %0.z, %9  // ? unknown-opcode ! alu-swizzle-range ! ssa-undefined"
    ),
    "swapped phi sources": (
        "block b0:\n1 %0 = undefined\nif %0 {\nblock b1:\n32 %1 = undefined\n} else {\n"
        "block b2:\n32 %2 = undefined\n}\n"
        "32 %3 = phi b1: %2, b2: %1  // ! ssa-dominance ! ssa-dominance"
    ),
    "a continue skips a definition": (
        "1 %0 = undefined\nloop {\nif %0 {\ncontinue\n}\n32 %1 = undefined\n} continue {\n"
        "32 %2 = ineg %1  // ! ssa-dominance\n}"
    ),
    "a phi names a block twice": (
        "block b0:\n32 %0 = undefined\nloop {\nblock b1:\n32 %1 = phi b0: %0, b1: %1, b1: %1  // ! phi-predecessors\n}"
    ),
    "a condition from further down": "if %0 {  // ! ssa-order\n}\n1 %0 = undefined",
    "a 32-bit condition among 1-bit booleans": (
        "1 %0 = undefined\n32 %1 = b2i32 %0\nif %1 {  // ? condition-bit-size\n}"
    ),
    "an unreachable block among gotos": (
        "block b0:\ngoto b2\nblock b1:  // ! goto-block-order\ngoto b2\nblock b2:\nreturn"
    ),
    "another function's local": (
        "impl one {\ndecl_var INTERP_MODE_NONE none int i\n}\n"
        "impl two {\n32 %0 = deref_var &i (function_temp int)  // ! deref-undeclared-var\n}"
    ),
    "a cast with no mode": "64 %0 = undefined\n64 %1 = deref_cast (int *)%0 ( int)  // ! deref-cast-mode",
    "a cast mixes modes": "64 %0 = undefined\n64 %1 = deref_cast (int *)%0 (ssbo|global int)  // ! deref-cast-mode",
    "a uniform struct is no subroutine": main(
        f"{VERTEX}decl_var uniform INTERP_MODE_NONE none Light s (0, 0, 0)\n",
        "32 %0 = deref_var &s (uniform Light)\n32 %1 = @load_deref (%0)  // ! access-aggregate\n"
        "32 %2 = deref_struct &%0->range (uniform float)",
    ),
    "a global of several modes": declared(VERTEX, "INTERP_MODE_NONE none vec4 v (0, 0, 0)  // ! var-one-mode"),
    "compact lacks its vertices": declared(
        "shader: MESA_SHADER_GEOMETRY\n",
        "shader_in INTERP_MODE_NONE none float[8] c (VARYING_SLOT_CLIP_DIST0.x, 0, 0) compact  // ! var-compact",
    ),
    "the variable's format": main(
        f"{FRAGMENT}decl_var image INTERP_MODE_NONE none r8g8b8a8_uint uimage2D i (0, 0, 0)\n",
        f"{ZERO}32x4 %1 = undefined\n32 %2 = deref_var &i (image uimage2D)\n"
        "32 %3 = @image_deref_atomic (%2, %1, %0, %0) (format=none, atomic_op=iadd)  // ! image-atomic-format",
    ),
    "an offset at its multiple": (
        f"{ZERO}32 %1 = @load_shared (%0) (align_mul=4, align_offset=4)  // ! memory-alignment"
    ),
    "point size is no varying": unread(VERTEX, "VARYING_SLOT_PSIZ", "no_sysval_output", "! io-output-unused"),
    "an input flag on a store": unread(VERTEX, "VARYING_SLOT_VAR0", "high_dvec2", "! io-flag-stage"),
    "a rule newer than the dump": store_output(VERTEX + MESA_24, "32", "src_type=float16", "? io-output-type"),
    "a source more in a later Mesa": main(
        VERTEX + MESA_26, f"{ZERO}32 %1 = @load_shared (%0, %0, %0)  // ! intrinsic-src-count"
    ),
    "an offset wider than the coordinate": sampled(
        "sampler2D", "32x4 %4 = (float32)tex %0 (texture_deref), %2 (coord), %3 (offset)  // ! tex-src-components"
    ),
    "a query's type": sampled("sampler2D", "32 %4 = (float32)query_levels %0 (texture_deref)  // ! tex-dest-type"),
    "a size query without a level": sampled(
        "sampler2D", "32x2 %4 = (int32)txs %0 (texture_deref)  // ? tex-src-missing"
    ),
    "siblings disagree on a texture": (
        "32x2 %0 = undefined\n32x3 %1 = undefined\n32x4 %2 = (float32)tex %0 (coord), 1 (texture), 1 (sampler)\n"
        "32x4 %3 = (float32)tex %1 (coord), 1 (texture), 1 (sampler)  // ? tex-coord-components"
    ),
    "a texture known by its binding": main(
        f"{FRAGMENT}name: GLSL3\ndecl_var uniform INTERP_MODE_NONE none sampler3D t (0, 0, 2)\n",
        "32x2 %0 = undefined\n32x4 %1 = (float32)tex %0 (coord), 2 (texture), 2 (sampler)  // ? tex-coord-components",
    ),
    "an undefined register index": "decl_reg vec1 32 r0[4]\nvec1 32 ssa_1 = mov r0[0 + ssa_0]  // ! ssa-undefined",
    "a register has a size": (
        "decl_reg vec1 16 r0\nvec1 32 ssa_0 = undefined\nr0 = ilt ssa_0, ssa_0  // ! alu-dest-bit-size"
    ),
}


@pytest.mark.parametrize("text", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_miss_is_valid(text):
    assert holds(text).diagnostics == []


@pytest.mark.parametrize("text", FAULTS.values(), ids=FAULTS)
def test_fault_is_reported_on_its_line(text):
    assert holds(text).diagnostics


def test_mesa_24_leaves_inputs_with_no_location_undeclared():
    text = "shader: MESA_SHADER_FRAGMENT\nstage: 4\nimpl main {\n32 %0 = deref_var &uv (shader_in vec2)\n}\n"
    assert irval.validate(irval.parse(text)).diagnostics == []
    older = text.replace("32 %0", "vec1 32 ssa_0")
    assert [one.rule for one in irval.validate(irval.parse(older)).errors] == ["deref-undeclared-var"]


@pytest.mark.parametrize(("header", "severity"), [("inputs: 0", "warning"), ("source_sha1: {0x0}", "error")])
def test_mesa_19_could_load_a_boolean_from_memory(header, severity):
    body = "vec1 32 ssa_0 = undefined\nvec1 1 ssa_1 = intrinsic load_uniform (ssa_0) (base=0, range=1)"
    report = irval.validate(irval.parse(f"shader: MESA_SHADER_VERTEX\n{header}\nimpl main {{\n{body}\n}}\n"))
    assert [(one.rule, one.severity) for one in report.diagnostics] == [("memory-bit-size", severity)]
