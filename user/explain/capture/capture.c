#include "explain/capture/capture.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "explain/capture/adoption.h"
#include "explain/capture/growth_so_far.h"
#include "explain/capture/settling.h"
#include "explain/capture/uprobes.h"
#include "host/access.h"
#include "host/proc.h"
#include "probe/support.h"

#define DRAIN_MS          20
#define SAMPLE_SECONDS    0.2
#define MAX_SAMPLES       2000
#define SAMPLES_PER_SCAN  5
#define STARTUP_SECONDS   2.0  /* Without a sign of an import, after which Python has started */
#define STARTUP_MODULES   20   /* Imported during a run. A job at work imports one now and then */
#define LOOK_AROUND       0.01 /* The share of the run, before a burst, to look for imports */
#define BUSY_SECONDS      0.6  /* And at least this long, to see whether the job is busy */
#define SMALL_BYTES       (4 * MIB) /* A shell or the like, which needs no apology */
#define MAX_BURSTS        16
#define POOL_BUDGET_SHARE 0.5
#define MAX_PLAIN_BURSTS  4 /* Without uprobe_multi each takes a second to remove, in turn */
#define EARLY_HEAPS       12
#define LATE_HEAPS_AT     0.2 /* Of the run: the rest are then chosen by how they have grown */
#define REMAP_ROUNDS      8

static void take_record(void *context, const struct explain_header *record)
{
    struct capture *capture = context;
    struct traced_process *process = capture->by_slot[record->slot % EXPLAIN_MAX_PROCESSES];

    if (process)
        traced_take_record(process, record);
}

static double elapsed_seconds(const struct capture *capture)
{
    return tracer_seconds(capture->tracer) - capture->began_seconds;
}

static const char *reason_for_no_burst(const struct capture *capture,
                                       const struct traced_process *process)
{
    if (process->allocators.is_go)
        return "a return probe can kill a Go program";
    if (process->target.has_seccomp_filter && !capture->returns_pass_seccomp)
        return "on this kernel, its seccomp filter could kill it for a return probe";
    if (process->target.reading.tid != traced_pid(process) &&
        tracer_status(capture->tracer).multi_links)
        return "its main thread has exited. Give its own ID to get allocator probes";
    if (!process->allocators.count)
        return "no glibc, jemalloc or tcmalloc was found in it";
    return NULL;
}

/* A burst would see only imports, and spend its budget on them. */
static bool is_starting(const struct capture *capture, const struct traced_process *process)
{
    double since = tracer_seconds(capture->tracer) - process->import_seconds;

    return process->python.runtime.layout &&
           (age_seconds(&process->target.reading) < STARTUP_SECONDS ||
            (process->import_seconds > 0 && since < STARTUP_SECONDS));
}

/* Processes that share a CPU pay for each other's probes, and so share one budget. */
static double budget_share(const struct capture *capture, const struct traced_process *process)
{
    double running = 0;
    cpu_set_t cpus;

    if (sched_getaffinity(process->target.reading.tid, sizeof(cpus), &cpus))
        return 1;
    ARRAY_EACH(other, &capture->processes)
        running += !(*other)->ended && (*other)->target.reading.memory.anon_bytes >= SMALL_BYTES;
    return MIN(CPU_COUNT(&cpus) / MAX(MIN(running, MAX_BURSTS), 1), 1);
}

static struct burst_options burst_options_for(const struct capture *capture,
                                              const struct traced_process *process, double share)
{
    return (struct burst_options){
        .tracer = capture->tracer,
        .target = &process->target,
        .pid = process->target.reading.tid,
        .slot = process->slot,
        .share = share * budget_share(capture, process),
        .began_seconds = capture->began_seconds,
        .run_seconds = capture->options.seconds,
    };
}

static size_t burst_limit(const struct capture *capture)
{
    return tracer_status(capture->tracer).multi_links ? MAX_BURSTS : MAX_PLAIN_BURSTS;
}

static void consider_pool_burst(struct capture *capture, struct traced_process *process)
{
    struct traced_pool *pool = &process->pool;

    if (!process->burst_considered || pool->burst_considered || !traced_pool_is_read(pool) ||
        elapsed_seconds(capture) > capture->options.seconds / 2)
        return;
    pool->burst_considered = true;
    if (capture->pool_burst_count++ < burst_limit(capture))
        traced_pool_start_burst(pool, &process->target,
                                burst_options_for(capture, process, POOL_BUDGET_SHARE),
                                job_is_busy(capture));
}

