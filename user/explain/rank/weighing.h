/* What the kinds of evidence on one process share while they are weighed. */
#pragma once

#include "explain/rank/evidence.h"
#include "explain/rank/malloc_memory.h"
#include "explain/rank/survival.h"

#define MAPPING_WINDOW (2.0 / 3) /* Of the run: the rest shows whether they stay */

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

/* Adds the evidence of the sampled faults. They come last, since they yield to all others. */
void weigh_faults(struct weighing *weighing);
