/*
 * Allocator evidence. While a process is recording, each block that it allocates is kept with its
 * trace, and each older block that it frees is counted by size. After that only frees are watched.
 */
#pragma once

#include "bpf/explain/stack.bpf.h"

#define CLONE_VM   0x100
#define LASTING_MS 20 /* A block that lasts this long is more than a temporary */

/* Longer than these, the allocator had real work to do, or the thread was preempted. */
#define MAX_TRAP_NS 10000
#define MAX_WORK_NS 200000

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, EXPLAIN_MAX_BLOCKS);
    __type(key, struct explain_block_key);
    __type(value, struct explain_block);
} blocks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 32768);
    __type(key, struct explain_old_key);
    __type(value, __s64);
} old_frees SEC(".maps");

/* What glibc takes for a request. Other allocators are near enough. */
static __always_inline __u64 with_overhead(__u64 bytes)
{
    return bytes < 24 ? 32 : (bytes + 23) & ~15ULL;
}

static __always_inline void count_old_frees(__u64 slot, __u64 bytes, __s64 count)
{
    struct explain_old_key key = {bytes, slot};
    __s64 *total = bpf_map_lookup_elem(&old_frees, &key);

    if (total)
        __sync_fetch_and_add(total, count);
    else if (bpf_map_update_elem(&old_frees, &key, &count, BPF_NOEXIST))
        __sync_fetch_and_add(&blocks_dropped, 1);
}

/* A slice is often shorter than a step, so its first frees and its last blocks must cancel. */
static __always_inline void balance_slice(__u64 slot, const struct explain_block *block,
                                          __s64 frees)
{
    if (slot_at(slot)->is_sliced && slot_at(slot)->phase == EXPLAIN_RECORDING &&
        !block->inherited_bytes)
        count_old_frees(slot, block->bytes, frees);
}

static __always_inline void forget_block(const struct explain_block_key *key,
                                         const struct explain_block *block)
{
    __u64 hash = block->trace.native;
    struct explain_trace_state *state = bpf_map_lookup_elem(&traces, &hash);

    if (state)
        __sync_fetch_and_add(&state->live_blocks, -1);
    bpf_map_delete_elem(&blocks, key);
}

static __always_inline void free_block(const struct explain_block_key *key,
                                       const struct explain_block *block)
{
    balance_slice(key->slot, block, 1);
    forget_block(key, block);
}

static __always_inline void put_block(const struct explain_block_key *key,
                                      const struct explain_block *block)
{
    if (bpf_map_update_elem(&blocks, key, block, BPF_ANY))
        __sync_fetch_and_add(&blocks_dropped, 1);
}

static __always_inline int expect_block(struct pt_regs *regs, int slot, struct pending_call *call)
{
    __u32 tid = (__u32)bpf_get_current_pid_tgid();

    if (slot < 0)
        return 0;
    __sync_fetch_and_add(&slot_at(slot)->allocations, 1);
    if (slot_at(slot)->phase != EXPLAIN_RECORDING)
        return 0;

    struct pending_call *known = bpf_map_lookup_elem(&pending_calls, &tid);

    if (known && known->bytes && call->sp <= known->sp)
        return 0;
    call->return_address = RETURN_ADDRESS(regs);
    call->entered_ns = bpf_ktime_get_ns();
    if (known)
        *known = *call;
    else
        bpf_map_update_elem(&pending_calls, &tid, call, BPF_ANY);
    return 0;
}

static __always_inline int expect_new_block(struct pt_regs *regs, __u64 bytes, __u64 result_address)
{
    struct pending_call call = {
        .bytes = with_overhead(bytes), .sp = PT_REGS_SP(regs), .result_address = result_address};

    return expect_block(regs, current_slot(), &call);
}

SEC("uprobe")
int BPF_KPROBE(enter_malloc, __u64 bytes)
{
    return expect_new_block(ctx, bytes, 0);
}

SEC("uprobe")
int BPF_KPROBE(enter_calloc, __u64 count, __u64 bytes)
{
    return expect_new_block(ctx, count * bytes, 0);
}

