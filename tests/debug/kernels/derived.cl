typedef struct { char c; int n; float3 v; } Item;

int twice(int n) { return 2 * n; }
int second(int unused, int n) { return n; }
int stale(int round)
{
    int t;
    if (round == 0)
        t = 9;
    return t; // stale
}

kernel void derived(global int *out, global int *spare)
{
    local int counter, exchanged, shared[8];
    int i = get_global_id(0);
    int a, odd, table[4];
    if (i & 1)
        odd = i;
    int copy = a;
    int sum = odd + 5;
    float root = sqrt((float)odd);
    double ratio = 1.0 / odd;
    long quotient = 100L / (odd | 1);
    int called = twice(odd);
    int ignored = second(a, i);
    int picked = select(a, i, i & 1);
    int by_unset = select(i, 3, a);
    int either = odd > 2 ? i : i + 1;
    int both = odd > 2
        && i >= 0;
    int split = 1 +
        (odd > 2 ? i : 2);
    int beside = a ? 1 : i, sure = 7;
    float2 part;
    part.x = 0;
    float2 wave = cos(part);
    long2 wide;
    wide.x = 100;
    long2 third = wide / (i + 2);
    float16 many;
    many.s0 = 1;
    float16 saved = many + many * (float)second(a, 3);
    int rounds;
    for (rounds = 0; rounds < 2; rounds++) {
        if (a)
            out[i] = 0;
    }
    int less = odd < 3;
    int masked = (a << 8 | i) & 0xff;
    table[0] = table[1] = i;
    int element = table[i & 3];
    int wild = table[a & 1];
    char4 bytes;
    bytes.y = i;
    char4 swapped = bytes.yxwz;
    Item item;
    item.n = i;
    Item other = item;
    shared[i] = odd;
    spare[i] = odd;
    atomic_inc(&counter);
    atomic_xchg(&exchanged, 4);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    int neighbour = shared[i ^ 1];
    int far = spare[i ^ 1];
    int first = stale(0);
    int again = stale(1);
    int carried = 0;
    for (int round = 0; round < 2; round++) {
        int t;
        if (round == 0)
            t = 1;
        carried = t + 1;
    }
    int n = 0, repeated, endless;
    do {
        int t;
        repeated = t; // repeated
        t = n++;
    } while (n < 2);
    while (1) {
        int t;
        endless = t;
        t = n++;
        if (n > i + 3) break;
    }
    a = 1;
    out[i] = a; // last
}
