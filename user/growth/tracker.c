#include "growth/tracker.h"

enum tracked tracker_add(struct tracker *tracker, const struct verdict *verdict)
{
    bool was_ongoing = tracker->ongoing;

    if (verdict && verdict->trend.state == STATE_GROWING) {
        tracker->ongoing = true;
        tracker->paused = 0;
        return was_ongoing ? TRACKED_GROWTH : TRACKED_BEGINNING;
    }
    if (!was_ongoing)
        return TRACKED_NOTHING;
    tracker->ongoing = ++tracker->paused <= tracker->max_pause;
    return tracker->ongoing ? TRACKED_PAUSE : TRACKED_END;
}
