/* The limits of a job's cgroups, read as often as its room calls for. */
#pragma once

#include "monitor/jobs.h"
#include "monitor/reading_pace.h"

/* Zeroed is new. */
struct job_cgroups {
    struct reading_pace pace;
    pid_t pid; /* Whose cgroups count: a job's steps or containers each have theirs */
    struct cgroup_limits read; /* At the last reading, as are the next two */
    double bytes;
    double tasks;
};

/* A job as it is at this tick. */
struct job_load {
    double bytes;      /* What a cgroup is charged for it, less page cache */
    double tasks;      /* Processes and threads */
    pid_t suspect_pid; /* 0 unless it grows or is at risk */
    pid_t main_pid;
};

/* The limits now: the last reading, less what the job has taken since. */
struct cgroup_limits job_cgroups_update(struct job_cgroups *cgroups, const struct jobs *jobs,
                                        const struct job *job, const struct job_load *load);