SEC("uprobe")
int BPF_KPROBE(enter_aligned_alloc, __u64 alignment, __u64 bytes)
{
    return expect_new_block(ctx, bytes, 0);
}

SEC("uprobe")
int BPF_KPROBE(enter_posix_memalign, __u64 result_address, __u64 alignment, __u64 bytes)
{
    return expect_new_block(ctx, bytes, result_address);
}

/* A block keeps its history through realloc, so that a buffer that keeps growing is seen to. */
SEC("uprobe")
int BPF_KPROBE(enter_realloc, __u64 address, __u64 bytes)
{
    struct pending_call call = {.bytes = with_overhead(bytes), .sp = PT_REGS_SP(ctx)};
    int slot = current_slot();

    if (slot < 0)
        return 0;

    struct explain_block_key key = {address, slot};
    struct explain_block *block = bpf_map_lookup_elem(&blocks, &key);
    bool recording = slot_at(slot)->phase == EXPLAIN_RECORDING;

    if (block && block->state == EXPLAIN_BLOCK_LIVE) {
        call.inherited_bytes = block->inherited_bytes;
        call.first_ms = block->first_ms;
        call.is_resize = true;
        if (!recording && call.bytes >= block->bytes &&
            block->last_ms - block->first_ms > LASTING_MS)
            block->state = EXPLAIN_BLOCK_OUTGROWN;
        else
            free_block(&key, block);
    } else if (address) {
        call.inherited_bytes = call.bytes;
    }
    if (recording)
        return expect_block(ctx, slot, &call);
    __sync_fetch_and_add(&slot_at(slot)->frees, 1);
    return 0;
}

/* Where each block replaces a smaller one, memory grows although every block is freed. */
static __always_inline void note_large_block(struct explain_trace_state *state,
                                             const struct explain_block *block)
{
    struct explain_event event;

    if (block->bytes <= state->largest_bytes) {
        state->not_larger++;
        return;
    }
    state->largest_bytes = block->bytes;
    if (state->live_blocks < 1 || state->live_blocks > 2 || !begin_event(&event, EXPLAIN_LARGER))
        return;
    event.header.trace = block->trace;
    event.length = block->bytes;
    event.flags = state->not_larger;
    send_event(&event);
}

static __always_inline void count_live_block(struct explain_trace_state *state,
                                             const struct explain_block *block, __u64 slot,
                                             struct pt_regs *regs, __u64 sp)
{
    if (state->live_blocks <= 0)
        state->live_since_ms = block->first_ms;
    __sync_fetch_and_add(&state->live_blocks, 1);
    /* Python frames name the line already. Native ones are dear, and wait until blocks last. */
    if (!block->trace.python || block->last_ms - state->live_since_ms > LASTING_MS)
        send_native_stack(state, &block->trace, slot, regs, sp);
}

static __always_inline void record_block(struct pt_regs *regs, __u64 slot,
                                         struct pending_call *call, __u64 result, __u64 pc)
{
    struct explain_block block = {.bytes = call->bytes, .inherited_bytes = call->inherited_bytes};
    struct explain_block_key key = {result, slot};

    call->bytes = 0;
    if (call->result_address)
        key.address = (int)result ? 0 : read_word(call->result_address);
    if (!key.address)
        return;
    block.last_ms = now_ms();
    block.first_ms = call->is_resize ? call->first_ms : block.last_ms;

    const struct explain_block *earlier = bpf_map_lookup_elem(&blocks, &key);

    if (earlier && earlier->state == EXPLAIN_BLOCK_OLD)
        count_old_frees(slot, block.bytes, 1);
    else if (earlier && slot_at(slot)->is_sliced)
        forget_block(&key, earlier); /* It was freed between two slices */
    balance_slice(slot, &block, -1);

    __u64 sp = PT_REGS_SP(regs);
    struct explain_trace_state *state =
        take_trace(&block.trace, slot, current_python_frame(slot), pc, sp);

