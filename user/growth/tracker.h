/* Turns one verdict after another into episodes, for the daemon and for `analyze` alike. Pure. */
#pragma once

#include <stdbool.h>

#include "model/verdict.h"

enum tracked { TRACKED_NOTHING, TRACKED_BEGINNING, TRACKED_GROWTH, TRACKED_PAUSE, TRACKED_END };

struct tracker {
    unsigned int max_pause; /* An episode outlasts this many verdicts in a row without growth */
    bool ongoing;
    unsigned int paused;
};

/* `verdict` is NULL for a series that is not being judged. */
enum tracked tracker_add(struct tracker *tracker, const struct verdict *verdict);
