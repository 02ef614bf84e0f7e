/* Turns one verdict after another into episodes, for the daemon and for `analyze` alike. Pure. */
#pragma once

#include <stdbool.h>

enum tracked { TRACKED_NOTHING, TRACKED_BEGINNING, TRACKED_ALARM, TRACKED_PAUSE, TRACKED_END };

struct tracker {
    unsigned int max_pause; /* An episode outlasts this many verdicts in a row without an alarm */
    bool ongoing;
    unsigned int paused;
};

enum tracked tracker_add(struct tracker *tracker, bool is_alarm);
