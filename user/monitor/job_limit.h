/* What a job's host memory runs into first, and whether it is about to. */
#pragma once

#include "monitor/job_cgroups.h"
#include "monitor/job_gauges.h"

/* Zeroed is new. */
struct job_limit {
    struct job_cgroups cgroups;
    struct job_gauges gauges;
    unsigned int unknown; /* The set of limits that could not be read */
};

/*
 * Gives the series of host and of managed memory their limit, their time left and their risk.
 * `last_cause` is the host's as of the tick before.
 */
void job_limit_judge(struct job_limit *limit, const struct jobs *jobs, const struct job *job,
                     struct series_set *set, const struct job_load *load, enum cause last_cause);

/* Adds to a finding the unknown limits, and the gauge if the lead series runs into one. */
void job_limit_add_evidence(const struct job_limit *limit, const struct jobs *jobs,
                            const struct series_view *lead, struct finding *finding);
