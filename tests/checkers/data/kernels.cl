// Each kernel takes `int *a` of 256 elements and runs as 2 groups of 32. A line that must be reported says so.
#define KERNEL(name) kernel void name(global int *a)
#define L ((int)get_local_id(0))
#define G ((int)get_global_id(0))

KERNEL(neighbouring_lanes) {
    a[G] = G;
    a[64 + G] = a[G ^ 1]; // data-race
}
KERNEL(other_thread) {
    local int t[32];
    t[L] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    t[L] = G;
    a[G] = t[31 - L]; // data-race
}
KERNEL(other_group) {
    a[G] = G;
    barrier(CLK_GLOBAL_MEM_FENCE);
    a[64 + G] = a[63 - G]; // data-race
}
KERNEL(one_instruction) {
    a[0] = L; // data-race
}
KERNEL(uniform_update) {
    if (G < 4)
        a[0] += 1; // data-race
}
KERNEL(value_of_the_group) {
    a[0] = get_group_id(0); // data-race
}
KERNEL(same_value) {
    a[0] = 7;
    a[1 + G / 2] = G / 2;
}
KERNEL(leader_alone) {
    if (L == 0)
        a[get_group_id(0)] += 1;
    if (G == 5) {
        a[9] = 1;
        a[10] = a[9] + a[10];
    }
}
KERNEL(dead_store) {
    a[(G + 1) % 64] = 1;
    a[(G + 1) % 64] = 2;
    barrier(CLK_GLOBAL_MEM_FENCE);
    int unused = a[G]; // data-race
}
KERNEL(own_bytes) {
    global char *bytes = (global char *)a;
    bytes[G] = G;
    bytes[G] += 1;
    vstore3((char3)(G), G, bytes + 64);
}
KERNEL(one_byte_shared) {
    a[G] = 0;
    ((global char *)a)[4 * G + 4] = 1; // data-race
}
KERNEL(own_component) {
    global int4 *v = (global int4 *)a;
    if (G % 4 == 0) v[G / 4].x = G;
    if (G % 4 == 1) v[G / 4].y += G;
    if (G % 4 == 2) v[G / 4].wz = v[G / 4].zw;
}
KERNEL(atomics_alone) {
    local int n;
    if (L == 0) n = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&n);
    atomic_max(a, G);
    barrier(CLK_LOCAL_MEM_FENCE);
    a[1 + G] = n;
}
KERNEL(atomic_and_plain) {
    atomic_inc(a);
    a[1 + G] = a[0]; // data-race
}
KERNEL(wrong_flags) {
    a[G] = G;
    barrier(CLK_LOCAL_MEM_FENCE);
    a[64 + G] = a[G ^ 16]; // data-race
}
KERNEL(no_flags) {
    local int t[32];
    t[L] = G;
    barrier(0);
    a[G] = t[31 - L]; // data-race
}
KERNEL(both_flags) {
    local int t[32];
    t[L] = a[G] = G;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    a[64 + G] = t[31 - L] + a[G ^ 16];
}
KERNEL(fence_is_no_barrier) {
    local volatile int t[32];
    t[L] = G;
    mem_fence(CLK_LOCAL_MEM_FENCE);
    a[G] = t[L ^ 1]; // data-race
}
KERNEL(copy_in_and_out) {
    local int t[32];
    event_t in = async_work_group_copy(t, a + G - L, 32, 0);
    wait_group_events(1, &in);
    t[31 - L] += 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t out = async_work_group_strided_copy(a + 64 + 2 * (G - L), t, 32, 2, 0);
    wait_group_events(1, &out);
}
KERNEL(copies_chained_and_listed) {
    local int t[96];
    event_t events[2];
    events[0] = async_work_group_copy(t, a, 32, 0);
    events[0] = async_work_group_copy(t + 32, a, 32, events[0]);
    events[1] = async_work_group_copy(t + 64, a, 32, 0);
    wait_group_events(2, events);
    a[64 + G] = t[L] + t[63 - L] + t[64 + L];
}
KERNEL(double_buffer) {
    local int t[2][32];
    event_t next = async_work_group_copy(t[0], a, 32, 0);
    int sum = 0;
    for (int k = 0; k < 3; k++) {
        wait_group_events(1, &next);
        if (k < 2) next = async_work_group_copy(t[~k & 1], a + 32 * (k + 1), 32, 0);
        sum += t[k & 1][31 - L];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    a[128 + G] = sum;
}
KERNEL(last_copy_forgotten) {
    local int t[3][32];
    event_t now = async_work_group_copy(t[0], a, 32, 0);
    for (int k = 1; k < 3; k++) {
        event_t next = async_work_group_copy(t[k], a, 32, 0); // async-copy
        wait_group_events(1, &now);
        now = next;
    }
}
KERNEL(used_before_the_wait) {
    local int t[32];
    event_t done = async_work_group_copy(t, a, 32, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    a[64 + G] = t[L]; // data-race
    wait_group_events(1, &done);
}
KERNEL(copied_before_the_barrier) {
    local int t[32];
    t[L] = G;
    event_t done = async_work_group_copy(a + G - L, t, 32, 0); // data-race
    wait_group_events(1, &done);
}
KERNEL(count_differs) {
    local int t[32];
    event_t done = async_work_group_copy(t, a, 1 + L / 16, 0); // async-copy
    wait_group_events(1, &done);
}
KERNEL(overruns) {
    int own[2] = {1, 2};
    own[L] = 5; // out-of-bounds
    a[G] = own[0] + own[1] + a[250 + L]; // out-of-bounds
    a[64 + G] = *(global int *)((global char *)a + 513); // misaligned
}
KERNEL(barrier_of_some_lanes) {
    if (L % 2)
        barrier(CLK_LOCAL_MEM_FENCE); // barrier
    a[G] = 1;
}
KERNEL(barrier_of_one_half) {
    if (L >= 16)
        barrier(CLK_LOCAL_MEM_FENCE); // barrier
    a[G] = 1;
}
KERNEL(dimension_past_the_last) {
    a[G] = get_global_id(3) + get_local_size(L + 3);
}
