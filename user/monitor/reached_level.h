/*
 * What an episode's memory grew to. Its last sample does not tell: a verdict outlasts a fall, as at
 * an exit, and the longer the older it is. Nor does its highest, which may be an old spike.
 */
#pragma once

#include <math.h>

/* A stretch has at least this much of each. */
#define LEVEL_STRETCH_SECONDS 60
#define LEVEL_STRETCH_SAMPLES 3

struct reached_level {
    double since_seconds; /* This and the next three are of the open stretch */
    unsigned int samples;
    double lowest_bytes, highest_bytes;
    double earlier_highest_bytes; /* In the one before */
    double held_bytes;            /* The most that lasted through any whole stretch */
};

#define NO_REACHED_LEVEL ((struct reached_level){NAN, 0, NAN, NAN, NAN, NAN})

static inline void reached_level_add(struct reached_level *level, double seconds, double bytes)
{
    if (level->samples >= LEVEL_STRETCH_SAMPLES &&
        seconds - level->since_seconds >= LEVEL_STRETCH_SECONDS)
        *level = (struct reached_level){
            NAN, 0, NAN, NAN, level->highest_bytes, fmax(level->held_bytes, level->lowest_bytes)};
    level->samples++;
    level->since_seconds = fmin(level->since_seconds, seconds);
    level->lowest_bytes = fmin(level->lowest_bytes, bytes);
    level->highest_bytes = fmax(level->highest_bytes, bytes);
}

/* NAN with no samples. */
static inline double reached_level_bytes(const struct reached_level *level)
{
    return fmax(level->held_bytes, fmax(level->earlier_highest_bytes, level->highest_bytes));
}
