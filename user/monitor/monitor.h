/*
 * The monitor that daemon, watch and top share. Each tick it reads its sources, groups processes
 * into jobs, judges those that matter, and hands out a snapshot. Use it from one thread.
 */
#pragma once

#include "monitor/options.h"
#include "monitor/sources.h"

struct monitor;

/* Takes over `sources` and `inheritance`. Returns NULL if `sources` is, or after logging why. */
struct monitor *monitor_new(const struct monitor_options *options, struct sources *sources,
                            struct inheritance *inheritance);
void monitor_free(struct monitor *monitor);

/* For a history that could not be read at the start. It is too late for the saved state. */
void monitor_inherit_episodes(struct monitor *monitor, const struct inheritance *inheritance);

/* Returns a new reference, or NULL when out of memory. */
struct snapshot *monitor_tick(struct monitor *monitor);

/*
 * Between ticks: records the kills and the ends of jobs that have happened since the last one. It
 * takes no sample and does not move the next tick, so the snapshot has the last tick's time and
 * figures, with only the episodes as news. Returns a new reference, or NULL.
 */
struct snapshot *monitor_catch_up(struct monitor *monitor);

/* Gives the next snapshot every error on a GPU so far, waiting for `wait_seconds` at most. */
void monitor_take_gpu_ooms(struct monitor *monitor, double wait_seconds);

/* Makes the next snapshot carry all state, as before an exit. */
void monitor_save_at_next_tick(struct monitor *monitor);

bool monitor_tick_is_due(const struct monitor *monitor);

/* Waits until a tick is due and returns 0, or until one of up to 7 `fds` is ready and returns 1. */
int monitor_wait(struct monitor *monitor, struct pollfd *fds, size_t count);
