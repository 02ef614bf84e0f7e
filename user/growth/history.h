/*
 * Step 1. A series' history in fixed space: the last few points at each of several scales, each
 * twice as coarse as the one before. Spikes and dips drop out on the way up, and noise averages.
 * Any bytes at all are a scale that is safe to use, so that damaged saved state does no harm.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"
#include "growth/constants.h"

/* Packed, since padding would take a sixth of the saved state. */
struct __attribute__((packed, aligned(4))) point {
    double seconds;
    float bytes;       /* The level */
    float floor_bytes; /* The lowest sample that the point stands for */
    float top_bytes;   /* And the highest */
};

struct scale {
    uint64_t added;
    struct point points[SCALE_POINTS]; /* The newest is last */
    float swing_bytes; /* How far a point commonly strays from the line between its neighbours */
    float fall_bytes[SCALE_FALLS]; /* The deepest fall within each SCALE_POINTS points */
};

/* The scales, finest first, as they stand at one time. Times count from the first sample. */
struct level_history {
    const struct scale *scales;
    size_t count;
    double now_seconds;
};

/* "Usual" means the second largest: what happened once may never happen again. */
struct two_largest {
    double first, second;
};

static inline void two_largest_add(struct two_largest *largest, double value)
{
    largest->second = MAX(largest->second, MIN(largest->first, value));
    largest->first = MAX(largest->first, value);
}

/* Adds a point to the finest scale. Returns how many scales, from the finest up, gained one. */
size_t scales_add(struct scale *scales, size_t count, struct point point);

static inline size_t scale_size(const struct scale *scale)
{
    return scale->added < SCALE_POINTS ? (size_t)scale->added : SCALE_POINTS;
}

/* The last `count` points, oldest first. `count` is at most SCALE_POINTS. */
static inline const struct point *scale_last(const struct scale *scale, size_t count)
{
    return scale->points + SCALE_POINTS - count;
}

/* How far the level has lately fallen at this scale, more than once. */
double scale_usual_fall_bytes(const struct scale *scale);

/* The finest scale with a point at or before that time, and the `count` from there on; or NULL. */
const struct scale *level_history_reach_back(const struct level_history *history, double seconds,
                                             size_t *count);

/* The last point at or before that time, at the finest scale that has one; or NULL. */
const struct point *level_history_at(const struct level_history *history, double seconds);

/* The deepest fall since that time, at the finest scale that reaches back to it. */
double level_history_fall_bytes(const struct level_history *history, double since_seconds);

/* The lowest sample of the last `seconds`, or a little longer; NAN if the history is too short. */
double level_history_floor_bytes(const struct level_history *history, double seconds);

/*
 * What the level has gained in the last `seconds`, as a part of what the rate promises; NAN if the
 * history is too short. Neither a spike nor a dip lowers it. The growth began at `since_seconds`.
 */
double level_history_pace(const struct level_history *history, double seconds,
                          double bytes_per_second, double since_seconds);
