/* Joins one process's allocator and passive evidence into the rates of its stacks. */
#pragma once

#include "explain/capture/traced_process.h"
#include "explain/rank/slope.h"

struct stack_rate {
    const struct frame *headline;
    struct explain_trace trace;
    double bytes_per_second;
    enum evidence evidence;
    enum site_memory memory;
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

struct process_evidence evidence_weigh(struct traced_process *process,
                                       const struct evidence_context *context);
