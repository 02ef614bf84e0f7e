/*
 * Notices that a job's program has ended while the job goes on. A container that restarts, or a
 * Slurm job's next step, is another run with a warm-up of its own. Judged as one series, a leak
 * that ends in a kill each time would pass for a sawtooth.
 */
#pragma once

#include "monitor/jobs.h"

/* Zeroed is new. */
struct job_restart {
    double bytes_with_last_main;
    uint64_t main_gone_tick;
    bool restarted; /* The job is to be judged afresh */
};

/* `main` and `last_bytes` are the job's main process and footprint as of the last tick. */
void job_restart_update(struct job_restart *restart, const struct jobs *jobs,
                        const struct process_id *main, double last_bytes, double bytes);

/* True for a few ticks, during which the memory of that process may linger. */
bool job_restart_just_lost_main(const struct job_restart *restart, const struct tick *tick);
