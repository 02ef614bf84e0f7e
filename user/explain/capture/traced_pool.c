#include "explain/capture/traced_pool.h"

#include <unistd.h>

void traced_pool_search(struct traced_pool *traced, const struct target *target,
                        struct memory *memory)
{
    if (traced->pool.reading.state == POOL_READ)
        return;
    pool_search(&traced->pool, target, memory, false);
    if (traced->pool.reading.state != POOL_READ)
        return;
    traced->histories = calloc(POOL_MAX_DEVICES, sizeof(*traced->histories));
    for (size_t i = 0; i < POOL_MAX_DEVICES; i++)
        traced->least_bytes[i] = NAN;
}

void traced_pool_sample(struct traced_pool *traced, struct memory *memory, double seconds,
                        double run_seconds)
{
    const struct pool_reading *reading = &traced->pool.reading;
    bool is_due = seconds >= traced->due_seconds;

    if (!traced_pool_is_read(traced))
        return;
    pool_read(&traced->pool, memory);
    for (size_t i = 0; i < reading->count; i++) {
        struct pool_totals totals = reading->devices[i].totals;
        double *least = &traced->least_bytes[i];

        *least = fmin(*least, totals.allocated_bytes);
        if (!is_due || isnan(totals.allocated_bytes))
            continue;
        totals.allocated_bytes = *least;
        pool_history_add(&traced->histories[i], seconds, totals, true);
        *least = NAN;
    }
    if (is_due)
        traced->due_seconds = seconds + run_seconds / (BUFFERED_SAMPLES - 1);
}

void traced_pool_start_burst(struct traced_pool *traced, const struct target *target,
                             struct burst_options options, bool job_is_busy)
{
    traced->burst_result.err = pool_probe_find(&traced->probe, target, HOOK_POOL_BLOCK);
    if (traced->burst_result.err)
        return;
    options.pool = &traced->probe;
    traced->burst = burst_start(&options, job_is_busy);
    if (!traced->burst)
        close(traced->probe.fd);
}

void traced_pool_finish_burst(struct traced_pool *traced)
{
    if (!traced->burst)
        return;
    traced->burst_result = burst_finish(traced->burst);
    traced->burst = NULL;
    close(traced->probe.fd);
}

void traced_pool_release(struct traced_pool *traced)
{
    traced_pool_finish_burst(traced);
    free(traced->histories);
    free(traced->blocks.items);
    free(traced->old_frees.items);
}
