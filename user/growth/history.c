#include "growth/history.h"

#include <math.h>
#include <string.h>

static float deepest_fall(const struct point *points, size_t count)
{
    float highest = points[0].bytes;
    float fall = 0;

    for (size_t i = 1; i < count; i++) {
        highest = MAX(highest, points[i].bytes);
        fall = MAX(fall, highest - points[i].bytes);
    }
    return fall;
}

/* The lower tercile of the bends. Ramps have none, and steps and spikes too few to count. */
static float swing(const struct point *points, size_t count)
{
    float bends[SCALE_POINTS];
    size_t sorted = 0;

    for (size_t i = 1; i + 1 < count; i++) {
        const struct point *p = &points[i];
        double share = (p->seconds - p[-1].seconds) / (p[1].seconds - p[-1].seconds);
        float bend = fabsf(p->bytes - p[-1].bytes - (float)share * (p[1].bytes - p[-1].bytes));
        size_t at = sorted++;

        for (; at > 0 && bends[at - 1] > bend; at--)
            bends[at] = bends[at - 1];
        bends[at] = bend;
    }
    return sorted ? bends[sorted / 3] : 0;
}

static void append(struct scale *scale, struct point point)
{
    memmove(scale->points, scale->points + 1, (SCALE_POINTS - 1) * sizeof(point));
    scale->points[SCALE_POINTS - 1] = point;
    if (++scale->added % (SCALE_POINTS / 2) == 0) {
        float now = swing(scale_last(scale, scale_size(scale)), scale_size(scale));

        scale->swing_bytes = scale->added > SCALE_POINTS ? (scale->swing_bytes + now) / 2 : now;
    }
    if (scale->added % SCALE_POINTS == 0)
        scale->fall_bytes[scale->added / SCALE_POINTS % SCALE_FALLS] =
            deepest_fall(scale->points, SCALE_POINTS);
}

/* The mean of two points, or of the middle two of four. On a ramp it lies on the ramp. */
static struct point middle(const struct point *points, size_t count)
{
    size_t lowest = 0;
    size_t highest = count - 1;
    struct point mean = {.floor_bytes = points[0].floor_bytes, .top_bytes = points[0].top_bytes};

    for (size_t i = 0; i < count; i++) {
        lowest = points[i].bytes < points[lowest].bytes ? i : lowest;
        highest = points[i].bytes > points[highest].bytes ? i : highest;
        mean.floor_bytes = MIN(mean.floor_bytes, points[i].floor_bytes);
        mean.top_bytes = MAX(mean.top_bytes, points[i].top_bytes);
    }
    for (size_t i = 0; i < count; i++) {
        if (count == 2 || (i != lowest && i != highest)) {
            mean.seconds += points[i].seconds / 2;
            mean.bytes += points[i].bytes / 2;
        }
    }
    return mean;
}

size_t scales_add(struct scale *scales, size_t count, struct point point)
{
    size_t changed = 1;

    append(scales, point);
    for (; changed < count && scales[changed - 1].added % 2 == 0; changed++) {
        const struct scale *finer = changed == 1 ? scales : &scales[changed - 2];
        size_t parts = changed == 1 ? 2 : 4;

        append(&scales[changed], middle(scale_last(finer, parts), parts));
    }
    return changed;
}

double scale_usual_fall_bytes(const struct scale *scale)
{
    struct two_largest falls = {0};

    for (size_t i = 0; i < SCALE_FALLS; i++)
        two_largest_add(&falls, scale->fall_bytes[i]);
    return falls.second;
}

const struct scale *level_history_reach_back(const struct level_history *history, double seconds,
                                             size_t *count)
{
    for (size_t i = 0; i < history->count; i++) {
        const struct scale *scale = &history->scales[i];

        *count = scale_size(scale);
        if (*count == 0 || !(scale_last(scale, *count)->seconds <= seconds))
            continue;
        while (*count > 1 && scale_last(scale, *count - 1)->seconds <= seconds)
            --*count;
        return scale;
    }
    return NULL;
}

const struct point *level_history_at(const struct level_history *history, double seconds)
{
    size_t count;
    const struct scale *scale = level_history_reach_back(history, seconds, &count);

    return scale ? scale_last(scale, count) : NULL;
}

double level_history_fall_bytes(const struct level_history *history, double since_seconds)
{
    size_t count;
    const struct scale *scale = level_history_reach_back(history, since_seconds, &count);

    return scale ? deepest_fall(scale_last(scale, count), count) : 0;
}

double level_history_floor_bytes(const struct level_history *history, double seconds)
{
    size_t count;
    const struct scale *scale =
        level_history_reach_back(history, history->now_seconds - seconds, &count);
    float lowest = scale_last(history->scales, 1)->floor_bytes;

    for (; scale && count > 0; count--)
        lowest = MIN(lowest, scale_last(scale, count)->floor_bytes);
    return scale ? lowest : NAN;
}

double level_history_pace(const struct level_history *history, double seconds,
                          double bytes_per_second, double since_seconds)
{
    double from = MAX(history->now_seconds - 2 * seconds, since_seconds);
    size_t count;
    const struct scale *scale =
        level_history_reach_back(history, MIN(from, history->now_seconds - seconds), &count);

    if (!scale || scale_size(scale) < 4)
        return NAN;

    const struct point *oldest = scale_last(scale, scale_size(scale));
    const struct point *last = scale_last(scale, 1);
    const struct point *first = last - 3;
    double before = INFINITY;

    while (first > oldest && last->seconds - first->seconds < seconds)
        first--;
    /* In case `first` is on a spike, the points before it stand in, carried forward at the rate. */
    for (const struct point *point = oldest; point <= first + 1; point++) {
        double gain = bytes_per_second * MAX(first->seconds - point->seconds, 0);

        if (point >= first || point->seconds >= from)
            before = MIN(before, point->bytes + gain);
    }
    return (MAX(last[0].bytes, last[-1].bytes) - before) /
           (bytes_per_second * (last->seconds - first->seconds));
}
