/* Counts user page faults. This is the hottest path: usually a comparison and an increment. */
#pragma once

#include "bpf/common/fault.bpf.h"
#include "bpf/monitor/sleepers.bpf.h"
#include "bpf/monitor/state.bpf.h"

static __always_inline void change_owner(struct probe_cpu *cpu, __u32 tgid)
{
    __s64 faults = cpu->totals[PROBE_PAGE_FAULTS] - cpu->faults_moved;
    __s64 copy_faults = cpu->totals[PROBE_COPY_FAULTS] - cpu->copy_faults_moved;
    struct process_entry *process = faults ? find_process(cpu->tgid) : NULL;

    /* Taken away first: a reader in between finds too few for a moment, never too many. */
    cpu->faults_moved += faults;
    cpu->copy_faults_moved += copy_faults;
    if (process && process->start_ns == cpu->start_ns) {
        __sync_fetch_and_add(&process->counters[PROBE_PAGE_FAULTS], faults);
        __sync_fetch_and_add(&process->counters[PROBE_COPY_FAULTS], copy_faults);
        forget_digest(cpu->tgid);
    }
    cpu->forks = forks;
    cpu->tgid = tgid;
    process = find_process(tgid);
    cpu->pid = process ? process->pid : 0;
    cpu->start_ns = process ? process->start_ns : 0;
}

static __always_inline bool holds(const struct probe_span *span, __u64 address)
{
    return address >= span->start && address < span->end;
}

/*
 * A write to a page that is present copies it. So does a write to the zero page, which copies
 * nothing inherited; but a read of the missing page comes first, as in `zeros += batch`. The last
 * two runs of such reads are kept, to leave those writes out.
 */
static __always_inline void note_read(struct probe_span reads[2], __u64 page)
{
    if (page == reads[1].end) {
        reads[1].end += page_bytes;
    } else if (page == reads[0].end) {
        reads[0].end += page_bytes;
    } else {
        reads[1] = reads[0];
        reads[0] = (struct probe_span){page, page + page_bytes};
    }
}

/* Returns this CPU's slot, or NULL if the process is not counted. */
static __always_inline struct probe_cpu *count_fault(void)
{
    __u32 tgid = bpf_get_current_pid_tgid() >> 32;
    struct probe_cpu *cpu = current_cpu();

    if (!cpu)
        return NULL;
    if (cpu->tgid != tgid || cpu->forks != forks)
        change_owner(cpu, tgid);
    if (!cpu->pid)
        return NULL;
    cpu->totals[PROBE_PAGE_FAULTS]++;
    return cpu;
}

SEC(FAULT_HOOK)
int on_page_fault(const __u64 *ctx)
{
    struct fault fault;
    struct probe_cpu *cpu = read_fault(&fault, ctx) ? count_fault() : NULL;

    if (!cpu)
        return 0;
    if (!fault.was_present && !fault.is_write)
        note_read(cpu->reads, fault.address & -page_bytes);
    else if (fault.was_present && fault.is_write && !holds(&cpu->reads[0], fault.address) &&
             !holds(&cpu->reads[1], fault.address))
        cpu->totals[PROBE_COPY_FAULTS]++;
    return 0;
}

/* Second choice: it is not told what kind of fault this is. */
SEC("perf_event")
int on_fault_event(void *ctx)
{
    count_fault();
    return 0;
}
