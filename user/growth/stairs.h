/*
 * Finds a stair each epoch by its third step: three like steps at like intervals, with flat
 * treads between. A line takes about five steps to be told from two.
 */
#pragma once

#include <stdbool.h>

#include "growth/line.h"
#include "growth/options.h"

struct tread {
    double start_seconds;
    float low_bytes;
    float high_bytes;
};

/* Starts as all zeros. */
struct stairs {
    uint64_t count;
    struct tread treads[STAIR_TREADS]; /* The newest is first */
};

/* Call it when `finest` has gained a point. */
void stairs_update(struct stairs *stairs, const struct detector_options *options,
                   const struct scale *finest);

/* True if the last three steps are regular and the next is not yet overdue. */
bool stairs_find(const struct stairs *stairs, double now_seconds, struct line *line);

/* True if memory has lately taken two like steps, and a third is not yet overdue. */
bool stairs_may_be_starting(const struct detector_options *options,
                            const struct level_history *history);
