#include "common.h"

KERNEL(scan)
{
    __local uint sums[SIZE];
    sums[LID] = IN(0);
    for (uint reach = 1; reach < SIZE; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint other = LID >= reach ? sums[LID - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[LID] += other;
    }
    OUT(0) = sums[LID];
}

KERNEL(histogram)
{
    __local int bins[16];
    if (LID < 16) bins[LID] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&bins[IN(0) & 3]);
    atomic_max(&bins[4 + (IN(1) & 3)], (int)IN(2));
    atomic_xor(&bins[8 + (IN(3) & 3)], IN(4));
    if (IN(5) & 1) atomic_sub(&bins[12], IN(6));
    int seen;
    do seen = atomic_or(&bins[13], 0); while (atomic_cmpxchg(&bins[13], seen, seen + LID) != seen);
    barrier(CLK_LOCAL_MEM_FENCE);
    OUT(0) = bins[LID & 15];
    atomic_add(&out[31], IN(0));
    atomic_max(&out[32 * (IN(1) & 7) + 30], IN(2));
}

KERNEL(narrow_local)
{
    __local uchar bytes[SIZE * 3];
    __local short shorts[SIZE];
    __local ulong longs[SIZE];
    vstore3(as_uchar4(IN(0)).xyz, LID, bytes);
    shorts[LID] = IN(1);
    longs[LID] = LONG(2);
    barrier(CLK_LOCAL_MEM_FENCE);
    OUT(0) = as_uint(vload4(0, bytes + IN(4) % 100));
    OUT(1) = shorts[IN(5) % SIZE];
    OUT_LONG(2, longs[IN(6) % SIZE]);
}

typedef struct { char tag; short count; float weight; long key; uchar name[5]; } Record;
__constant Record table[3] = {{1, -2, 0.5f, -7, "abcd"}, {2, 300, 1.5f, 1L << 40, "efgh"}, {3, 4, -2, 9, "ijkl"}};

KERNEL(structures)
{
    Record records[3];
    for (int n = 0; n < 3; n++) records[n] = table[IN(n) % 3];
    records[IN(3) % 3].name[IN(4) % 5] = ID;
    Record chosen = records[IN(5) % 3];
    OUT(0) = chosen.tag * chosen.count;
    OUT_FLOAT(1, chosen.weight);
    OUT_LONG(2, chosen.key);
    for (int n = 0; n < 5; n++) ((__global uchar *)&OUT(4))[n + 1] = chosen.name[n];
}

KERNEL(wide_vectors)
{
    uint16 words = vload16(0, in + ID * 3);
    ushort8 halves = vload8(0, (__global const ushort *)in + ID);
    vstore16(words.sfedcba9876543210 + (uint16)(convert_uint8(halves), words.odd), 0, &OUT(0));
    vstore4(shuffle(words.lo, words.s048c), 0, &OUT(16));
    vstore16(convert_uchar16_sat(words >> 23), 0, (__global uchar *)&OUT(20) + 1);
}

KERNEL(stencil)
{
    float total = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -2; dx <= 2; dx++) {
            int x = clamp((int)ID % 12 + dx, 0, 11), y = (int)ID / 12 + dy;
            if (y >= 0 && y < 10) total += (float)(in[y * 12 + x] & 0xff) * (float)(in[512 + dy * 5 + dx] & 7);
        }
    OUT_FLOAT(0, total);
}

KERNEL(either_buffer)
{
    OUT(1) = ID * 3;
    __global const uint *source = IN(0) & 1 ? &IN(1) : &OUT(1);
    OUT(0) = *source;
}

KERNEL(uniform_loads)
{
    uint3 three = vload3(0, in + 1);
    ulong2 pair = vload2(1, (__global const ulong *)in);
    vstore3(three + ID, 0, &OUT(0));
    OUT_LONG(4, pair.x - pair.y);
    if (ID == 0) vstore8(vload8(2, in), 1, out);
}

// With no use for local ids, the payload has another shape.
KERNEL(no_local_ids)
{
    out[get_group_id(0)] = in[get_num_groups(0)] + get_local_size(0);
}

// The compiler reads three uniform elements as four, and so past the end of the buffer.
KERNEL(last_elements)
{
    int none = in[0] == 12345;
    __global const uint *words = in + 1021 - none;
    OUT(0) = words[0] + 3 * words[1] + 5 * words[2];
    __global const short *shorts = (__global const short *)in + 2045 - none;
    OUT(1) = shorts[0] + 3 * shorts[1] + 5 * shorts[2];
    __global const uchar *bytes = (__global const uchar *)in + 4093 - none;
    OUT(2) = bytes[0] + 3 * bytes[1] + 5 * bytes[2];
}
