/* Chooses the jobs that are judged and exported, from cheap readings. */
#pragma once

#include "monitor/jobs.h"

/* Sets every job's `interest`. The node, and a job that is watched on its own, always count. */
void jobs_screen(struct jobs *jobs, struct selection *selection);
