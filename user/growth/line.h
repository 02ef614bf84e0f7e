/* Whether some points rise along a line: the test that tells growth from noise and from steps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "growth/history.h"

/* A rising floor, as seen over one window. All zeros stands for none. */
struct line {
    double end_seconds;
    float end_bytes;
    float span_seconds;
    float bytes_per_second;
    float margin_bytes_per_second; /* Half the width of the rate's interval */
    float noise_bytes;             /* From one point to the next */
};

static inline double line_at(const struct line *line, double seconds)
{
    return line->end_bytes + line->bytes_per_second * (seconds - line->end_seconds);
}

static inline double line_rise_bytes(const struct line *line)
{
    return (double)line->bytes_per_second * line->span_seconds;
}

#define LINE_MIN_POINTS 12

/*
 * True if the points, LINE_MIN_POINTS to SCALE_POINTS of them, rise by `min_rise_bytes` or more,
 * clear of their noise, without slowing, and in a way that two steps do not explain as well.
 */
bool line_find(const struct point *points, size_t count, double min_rise_bytes, struct line *line);

/* When the floor joined the line, by following it back through the history. */
double line_onset_seconds(const struct line *line, const struct scale *scales, size_t count);
