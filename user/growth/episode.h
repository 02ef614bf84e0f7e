/* Step 4. One stretch of growth: when it begins, what its rate is, and when it is over. */
#pragma once

#include "growth/line.h"
#include "growth/options.h"
#include "model/verdict.h"

/* Starts as all zeros. */
struct running_episode {
    uint64_t ongoing;
    struct line line; /* The best estimate */
    double since_seconds;
    double shortest_seconds; /* Of the lines that show it now */
    double stall_seconds;    /* How long it may pause, going by its noise */
    double peak_bytes;       /* Above the line */
    double ended_seconds;    /* Of the last one, or 0 */
    double ended_bytes;
};

/* Begins, carries on or ends the episode, given the lines that count as growth now. */
void episode_update(struct running_episode *episode, const struct detector_options *options,
                    const struct level_history *history, const struct line *lines,
                    size_t line_count);

/* Of an ongoing episode, with times and levels counted as in `history`. */
struct trend episode_trend(const struct running_episode *episode,
                           const struct level_history *history);
