/* Looks at the job's Python heaps at intervals, on a thread of its own: a walk can take seconds. */
#pragma once

#include "explain/holders/heap.h"
#include "explain/target/target.h"

#define WATCHER_MAX_HEAPS 16

struct watcher;

/* The looks are spread over `seconds`. NULL if no thread can be had. */
struct watcher *watcher_start(double seconds);
void watcher_free(struct watcher *watcher);

/* Borrows the target. Heaps beyond the cap are left out. */
void watcher_add(struct watcher *watcher, const struct target *target,
                 const struct python_runtime *runtime);

/* Waits for the last looks, or with `abandon` gives them up. */
void watcher_finish(struct watcher *watcher, bool abandon);

/* After watcher_finish(). NULL for a target that was left out. */
struct heap_findings *watcher_findings(struct watcher *watcher, const struct target *target);
