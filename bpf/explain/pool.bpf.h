/*
 * PyTorch's GPU allocator. It tells its profiler of each block that it hands out or takes back, and
 * of each that it must refuse, even while no profiler is on. These probes listen in.
 */
#pragma once

#include "bpf/explain/allocator.bpf.h"

/* A c10::Device is a type and an index, of one byte each. */
#define IS_CUDA(device)      (((device)&0xff) == 1)
#define DEVICE_INDEX(device) ((device) >> 8 & 0x7f)

/* The backward pass runs on threads with no Python, while the thread that began it waits. */
static __always_inline __u64 responsible_frame(__u64 slot, __u32 *is_borrowed)
{
    __u64 own = current_python_frame(slot);

    *is_borrowed = !own;
    return own ?: main_python_frame(slot);
}

static __always_inline void record_pool_block(struct pt_regs *regs, __u64 slot,
                                              const struct explain_block_key *key, __u64 bytes)
{
    __u64 began_ns = bpf_ktime_get_ns(), sp = PT_REGS_SP(regs);
    struct explain_block block = {.bytes = bytes};
    struct explain_trace_state *state = take_trace(
        &block.trace, slot, responsible_frame(slot, &block.is_borrowed), PT_REGS_IP(regs), sp);

    block.first_ms = block.last_ms = now_ms();
    put_block(key, &block);
    if (state)
        count_live_block(state, &block, slot, regs, sp);

    __u64 work_ns = bpf_ktime_get_ns() - began_ns;

    __sync_fetch_and_add(&slot_at(slot)->pool_work_ns, work_ns < MAX_WORK_NS ? work_ns : 0);
}

/* `bytes` is negative for a block that is taken back. */
SEC("uprobe")
int BPF_KPROBE(report_pool_block, __u64 address, __s64 bytes, __u64 allocated, __u64 reserved,
               __u64 device)
{
    int slot = current_slot();

    if (slot < 0)
        return 0;
    __sync_fetch_and_add(&slot_at(slot)->pool_hits, 1);

    struct explain_block_key key = {address, slot | (1 + DEVICE_INDEX(device))
                                                        << EXPLAIN_POOL_SHIFT};
    __u32 phase = slot_at(slot)->pool_phase;

    if (!IS_CUDA(device))
        return 0;
    if (bytes > 0) {
        if (phase == EXPLAIN_RECORDING_NEW || phase == EXPLAIN_RECORDING)
            record_pool_block(ctx, slot, &key, bytes);
        return 0;
    }

    const struct explain_block *block = bpf_map_lookup_elem(&blocks, &key);

    if (block)
        forget_block(&key, block);
    else if (phase == EXPLAIN_RECORDING)
        count_old_frees(key.slot, -bytes, 1);
    return 0;
}

SEC("uprobe")
int BPF_KPROBE(report_pool_oom, __u64 asked, __u64 allocated, __u64 reserved, __u64 device)
{
    struct explain_event event;

    if (!IS_CUDA(device) || !begin_event(&event, EXPLAIN_GPU_OOM))
        return 0;
    event.oom.asked_bytes = asked;
    event.oom.allocated_bytes = allocated;
    event.oom.reserved_bytes = reserved;
    event.oom.device = DEVICE_INDEX(device);

    __u32 is_borrowed;
    __u64 frame = responsible_frame(event.header.slot, &is_borrowed);

    event.flags = is_borrowed;
    send_rare_event(&event, frame);
    return 0;
}

/* How a process ends tells whether it caught that error. */
SEC("raw_tp/sched_process_exit")
int BPF_PROG(report_exit, struct task_struct *task)
{
    struct explain_event event;

    if (BPF_CORE_READ(task, signal, live.counter) || !begin_event(&event, EXPLAIN_EXIT))
        return 0;
    event.flags = BPF_CORE_READ(task, exit_code);
    send_rare_event(&event, 0);
    return 0;
}
