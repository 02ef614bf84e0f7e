#include "monitor/footprint.h"

#include <math.h>
#include <unistd.h>

#include "base/macros.h"

#define MAX_MEASURED_BYTES (8 * GIB)
#define FAULTS_THAT_MATTER 64
#define SHMEM_THAT_MATTERS (256 * KIB)

/* The share of a process's time for which we may hold its mmap lock, and of a CPU in all. */
#define WATCHED_LOCK_SHARE 0.01
#define WATCHED_CPU_SHARE  0.05
#define NODE_CPU_SHARE     0.0005 /* Which keeps each process's share below 0.1% too */

static double own_bytes(const struct host_memory *memory)
{
    return memory->anon_bytes + memory->swap_bytes;
}

static void estimate_shared_bytes(struct process *process, const struct processes *processes)
{
    double copy_faults = process->reading.counters.of[COUNTER_COPY_FAULTS];

    if (isnan(process->shared_bytes)) {
        struct process *parent = processes_find(processes, process->reading.parent_pid);

        if (!process->reading.forked || !parent || parent->job != process->job)
            process->shared_bytes = 0;
        else if (isnan(process->reading.inherited_bytes))
            process->shared_bytes = own_bytes(process_memory(parent, processes->sources));
        else
            process->shared_bytes = process->reading.inherited_bytes;
    }
    process->shared_bytes -= fmax(copy_faults - process->copy_faults_taken, 0) * getpagesize();
    process->shared_bytes = fmin(fmax(process->shared_bytes, 0), own_bytes(&process->memory));
    process->copy_faults_taken = copy_faults;
}

/* Fills in the parts and the signs, and returns the plain sum. */
static struct host_memory add_up(struct footprint *footprint, struct job *job,
                                 const struct processes *processes)
{
    struct parts *parts = &footprint->parts;
    struct sharing_signs *signs = &footprint->now;
    struct host_memory sum = {0};
    size_t shmem_users = 0;

    *parts = (struct parts){.processes = (double)job->member_count};
    *signs = (struct sharing_signs){0};
    footprint->measurable = true;
    FOR_EACH_MEMBER(process, job) {
        const struct host_memory *memory = process_memory(process, processes->sources);
        const struct process_reading *reading = &process->reading;

        estimate_shared_bytes(process, processes);
        sum.anon_bytes += memory->anon_bytes;
        sum.swap_bytes += memory->swap_bytes;
        sum.shmem_bytes += memory->shmem_bytes;
        sum.file_bytes = fmax(sum.file_bytes, memory->file_bytes);
        sum.hugetlb_bytes += reading->forked && job->member_count > 1 ? 0 : memory->hugetlb_bytes;
        parts->largest_anon_bytes = fmax(parts->largest_anon_bytes, own_bytes(memory));
        parts->brk_bytes += reading->counters.of[COUNTER_BRK_BYTES];
        parts->threads += reading->threads;
        if (reading->forked)
            signs->forked_members += (uint64_t)reading->id.pid * UINT64_C(0x9e3779b97f4a7c15) + 1;
        signs->faults += reading->counters.of[COUNTER_PAGE_FAULTS];
        signs->estimate.overlap_bytes += process->shared_bytes;
        /* Assume that all map the same shared memory: too little raises no false alarm. */
        signs->estimate.shmem_bytes = fmax(signs->estimate.shmem_bytes, memory->shmem_bytes);
        shmem_users += memory->shmem_bytes > 0;
        if (footprint_bytes(memory) + memory->file_bytes > MAX_MEASURED_BYTES)
            footprint->measurable = false;
    }
    parts->summed_anon_bytes = own_bytes(&sum) + sum.hugetlb_bytes;
    parts->mapped_shmem_bytes = signs->mapped_shmem_bytes = sum.shmem_bytes;
    footprint->shares = job->member_count > 1 && (signs->forked_members || shmem_users > 1);
    return sum;
}

