/*
 * A burst in slices, each too short for a busy job to feel. No probe sees what is freed between
 * them, so there the blocks' headers are read again and again, and one that is ever free is
 * dropped.
 */
#pragma once

#include "explain/capture/burst_probes.h"
#include "explain/capture/burst_result.h"

/* It takes glibc's headers, and links that come off at once. */
bool slices_are_possible(const struct burst_options *options);

/* Until it is cancelled. Sets `enough_seconds` to the time from which the result is conclusive. */
void slices_take(struct burst_probes *probes, struct burst_result *result,
                 _Atomic double *enough_seconds);
