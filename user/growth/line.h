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
};

/* What a line has to clear. */
struct threshold {
    double rise_bytes;
    double lone_rise_bytes; /* The same, if the peaks do not rise with the level */
    double strictness;      /* 1 or more: multiplies the evidence that is asked for */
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

/*
 * True if the points, LINE_MIN_POINTS to SCALE_POINTS of them, rise over the threshold, clear of
 * their noise, without slowing, and in a way that two steps do not explain as well.
 */
bool line_find(const struct point *points, size_t count, const struct threshold *threshold,
               struct line *line);

/* The line through all that came after that time. True if it rises at all, however little. */
bool line_fit_since(const struct level_history *history, double since_seconds, struct line *line);

/* When the level joined the line, found by following it back through the history. */
double line_onset_seconds(const struct line *line, const struct level_history *history);
