/* When a burst recorded, and how far its evidence goes. Times are on the tracer's clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_SLICES 128

struct slice {
    double began_seconds, recorded_seconds;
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
static inline double burst_recorded_by(const struct burst_result *burst, double seconds)
{
    double earlier = 0, began = burst->began_seconds;

    /* A block's time is cut to whole milliseconds. */
    for (size_t i = 1; i < burst->slice_count && burst->slices[i].began_seconds < seconds + 1e-3;
         i++) {
        earlier += burst->slices[i - 1].recorded_seconds;
        began = burst->slices[i].began_seconds;
    }
    return earlier + (seconds > began ? seconds - began : 0);
}
