/* Names the usual causes that the evidence supports, and what to do about each. Pure. */
#pragma once

#include "model/explanation.h"

struct hint_evidence {
    double overruled_bytes_per_second; /* New pages in malloc's memory, by the passive evidence */
    const struct frame *overruled_at;
    size_t new_processes; /* Started during the run and still there, less those that ended */
};

/* The explanation must have its sites, with all their stacks, and its holders. */
void hints_add(struct explanation *explanation, const struct hint_evidence *evidence);
