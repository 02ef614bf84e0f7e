/* Chooses which processes, or which jobs, are worth a detector and which a series in the output. */
#pragma once

#include "base/array.h"
#include "monitor/options.h"

/* At least this large is always of interest. */
#define LARGE_BYTES (16 * 1024 * 1024)

/* What screening remembers of one process or job. Zeroed is new. */
struct interest {
    bool known;
    bool judged; /* The outcome, as are the next two */
    bool exported;
    bool within_cap;
    bool passed_over; /* Has been counted as dropped */
    double low_bytes;
    double until_seconds; /* Once noticed, it is judged at least until then */
};

struct standing {
    double bytes;
    bool is_alarm;     /* It grows or is at risk */
    bool nears_limits; /* However small, it could run out of something other than memory */
    bool uses_gpu;
    bool inherited; /* An earlier run was judging it */
};

/* Reused from tick to tick. Starts zeroed, but for `options`. */
struct selection {
    const struct monitor_options *options;
    ARRAY_OF(struct candidate) candidates;
    double dropped; /* Each that should have been exported, and found no place */
};

void selection_offer(struct selection *selection, double seconds, struct interest *interest,
                     struct standing standing);

/* Sets `judged` and `exported` in all that were offered, and empties the selection. */
void selection_decide(struct selection *selection);
void selection_clear(struct selection *selection);
