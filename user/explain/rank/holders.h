/* Chooses, from the variables that grew, those that hold the memory that stays. Pure. */
#pragma once

#include "explain/holders/heap.h"

/* One process's growth on the host, in bytes per second. Each is 0 where it is unknown. */
struct process_growth {
    double staying; /* By its sites */
    double rise;    /* Of its footprint, even if noise may be all there is to that */
    double filling; /* Of that rise, what goes on all through the run, less what lies free inside
                       malloc */
    bool is_fragmenting;
    bool has_device_sites;
};

/*
 * Merges those that are parts of one, and sets each one's score. Returns whether all that stays in
 * the process is a trickle: the small results that every job keeps, or its libraries' bookkeeping.
 */
bool holders_score(struct grown_list *list, const struct process_growth *growth);

/* Takes the types, and the growing and the largest holders that scored. They must have their pids.
 */
void holders_collect(struct explanation *explanation, struct heap_findings *const *findings,
                     size_t count);
