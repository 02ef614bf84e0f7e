/* Looks at the job's heaps at intervals, on a thread of its own: a walk can take seconds. */
#pragma once

#include "explain/holders/heap.h"
#include "explain/target/target.h"

#define WATCHER_MAX_HEAPS 20

struct watcher_findings {
    struct heap_findings *heap; /* NULL for a process with no Python */
    struct series seconds;
    struct series free_bytes; /* Inside glibc's malloc */
    int watchpoint_err;
};

struct watcher;

/* The looks are spread over `seconds`. The BPF program is for watchpoints, or -1. NULL on failure.
 */
struct watcher *watcher_start(double seconds, int program_fd, bool is_frugal);
void watcher_free(struct watcher *watcher);

/* Borrows the target, whose runtime may have no layout. Those beyond the cap are left out. */
void watcher_add(struct watcher *watcher, const struct target *target,
                 const struct python_runtime *runtime);

/* Spreads the looks that remain over so many seconds from now. */
void watcher_plan(struct watcher *watcher, double seconds);

struct watcher_progress {
    int looks;
    double suspected_bytes_per_second; /* Of the variables that have risen, but for trickles */
};

/* Zeroed for a target that was left out. */
struct watcher_progress watcher_progress(const struct watcher *watcher,
                                         const struct target *target);

/* That any heap has had. */
int watcher_fewest_looks(const struct watcher *watcher);

/* Waits for the last looks, or with `abandon` gives them up. No watchpoint is left. */
void watcher_finish(struct watcher *watcher, bool abandon);

/* After its last look, or watcher_finish(). NULL for a target that was left out. */
const struct watcher_findings *watcher_findings(struct watcher *watcher,
                                                const struct target *target);
