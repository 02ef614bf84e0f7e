#include "explain/capture/burst.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "host/proc.h"

/* The shares of the run that each half may take from the target. */
#define RECORD_BUDGET 0.04
#define WATCH_BUDGET  0.03

/* Of the time that is left once the probes are on. The rest shows which blocks stay. */
#define RECORD_SHARE 0.4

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

/*
 * A step's tensors often have the size of those that stay. The ones that were live at the start
 * would cancel them, so older frees count only after this share of the recording.
 */
#define POOL_NEW_ONLY_SHARE (1.0 / 3)

#define POLL_SECONDS 0.005

struct burst {
    struct burst_options options;
    struct burst_result result;
    struct uprobes recording, watching;
    atomic_bool cancelled;
    uint64_t forks_before;
    pthread_t thread;
};

static int attach(struct burst *burst)
{
    const struct burst_options *options = &burst->options;
    /* The hottest come first, which is also the order in which they are taken off. */
    static const enum hook order[MALLOC_HOOKS] = {
        HOOK_MALLOC, HOOK_RETURN,        HOOK_OPERATOR_NEW, HOOK_POSIX_MEMALIGN,
        HOOK_CALLOC, HOOK_ALIGNED_ALLOC, HOOK_FREE,         HOOK_REALLOC};
    int err = 0;

    if (options->pool)
        return pool_probe_attach(options->pool, options->tracer, options->pid, &burst->watching);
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

            err = uprobes_attach(order[i] < HOOK_REALLOC ? &burst->recording : &burst->watching,
                                 &request);
        }
    }
    return err;
}

struct hits {
    uint64_t allocations, frees, pool_hits, pool_work_ns;
};

static volatile struct explain_slot *slot_of(const struct burst *burst)
{
    return tracer_slot(burst->options.tracer, burst->options.slot);
}

static volatile __u32 *phase_of(const struct burst *burst)
{
    return burst->options.pool ? &slot_of(burst)->pool_phase : &slot_of(burst)->phase;
}

static struct hits hits_of(const struct burst *burst)
{
    const volatile struct explain_slot *slot = slot_of(burst);

    return (struct hits){slot->allocations, slot->frees + slot->operator_news, slot->pool_hits,
                         slot->pool_work_ns};
}

/* What the burst's probes have cost the target since `before`. */
static double cost_seconds(const struct burst *burst, struct hits before)
{
    const volatile struct explain_slot *slot = slot_of(burst);
    const struct pool_probe *pool = burst->options.pool;
    double timed = (double)(slot->timed_allocations + USUAL_HITS);
    double trap = ((double)slot->trap_ns + USUAL_HITS * USUAL_TRAP_NS) / timed / 1e9;
    double work = ((double)slot->work_ns + USUAL_HITS * USUAL_WORK_NS) / timed / 1e9;
    struct hits now = hits_of(burst);

    if (pool)
        return (double)(now.pool_hits - before.pool_hits) * trap *
                   (pool->is_single_stepped ? STEPPED_TRAPS : FREE_TRAPS) +
               (double)(now.pool_work_ns - before.pool_work_ns) / 1e9;
    return (double)(now.allocations - before.allocations) * (ALLOCATION_TRAPS * trap + work) +
           (double)(now.frees - before.frees) * FREE_TRAPS * trap;
}

static double footprint_of(pid_t pid)
{
    struct proc_status status;

    return proc_read_status(pid, &status) ? NAN : footprint_bytes(&status.memory);
}

/* A child's traps cannot be counted or budgeted. Plain links shed them, and it uses no GPU. */
static bool has_forked(const struct burst *burst)
{
    return !burst->options.pool && tracer_status(burst->options.tracer).multi_links &&
           slot_of(burst)->forks != burst->forks_before;
}

/* Returns false if it was cancelled first. */
static bool wait_within(struct burst *burst, double budget_seconds, double seconds)
{
    struct tracer *tracer = burst->options.tracer;
    const struct timespec pause = timespec_from_seconds(POLL_SECONDS);
    double end = tracer_seconds(tracer) + seconds;
    struct hits before = hits_of(burst);
    uint64_t dropped = tracer_status(tracer).blocks_dropped;

    while (!burst->cancelled) {
        bool is_full = *phase_of(burst) != EXPLAIN_WATCHING_FREES &&
                       tracer_status(tracer).blocks_dropped > dropped;

        if (is_full || has_forked(burst) || cost_seconds(burst, before) >= budget_seconds ||
            tracer_seconds(tracer) >= end)
            return true;
        nanosleep(&pause, NULL);
    }
    return false;
}

static void record_and_watch(struct burst *burst)
{
    const struct burst_options *options = &burst->options;
    struct burst_result *result = &burst->result;
    double footprint = footprint_of(options->pid);
    double left_seconds = options->end_seconds - tracer_seconds(options->tracer);
    struct hits before = hits_of(burst);
    double budget = RECORD_BUDGET * options->run_seconds;
    double seconds = fmin(options->record_seconds, RECORD_SHARE * left_seconds);
    double first_share = options->pool ? POOL_NEW_ONLY_SHARE : 0;

    result->began_seconds = tracer_seconds(options->tracer);
    if (options->pool) {
        *phase_of(burst) = EXPLAIN_RECORDING_NEW;
        wait_within(burst, first_share * budget, first_share * seconds);
    } else {
        slot_of(burst)->has_chunk_headers = options->allocators->only_glibc;
    }

    uint64_t counted_from = hits_of(burst).pool_hits;

    *phase_of(burst) = EXPLAIN_RECORDING;
    wait_within(burst, (1 - first_share) * budget, (1 - first_share) * seconds);
    *phase_of(burst) = EXPLAIN_WATCHING_FREES;

    double switched = tracer_seconds(options->tracer);
    struct hits after = hits_of(burst);

    result->recorded_seconds = switched - result->began_seconds;
    result->old_frees_share = (double)(after.pool_hits - counted_from) /
                              fmax((double)(after.pool_hits - before.pool_hits), 1);
    result->lost_seconds = cost_seconds(burst, before);
    result->gained_bytes = footprint_of(options->pid) - footprint;
    uprobes_detach(&burst->recording);
    result->watched_to_end = !wait_within(burst, WATCH_BUDGET * options->run_seconds, INFINITY);
    result->conclusive = (!result->watched_to_end && !has_forked(burst)) ||
                         tracer_seconds(options->tracer) - switched >= result->recorded_seconds / 2;
}

static void *run(void *context)
{
    struct burst *burst = context;

    burst->forks_before = slot_of(burst)->forks;
    burst->result.err = attach(burst);
    if (!burst->result.err)
        record_and_watch(burst);
    uprobes_detach(&burst->recording);
    uprobes_detach(&burst->watching);
    return NULL;
}

struct burst *burst_start(const struct burst_options *options)
{
    struct burst *burst = calloc(1, sizeof(*burst));

    if (!burst)
        return NULL;
    burst->options = *options;
    if (pthread_create(&burst->thread, NULL, run, burst) == 0)
        return burst;
    free(burst);
    return NULL;
}

void burst_cancel(struct burst *burst)
{
    burst->cancelled = true;
}

struct burst_result burst_finish(struct burst *burst)
{
    burst_cancel(burst);
    pthread_join(burst->thread, NULL);

    struct burst_result result = burst->result;

    free(burst);
    return result;
}