    put_block(&key, &block);
    if (!state)
        return;
    if (block.bytes >= EXPLAIN_LARGE_BLOCK && !call->is_resize)
        note_large_block(state, &block);
    count_live_block(state, &block, slot, regs, sp);
}

/* It times itself: what a hit costs depends on the machine, and on the depth of the stack. */
SEC("uretprobe")
int BPF_KRETPROBE(leave_allocator, __u64 result)
{
    __u64 began_ns = bpf_ktime_get_ns();
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    struct pending_call *call = bpf_map_lookup_elem(&pending_calls, &tid);
    int slot = call && call->bytes && PT_REGS_SP(ctx) >= call->sp ? current_slot() : -1;

    if (!call || slot < 0)
        return 0;
    record_block(ctx, slot, call, result, PT_REGS_IP(ctx) - 1);

    __u64 trap_ns = began_ns - call->entered_ns, work_ns = bpf_ktime_get_ns() - began_ns;

    if (trap_ns < MAX_TRAP_NS && work_ns < MAX_WORK_NS) {
        __sync_fetch_and_add(&slot_at(slot)->trap_ns, trap_ns);
        __sync_fetch_and_add(&slot_at(slot)->work_ns, work_ns);
        __sync_fetch_and_add(&slot_at(slot)->timed_allocations, 1);
    }
    return 0;
}

static __always_inline int note_free(__u64 address)
{
    int slot = current_slot();

    if (slot < 0)
        return 0;
    __sync_fetch_and_add(&slot_at(slot)->frees, 1);

    struct explain_block_key key = {address, slot};
    const struct explain_block *block = bpf_map_lookup_elem(&blocks, &key);

    if (block && block->state == EXPLAIN_BLOCK_LIVE)
        free_block(&key, block);
    if (block || !address || slot_at(slot)->phase != EXPLAIN_RECORDING)
        return 0;
    if (slot_at(slot)->has_chunk_headers) {
        count_old_frees(slot, read_word(address - 8) & ~7ULL, 1);
    } else {
        struct explain_block old = {.state = EXPLAIN_BLOCK_OLD};

        put_block(&key, &old);
    }
    return 0;
}

SEC("uprobe")
int BPF_KPROBE(enter_free, __u64 address)
{
    return note_free(address);
}

/* PyTorch tells its profiler of each tensor's data on the host, even while no profiler is on. */
SEC("uprobe")
int BPF_KPROBE(report_new_tensor, __u64 reporter, __u64 address, __u64 bytes)
{
    struct pending_call call = {.bytes = with_overhead(bytes)};
    int slot = current_slot();

    if (slot < 0)
        return 0;
    __sync_fetch_and_add(&slot_at(slot)->allocations, 1);
    if (slot_at(slot)->phase == EXPLAIN_RECORDING)
        record_block(ctx, slot, &call, address, PT_REGS_IP(ctx));
    return 0;
}

SEC("uprobe")
int BPF_KPROBE(report_deleted_tensor, __u64 reporter, __u64 address)
{
    return note_free(address);
}

/*
 * An allocator's own operator new gets no return probe, because an exception cannot pass one. Its
 * blocks are unknown when they are freed, and this keeps them from counting as old.
 */
SEC("uprobe")
int BPF_KPROBE(enter_operator_new, __u64 bytes)
{
    int slot = current_slot();

    if (slot < 0)
        return 0;
    __sync_fetch_and_add(&slot_at(slot)->operator_news, 1);
    if (slot_at(slot)->phase == EXPLAIN_RECORDING)
        count_old_frees(slot, with_overhead(bytes), -1);
    return 0;
}

/* A forked child inherits the breakpoints, and on some kernels pays for them without a hit here. */
SEC("raw_tp/task_newtask")
int BPF_PROG(explain_fork, struct task_struct *child, __u64 clone_flags)
{
    int slot = clone_flags & CLONE_VM ? -1 : current_slot();

    if (slot >= 0)
        __sync_fetch_and_add(&slot_at(slot)->forks, 1);
    return 0;
}
