/* One job's run of explain that nobody asked for: what `watch` and the daemon share. */
#pragma once

#include "explain/queue.h"
#include "explain/schedule.h"
#include "model/verdict.h"

/* `seconds` is now, on the verdict's clock. */
struct outlook turn_outlook(const struct verdict *verdict, double seconds);

/* Queues the run that is due, for the process that has that ID now. NULL on failure. */
struct run *turn_begin(struct queue *queue, struct schedule *schedule,
                       struct explain_options options);

/* For a run that is over. Returns whether its answer is to be kept. */
bool turn_end(struct schedule *schedule, const struct run *run);
