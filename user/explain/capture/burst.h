/*
 * One burst of probes on malloc or on the GPU's allocator: it records allocations, and then watches
 * only frees. A thread that parses nothing keeps it within budget, whatever the rest of us is stuck
 * on.
 */
#pragma once

#include <stdbool.h>

#include "explain/capture/allocators.h"
#include "explain/capture/pool_probe.h"

struct burst_options {
    struct tracer *tracer;
    const struct allocators *allocators; /* Borrowed until burst_finish() */
    const struct pool_probe *pool;       /* Likewise. A burst has one of the two */
    pid_t pid;                           /* Or, with plain links, any thread that is still there */
    int slot;
    double run_seconds;    /* The budgets are shares of this */
    double record_seconds; /* At most */
    double end_seconds;    /* Of the run, on the tracer's clock */
};

/* Times are on the tracer's clock. */
struct burst_result {
    int err;
    double began_seconds, recorded_seconds;
    double old_frees_share; /* Of a pool's hits, those for which older blocks' frees were counted */
    double lost_seconds;    /* What the recording cost the target, by its count of hits */
    double gained_bytes;    /* The rise in footprint while recording */
    bool watched_to_end;    /* The budget lasted */
    bool conclusive;        /* Frees were watched for long enough to know what stays */
};

struct burst;

/* NULL if no thread can be had. */
struct burst *burst_start(const struct burst_options *options);

/* Takes the probes off if they are still there, and frees the burst. */
struct burst_result burst_finish(struct burst *burst);

/* Makes it end soon, without waiting. */
void burst_cancel(struct burst *burst);
