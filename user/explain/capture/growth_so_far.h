/* What the cheap evidence shows while a run is under way. Rates are 0 unless they are clear. */
#pragma once

#include "explain/capture/state.h"

double growth_on_host(const struct traced_process *process);
double growth_in_pool(const struct traced_process *process);

/* Of its variables that have risen over three looks or more, wherever their memory is. */
double growth_in_holders(const struct capture *capture, const struct traced_process *process);

/* Whether the job has been computing, rather than waiting, for about the last second. */
bool job_is_busy(const struct capture *capture);
