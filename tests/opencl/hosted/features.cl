// A kernel for each extension and optional feature that the device reports.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define ID get_global_id(0)

#define ARITHMETIC(type) \
    kernel void type##_arithmetic(global type *x, global type *out) { \
        vstore4((type##4)(x[ID] * x[ID + 1], fma(x[ID], x[ID], x[ID + 1]), x[ID] / x[ID + 1], sqrt(x[ID])), ID, out); \
    }
ARITHMETIC(half)
ARITHMETIC(float)
ARITHMETIC(double)

#define ATOMICS(cell, value) \
    atom_add(cell, value); atom_sub(cell + 1, value); atom_inc(cell + 2); atom_dec(cell + 3); \
    atom_min(cell + 4, -value); atom_max(cell + 5, value); atom_and(cell + 6, ~value); atom_or(cell + 7, value); \
    atom_xor(cell + 8, value); atom_cmpxchg(cell + 9, 0, 5); atom_xchg(cell + 10, 6)

#define ATOMIC_KERNELS(type) \
    kernel void global_##type(global type *x, global type *cells) { ATOMICS(cells, x[ID]); } \
    kernel void local_##type(global type *x, global type *out) { \
        local type cells[11]; \
        if (ID < 11) cells[ID] = 0; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        ATOMICS(cells, x[ID]); \
        barrier(CLK_LOCAL_MEM_FENCE); \
        if (ID < 11) out[ID] = cells[ID]; \
    }
ATOMIC_KERNELS(int)
ATOMIC_KERNELS(long)

kernel void ordered_atomics(global atomic_int *cells) {
    atomic_fetch_add(cells, 1);
    atomic_fetch_add_explicit(cells + 1, 2, memory_order_acq_rel, memory_scope_device);
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_work_group);
    atomic_fetch_add_explicit(cells + 2, 3, memory_order_seq_cst, memory_scope_all_devices);
}

// Each sub-group waits for the one after it.
kernel void forward_progress(global atomic_int *turn) {
    if (get_sub_group_local_id() == 0) {
        while (atomic_load(turn) != get_num_sub_groups() - 1 - get_sub_group_id()) {}
        atomic_fetch_add(turn, 1);
    }
}

__attribute__((intel_reqd_sub_group_size(8)))
kernel void collectives(global int *x, global int4 *out) {
    int value = x[ID];
    out[ID] = (int4)(work_group_reduce_add(value), work_group_scan_inclusive_add(value),
                     sub_group_scan_inclusive_add(value), sub_group_broadcast(value, 1));
}

void increment(int *anywhere) { ++*anywhere; }

kernel void generic_pointers(global int *x) {
    local int shared[8];
    int own = shared[ID] = 0;
    int *choices[] = {x + ID, shared + ID, &own};
    increment(choices[x[ID]]);
    x[ID] += 10 * shared[ID] + 100 * own;
}

#define COPY_IMAGE(suffix) \
    kernel void copy_##suffix(read_only image2d_t source, write_only image3d_t target) { \
        write_image##suffix(target, (int4)(ID, 0, 1, 0), read_image##suffix(source, (int2)(ID, 0))); \
    }
COPY_IMAGE(f)
COPY_IMAGE(i)
COPY_IMAGE(ui)

#define MOVE_TEXEL(suffix) \
    kernel void move_##suffix(read_write image2d_t image) { \
        write_image##suffix(image, (int2)(ID, 1), read_image##suffix(image, (int2)(ID, 0))); \
    }
MOVE_TEXEL(f)
MOVE_TEXEL(i)
MOVE_TEXEL(ui)
