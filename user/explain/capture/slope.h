/* How fast a footprint rose in a short run, and whether that stands clear of its noise. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "explain/capture/traced_process.h"

/* The quartiles of the slopes between readings that lie far apart. NAN with too few readings. */
struct slope {
    double low, middle, high; /* Bytes per second */
};

struct slope slope_of(const struct level *levels, size_t count);

/* The lesser slope of the two halves if both are clear, as after one step they are not; or 0. */
double slope_in_both_halves(const struct level *levels, size_t count);

/* The time between the jumps of a footprint that rises in a few of them; otherwise 0. */
double slope_step_seconds(const struct level *levels, size_t count);

static inline bool slope_is_clear(struct slope slope)
{
    return slope.low > 0 && slope.low > slope.middle / 4;
}
