/* Waits for the GPU allocator of one process to refuse an allocation, and sees what comes of it. */
#pragma once

#include "explain/capture/pool_probe.h"
#include "explain/target/sources.h"
#include "model/gpu_oom.h"

/* The caller sets the first two, and zeroes the rest. */
struct oom_watch {
    struct target *target;
    struct python python; /* Only its `memory` is the caller's to set */

    bool was_tried, is_attached;
    struct uprobes uprobes;
    struct explain_python_stack *stack; /* Of the latest error, until that has been reported */
    bool is_borrowed;                   /* From the main thread */
    struct sources sources;             /* Kept, so that a file that stalls does so once */
    bool has_news;
    struct gpu_oom oom;
    double oom_boot_seconds;
    bool knows_allocations;
    uint64_t allocations;
};

/* It is tried only once. */
void oom_watch_attach(struct oom_watch *watch, struct tracer *tracer, int slot);
void oom_watch_release(struct oom_watch *watch);

void oom_watch_take_record(struct oom_watch *watch, const struct explain_header *record);

/* Call it now and then with the allocator's count, or else with the one before. */
void oom_watch_note_progress(struct oom_watch *watch, uint64_t allocations);

/* False if nothing is new. Otherwise `out` is as an event_listener takes it. */
bool oom_watch_take_news(struct oom_watch *watch, struct gpu_oom *out);
