/* Says what was measured to be the cause, what to do about it, and what to try next. Pure. */
#pragma once

#include "explain/rank/pace.h"
#include "model/explanation.h"

struct hint_evidence {
    /* New pages in malloc's memory, by the passive evidence, that the allocator's overruled. */
    double overruled_bytes_per_second;
    const struct frame *overruled_at;
    struct compiling compiling;
    double step_seconds;       /* 0 unless the run saw only a few steps */
    size_t new_processes;      /* Started during the run and still there, less those that ended */
    double threads_per_second; /* By how many they multiply */
    bool is_fragmenting;
    bool collector_is_off; /* In a process with a holder */
};

/* The explanation must have its sites, its holders and the parts of its growth. */
void hints_add(struct explanation *explanation, const struct hint_evidence *evidence);
