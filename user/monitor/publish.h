/* Copies the tables into a snapshot. */
#pragma once

#include "monitor/jobs.h"

/* The jobs and processes that are exported. Returns 0 or -ENOMEM. */
int publish_memory(struct snapshot *snapshot, const struct jobs *jobs);

/* State is saved a part at a time, since a copy of all of it would set our peak memory. */
enum { STATE_PARTS = 5, STATE_NO_PART = -1, STATE_ALL_PARTS = -2 };

/* The state of the jobs and processes in one part, and of those whose verdict just changed. */
void publish_state(struct snapshot *snapshot, const struct jobs *jobs, int part);