static void consider_burst(struct capture *capture, struct traced_process *process)
{
    double seconds = capture->options.seconds, elapsed = elapsed_seconds(capture);
    size_t limit = burst_limit(capture);
    const char *reason = reason_for_no_burst(capture, process);

    if (capture->options.passive || process->burst_considered ||
        process->began_seconds - capture->began_seconds > seconds / 3 ||
        elapsed < MAX(LOOK_AROUND * seconds, MIN(BUSY_SECONDS, seconds / 10)) ||
        (elapsed < seconds / 4 && is_starting(capture, process)))
        return;
    process->burst_considered = true;
    capture->was_starting |= process->import_seconds > 0 && is_starting(capture, process);
    if (reason) {
        if (process->allocators.count || process->target.reading.memory.anon_bytes >= SMALL_BYTES)
            sentences_add(&capture->notes, "Pid %d has passive evidence only: %s.",
                          traced_pid(process), reason);
    } else if (capture->burst_count++ >= limit) {
        process->burst_left_to_siblings = process->target.reading.forked;
        sentences_add(&capture->notes,
                      "Only %zu processes got allocator probes. To look closer at another, give "
                      "its ID.",
                      limit);
    } else {
        double share = traced_pool_is_read(&process->pool) ? 1 - POOL_BUDGET_SHARE : 1;

        traced_start_burst(process, burst_options_for(capture, process, share),
                           job_is_busy(capture));
    }
}

static void inform_bursts(struct capture *capture)
{
    bool is_busy = job_is_busy(capture);

    ARRAY_EACH(place, &capture->processes) {
        struct traced_process *process = *place;
        double on_host = growth_on_host(process), in_pool = growth_in_pool(process);
        /* The holders' tensors may be on a GPU. Both rates are rough, so that gets a margin. */
        double in_holders = MAX(growth_in_holders(capture, process) - 2 * in_pool, 0);

        if (process->burst)
            burst_inform(process->burst, is_busy, on_host > 0 ? on_host : in_holders);
        if (process->pool.burst)
            burst_inform(process->pool.burst, is_busy, in_pool);
    }
}

/* A forked process's pool is its own if its parent has none, as was seen just before. */
static bool parent_has_no_pool(const struct capture *capture, const struct traced_process *child)
{
    ARRAY_EACH(place, &capture->processes) {
        const struct pool *pool = &(*place)->pool.pool;

        if (traced_pid(*place) == child->target.reading.parent_pid)
            return child->born_seconds < capture->began_seconds && pool->is_own &&
                   pool->reading.state <= POOL_UNUSED;
    }
    return false;
}

