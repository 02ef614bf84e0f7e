/*
 * Finds a stair each epoch by its third step: three like steps at like intervals, with flat
 * treads between. A line takes about five steps to be told from two.
 */
#pragma once

#include <stdbool.h>

#include "growth/line.h"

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

/* Call it when `finest` has gained a point. Changes below `min_step_bytes` are not steps. */
void stairs_update(struct stairs *stairs, const struct scale *finest, double min_step_bytes);

/* True if the last three steps are regular and the next is not yet overdue. */
bool stairs_find(const struct stairs *stairs, double now_seconds, struct line *line);
