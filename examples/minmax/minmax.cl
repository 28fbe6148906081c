// The lowest and the highest of each 128 samples, found by one 4x4x4 work group.
// It has a bug on purpose, which docs/debugging.md hunts down.
#define GROUP 64

__kernel void minmax(__global const float *samples, __global float *lowest, __global float *highest)
{
    __local float lows[GROUP];
    __local float highs[GROUP];
    int lid = get_local_id(0) + 4 * get_local_id(1) + 16 * get_local_id(2);
    int group = get_group_id(0);
    float lo = INFINITY;
    float hi = -INFINITY;

    for (int at = 128 * group + lid; at < 128 * (group + 1); at += GROUP) {
        float sample = samples[at];
        if (sample < lo)
            lo = sample;
        else if (sample > hi)
            hi = sample;
    }
    lows[lid] = lo;
    highs[lid] = hi;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (lid == 0) {
        for (int other = 1; other < GROUP; other++) {
            lo = fmin(lo, lows[other]);
            hi = fmax(hi, highs[other]);
        }
        lowest[group] = lo;
        highest[group] = hi;
    }
}
