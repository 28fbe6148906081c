#version 330
layout(std140) uniform Bones { mat4 bones[8]; };
in vec4 position;
in ivec2 joints;
in vec2 weights;
out vec2 uv;
void main() {
    vec4 moved = vec4(0.0);
    for (int i = 0; i < 2; i++)
        moved += weights[i] * (bones[joints[i] & 7] * position);
    uv = position.xy * 0.5 + 0.5;
    gl_Position = moved;
}
