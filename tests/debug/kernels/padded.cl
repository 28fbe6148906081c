typedef struct { char c; int n; float3 v; short s; } Item;
typedef union { char c; long l; } Either;
constant Item items[2] = {{1, 2, (float3)(3, 4, 5), 6}, {7, 8, (float3)(9, 10, 11), 12}};
constant short3 grid[2][2] = {{(short3)(1, 2, 3), (short3)(4, 5, 6)}, {(short3)(7, 8, 9), (short3)(10, 11, 12)}};
constant Either either[2] = {{.l = 258}, {.l = 515}};
constant int numbers[3] = {10, 20, 30};
constant int *constant rows[2] = {numbers + 2, numbers + 1};
constant float scale = 2.5f;

kernel void padded(global float3 *points, global int *out)
{
    constant int3 inner[2] = {(int3)(1, 2, 3), (int3)(4, 5, 6)};
    local float3 near[2];
    int i = out[0];
    float3 mine[2] = {points[0], points[1]};
    Item item = items[i];
    near[1] = points[1];
    out[1] = grid[i][i].x + either[i].c + *rows[i] + inner[i].y + scale * mine[i].x + near[1].x + item.s; // last
}
