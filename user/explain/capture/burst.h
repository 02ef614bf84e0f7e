/*
 * One burst of probes on malloc or on the GPU's allocator: it records allocations, and then watches
 * only frees. If a busy job would feel that, it waits for the process to grow, and then takes
 * slices. A thread of its own keeps it within budget, whatever the rest of us is stuck on.
 */
#pragma once

#include "explain/capture/burst_probes.h"
#include "explain/capture/burst_result.h"

struct burst;

/* NULL if no thread can be had. */
struct burst *burst_start(const struct burst_options *options, bool job_is_busy);

/* What the cheap evidence shows by now. The rate is 0 if there is no growth. */
void burst_inform(struct burst *burst, bool job_is_busy, double growth_bytes_per_second);

/* The run may end early, so a burst in one piece records only until then. */
void burst_hasten(struct burst *burst, double record_until_seconds);

/* Whether it could tell what stays, if it were finished now. */
bool burst_has_enough(const struct burst *burst);

/* Takes the probes off if they are still there, and frees the burst. */
struct burst_result burst_finish(struct burst *burst);

/* Makes it end soon, without waiting. */
void burst_cancel(struct burst *burst);
