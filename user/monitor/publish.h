/* Copies the tables into a snapshot. */
#pragma once

#include "monitor/jobs.h"

/* The jobs and processes that are exported. Returns 0 or -ENOMEM. */
int publish_subjects(struct snapshot *snapshot, const struct jobs *jobs);

/* The state of every subject that is judged, or only of those whose verdict just changed. */
void publish_state(struct snapshot *snapshot, const struct jobs *jobs, bool everything);
