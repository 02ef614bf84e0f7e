/* What the times of a process's events show: whether it compiles. */
#pragma once

#include "explain/capture/traced_process.h"

#define RUN_PARTS 6

struct compiling {
    int parts; /* Of the run, in which a compiler took memory */
    const struct frame *caller;
};

struct compiling pace_compiling(struct traced_process *process);
