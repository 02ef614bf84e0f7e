/* Chooses which processes, or which jobs, are worth a detector and which a series in the output. */
#pragma once

#include "base/array.h"
#include "monitor/tick.h"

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
    bool growing;
    bool uses_gpu;
    bool inherited; /* An earlier run was judging it */
};

/* Reused from tick to tick. Zeroed is empty. */
struct selection {
    ARRAY_OF(struct candidate);
};

void selection_offer(struct selection *selection, const struct tick *tick,
                     struct interest *interest, struct standing standing);

/* Sets `judged` and `exported` in all that were offered, and empties the selection. */
void selection_decide(struct selection *selection, struct tick *tick);

void selection_clear(struct selection *selection);
