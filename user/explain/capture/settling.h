/* Ends a run early, once a job's variables explain its fast and steady growth. */
#pragma once

#include "explain/capture/state.h"

/* Call it after each sample. It hurries the looks and the bursts where that may come true. */
bool settling_is_done(struct capture *capture);

/*
 * Whether a holder, after its last look, could be part of a settled answer. One that is much
 * younger than its process may be emptied in each epoch, which a full run could see. Pure.
 */
bool settling_trusts(const struct holder *holder, double process_age_seconds, double run_seconds);
