/* What the kinds of evidence on one process share while they are weighed. */
#pragma once

#include "explain/capture/slope.h"
#include "explain/rank/malloc_memory.h"
#include "explain/rank/survival.h"

#define MAPPING_WINDOW (2.0 / 3) /* Of the run: the rest shows whether they stay */

struct stack_rate {
    const struct frame *headline;
    struct explain_trace trace;
    double bytes_per_second;
    enum evidence evidence;
    enum site_memory memory;
    const struct pool_device *device; /* For a block in a GPU's pool; otherwise NULL */
};

struct process_evidence {
    ARRAY_OF(struct stack_rate) rates; /* The caller frees the items */
    struct slope slope;
    double copied_bytes_per_second; /* Growth that no footprint shows */
    /* Pages first touched in malloc's memory, where the allocator's evidence overruled them. */
    double overruled_bytes_per_second;
    const struct frame *overruled_at;
};

struct evidence_context {
    unsigned int fault_shift;
    bool shares_pages; /* It has a parent or a child by fork that still runs */
};

struct weighing {
    struct traced_process *process;
    const struct evidence_context *context;
    struct process_evidence evidence;
    struct malloc_memory malloc_memory;
    struct survival *survival; /* The one being filled */
    double run_seconds;
};

/* From the time in a record to seconds since the process was first followed. */
double weighing_since_start(const struct weighing *weighing, uint32_t ms);

/* Gives the survivor its place, and adds it unless it comes of an import. */
void weighing_add_survivor(struct weighing *weighing, struct survival *survival,
                           const struct explain_trace *trace, struct survivor survivor);

/* If any of the survivor stays, adds `stack_rate` with its headline and `scale` times its rate. */
void weighing_add_rate(struct weighing *weighing, const struct survival *survival,
                       const struct survivor *survivor, struct stack_rate stack_rate, double scale);
