/*
 * What `analyze` found in a log, ready for any output. Times count from a series' first sample, and
 * are steps where `by_step` is set. NAN stands for unknown. Names are not yet safe to show.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"
#include "model/recording.h"
#include "model/verdict.h"

#define CHART_POINTS 480
#define MAX_EPISODES 1000

/* The samples in one of CHART_POINTS equal stretches of time. Empty stretches have no point. */
struct chart_point {
    double seconds; /* Their mean time */
    double low_bytes;
    double mean_bytes;
    double high_bytes;
};

struct growth_episode {
    double since_seconds;
    double detected_seconds;
    double ended_seconds;         /* NAN if it lasts to the end */
    double rate_bytes_per_second; /* As last estimated */
};

/* One stretch of being at risk. */
struct warning {
    double detected_seconds;
    double ended_seconds;    /* NAN if it lasts to the end */
    double seconds_to_limit; /* As it was first estimated */
    bool became_full;
};

struct series_analysis {
    char name[SERIES_NAME_SIZE];
    char command[SERIES_COMMAND_SIZE];
    size_t sample_count;
    double duration_seconds;
    double last_bytes;
    struct verdict verdict; /* At the last sample */

    ARRAY_OF(struct chart_point) points;
    ARRAY_OF(struct growth_episode) episodes;
    size_t episodes_dropped; /* The oldest, past MAX_EPISODES */
    ARRAY_OF(struct warning) warnings;
    size_t warnings_dropped; /* Likewise */
};

static inline bool series_had_alarm(const struct series_analysis *series)
{
    return series->episodes.count || series->warnings.count;
}

struct analysis {
    bool by_step;
    double min_span; /* Seconds, or rows where `by_step` is set */
    double min_growth_bytes;
    double warm_up_seconds; /* No verdict comes sooner. NAN where `by_step` is set */
    size_t min_samples;     /* Or from fewer */
    ARRAY_OF(struct series_analysis) series;
};

/* Frees what the analysis points to, and zeroes it. */
void analysis_clear(struct analysis *analysis);
