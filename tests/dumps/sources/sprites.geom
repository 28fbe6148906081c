#version 330
layout(points) in;
layout(triangle_strip, max_vertices = 4) out;
uniform int corners;
void main() {
    for (int i = 0; i < min(corners, 4); i++) {
        gl_Position = gl_in[0].gl_Position + vec4(i & 1, i >> 1, 0.0, 0.0);
        EmitVertex();
    }
    EndPrimitive();
}
