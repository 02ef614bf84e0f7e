/* When a burst recorded, and how far its evidence goes. Times are on the tracer's clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_SLICES 128

struct slice {
    double began_seconds, recorded_seconds, lost_seconds;
};

struct burst_result {
    int err;
    double began_seconds, ended_seconds; /* Of recording */
    double recorded_seconds;             /* Between those, without the gaps */
    double old_frees_share; /* Of a pool's hits, those for which older blocks' frees were counted */
    double lost_seconds;    /* What the recording cost the target, by its count of hits */
    double gained_bytes;    /* The rise in footprint while recording */
    bool watched_to_end;    /* The budget lasted */
    bool conclusive;        /* Frees were watched for long enough to know what stays */
    bool was_withheld;      /* It would have been felt, and the process was not seen to grow */
    struct slice slices[MAX_SLICES];
    size_t slice_count; /* 0 for a burst in one piece */
};

/* How much had been recorded by that time. */
double burst_recorded_by(const struct burst_result *burst, double seconds);

/*
 * The most by which the rate of what was allocated at that time may be multiplied, to make up for
 * the probes. A slice ends when it has cost enough, so it goes far where the job seldom allocates.
 * What it finds there is seen as often as it happens, however little is seen of the rest.
 */
double burst_most_slowdown(const struct burst_result *burst, double seconds);
