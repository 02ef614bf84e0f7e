/* What a monitor is asked to do. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "growth/options.h"

#define MONITOR_MAX_SERIES    500
#define MONITOR_MAX_PROCESSES 32768

/* Reading a GPU's pool is reading its process's memory, and so needs consent. */
enum pool_access { POOLS_OFF, POOLS_TOTALS, POOLS_TOTALS_AND_OOMS };

struct monitor_options {
    double interval_seconds;
    struct detector_options detector;
    size_t max_series;    /* Of processes, and again of jobs */
    size_t max_processes; /* That the probes count for */
    pid_t root_pid;       /* See only this process and its descendants; 0 for all */
    bool root_is_new;     /* It has done nothing yet */
    bool one_job;         /* They are one job, looked at more closely, and the clock starts at 0 */
    double limit_bytes;   /* Stands in for the host's limits; 0 for none */
    enum pool_access pools;
    bool with_samples;   /* Snapshots carry samples of each series, for drawing */
    double save_seconds; /* Each state is saved this often, and a change at once; 0: never */
};
