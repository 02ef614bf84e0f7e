/* Reads a process's memory, and its use of its own limits, which /proc shows only to its owner. */
#pragma once

#include "bpf/monitor/state.bpf.h"

enum { RLIMIT_DATA = 2, RLIMIT_NOFILE = 7, RLIMIT_AS = 9 };

#define WORD_BITS        64
#define MAX_BITMAP_WORDS 256

/* Leaves out what the per-CPU counters have not yet passed on, so it is only good for screening. */
static __always_inline void read_rss(struct mm_struct *mm, __s64 pages[PROBE_RSS_KINDS])
{
    struct mm_struct___before_6_2 *old = (void *)mm;

    if (bpf_core_field_exists(old->rss_stat.count)) {
        bpf_core_read(pages, PROBE_RSS_KINDS * sizeof(__s64), &old->rss_stat.count);
    } else {
        pages[0] = mm->rss_stat[0].count;
        pages[1] = mm->rss_stat[1].count;
        pages[2] = mm->rss_stat[2].count;
        pages[3] = mm->rss_stat[3].count;
    }
}

static __always_inline __s64 read_hugetlb_pages(struct mm_struct *mm)
{
    return bpf_core_field_exists(mm->hugetlb_usage) ? mm->hugetlb_usage.counter : 0;
}

static __always_inline __u32 count_bits(__u64 word)
{
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return (__u32)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

/*
 * Exact for a table of up to 16,384. A larger one is counted by its full words of 64, for which the
 * kernel keeps a second bitmap: a leak fills the table from the bottom, so little is missed.
 */
static __always_inline __u32 count_descriptors(struct task_struct *task)
{
    struct fdtable *table = task->files->fdt;
    __u32 words = table->max_fds / WORD_BITS;
    bool is_large = words > MAX_BITMAP_WORDS;
    unsigned long *bitmap =
        is_large ? BPF_CORE_READ(table, full_fds_bits) : BPF_CORE_READ(table, open_fds);
    __u32 count = 0;

    words /= is_large ? WORD_BITS : 1;
    for (__u32 i = 0; i < MAX_BITMAP_WORDS && i < words; i++) {
        __u64 word;

        bpf_probe_read_kernel(&word, sizeof(word), bitmap + i);
        count += count_bits(word);
    }
    return is_large ? count * WORD_BITS : count;
}

static __always_inline void read_gauges(struct task_struct *task, struct mm_struct *mm,
                                        struct probe_gauges *gauges)
{
    struct signal_struct *signal = task->signal;

    gauges->mappings = (__u32)mm->map_count;
    gauges->address_space_pages = mm->total_vm;
    gauges->data_pages = mm->data_vm;
    gauges->max_descriptors = signal->rlim[RLIMIT_NOFILE].rlim_cur;
    gauges->max_address_space_bytes = signal->rlim[RLIMIT_AS].rlim_cur;
    gauges->max_data_bytes = signal->rlim[RLIMIT_DATA].rlim_cur;
    gauges->descriptors = count_descriptors(task);
}
