/* Step 2. Finds the lines and stairs that rise by more than the series does when steady. */
#pragma once

#include "growth/options.h"
#include "growth/stairs.h"

/*
 * A sawtooth's troughs are seen up to one sample late, so if its period drifts against the samples
 * its level seems to creep, by about what it climbs from one sample to the next. Starts as zeros.
 */
struct climb {
    double last_bytes;
    double last_gain_bytes;
    double mean_bytes;
};

/* Call it for every sample. */
void climb_update(struct climb *climb, const struct detector_options *options, double bytes);

/* The windows of one scale that are yet to be tried. */
struct candidates {
    const struct scale *scale;
    struct threshold threshold;
    size_t next_points;
};

struct candidates candidates_at_scale(const struct detector_options *options,
                                      const struct level_history *history,
                                      const struct climb *climb, size_t index);

/* The next line that rises enough, the longest first. False if there are no more. */
bool candidates_next(struct candidates *candidates, struct line *line);

/* Call it when the finest scale has gained a point. False unless the stairs rise enough. */
bool candidate_from_stairs(const struct detector_options *options,
                           const struct level_history *history, struct stairs *stairs,
                           struct line *line);
