#include "growth/tracker.h"

enum tracked tracker_add(struct tracker *tracker, bool is_alarm)
{
    bool was_ongoing = tracker->ongoing;

    if (is_alarm) {
        tracker->ongoing = true;
        tracker->paused = 0;
        return was_ongoing ? TRACKED_ALARM : TRACKED_BEGINNING;
    }
    if (!was_ongoing)
        return TRACKED_NOTHING;
    tracker->ongoing = ++tracker->paused <= tracker->max_pause;
    return tracker->ongoing ? TRACKED_PAUSE : TRACKED_END;
}
