// Each CASE runs alone, in one group of 16. `in[i]` is i, and `out` has 32 ints for each work item.
// A line that must be reported says so, with the kind of use. No other line may be.
#define CASE(name) void name(global int *out, global const int *in, local int *tile, int i)
#define AS(type) ((global type *)out)

typedef struct { char tag; int number; float3 position; } Padded;
typedef struct { char tag; int number __attribute__((aligned(16))); } Aligned;
typedef struct { int kind; union { char small; long large; } as; } Tagged;
typedef struct { int first, second; } Pair;

int when_positive(int x) { int y; if (x > 0) y = x; return y; }
int first_of(Pair pair) { return pair.first; }
void fill(int *into, int x) { if (x != 3) *into = x; }

CASE(accumulator) {
    float sum;
    for (int k = 0; k < in[3]; k++) sum += in[k];
    AS(float)[0] = sum; // output
}
CASE(one_path) {
    int x;
    if (in[i] != 5) x = 1;
    out[0] = x; // output
}
CASE(condition) {
    int x;
    if (x > in[i]) out[0] = 1; // branch
}
CASE(switched) {
    int x;
    switch (x) { case 1: out[0] = 1; break; case 7: out[1] = 2; } // branch
}
CASE(subscript) {
    int at;
    int x = in[at]; // address
}
CASE(private_subscript) {
    int at, table[4] = {1, 2, 3, 4};
    table[at & 3] = 2; // address
}
CASE(two_variables) {
    int a, b;
    out[0] = a - b; // output
}
CASE(small_array) {
    int a[4];
    for (int k = 0; k < 3; k++) a[k] = k;
    out[0] = a[in[i] & 3]; // output
}
CASE(large_array) {
    int a[300];
    for (int k = 0; k < 299; k++) a[k] = k;
    out[0] = a[284 + in[i]]; // output
}
CASE(next_iteration) {
    for (int k = 0; k < in[2]; k++) {
        int x;
        if (k == 0) x = 7;
        out[k] = x; // output
    }
}
CASE(array_in_next_iteration) {
    for (int k = 0; k < in[2]; k++) {
        int a[40];
        if (k == 0) a[in[i]] = 7;
        out[k] = a[i]; // output
    }
}
CASE(next_call) {
    out[0] = when_positive(in[1]);
    out[1] = when_positive(in[0]); // output
}
CASE(through_pointer) {
    int x;
    fill(&x, in[i]);
    out[0] = x; // output
}
CASE(local_memory) {
    if (i != 9) tile[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = tile[15 - i]; // output
}
CASE(local_counter) {
    atomic_inc(tile);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = tile[0]; // output
}
CASE(atomic_operand) {
    int x;
    atomic_add(out, x); // output
}
CASE(unset_member) {
    Padded p;
    p.tag = 1, p.position = 0;
    AS(Padded)[0] = p; // output
}
CASE(unset_component) {
    float3 v;
    v.x = 1, v.z = in[i];
    AS(float3)[0] = v; // output
}
CASE(vector_store) {
    int4 v;
    v.xyz = in[i];
    vstore4(v, 0, out); // output
}
CASE(unset_byte) {
    uchar4 v;
    v.xyw = (uchar3)in[i];
    out[0] = as_int(v); // output
}
CASE(float_times_zero) {
    float x;
    AS(float)[0] = x * in[0]; // output
}
CASE(selected) {
    int x;
    out[0] = select(1, 2, x); // output
}
CASE(built_ins) {
    float x;
    AS(float)[0] = sin(x); // output
    AS(float)[1] = pow(x, 2.5f); // output
    AS(float)[2] = pow(2.5f, x); // output
    AS(float)[3] = log(x); // output
    AS(float)[4] = fmod(3.0f, x); // output
    AS(float)[5] = atan2(x, 1.0f); // output
    AS(float)[6] = normalize((float2)(x, 0)).y; // output
    AS(float)[7] = tgamma(x); // output
    AS(float)[8] = cbrt(x); // output
    out[9] = ilogb(x); // output
    AS(float)[10] = hypot(x, 0.0f); // output
    AS(float)[11] = in[i] / x; // output
}
CASE(long_division) {
    long x;
    AS(long)[0] = x / (in[i] + 3); // output
    AS(long)[1] = 1000 % (x | 1); // output
    AS(float)[4] = x; // output
}
CASE(jumped_over) {
    if (in[i] == 4) goto end;
    int x = 1;
end:
    out[0] = x; // output
}

CASE(padding) {
    Padded p, q;
    p.tag = 1, p.number = i, p.position = (float3)(1, 2, i);
    q = p;
    AS(Padded)[0] = q;
    *(global Padded *)(out + 8) = p;
}
CASE(padding_in_local_memory) {
    local Padded *all = (local Padded *)tile;
    all[i].tag = 1, all[i].number = i, all[i].position = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    AS(Padded)[0] = all[15 - i];
    AS(Padded)[1] = AS(Padded)[0];
}
CASE(padding_for_alignment) {
    Aligned a;
    a.tag = 1, a.number = i;
    AS(Aligned)[0] = a;
}
CASE(short_member_of_union) {
    Tagged t;
    t.kind = 0, t.as.small = i;
    AS(Tagged)[0] = t;
}
CASE(three_components) {
    float3 v, a[2];
    v.x = 1, v.y = 2, v.z = in[i];
    a[in[i] & 1] = v * 2;
    AS(float3)[0] = v;
    AS(float3)[1] = cross(v, a[i & 1]);
    vstore3(v, 0, AS(float) + 8);
}
CASE(partly_set_vector) {
    float4 v;
    v.xy = (float2)(in[i], 2);
    float4 w = sin(v) * v + pow(v, v);
    AS(float2)[0] = w.xy;
    long2 n;
    n.x = in[i];
    AS(long)[1] = (n / 7).x;
}
CASE(masks) {
    uint x, y;
    x = (x & ~0xFFu) | in[i];
    y |= 0x10;
    out[0] = x & 0xFF;
    out[1] = (uchar)x;
    out[2] = x << 24;
    out[3] = (y >> 4) & 1;
    if (y) out[4] = 1;
    out[5] = bitselect(y, (uint)i, ~(uint)in[0]);
}
CASE(times_zero) {
    int x;
    long y;
    out[0] = x * 0;
    out[1] = x & 0;
    out[2] = x * in[0];
    out[3] = x & in[0];
    AS(long)[2] = y * in[0];
}
CASE(selects) {
    int x;
    int4 v;
    out[0] = in[i] >= 0 ? i : x;
    out[1] = select(x, i, in[i] >= 0);
    AS(int4)[1] = select(v, (int4)i, (int4)(-in[1]));
}
CASE(guarded_by_a_flag) {
    int best;
    float least;
    bool found = false;
    for (int k = 0; k < in[i]; k++)
        if (!found || in[k] < least) found = true, best = k, least = in[k];
    if (found && best >= 0) out[0] = in[best];
    out[1] = found && least < 3;
    out[2] = !found || best > 2;
    out[3] = found ? max(best, 1) : -1;
    out[4] = found & (best > 2);
}
CASE(only_copied) {
    int a[8], b[8];
    Pair pair;
    pair.first = i;
    a[in[0]] = 1;
    for (int k = 0; k < 8; k++) b[k] = a[k] + 1;
    tile[i] = b[in[5]];
    out[0] = b[in[0]] + first_of(pair);
}
CASE(bytes_side_by_side) {
    uchar bytes[8];
    local uchar *shared = (local uchar *)tile;
    bytes[in[1]] = i;
    shared[4 * i + 1] = bytes[1];
    shared[4 * i + 2] = bytes[2];
    AS(uchar)[0] = shared[4 * i + 1];
    out[1] = (tile[i] >> 8) & 0xFF;
}
CASE(second_results) {
    float whole, cosine;
    int exponent;
    AS(float)[0] = fract(in[i] * 0.3f, &whole) + sincos((float)i, &cosine) + frexp((float)i, &exponent);
    AS(float)[1] = whole + cosine + exponent;
}
