/*
 * A series' past in fixed space: the last few points at each of several scales, each scale twice
 * as coarse as the one before. A point stands for the floor of its stretch, and spikes drop out.
 * Any bytes at all are a history that is safe to use, so that damaged saved state does no harm.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SCALE_POINTS 20
#define SCALE_FALLS  8

struct point {
    double seconds;
    float floor_bytes;
    float top_bytes; /* The highest sample of the stretch */
};

struct scale {
    uint64_t added;
    struct point points[SCALE_POINTS]; /* The newest is last */
    float fall_bytes[SCALE_FALLS];     /* The floor's deepest fall in each SCALE_POINTS points */
};

/* Adds a point to the finest scale. Returns how many scales, from the finest up, gained one. */
size_t history_add(struct scale *scales, size_t count, struct point point);

size_t scale_size(const struct scale *scale);

/* The last `count` points, oldest first. `count` is at most scale_size(). */
const struct point *scale_last(const struct scale *scale, size_t count);

/* How far the floor has lately fallen at this scale, and more than once. */
double scale_usual_fall_bytes(const struct scale *scale);

/* How far peaks have stood above a floor that rises at this rate, more than once since then. */
double scale_usual_peak_bytes(const struct scale *scale, double bytes_per_second,
                              double since_seconds);

/* The last point at or before that time, at the finest scale that has one; or NULL. */
const struct point *history_at(const struct scale *scales, size_t count, double seconds);
