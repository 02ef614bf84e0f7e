/* The evidence on one process's pool of GPU memory: its totals over the run, and its blocks. */
#pragma once

#include "explain/capture/burst.h"
#include "explain/target/pool.h"
#include "growth/pool_history.h"

struct pool_block {
    int device;
    struct explain_block block;
};

struct pool_old_free {
    int device;
    uint64_t bytes;
    double count;
};

/* Zeroed is new. */
struct traced_pool {
    struct pool pool;
    struct pool_history *histories; /* One for each device in the reading, once there is one */
    double least_bytes[POOL_MAX_DEVICES], due_seconds;
    bool burst_considered;
    struct pool_probe probe;
    struct burst *burst; /* While it runs */
    struct burst_result burst_result;
    ARRAY_OF(struct pool_block) blocks;
    ARRAY_OF(struct pool_old_free) old_frees;
    bool tells_what_stays; /* Once weighed: the blocks do, better than the mappings could */
};

static inline bool traced_pool_is_read(const struct traced_pool *traced)
{
    return traced->pool.reading.state == POOL_READ && traced->histories;
}

/* Call it whenever the target's regions have been read. */
void traced_pool_search(struct traced_pool *traced, const struct target *target,
                        struct memory *memory);

/* Call it often. The histories get the least that was allocated since their last sample. */
void traced_pool_sample(struct traced_pool *traced, struct memory *memory, double seconds,
                        double run_seconds);

/* Sets the probe in `options` itself. A failure shows in the result. */
void traced_pool_start_burst(struct traced_pool *traced, const struct target *target,
                             struct burst_options options, bool job_is_busy);
void traced_pool_finish_burst(struct traced_pool *traced);

void traced_pool_release(struct traced_pool *traced);
