/* What the times of a process's events show: how long its step is, and whether it compiles. */
#pragma once

#include "explain/capture/traced_process.h"

#define RUN_PARTS 6

/* The time between the jumps of a footprint that rises in a few of them; otherwise 0. Pure. */
double pace_step_seconds(const struct level *levels, size_t count);

struct compiling {
    int parts; /* Of the run, in which a compiler took memory */
    const struct frame *caller;
};

struct compiling pace_compiling(struct traced_process *process);
