#include "explain/capture/burst_result.h"

#include <math.h>

#define WAITING_MARGIN 3 /* On a crowded node, part of a slice is spent waiting for a CPU */

static const struct slice *slice_at(const struct burst_result *burst, double seconds)
{
    size_t at = 0;

    /* A block's time is cut to whole milliseconds. */
    while (at + 1 < burst->slice_count && burst->slices[at + 1].began_seconds < seconds + 1e-3)
        at++;
    return &burst->slices[at];
}

double burst_recorded_by(const struct burst_result *burst, double seconds)
{
    const struct slice *slice = slice_at(burst, seconds);
    double began = burst->slice_count ? slice->began_seconds : burst->began_seconds, earlier = 0;

    for (const struct slice *before = burst->slices; before < slice; before++)
        earlier += before->recorded_seconds;
    return earlier + fmax(seconds - began, 0);
}

double burst_most_slowdown(const struct burst_result *burst, double seconds)
{
    const struct slice *slice = slice_at(burst, seconds);
    double working_seconds = slice->recorded_seconds - slice->lost_seconds;

    if (!burst->slice_count || working_seconds <= 0)
        return INFINITY;
    return fmax(
        WAITING_MARGIN * burst->recorded_seconds / (double)burst->slice_count / working_seconds, 1);
}
