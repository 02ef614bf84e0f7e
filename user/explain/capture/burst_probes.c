#include "explain/capture/burst_probes.h"

#include <math.h>

#include "host/proc.h"

/* Until the probes have timed themselves, these stand in, with the weight of so many hits. */
#define USUAL_TRAP_NS 2000
#define USUAL_WORK_NS 2000
#define USUAL_HITS    100

/*
 * A hit's cost in the traps that are timed, fitted to the steps that PyTorch jobs lose. That takes
 * in the halves of a trap that no probe can time, and the caches that it leaves cold.
 */
#define ALLOCATION_TRAPS 2.0
#define FREE_TRAPS       1.6
#define STEPPED_TRAPS    8.0

static int attach_to_malloc(struct burst_probes *probes)
{
    const struct burst_options *options = &probes->options;
    /* A link may wait long for the target's mmap lock, so the hottest go on last, and off first. */
    static const enum hook order[MALLOC_HOOKS] = {
        HOOK_REALLOC,      HOOK_ALIGNED_ALLOC, HOOK_CALLOC, HOOK_POSIX_MEMALIGN,
        HOOK_OPERATOR_NEW, HOOK_FREE,          HOOK_RETURN, HOOK_MALLOC};
    int err = 0;

    for (size_t i = 0; i < MALLOC_HOOKS; i++) {
        for (size_t j = 0; j < options->allocators->count && !err; j++) {
            const struct allocator *allocator = &options->allocators->list[j];
            struct uprobe_request request = {
                .program = tracer_program(options->tracer, order[i]),
                .multi_link = tracer_status(options->tracer).multi_links,
                .on_return = order[i] == HOOK_RETURN,
                .pid = options->pid,
                .file_fd = allocator->fd,
                .offsets = allocator->hooks[order[i]].offsets,
                .count = allocator->hooks[order[i]].count,
            };

            err = uprobes_attach(order[i] < HOOK_REALLOC ? &probes->recording : &probes->watching,
                                 &request);
        }
    }
    return err;
}

int burst_probes_attach(struct burst_probes *probes)
{
    const struct burst_options *options = &probes->options;

    probes->forks_before = burst_probes_slot(probes)->forks;
    if (options->pool)
        return pool_probe_attach(options->pool, options->tracer, options->pid, &probes->watching);
    burst_probes_slot(probes)->has_chunk_headers = options->allocators->only_glibc;
    if (!probes->on_tensors)
        return attach_to_malloc(probes);

    int err = pool_probe_attach(&options->tensors->on_new, options->tracer, options->pid,
                                &probes->recording);

    return err ? err
               : pool_probe_attach(&options->tensors->on_delete, options->tracer, options->pid,
                                   &probes->watching);
}

void burst_probes_detach(struct burst_probes *probes)
{
    uprobes_detach_both(&probes->recording, &probes->watching);
}

volatile struct explain_slot *burst_probes_slot(const struct burst_probes *probes)
{
    return tracer_slot(probes->options.tracer, probes->options.slot);
}

void burst_probes_set_phase(struct burst_probes *probes, enum explain_phase phase)
{
    if (probes->options.pool)
        burst_probes_slot(probes)->pool_phase = phase;
    else
        burst_probes_slot(probes)->phase = phase;
}

struct burst_hits burst_probes_hits(const struct burst_probes *probes)
{
    const volatile struct explain_slot *slot = burst_probes_slot(probes);

    return (struct burst_hits){slot->allocations, slot->frees + slot->operator_news,
                               slot->pool_hits, slot->pool_work_ns};
}

static double traps_at(const struct pool_probe *probe)
{
    return probe->is_single_stepped ? STEPPED_TRAPS : FREE_TRAPS;
}

double burst_probes_cost_seconds(const struct burst_probes *probes, struct burst_hits since)
{
    const volatile struct explain_slot *slot = burst_probes_slot(probes);
    const struct burst_options *options = &probes->options;
    double timed = (double)(slot->timed_allocations + USUAL_HITS);
    double trap = ((double)slot->trap_ns + USUAL_HITS * USUAL_TRAP_NS) / timed / 1e9;
    double work = ((double)slot->work_ns + USUAL_HITS * USUAL_WORK_NS) / timed / 1e9;
    double allocation_traps =
        probes->on_tensors ? traps_at(&options->tensors->on_new) : ALLOCATION_TRAPS;
    double free_traps = probes->on_tensors ? traps_at(&options->tensors->on_delete) : FREE_TRAPS;
    struct burst_hits now = burst_probes_hits(probes);

    if (options->pool)
        return (double)(now.pool_hits - since.pool_hits) * trap * traps_at(options->pool) +
               (double)(now.pool_work_ns - since.pool_work_ns) / 1e9;
    return (double)(now.allocations - since.allocations) * (allocation_traps * trap + work) +
           (double)(now.frees - since.frees) * free_traps * trap;
}

/* A child sheds plain links, and uses no GPU. */
bool burst_probes_saw_fork(const struct burst_probes *probes)
{
    return !probes->options.pool && tracer_status(probes->options.tracer).multi_links &&
           burst_probes_slot(probes)->forks != probes->forks_before;
}

double burst_probes_footprint(const struct burst_probes *probes)
{
    struct proc_status status;

    return proc_read_status(probes->options.pid, &status) ? NAN : footprint_bytes(&status.memory);
}

void burst_probes_forget(const struct burst_probes *probes)
{
    tracer_forget_blocks(probes->options.tracer, probes->options.slot, probes->options.pool);
}
