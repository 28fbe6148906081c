"""Small shaders that between them use all of the syntax."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
VALID = (EXAMPLES / "valid.nir").read_text()
BROKEN = (EXAMPLES / "broken.nir").read_text()

CURRENT = """\
shader: MESA_SHADER_FRAGMENT
name: everything
inputs_read: 32
decl_var centroid shader_in INTERP_MODE_SMOOTH none highp vec2 packed:uv[0],uv[1].x (VARYING_SLOT_VAR0.xy, 1, 0)
decl_var uniform INTERP_MODE_NONE none sampler2D atlas (0, 0, 3)
decl_var image INTERP_MODE_NONE restrict readonly r32_uint uimage2D[2] counts (~0, 0, 1)
decl_var  INTERP_MODE_NONE none Light[2] lights = { { { 0x03 }, { 0.500000, -1.000000 } }, { { 0x04 }, { 0, 1.0 } } }
decl_function weigh(f1;vf3; (32 return, 32x3 v) (noinline)
decl_function main () (entrypoint)

impl main {
    decl_var  INTERP_MODE_NONE none float[4] table = null
    block b0:   // preds:
    32     %0 = deref_var &packed:uv[0],uv[1].x (shader_in highp vec2)
    32x2   %1 = @load_deref (%0) (access=none)
    32     %2 = deref_var &atlas (uniform sampler2D)
    32x4   %3 = (float32)tex %2 (texture_deref), %2 (sampler_deref), %1 (coord), 2D
    32x4   %4 = (float32)tg4 %1 (coord), 1 (gather_component), { (0, 1), (1, 0), (-1, 2), (2, 2) } (offsets), 3 (texture)
    32     %5 = load_const (0xffffffff = -1 = 4294967295)
    32     %6 = deref_var &lights (shader_temp Light[2])
    32     %7 = deref_array &(*%6)[1] (shader_temp Light)  // &lights[1]
    32     %8 = deref_struct &%7->tint (shader_temp vec2)  // &lights[1].tint
    32     %9 = deref_cast (uint *)%5 (0xffffffff) (global uint)  (ptr_stride=4, align_mul=4, align_offset=0)
    32    %10 = undefined
    32    %11 = deref_ptr_as_array &(*%9)[%10] (global uint)  // &(*(uint *)%5 (0xffffffff))[%10]
    32x3  %12 = fmul! %3.wzy, %4.xxy
                call weigh(f1;vf3; %8, v %12
                // succs: b1
    loop {
        block b1:   // preds: b0 b5
        32    %13 = phi b0: %10, b5: %15
        1     %14 = ieq %13, %5 (0xffffffff)
                    // succs: b2 b3
        if %14  // don't flatten {
            block b2: // preds: b1
            break
            // succs: b6
        } else {
            block b3:  // preds: b1, succs: b4
        }
        block b4:  // preds: b3, succs: b5
    } continue {
        block b5:   // preds: b4
        32    %15 = iadd.nsw %13, %5 (0xffffffff)
                    // succs: b1
    }
    block b6:   // preds: b2
    32x4  %16 = fadd %3, %4 // exact, preserve:inf,nan
                @store_output (%16, %10) (base=0, wrmask=xyw, src_type=float32, io location=FRAG_RESULT_DATA0 slots=2, xfb())
                // succs: b7
    block b7:
}
"""  # noqa: E501

GOTOS = """\
impl main {
    con block b0:  // preds:
    div 1     %0 = @elect
                   goto b1 if %0 else b2
                   // succs: b2 b1
    div block b1: // preds: b0
    goto b2
    // succs: b2
    con block b2: // preds: b0 b1
    goto b3
    // succs: b3
    block b3:
}
"""

MESA_22 = """\
shader: MESA_SHADER_COMPUTE
workgroup-size: 4, 1, 1
shared-size: 16
ubos: 1
shared: 0
decl_function main (0 params)

impl main {
\tdecl_reg vec4 32 r0
\tdecl_reg vec1 32 r1[4]
\tblock block_0:
\t/* preds: */
\tvec1 32 con ssa_0 = load_const (0x00000000 = 0.000000)
\tvec2 32 con ssa_1 = load_const (0x3f800000, 0x40000000) = (1.000000, 2.000000)
\tr0.yw = fmul.sat -ssa_1.yx, abs(ssa_1.xy)
\tr1[1 + ssa_0] = mov r0.y
\tvec1  1 div ssa_2 = flt r1[2], ssa_1.x
\t/* succs: block_1 block_2 */
\tif ssa_2 /* flatten */ {
\t\tblock block_1:
\t\t/* preds: block_0 */
\t\tintrinsic store_ssbo (r0, ssa_0, ssa_0) (wrmask=yw /*10*/, access=8, align_mul=16, align_offset=0)
\t\t/* succs: block_3 */
\t} else {
\t\tblock block_2:
\t\t/* preds: block_0 */
\t\t/* succs: block_3 */
\t}
\tblock block_3:
\t/* preds: block_1 block_2 */
\t/* succs: block_4 */
\tblock block_4:
}
"""

MESA_19 = """\
shader: MESA_SHADER_COMPUTE
local-size: 4, 1, 1
decl_function main (0 params)

impl main {
\tblock block_0:
\t/* preds: */
\tvec1 32 ssa_0 = load_const (0x00000004 /* 0.000000 */)
\tvec1 64 ssa_1 = load_const (0x               1 /* 0.000000 */)
\tvec4 32 /* texel */ ssa_2 = txf ssa_0 (coord), ssa_0 (lod), 0 (texture), 0 (sampler),
\tintrinsic store_scratch (ssa_2, ssa_0) (4, 0, 3) /* wrmask=xy */ /* align_mul=4 */ /* align_offset=0 */
\t/* succs: block_1 */
\tblock block_1:
}
"""

SAMPLES = {"valid": VALID, "current": CURRENT, "gotos": GOTOS, "mesa22": MESA_22, "mesa19": MESA_19}


def impl(*lines):
    return "\n".join(["impl main {", *lines, "}", ""])
