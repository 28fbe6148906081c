// Kernels that need something of the runtime. They are built with -cl-std=CL2.0.
typedef struct { char c; float f; int2 v; } Mixed;

kernel void ids(global int *out)
{
    int x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    global int *row = out + 12 * (x + get_global_size(0) * y);
    local int members;
    members = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&members);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int axis = 0; axis < 2; axis++) {
        row[axis] = get_global_id(axis);
        row[2 + axis] = get_group_id(axis);
        row[4 + axis] = get_local_id(axis);
        row[6 + axis] = get_local_size(axis);
        row[8 + axis] = get_num_groups(axis);
    }
    row[10] = get_work_dim();
    row[11] = members;
}

kernel void arguments(Mixed m, global int *maybe, global float *out)
{
    out[0] = m.c + m.f + m.v.y + (maybe ? maybe[0] : 100);
}

kernel void prints(global int *out)
{
    int i = get_global_id(0);
    printf("%d %s%s", i, i % 2 ? "odd" : "even", "", 0);
    printf(" %v3hhd %.1v2hlf %ld\n", (char3)(i, -1, 2), (float2)(i, 0.5f), -1L << 40);
    barrier(CLK_GLOBAL_MEM_FENCE);
    printf("\x1b%c\n", 'a' + i);
    out[i] = 1;
}

kernel void spins(volatile global int *lock)
{
    while (atomic_cmpxchg(lock, 0, 1))
        ;
    lock[1]++;
    atomic_xchg(lock, 0);
}

kernel void waits(volatile global int *flag)
{
    if (get_global_id(0))
        while (!flag[0])
            ;
    flag[0] = 1;
}

kernel void counts(volatile global int *data)
{
    int sum = 0;
    for (int n = 0; n < get_global_id(0) * 1000000; n++)
        sum += data[0] + n;
    data[1] = sum;
}

kernel void line(image1d_t image, sampler_t sampler, global float *at, global float4 *out)
{
    out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)]);
}

kernel void volume(image3d_t image, image2d_array_t layers, global float4 *out)
{
    const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR | CLK_NORMALIZED_COORDS_FALSE;
    out[0] = read_imagef(image, linear, (float4)(1, 1, 0.75f, 0));
    out[1] = read_imagef(layers, linear, (float4)(1, 1, 0.75f, 0));
    out[2] = (float4)(get_image_width(image), get_image_height(image), get_image_depth(image), 0);
    out[2].w = get_image_array_size(layers);
    out[3].x = get_image_channel_order(image) == CLK_R && get_image_channel_data_type(image) == CLK_FLOAT;
}

kernel void integers(image2d_t sampled, image2d_t plain, int x, int y, global int4 *out)
{
    const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST | CLK_NORMALIZED_COORDS_FALSE;
    out[0] = read_imagei(sampled, border, (int2)(x, 0));
    out[1] = read_imagei(plain, (int2)(y, 0));
}

kernel void mixes(image2d_array_t image, int4 at, global int4 *out)
{
    const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST | CLK_NORMALIZED_COORDS_FALSE;
    out[0] = read_imagei(image, border, (int4)(-1, 0, 0, 0));
    out[0] += read_imagei(image, at);
}

kernel void floods(int count)
{
    for (long n = 0; n < count; n++)
        printf("%ld\n", n);
}

kernel void paints(write_only image1d_array_t image)
{
    write_imagef(image, (int2)(0, 1), (float4)(1, 0.2f, 0, 0.4f));
}
