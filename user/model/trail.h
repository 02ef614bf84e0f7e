/* A few points of a series, for drawing it. Zeroed is empty. */
#pragma once

#include <stdint.h>

#define TRAIL_POINTS 120

struct trail {
    uint32_t count;
    uint32_t halvings;
    uint32_t passed_over;
    double seconds[TRAIL_POINTS];
    double bytes[TRAIL_POINTS];
};

/* Covers the whole series, ever more thinly. The last point is always the latest. */
void trail_add_thinning(struct trail *trail, double seconds, double bytes);

/* Covers the latest points, all of them. */
void trail_add_sliding(struct trail *trail, double seconds, double bytes);
