#version 330
uniform sampler2D albedo;
uniform float threshold;
in vec2 uv;
out vec4 colour;
void main() {
    vec4 texel = texture(albedo, uv);
    if (texel.a < threshold)
        discard;
    colour = vec4(texel.rgb * fwidth(uv.x), gl_FrontFacing ? 1.0 : 0.5);
}