static void begin_following(struct capture *capture, struct traced_process *process)
{
    process->pool.pool.is_own = parent_has_no_pool(capture, process);

    int err = traced_inspect(process, capture->tracer);

    adoption_note_left_out(capture, err);
    process->ended = err != 0;
    if (process->slot < 0)
        return;
    /* The run begins once its first process is followed, however long the symbols took to read. */
    if (process->slot == 0)
        capture->began_seconds = process->began_seconds;
    capture->by_slot[process->slot] = process;
    if (process->lacks_openat2)
        sentences_add(&capture->notes,
                      "Source lines and separate debug files were not read. That takes openat2, "
                      "which needs Linux 5.6 and, in a service, RestrictSUIDSGID=no.");
    if (process->interpreter != INTERPRETER_NONE && !process->python.runtime.layout)
        sentences_add(&capture->notes,
                      "Pid %d runs a Python whose frames cannot be read, so its stacks are native. "
                      "CPython 3.%d to 3.%d with the GIL are known.",
                      traced_pid(process), PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
}

static double footprint_rise(const struct traced_process *process)
{
    const struct level *levels = process->footprints.items;

    return levels ? levels[process->footprints.count - 1].bytes - levels->bytes : 0;
}

/* NULL if there is none left that is worth it. */
static struct traced_process *next_heap(const struct capture *capture, bool by_growth)
{
    struct traced_process *best = NULL;

    ARRAY_EACH(place, &capture->processes) {
        struct traced_process *process = *place;
        bool is_small =
            process->target.reading.memory.anon_bytes < SMALL_BYTES && process->slot > 0;

        if (process->slot >= 0 && !process->ended && !process->heap_considered &&
            (process->python.runtime.layout || !is_small) &&
            (!best || (by_growth && footprint_rise(process) > footprint_rise(best))))
            best = process;
    }
    return best;
}

static void choose_heaps(struct capture *capture)
{
    double share = elapsed_seconds(capture) / capture->options.seconds;
    bool is_late = share >= LATE_HEAPS_AT;
    struct traced_process *process;

    while (share < 1.0 / 3 && capture->heap_count < (is_late ? WATCHER_MAX_HEAPS : EARLY_HEAPS) &&
           (process = next_heap(capture, is_late))) {
        process->heap_considered = true;
        capture->heap_count++;
        watcher_add(capture->watcher, &process->target, &process->python.runtime);
    }
}

/* Returns how many processes are running. */
static size_t sample_all(struct capture *capture)
{
    size_t running = 0;

    ARRAY_EACH(place, &capture->processes) {
        struct traced_process *process = *place;

        traced_sample(process, capture->tracer);
        if (!process->ended && process->slot < 0 &&
            age_seconds(&process->target.reading) >= SETTLED_SECONDS)
            begin_following(capture, process);
        if (!process->ended && process->slot >= 0) {
            consider_burst(capture, process);
            consider_pool_burst(capture, process);
        }
        running += !process->ended;
    }
    inform_bursts(capture);
    choose_heaps(capture);
    return running;
}

static void sample_pools(struct capture *capture)
{
    ARRAY_EACH(process, &capture->processes)
        if (!(*process)->ended)
            traced_pool_sample(&(*process)->pool, (*process)->python.memory,
                               tracer_seconds(capture->tracer), capture->options.seconds);
}

static void refresh_all(struct capture *capture)
{
    ARRAY_EACH(process, &capture->processes)
        if (!(*process)->ended && (*process)->slot >= 0)
            traced_refresh(*process, capture->tracer);
}

/* Returns false if nothing is left to follow. */
static bool take_sample(struct capture *capture, unsigned int number)
{
    size_t count = capture->processes.count;
    bool running = sample_all(capture) > 0;

    /* What a scan finds, such as the program after an exec, has until the next sample to settle. */
    if (!running || number % SAMPLES_PER_SCAN == 1)
        adoption_scan(capture);
    /* A scan misses a process whose exec ends in the midst of it. */
    if (!running && capture->processes.count == count)
        adoption_scan(capture);
    /* Reading the regions holds up the target's own mmap calls, so it is done ever less often. */
    if (number >= SAMPLES_PER_SCAN && (number & (number - 1)) == 0)
        refresh_all(capture);
    return running || capture->processes.count > count;
}

static void follow(struct capture *capture)
{
    double seconds = capture->options.seconds;
    double interval = MAX(MIN(SAMPLE_SECONDS, seconds / 20), seconds / MAX_SAMPLES), next = 0;
    struct pollfd waits[] = {{capture->sockets.stop_fd, POLLIN, 0},
                             {tracer_wakeup_fd(capture->tracer), POLLIN, 0}};

    for (unsigned int number = 0; elapsed_seconds(capture) < seconds;) {
        if (elapsed_seconds(capture) >= next) {
            if (!take_sample(capture, number++)) {
                sentences_add(&capture->notes, "The job ended after %.1f s.",
                              elapsed_seconds(capture));
                capture->cut_short = true;
                return;
            }
            if (settling_is_done(capture)) {
                sentences_add(&capture->notes,
                              "The answer was settled after %.0f s. To see whether this memory is "
                              "let go later, give a --duration.",
                              elapsed_seconds(capture));
                return;
            }
            next = elapsed_seconds(capture) + interval;
        }
        if (poll(waits, ARRAY_SIZE(waits), DRAIN_MS) > 0 && waits[0].revents) {
            sentences_add(&capture->notes, "Stopped after %.1f s.", elapsed_seconds(capture));
            capture->cut_short = true;
            return;
        }
        tracer_drain(capture->tracer);
        sample_pools(capture);
    }
}

static void keep_block(void *context, uint64_t slot, const struct explain_block *block)
{
    struct traced_process *process =
        ((struct capture *)context)->by_slot[slot % EXPLAIN_MAX_PROCESSES];

    if (process && slot >> EXPLAIN_POOL_SHIFT)
        ARRAY_ADD(&process->pool.blocks, EXPLAIN_MAX_BLOCKS,
                  (struct pool_block){(int)(slot >> EXPLAIN_POOL_SHIFT) - 1, *block});
    else if (process)
        ARRAY_ADD(&process->blocks, EXPLAIN_MAX_BLOCKS, *block);
}

static void keep_old_frees(void *context, uint64_t slot, uint64_t bytes, int64_t count)
{
    struct traced_process *process =
        ((struct capture *)context)->by_slot[slot % EXPLAIN_MAX_PROCESSES];

    if (process && slot >> EXPLAIN_POOL_SHIFT)
        ARRAY_ADD(
            &process->pool.old_frees, EXPLAIN_MAX_BLOCKS,
            (struct pool_old_free){(int)(slot >> EXPLAIN_POOL_SHIFT) - 1, bytes, (double)count});
    else if (process)
        ARRAY_ADD(&process->old_frees, EXPLAIN_MAX_BLOCKS, (struct old_free){bytes, (double)count});
}

/*
 * A growing buffer goes on moving after the probes are off, so it is measured while they still
 * follow it. What moves in the midst of one round is found in the next.
 */
static void measure_remapped(struct capture *capture)
{
    for (int round = 0; round < REMAP_ROUNDS; round++) {
        tracer_drain(capture->tracer);
        ARRAY_EACH(process, &capture->processes)
            if (!(*process)->ended)
                traced_measure_remapped(*process);
    }
}

static void finish(struct capture *capture)
{
    ARRAY_EACH(process, &capture->processes) {
        traced_sample(*process, capture->tracer);
        traced_cancel_bursts(*process);
        /* With no burst to put off, nothing has looked for imports. Workers may start at any time.
         */
        capture->was_starting |= capture->options.passive &&
                                 (*process)->born_seconds < capture->began_seconds &&
                                 (*process)->modules - (*process)->first_modules >= STARTUP_MODULES;
    }
    capture->ended_seconds = tracer_seconds(capture->tracer);
    ARRAY_EACH(place, &capture->processes) {
        struct traced_process *process = *place;

        traced_pool_finish_burst(&process->pool);
        if (!process->burst)
            continue;
        process->burst_result = burst_finish(process->burst);
        process->burst = NULL;
        process->operator_news = tracer_slot(capture->tracer, process->slot)->operator_news;
        if (process->burst_result.err && !process->ended)
            sentences_add(&capture->notes, "Allocator probes could not be attached (%s).",
                          strerror(-process->burst_result.err));
    }
    measure_remapped(capture);
    tracer_stop(capture->tracer);
    refresh_all(capture);
    tracer_read_blocks(capture->tracer,
                       &(struct block_visitor){keep_block, keep_old_frees, capture});
}

/* Without probes there are still the heaps and the pools. */
static int open_tracer(struct capture *capture)
{
    /* A multi link finds a process's memory through its main thread. */
    struct proc_stat stat;
    struct tracer_options options = {
        capture->options.passive ? TRACER_PASSIVE : TRACER_FULL,
        !proc_read_stat(capture->options.pid, &stat) && stat.state == 'Z', take_record, capture};
    int err = tracer_open(&capture->tracer, &options);
    char reason[256];

    if (!err)
        return 0;
    if (geteuid() != 0)
        sentences_add(&capture->notes, "Root would add the lines that allocate, and native code.");
    else
        sentences_add(&capture->notes, "The lines that allocate are unknown: %s.",
                      bpf_support_explain_failure(reason, sizeof(reason), err));
    capture->options.passive = true;
    options.mode = TRACER_NONE;
    return tracer_open(&capture->tracer, &options);
}

static const char *reason_for_refusal(const struct capture *capture)
{
    enum access access = capture->options.audience == AUDIENCE_VIEWER
                             ? ACCESS_NOT_OURS
                             : access_to(capture->options.pid);

    return access_refusal(access)
               ?: "that takes root, or CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, CAP_SETUID and "
                  "CAP_SETGID";
}

int capture_run(struct capture *capture, char *problem, size_t size)
{
    const struct explain_options *options = &capture->options;
    int err = open_tracer(capture);

    capture->returns_pass_seccomp = options->passive || uprobes_returns_pass_seccomp();
    if (!err) {
        capture->began_seconds = tracer_seconds(capture->tracer);
        err = adoption_scan(capture);
    }
    if (!err && !(capture->watcher =
                      watcher_start(options->seconds, tracer_watchpoint_program_fd(capture->tracer),
                                    options->is_frugal)))
        err = -ENOMEM;
    if (err) {
        text_format(problem, size, "cannot look into process %d: %s", options->pid,
                    err == -EACCES || err == -EPERM ? reason_for_refusal(capture) : strerror(-err));
        return err;
    }
    follow(capture);
    finish(capture);
    return 0;
}

void capture_release(struct capture *capture)
{
    watcher_free(capture->watcher);
    ARRAY_EACH(process, &capture->processes)
        traced_close(*process);
    free(capture->processes.items);
    parsers_stop(&capture->parsers);
    tracer_close(capture->tracer);
    sentences_release(&capture->notes);
}
