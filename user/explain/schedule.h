/*
 * When one job is next explained, for how long, and which answer is kept. The heap can be read only
 * while the job lives, and what grew at its start may not be what it dies of, so a job is looked at
 * again and again, ever more seldom. Pure.
 */
#pragma once

#include <stdbool.h>

enum need {
    NEED_NONE,
    NEED_RISING, /* It is too early for a verdict, and the job might not live to get one */
    NEED_GROWING,
    NEED_AT_RISK,
};

struct outlook {
    double seconds;
    enum need need;
    double since_seconds;    /* When the rise began; NAN if unknown */
    double seconds_to_limit; /* NAN if unknown */
};

/* What a run came to, from worst to best. */
enum yield {
    YIELD_FAILURE,
    YIELD_NO_TIME,
    YIELD_NOTHING,
    YIELD_DOUBTFUL, /* A finding, but the run was cut short or the job was starting */
    YIELD_FINDING,
};

/* The caller sets the first two, and zeroes the rest. */
struct schedule {
    double longest_seconds;
    bool is_attended; /* By `watch`: runs are short and frequent while the rise is young */

    struct outlook outlook;
    double needed_seconds; /* When there last was any need */
    double rise_seconds;   /* When the present rise began */
    double spent_seconds;  /* On runs, less what has been earned back since */
    double began_seconds, planned_seconds, ended_seconds; /* Of the last run */
    enum need tried_need; /* At the start of that run, in this rise */
    unsigned int misses;  /* Runs in a row without a finding */
    enum yield kept;
    bool kept_is_stale; /* It is of an earlier rise, or a later run did not find it */
};

/* Call it at every sample, before the others. */
void schedule_update(struct schedule *schedule, const struct outlook *outlook);

/* The length of the run that is due now, or 0. */
double schedule_due(const struct schedule *schedule);

void schedule_begin(struct schedule *schedule, double seconds);

/* Whether the job would die before the present run ends, so that a shorter one does better. */
bool schedule_is_overtaken(const struct schedule *schedule);

/* For a run that was given up for a more pressing one. */
void schedule_abandon(struct schedule *schedule);

/* Returns whether this answer takes the place of the one that is kept. */
bool schedule_end(struct schedule *schedule, enum yield yield);
