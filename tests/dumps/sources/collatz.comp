#version 430
layout(local_size_x = 8) in;
layout(std430, binding = 0) buffer Numbers { uint numbers[]; };
void main() {
    uint n = numbers[gl_GlobalInvocationID.x];
    uint steps = 0u;
    while (n > 1u) {
        if (steps == 1000u)
            break;
        n = (n & 1u) == 0u ? n / 2u : 3u * n + 1u;
        steps++;
    }
    numbers[gl_GlobalInvocationID.x] = steps;
}
