/*
 * Tells that a process's record would be the same as at the last listing, without making it. That
 * is so if the process has not run since, and nothing that others can change has changed. A digest
 * of both is kept for each process.
 */
#pragma once

#include "bpf/common/hash.bpf.h"
#include "bpf/monitor/gauges.bpf.h"
#include "bpf/monitor/state.bpf.h"

#define DIGEST_SLOTS (1 << 16)

/* User space changes it to have every record anew. */
__u64 digest_seed;

/* By process ID, so that a listing goes through it in order. Two that share a slot get records. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, DIGEST_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} digests SEC(".maps");

static __always_inline __u64 *digest_slot(__u32 tgid)
{
    __u32 slot = tgid % DIGEST_SLOTS;

    return bpf_map_lookup_elem(&digests, &slot);
}

static __always_inline void forget_digest(__u32 tgid)
{
    __u64 *slot = digest_slot(tgid);

    if (slot)
        *slot = 0;
}

/* A task's switches are counted only as it leaves the CPU. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD(task, on_cpu);
}

/* Never 0. */
static __always_inline __u64 digest_of(struct task_struct *task, struct mm_struct *mm)
{
    struct signal_struct *signal = task->signal;
    __s64 pages[PROBE_RSS_KINDS];
    __u64 digest = digest_seed;

    /* Who it is, and whether it has run */
    digest = mix(digest, (__u64)task->pid);
    digest = mix(digest, task->start_boottime);
    digest = mix(digest, task->nvcsw + task->nivcsw);
    /* Its parent's exit, and prlimit() */
    digest = mix(digest, (__u64)task->real_parent->tgid);
    digest = mix(digest, signal->rlim[RLIMIT_NOFILE].rlim_cur);
    digest = mix(digest, signal->rlim[RLIMIT_AS].rlim_cur);
    digest = mix(digest, signal->rlim[RLIMIT_DATA].rlim_cur);
    /* Reclaim, swap, truncation, another's writes, and all that a sharer of its memory does */
    read_rss(mm, pages);
    for (int kind = 0; kind < PROBE_RSS_KINDS; kind++)
        digest = mix(digest, (__u64)pages[kind]);
    digest = mix(digest, (__u64)read_hugetlb_pages(mm));
    digest = mix(digest, (__u64)mm->map_count);
    digest = mix(digest, mm->total_vm);
    return mix(digest, mm->data_vm) | 1;
}

/*
 * The digest does not cover other threads, a table of descriptors that is shared, or a terminal,
 * which can hang up. A process must run to come by any of them.
 */
static __always_inline bool digest_covers(struct task_struct *task,
                                          const struct probe_record *record)
{
    return record->counted && record->threads == 1 && !record->has_terminal &&
           task->files->count.counter == 1;
}
