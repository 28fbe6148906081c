typedef struct Node { float2 pos; char tag; double weight; __global struct Node *next; } Node;
enum Colour { RED, GREEN = 5 };

int twice(int v)
{
    int r = v * 2;
    return r; // twice
}

int outer(int v, __private int *p)
{
    int q = twice(v) + *p; // outer
    return q;
}

__kernel void types(__global int *out, __local int *spare, float scale)
{
    __local int tile[2][6];
    int i = get_global_id(0); // first
    int lid = get_local_id(0);
    Node n;
    n.tag = 'a';
    n.pos = (float2)(1.5f, i);
    int a[3] = {i, i + 1, i + 2};
    enum Colour colour = GREEN;
    bool odd = i & 1;
    __local int *row = &tile[1][0];
    tile[lid / 6][lid % 6] = i; // tile
    spare[lid] = -lid;
    barrier(CLK_LOCAL_MEM_FENCE); // barrier

    int x = outer(i, &a[1]); // call
    x += twice(3); // again
    out[i] = x + row[0] + n.tag + colour + odd + (int)scale; // store
}
