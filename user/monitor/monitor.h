/*
 * The monitor that daemon, watch and top share. Each tick it reads its sources, groups processes
 * into jobs, judges those that matter, and hands out a snapshot. Use it from one thread.
 */
#pragma once

#include <poll.h>

#include "growth/detector.h"
#include "model/snapshot.h"

#define MONITOR_MAX_SERIES    500
#define MONITOR_MAX_PROCESSES 32768

struct monitor_options {
    double interval_seconds;
    struct detector_options detector;
    size_t max_series;    /* Of processes, and again of jobs */
    size_t max_processes; /* That the probes count for */
    pid_t root_pid;       /* See only this process and its descendants; 0 for all */
    bool root_is_new;     /* It has done nothing yet */
    bool one_job;         /* They are one job, looked at more closely, and the clock starts at 0 */
    double limit_bytes;   /* Stands in for the host's limits; 0 for none */
    bool with_samples;
    double save_seconds; /* Each state is saved this often, and a change at once; 0: never */
};

struct monitor;

/* Takes over `inheritance`, which may be NULL. Returns NULL, having logged why, on failure. */
struct monitor *monitor_new(const struct monitor_options *options, struct inheritance *inheritance);
void monitor_free(struct monitor *monitor);

/* Returns a new reference, or NULL when out of memory. */
struct snapshot *monitor_tick(struct monitor *monitor);

/* Makes the next snapshot carry all state, as before an exit. */
void monitor_save_at_next_tick(struct monitor *monitor);

/* Waits until a tick is due and returns 0, or until one of up to 7 `fds` is ready and returns 1. */
int monitor_wait(struct monitor *monitor, struct pollfd *fds, size_t count);
