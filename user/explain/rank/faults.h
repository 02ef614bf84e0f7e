/* Weighs the sampled page faults. They come last, since they yield to all other evidence. */
#pragma once

#include "explain/rank/weighing.h"

/* On the host, in bytes per second. */
struct growth_rates {
    double footprint;
    double explained; /* By all other evidence */
    double touched;   /* In malloc's memory, for the first time */
};

/*
 * A burst that ran out of budget may have seen too few steps, even a long one on a crowded node.
 * One step's temporaries can then cancel what stayed. The more it saw and found, the faster pages
 * must be touched to outweigh it: a healthy heap creeps up for a while too.
 */
bool faults_outweigh_burst(const struct burst_result *burst, double run_seconds,
                           struct growth_rates rates);

void weigh_faults(struct weighing *weighing);
