/* How large and how clear a rise must be, given what the series has done while not growing. */
#pragma once

#include <stddef.h>

#include "growth/detector.h"
#include "growth/line.h"
#include "growth/past.h"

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

/* The bar for the windows of one scale, which must have a point. */
struct bar bar_for_scale(const struct detector_options *options, const struct past *past,
                         const struct climb *climb, size_t index);
