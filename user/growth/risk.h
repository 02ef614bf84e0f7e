/*
 * Whether a level is about to reach its limit. Unlike the detector it has no warm-up, and does not
 * ask whether the rise is a leak. Pure. docs/risk.md explains the rule.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/verdict.h"

#define RISK_POINTS 64 /* Three or four for each doubling of age, over a week of 5 s samples */

/* The level's peaks, the older the coarser. Zeroed is new, and the bytes can be saved. */
struct risk_history {
    uint32_t count;
    enum risk_level level;
    double seconds[RISK_POINTS];
    float tops[RISK_POINTS]; /* The highest level since the point before */
    double room;             /* Above the peak; NAN with no limit */
    double dip_seconds;      /* When the level was last well below the peak */
    double since_seconds;    /* This and the rest are of the rise that raised the warning */
    double per_second;
    double until_seconds;
    uint64_t swings; /* It had such dips */
};

/* The level and the limit are in any one unit, which the answer's rate then has too. */
struct risk_sample {
    double seconds;
    double level;
    double limit; /* NAN if none is known */
    bool is_pool; /* It may take all the room while it starts, and be well, as a GPU's does */
};

/* A sample that is not later than the last, or whose level is NAN, gets the last answer. */
struct risk risk_add(struct risk_history *history, struct risk_sample sample);

/* How fast the peaks have risen since that time; NAN unless they rose throughout. */
double risk_pace(const struct risk_history *history, double since_seconds);

/* Takes saved bytes back, unless they are not a history. */
void risk_restore(struct risk_history *history, const void *saved, size_t size);
