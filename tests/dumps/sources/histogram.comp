#version 430
layout(local_size_x = 16) in;
layout(std430, binding = 0) readonly buffer Samples { uint samples[]; };
layout(std430, binding = 1) buffer Counts { uint counts[]; };
shared uint bins[16];
void main() {
    bins[gl_LocalInvocationIndex] = 0u;
    barrier();
    if (gl_GlobalInvocationID.x < uint(samples.length()))
        atomicAdd(bins[samples[gl_GlobalInvocationID.x] & 15u], 1u);
    barrier();
    atomicAdd(counts[gl_LocalInvocationIndex], bins[gl_LocalInvocationIndex]);
}
