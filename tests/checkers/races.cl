// Each case runs as 2 groups of 32, with 256 elements in `a` and 96 in `t`. A line that must be reported says so.
#define CASE(name) void name(global int *a, local int *t)
#define L ((int)get_local_id(0))
#define G ((int)get_global_id(0))

CASE(neighbouring_lanes) {
    a[G] = G;
    a[64 + G] = a[G ^ 1]; // data-race
}
CASE(other_thread) {
    t[L] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    t[L] = G;
    a[G] = t[31 - L]; // data-race
}
CASE(other_group) {
    a[G] = G;
    barrier(CLK_GLOBAL_MEM_FENCE);
    a[64 + G] = a[63 - G]; // data-race
}
CASE(one_instruction) {
    a[0] = L; // data-race
}
CASE(uniform_update) {
    if (G < 4)
        a[0] += 1; // data-race
}
CASE(value_of_the_group) {
    a[0] = get_group_id(0); // data-race
}
CASE(same_value) {
    a[0] = 7;
    a[1 + G / 2] = G / 2;
}
CASE(leader_alone) {
    if (L == 0)
        a[get_group_id(0)] += 1;
    if (G == 5) {
        a[9] = 1;
        a[10] = a[9] + a[10];
    }
}
CASE(dead_store) {
    a[(G + 1) % 64] = 1;
    a[(G + 1) % 64] = 2;
    barrier(CLK_GLOBAL_MEM_FENCE);
    int unused = a[G]; // data-race
}
CASE(own_bytes) {
    global char *bytes = (global char *)a;
    bytes[G] = G;
    bytes[G] += 1;
    vstore3((char3)(G), G, bytes + 64);
}
CASE(one_byte_shared) {
    a[G] = 0;
    ((global char *)a)[4 * G + 4] = 1; // data-race
}
CASE(own_component) {
    global int4 *v = (global int4 *)a;
    if (G % 4 == 0) v[G / 4].x = G;
    if (G % 4 == 1) v[G / 4].y += G;
    if (G % 4 == 2) v[G / 4].wz = v[G / 4].zw;
}
CASE(atomics_alone) {
    if (L == 0) t[0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(t);
    atomic_max(a, G);
    barrier(CLK_LOCAL_MEM_FENCE);
    a[1 + G] = t[0];
}
CASE(atomic_and_plain) {
    atomic_inc(a);
    a[1 + G] = a[0]; // data-race
}
CASE(wrong_flags) {
    a[G] = G;
    barrier(CLK_LOCAL_MEM_FENCE);
    a[64 + G] = a[G ^ 16]; // data-race
}
CASE(no_flags) {
    t[L] = G;
    barrier(0);
    a[G] = t[31 - L]; // data-race
}
CASE(both_flags) {
    t[L] = a[G] = G;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    a[64 + G] = t[31 - L] + a[G ^ 16];
}
CASE(fence_is_no_barrier) {
    t[L] = G;
    mem_fence(CLK_LOCAL_MEM_FENCE);
    a[G] = t[L ^ 1]; // data-race
}
CASE(copy_in_and_out) {
    event_t in = async_work_group_copy(t, a + G - L, 32, 0);
    wait_group_events(1, &in);
    t[31 - L] += 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t out = async_work_group_strided_copy(a + 64 + 2 * (G - L), t, 32, 2, 0);
    wait_group_events(1, &out);
}
CASE(copies_chained_and_listed) {
    event_t events[2];
    events[0] = async_work_group_copy(t, a, 32, 0);
    events[0] = async_work_group_copy(t + 32, a, 32, events[0]);
    events[1] = async_work_group_copy(t + 64, a, 32, 0);
    wait_group_events(2, events);
    a[64 + G] = t[L] + t[63 - L] + t[64 + L];
}
CASE(double_buffer) {
    event_t next = async_work_group_copy(t, a, 32, 0);
    int sum = 0;
    for (int k = 0; k < 3; k++) {
        wait_group_events(1, &next);
        if (k < 2) next = async_work_group_copy(t + 32 * (~k & 1), a + 32 * (k + 1), 32, 0);
        sum += t[32 * (k & 1) + 31 - L];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    a[128 + G] = sum;
}
CASE(last_copy_forgotten) {
    event_t now = async_work_group_copy(t, a, 32, 0);
    for (int k = 1; k < 3; k++) {
        event_t next = async_work_group_copy(t + 32 * k, a, 32, 0); // async-copy
        wait_group_events(1, &now);
        now = next;
    }
}
CASE(used_before_the_wait) {
    event_t done = async_work_group_copy(t, a, 32, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    int early = t[L]; // data-race
    wait_group_events(1, &done);
}
CASE(copied_before_the_barrier) {
    t[L] = G;
    event_t done = async_work_group_copy(a + G - L, t, 32, 0); // data-race
    wait_group_events(1, &done);
}
CASE(count_differs) {
    event_t done = async_work_group_copy(t, a, 1 + L / 16, 0); // async-copy
    wait_group_events(1, &done);
}
CASE(overruns) {
    int own[2] = {1, 2};
    own[L] = 5; // out-of-bounds
    a[G] = own[0] + own[1] + a[250 + L]; // out-of-bounds
    a[64 + G] = *(global int *)((global char *)a + 513); // misaligned
}
CASE(barrier_of_some_lanes) {
    if (L % 2)
        barrier(CLK_LOCAL_MEM_FENCE); // barrier
    a[G] = 1;
}
CASE(barrier_of_one_half) {
    if (L >= 16)
        barrier(CLK_LOCAL_MEM_FENCE); // barrier
    a[G] = 1;
}
CASE(dimension_past_the_last) {
    a[G] = get_global_id(3) + get_local_size(L + 3);
}
CASE(copy_of_some) {
    event_t done = 0;
    if (L < 16)
        done = async_work_group_copy(t, a, 32, 0); // async-copy
    wait_group_events(1, &done);
}
CASE(both_branches) {
    if (L % 2)
        a[G / 2] = 1;
    else
        a[G / 2] = 2; // data-race
}
CASE(subgroup_barrier) {
    t[L] = G;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    a[G] = t[L ^ 1];
}
CASE(collective_function) {
    a[G] = work_group_reduce_add(L) + work_group_scan_inclusive_add(L);
}
CASE(lock) {
    global atomic_int *lock = (global atomic_int *)a;
    if (L == 0) {
        while (atomic_exchange(lock, 1));
        a[1] += 1;
        atomic_store(lock, 0);
    }
}
#define LAST_GROUP(order) \
    a[1 + G] = G; \
    barrier(CLK_GLOBAL_MEM_FENCE); \
    if (L == 0) t[0] = atomic_fetch_add_explicit((global atomic_int *)a, 1, order, memory_scope_device); \
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)
CASE(last_group_reads_all) {
    LAST_GROUP(memory_order_acq_rel);
    if (t[0]) a[100 + L] = a[1 + L] + a[33 + L];
}
CASE(relaxed_counter) {
    LAST_GROUP(memory_order_relaxed);
    if (t[0]) a[100 + L] = a[1 + L] + a[33 + L]; // data-race
}
#define FLAG(n) ((global atomic_int *)a + 200 + n)
CASE(flag_of_the_other_group) {
    if (G == 0) a[0] = 5, atomic_store(FLAG(0), -1);
    if (G == 32 && atomic_load(FLAG(0)) == -1) a[1] = a[0];
}
CASE(another_flag) {
    if (G == 0) a[0] = 5, atomic_store(FLAG(0), -1);
    if (G == 32 && atomic_load(FLAG(1))) a[1] = a[0]; // data-race
}
CASE(flags_in_a_chain) {
    if (G == 0) a[0] = 5, atomic_store(FLAG(0), -1);
    if (G == 1 && atomic_load(FLAG(0)) == -1) atomic_store(FLAG(1), -1);
    if (G == 2 && atomic_load(FLAG(1)) == -1) a[1] = a[0];
}
CASE(a_lock_each) {
    if (L == 0) {
        atomic_exchange(FLAG(G), 1);
        a[1] += 1 + G; // data-race
        atomic_store(FLAG(G), 0);
    }
}
CASE(lanes_store_to_one_address) {
    if (G < 2) a[0] = G; // data-race
    if (G < 2) vstore2((int2)(G), 1, a); // data-race
}
CASE(count_of_events_is_computed) {
    event_t events[2];
    events[0] = async_work_group_copy(t, a, 32, 0);
    events[1] = async_work_group_copy(t + 32, a, 32, 0); // async-copy
    wait_group_events(a[1], events);
}
