// Makes Intel's compiler use many instruction forms and messages. The results mean nothing.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__attribute__((noinline)) int callee(int x, global int *p) { return x > 3 ? p[x] * 3 : x; }

kernel void varied(global int *n, global double *d, global half *h, global uchar4 *b, local int *shared,
                   read_only image2d_t in, write_only image2d_t out, float scale) {
    int id = get_global_id(0), table[12];
    for (int i = 0; i < 12; i++) table[i] = n[id + i];
    for (int i = 0; i < n[0]; i++) {
        if (n[i] < 0) break;
        table[n[i] % 12] += mul_hi(i, id);
    }
    atomic_min(shared + (id & 3), table[n[1]]);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (id & 1) atomic_add(n, callee(shared[1], n));
    d[id] = d[id] / d[0] + sqrt(d[id]);
    h[id] = fma(h[id], (half)scale, (half)1.5f);
    b[id] = add_sat(b[id], b[id].wzyx);
    write_imagef(out, (int2)(id, 0), native_exp(read_imagef(in, (int2)(id, 1))) * scale + 0.5f);
}
