/* Whether a pool of GPU memory grows because its tensors do, or by fragmentation. Pure. */
#pragma once

#include "model/pool.h"
#include "model/sample_buffer.h"

/* Zeroed is empty. */
struct pool_history {
    struct sample_buffer allocated, reserved;
};

/* With `keeps_all` the oldest samples are thinned out, and otherwise they go. */
void pool_history_add(struct pool_history *history, double seconds, struct pool_totals totals,
                      bool keeps_all);

/* In bytes per second. NAN with too few samples. */
struct pool_rates {
    double allocated, allocated_error; /* The truth is within the error, on either side */
    double reserved, reserved_error;
    unsigned int enlargements; /* How often the pool reached a new size */
};

struct pool_rates pool_history_rates(const struct pool_history *history, double since_seconds);

/*
 * For a short run, whose samples are too close to be independent. The rate of what is allocated is
 * that of its troughs, and exceeds its error only if they rose throughout.
 */
struct pool_rates pool_history_floor_rates(const struct pool_history *history);

/* Tensors come and go within a step, so it must be clear that no leak hides in that noise. */
bool pool_is_fragmenting(struct pool_rates rates);
