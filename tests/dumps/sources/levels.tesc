#version 400
layout(vertices = 3) out;
uniform float detail;
void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    gl_TessLevelOuter[gl_InvocationID] = detail;
    if (gl_InvocationID == 0)
        gl_TessLevelInner[0] = detail * 0.5;
}
