/* Whether some points rise along a line: the test that tells growth from noise and from steps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "growth/history.h"

/* A rising level, as seen over one window. All zeros stands for none. */
struct line {
    double end_seconds;
    float end_bytes;
    float span_seconds;
    float bytes_per_second;
    float margin_bytes_per_second; /* Half the width of the rate's interval */
    float noise_bytes;             /* From one point to the next */
    uint32_t is_stairs;            /* It runs through regular stairs */
};

/* How far a line has to rise. */
struct threshold {
    double level_bytes;
    double edge_bytes; /* If it is a line in the floor or in the top */
};

static inline double line_at(const struct line *line, double seconds)
{
    return line->end_bytes + line->bytes_per_second * (seconds - line->end_seconds);
}

static inline double line_start_seconds(const struct line *line)
{
    return line->end_seconds - line->span_seconds;
}

static inline double line_rise_bytes(const struct line *line)
{
    return (double)line->bytes_per_second * line->span_seconds;
}

/* True if the rate is known to within that part of itself. */
static inline bool line_is_within(const struct line *line, double share)
{
    return line->margin_bytes_per_second <= share * line->bytes_per_second;
}

/*
 * True if the points, LINE_MIN_POINTS to SCALE_POINTS of them, rise over the threshold, clear of
 * their noise, without slowing, and in a way that steps do not explain much better. Their level is
 * tried first, then their floor and their top, which a sawtooth or spikes may leave straighter.
 */
bool line_find(const struct point *points, size_t count, const struct threshold *threshold,
               struct line *line);

/* The line through all that came after that time. True if it rises at all, however little. */
bool line_fit_since(const struct level_history *history, double since_seconds, struct line *line);

/* When the level joined the line, found by following it back through the history. */
double line_onset_seconds(const struct line *line, const struct level_history *history);