static double clamp(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

static void count_shared_once(struct footprint *footprint)
{
    const struct sharing *estimate = &footprint->now.estimate;
    struct host_memory *memory = &footprint->memory;
    double overlap_bytes = estimate->overlap_bytes + footprint->correction.overlap_bytes;
    double own = clamp(own_bytes(memory) - overlap_bytes, footprint->parts.largest_anon_bytes,
                       own_bytes(memory));

    memory->swap_bytes = fmin(memory->swap_bytes, own);
    memory->anon_bytes = own - memory->swap_bytes;
    memory->shmem_bytes = clamp(estimate->shmem_bytes + footprint->correction.shmem_bytes,
                                estimate->shmem_bytes, memory->shmem_bytes);
}

void footprint_update(struct footprint *footprint, const struct jobs *jobs, struct job *job)
{
    struct host_memory charged;

    footprint->memory = add_up(footprint, job, jobs->processes);
    if (job->cgroup &&
        jobs->sources->read_cgroup_memory(jobs->sources, job->cgroup, &charged) == 0) {
        charged.hugetlb_bytes = footprint->memory.hugetlb_bytes;
        footprint->memory = charged;
        footprint->shares = false;
    }
    if (footprint->shares) {
        count_shared_once(footprint);
    } else {
        footprint->correction = (struct sharing){0};
        footprint->measured = false;
    }
    footprint->estimated = footprint->shares && !(footprint->measured && footprint->measurable);
    footprint->parts.seconds = jobs->tick->seconds;
    footprint->parts.footprint_bytes = footprint_bytes(&footprint->memory);
    footprint->parts.shmem_bytes = footprint->memory.shmem_bytes;
}

bool footprint_wants_measuring(const struct footprint *footprint, const struct tick *tick)
{
    const struct sharing_signs *now = &footprint->now;
    const struct sharing_signs *then = &footprint->asked;

    if (!footprint->shares || !footprint->measurable ||
        tick->seconds < footprint->next_measure_seconds)
        return false;
    /* Without probes the faults are NAN, and the budget alone sets the pace. */
    return !footprint->measured || now->forked_members != then->forked_members ||
           !(fabs(now->faults - then->faults) < FAULTS_THAT_MATTER) ||
           fabs(now->mapped_shmem_bytes - then->mapped_shmem_bytes) >= SHMEM_THAT_MATTERS;
}

void footprint_note_asked(struct footprint *footprint)
{
    footprint->asked = footprint->now;
}

static struct sharing difference(struct sharing a, struct sharing b)
{
    return (struct sharing){a.overlap_bytes - b.overlap_bytes, a.shmem_bytes - b.shmem_bytes};
}

void footprint_take_answer(struct footprint *footprint, const struct jobs *jobs,
                           const struct inspection *inspection, size_t sharing_jobs)
{
    double pause_seconds = inspection->cpu_seconds * (double)MAX(sharing_jobs, 1) / NODE_CPU_SHARE;

    if (jobs->options->one_job)
        pause_seconds = fmax(inspection->longest_seconds / WATCHED_LOCK_SHARE,
                             inspection->cpu_seconds / WATCHED_CPU_SHARE);
    footprint->next_measure_seconds =
        jobs->tick->seconds - jobs->options->interval_seconds + pause_seconds;

    /* Shares add up to the whole only if nobody came or went while they were read. */
    if (inspection->sharing_error ||
        footprint->now.forked_members != footprint->asked.forked_members)
        return;
    footprint->measured = true;
    footprint->correction = difference(inspection->sharing, footprint->asked.estimate);
}

struct sharing_memo footprint_memo(const struct footprint *footprint)
{
    return (struct sharing_memo){
        footprint->now.forked_members,
        {footprint->now.estimate.overlap_bytes + footprint->correction.overlap_bytes,
         footprint->memory.shmem_bytes}};
}

void footprint_recall(struct footprint *footprint, const struct sharing_memo *memo)
{
    if (memo->forked_members == footprint->now.forked_members)
        footprint->correction = difference(memo->sharing, footprint->now.estimate);
}
