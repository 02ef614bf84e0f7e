/* When a job's room is read again: the less there is and the faster it goes, the sooner. */
#pragma once

#include <math.h>

#include "monitor/tick.h"

#define ROOMY_READ_TICKS 120
#define NOTABLE_RISE     (1.0 / 64) /* Of the room or the level, whichever is less */

/* Zeroed is due. */
struct reading_pace {
    uint64_t read_tick;
    double highest_level; /* At any reading. Swings below it are no reason for another */
};

/* `room` is as last read, in the level's unit; NAN or INFINITY if there is no limit. */
static inline bool reading_pace_has_risen(const struct reading_pace *pace, double level,
                                          double room)
{
    return level > pace->highest_level + NOTABLE_RISE * fmin(level, room);
}

/* `used_share` is of the limit; NAN if there is none. */
static inline bool reading_pace_is_stale(const struct reading_pace *pace, const struct tick *tick,
                                         double used_share)
{
    double free_share = 1 - fmax(used_share, 0);

    return !pace->read_tick || (double)(tick->number - pace->read_tick) >=
                                   ROOMY_READ_TICKS * free_share * free_share * free_share;
}

static inline void reading_pace_note(struct reading_pace *pace, const struct tick *tick,
                                     double level)
{
    *pace = (struct reading_pace){tick->number, fmax(pace->highest_level, level)};
}
